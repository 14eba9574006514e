#include "core/keyspace/snapshot_walk.h"

namespace roarkv {

SnapshotWalk::SnapshotWalk(Keyspace& keyspace, SnapshotSink& sink)
    : sink_(sink), key_counts_(keyspace.database_count()) {
  keyspace.snapshot_ = &sink;
  for (int index = 0; index < keyspace.database_count(); ++index) {
    const std::shared_ptr<Database>& database = keyspace.databases_[index].owner;
    if (database == nullptr) continue;
    database->index_at_cut = index;
    database->epoch = !database->epoch;
    for (const Table& table : database->tables) key_counts_[index] += table.entries.size();
    if (key_counts_[index] != 0) unwalked_.push_back(database);
  }
}

bool SnapshotWalk::step(Locks& locks) {
  constexpr int kBucketsPerStep = 16;
  if (unwalked_.empty()) return false;
  const Database& database = *unwalked_.back();
  const auto hand_over = [&](Entry& entry) {
    if (entry.epoch_ == database.epoch) return;
    entry.epoch_ = database.epoch;
    sink_.copy(database.index_at_cut, entry);
  };
  {
    locks.want_shard(shard_);
    const std::lock_guard guard(locks);
    int buckets = 0;
    do {
      cursor_ = database.tables[shard_].entries.scan(cursor_, hand_over);
    } while (cursor_ != 0 && ++buckets < kBucketsPerStep);
  }
  if (cursor_ == 0 && ++shard_ == kShards) {
    shard_ = 0;
    unwalked_.pop_back();
  }
  return true;
}

}  // namespace roarkv
