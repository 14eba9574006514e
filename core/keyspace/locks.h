#pragma once

#include <algorithm>
#include <array>
#include <vector>

#include "core/keyspace/keyspace.h"

namespace roarkv {

// What one thread holds of a keyspace. It names all that it wants, acquires it at once, and never
// waits for more; shards are locked in ascending order. So no two threads can deadlock.
class Locks {
 public:
  explicit Locks(Keyspace& keyspace) : keyspace_(keyspace), pass_(keyspace.gate_) {}

  void want_shard(size_t shard) { shards_.push_back(shard); }
  void want_key(std::string_view key) { want_shard(shard_of(keyspace_.hash(key))); }
  void want_everything() { everything_ = true; }

  // With nothing wanted, this only enters the gate.
  void lock() { acquire(Gate::Patience::kEndless); }

  // Waits as lock() does, but if the gate is stalled gives up, and forgets what was wanted.
  [[nodiscard]] std::unique_lock<Locks> lock_unless_stalled() {
    if (acquire(Gate::Patience::kUntilStall)) [[likely]]
      return {*this, std::adopt_lock};
    everything_ = false;
    shards_.clear();
    return {};
  }

  // Takes one more shard, in any order since it never waits. False if another thread has it.
  [[nodiscard]] bool try_add(size_t shard) {
    if (holds(shard)) return true;
    if (!keyspace_.shards_[shard].lock.try_lock()) return false;
    shards_.push_back(shard);
    holds_[shard] = Hold::kPlain;
    return true;
  }

  // Marks a held shard, and releases those that are not marked. The gate must not be closed.
  void keep(size_t shard) { holds_[shard] = Hold::kKept; }
  void release_unkept() {
    std::erase_if(shards_, [&](size_t shard) {
      return holds_[shard] != Hold::kKept && (release(shard), true);
    });
  }

  // Warns other threads that everything may be held for long.
  void stall() {
    if (!keyspace_.gate_.stalled()) keyspace_.gate_.stall();
  }

  // Also forgets what was wanted.
  void unlock() {
    if (everything_) [[unlikely]] {
      tally_.publish();
      everything_ = false;
      keyspace_.gate_.open();
    } else {
      release_shards();
      pass_.leave();
    }
    shards_.clear();
  }

  // Stays inside the gate until unlock(). The gate must not be closed.
  void release_shards() {
    tally_.publish();
    for (const uint16_t shard : shards_) release(shard);
    shards_.clear();
  }

  bool holds(size_t shard) const { return holds_[shard] != Hold::kNone; }
  bool holds_everything() const { return everything_; }
  // Whether a command on what is held might have to wait: see DbDriver::prepare().
  bool may_meet_obstacle(size_t shard) const {
    return keyspace_.shards_[shard].may_have_obstacle();
  }
  bool may_meet_obstacle() const {
    return everything_ ||
           std::ranges::any_of(shards_, [&](size_t shard) { return may_meet_obstacle(shard); });
  }
  bool covers(size_t shard) const { return everything_ || keyspace_.shards_[shard].lock.held(); }

  // For a walk over the shards by a thread that is inside the gate and holds none, or holds all.
  [[nodiscard]] std::unique_lock<SpinLock> borrow(size_t shard) {
    CHECK(everything_ || shards_.empty());
    return std::unique_lock(keyspace_.shards_[shard].lock);
  }

  // The highest stamp on what is held, and a way to raise it after a change.
  uint64_t version() const {
    uint64_t highest = keyspace_.version_;
    for (const uint16_t shard : shards_)
      highest = std::max(highest, keyspace_.shards_[shard].version);
    return highest;
  }
  void stamp(uint64_t version) {
    if (everything_) keyspace_.version_ = version;
    for (const uint16_t shard : shards_) keyspace_.shards_[shard].version = version;
  }

  // The keys that have come and gone under these locks. They are counted as the locks are released.
  KeyTally& tally() { return tally_; }

 private:
  enum class Hold : uint8_t { kNone, kPlain, kKept };

  bool acquire(Gate::Patience patience) {
    if (everything_) [[unlikely]]
      return keyspace_.gate_.close(patience);
    if (shards_.size() > 1) sort_shards();
    if (!pass_.enter(patience)) [[unlikely]]
      return false;
    for (const uint16_t shard : shards_) {
      keyspace_.shards_[shard].lock.lock();
      holds_[shard] = Hold::kPlain;
    }
    return true;
  }

  void release(size_t shard) {
    holds_[shard] = Hold::kNone;
    keyspace_.shards_[shard].lock.unlock();
  }

  void sort_shards() {
    std::sort(shards_.begin(), shards_.end());
    shards_.erase(std::unique(shards_.begin(), shards_.end()), shards_.end());
  }

  Keyspace& keyspace_;
  Gate::Pass pass_;
  std::vector<uint16_t> shards_;
  bool everything_ = false;
  KeyTally tally_;
  std::array<Hold, kShards> holds_ = {};
};

}  // namespace roarkv
