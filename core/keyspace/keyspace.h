#pragma once

#include <array>
#include <atomic>
#include <functional>
#include <memory>
#include <mutex>
#include <vector>

#include "core/base/hash_table.h"
#include "core/base/spin_lock.h"
#include "core/keyspace/access_meter.h"
#include "core/keyspace/entry.h"
#include "core/keyspace/gate.h"
#include "core/keyspace/key_count.h"
#include "core/keyspace/reclaimer.h"
#include "core/keyspace/slot.h"

namespace roarkv {

class PinSet;
class SnapshotSink;

constexpr size_t kShards = 1024;

// From hash bits that the tables use for neither buckets nor tags.
constexpr unsigned kPlaceShift = 40;
constexpr size_t shard_of(uint64_t hash) { return (hash >> kPlaceShift) % kShards; }

// In a cluster those bits are the key's slot, so that a slot's keys share a table.
constexpr Slot slot_in(uint64_t hash) { return (hash >> kPlaceShift) % kSlots; }
constexpr size_t shard_of_slot(Slot slot) { return slot % kShards; }

// Guards one table of every database.
struct alignas(64) Shard {
  bool may_have_obstacle() const { return !pins.empty() || has_had_many_member_deadlines; }

  SpinLock lock;
  bool has_had_many_member_deadlines = false;  // In one value, so that expiring them may take long.
  uint64_t version = 0;  // The owner's stamp on the last change here: a log offset.
  std::vector<std::shared_ptr<PinSet>> pins;  // Released ones stay until the next search.
};

// The keys of one database that fall in one shard.
struct alignas(64) Table {
  using Entries = HashTable<Entry, Entry::Deleter>;

  Entries entries;
  size_t entry_bytes = 0;
  size_t with_deadline = 0;

  Time earliest = kNever;           // Nothing here is due before this.
  Time earliest_in_sweep = kNever;  // The same for what the current sweep has passed.
  uint64_t sweep_cursor = 0;
  uint64_t aging_cursor = 0;

  // Bit `hash % 64` is set for each key whose sealable memory has grown since it was last sealed.
  uint64_t unsealed = 0;
};

struct Database {
  size_t memory_usage() const;  // With the gate closed.

  std::array<Table, kShards> tables;
  KeyCount key_count;
  int index_at_cut = 0;  // Its number in the running snapshot, whatever SWAPDB has done since.
  bool epoch = false;    // Each cut flips it.
};

// All data. A table is used through a Db, inside the gate and under its shard's lock, or with the
// gate closed.
class Keyspace {
 public:
  explicit Keyspace(int databases, bool by_slot = false);

  // What places a key in its shard and table.
  uint64_t hash(std::string_view key) const {
    const uint64_t bits = hash_bytes(key);
    return by_slot_ ? bits ^ (uint64_t{slot_in(bits)} ^ slot_of(key)) << kPlaceShift : bits;
  }

  // Starts loading the shard and table of a key that will soon be used. It needs no lock.
  void prefetch_shard(int index, uint64_t hash) const {
    prefetch(&shards_[shard_of(hash)]);
    if (const Database* database = databases_[index].ready.load(std::memory_order_relaxed))
      prefetch(&database->tables[shard_of(hash)]);
  }

  int database_count() const { return static_cast<int>(databases_.size()); }
  int64_t memory_usage() const { return bytes_.load(std::memory_order_relaxed); }
  size_t key_count() const;  // With the gate closed.
  AccessMeter& access_meter() { return access_meter_; }

  // A replica only hides what has expired, until its primary deletes it. The gate must be closed.
  void hide_expired(bool on) { hides_expired_ = on; }
  bool hides_expired() const { return hides_expired_; }

  bool stalled() const { return gate_.stalled(); }

  // The memory of old values: those that wait to be freed, and those that pins keep.
  const Reclaimer& reclaimer() const { return reclaimer_; }
  int64_t orphan_bytes() const { return orphan_bytes_.load(std::memory_order_relaxed); }

  // By about how much the memory of sealable values has grown since a SealingWalk last began. The
  // callback hears of each few KB of that, under a shard's lock. It is set before any use.
  int64_t sealable_growth() const { return sealable_growth_.load(std::memory_order_relaxed); }
  std::function<void()> on_sealable_growth = [] {};

 private:
  friend class Db;
  friend class DbDriver;
  friend class Locks;
  friend class Pin;
  friend class PinSet;
  friend class SealingWalk;
  friend class SnapshotWalk;
  friend class Sweeper;

  // Databases are made on first use, and replaced only with the gate closed.
  struct Holder {
    std::atomic<Database*> ready = nullptr;
    std::shared_ptr<Database> owner;
  };

  Database* find_database(int index) {
    return databases_[index].ready.load(std::memory_order_acquire);
  }
  Database& database(int index) {
    Database* found = find_database(index);
    return found != nullptr ? *found : create_database(index);
  }
  Database& create_database(int index);
  std::shared_ptr<Database> exchange_database(int index, std::shared_ptr<Database> other);

  // Frees an entry that has left its table, in the background if that would take long.
  void discard(Entry::Ptr entry, size_t bytes);

  Gate gate_;
  std::array<Shard, kShards> shards_;
  const bool by_slot_;
  std::vector<Holder> databases_;
  std::mutex creation_;
  AccessMeter access_meter_;
  alignas(64) std::atomic<int64_t> bytes_ = 0;  // Of all databases, as far as each Db has reported.

  std::atomic<int64_t> orphan_bytes_ = 0;
  std::atomic<int64_t> sealable_growth_ = 0;

  // Changed only with the gate closed.
  alignas(64) uint64_t version_ = 0;  // As a shard's, for changes to all of them.
  std::atomic<uint64_t> swaps_ = 0;   // Of databases.
  bool hides_expired_ = false;
  SnapshotSink* snapshot_ = nullptr;

  Reclaimer reclaimer_{bytes_};
};

}  // namespace roarkv
