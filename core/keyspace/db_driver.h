#pragma once

#include "core/keyspace/db.h"

namespace roarkv {

// A Db as its owner sees it: what happens before, between and after commands.
class DbDriver final : public Db {
 public:
  // Why a command should not use a key yet.
  struct Obstacle {
    std::shared_ptr<PinSet> pins;  // It should wait until these are gone.
    bool is_expiring = false;      // Some of many members that are due have gone. It should retry.
  };

  DbDriver(Keyspace& keyspace, Locks& locks, const Clock& clock, Observer& observer,
           LookupCounts& lookups)
      : Db(keyspace, &locks, clock, observer, lookups) {}

  // --- Around each command.

  // Lets now() read the clock again, or sets what it returns.
  void thaw() {
    now_ = kThawed;
    stand_ins_.clear();
    replaced_.clear();
  }
  void freeze_at(Time time) { now_ = time; }

  // Spares hashing this very view again. Must be withdrawn before its bytes change. If the key is
  // in the `likely` entry, the next lookup need not search either.
  void remember_hash(std::string_view key, uint64_t hash, Entry* likely = nullptr) {
    likely_entry_ = likely;
    hashed_key_ = key;
    hash_ = hash;
  }

  // Whether lookups count as hits and misses, and as uses of their keys.
  void count_lookups(bool on) { counting_ = on; }
  void count_uses(bool on) { touching_ = on; }

  // On a replica, lookups only hide what has expired. Those of a writer have to delete it.
  void set_writing(bool on) { writing_ = on; }

  using Db::finish_edits;
  using Db::put;
  using Db::report_bytes;

  // --- Prefetching.

  static constexpr size_t kMostPrefetched = 64;

  // Starts loading the buckets, entries and values that these hashes lead to, but for those whose
  // shards are busy. Inside the gate, with no shard held.
  void prefetch(std::span<const uint64_t> hashes);

  // The same for up to kMostPrefetched hashes whose shards are held.
  void prefetch_held(std::span<const uint64_t> hashes);

  // What that has found for one of the hashes, or null. Its shard must have been held since.
  Entry* prefetched(size_t at) const { return at < prefetched_count_ ? prefetched_[at] : nullptr; }

  // A key's entry, even if it has expired, and without counting as a use. Its shard is held.
  const Entry* peek(std::string_view key) { return look_up(key).entry; }

  // --- For work that would take long under a lock. The key's shard is held.

  // A command may ignore the result: it is then only slow, or makes a reserving reader start again.
  // A writer is told to wait rather than take the keyspace's orphans past `most_orphan_bytes`.
  Obstacle prepare(std::string_view key, bool writes, int64_t most_orphan_bytes);

  Pin pin(std::string_view key, bool reserves);

  // --- For loading data.

  void stop_expiring() { expiring_ = false; }
  void reserve(int index, size_t keys);  // Inside the gate.

  // Replaces all databases with those of a keyspace that nobody uses. The gate must be closed.
  void adopt(Keyspace& other);

 private:
  Entry* prefetched_[kMostPrefetched];
};

}  // namespace roarkv
