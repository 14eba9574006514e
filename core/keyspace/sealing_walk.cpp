#include "core/keyspace/sealing_walk.h"

#include <bit>

namespace roarkv {
namespace {

// A key's class is its hash modulo this. A scan goes through one class after another.
constexpr uint64_t kClasses = 64;

}  // namespace

SealingWalk::SealingWalk(Keyspace& keyspace)
    : keyspace_(keyspace), locks_(keyspace), db_(keyspace, locks_, *this, *this, lookups_) {
  db_.stop_expiring();
}

// After a SWAPDB, values that have grown may have been looked for in the wrong database. The next
// walk then visits all.
SealingWalk::~SealingWalk() {
  if (growth_ == 0 || swaps_ == keyspace_.swaps_) return;
  for (size_t shard = 0; shard < kShards; ++shard) {
    locks_.want_shard(shard);
    const std::lock_guard held(locks_);
    for (int index = 0; index < keyspace_.database_count(); ++index) {
      if (Database* database = keyspace_.find_database(index))
        database->tables[shard].unsealed = UINT64_MAX;
    }
  }
  keyspace_.sealable_growth_ += growth_;
}

void SealingWalk::visit_all(Visitor visit) {
  for (int index = 0; index < keyspace_.database_count(); ++index) {
    db_.select(index);
    for (size_t shard = 0; shard < kShards && keyspace_.find_database(index) != nullptr; ++shard) {
      if (!visit_table(shard, UINT64_MAX, visit)) return;
    }
  }
}

void SealingWalk::visit_grown(Visitor visit) {
  swaps_ = keyspace_.swaps_;
  growth_ = keyspace_.sealable_growth_.exchange(0);
  for (int index = 0; index < keyspace_.database_count(); ++index) {
    for (size_t shard = 0; shard < kShards && keyspace_.find_database(index) != nullptr; ++shard) {
      locks_.want_shard(shard);
      std::unique_lock held(locks_);
      const uint64_t classes = std::exchange(keyspace_.database(index).tables[shard].unsealed, 0);
      held.unlock();
      db_.select(index);
      if (classes == 0 || visit_table(shard, classes, visit)) continue;
      locks_.want_shard(shard);
      held.lock();
      keyspace_.database(index).tables[shard].unsealed |= classes;
      return;
    }
  }
}

bool SealingWalk::visit_table(size_t shard, uint64_t classes, Visitor visit) {
  constexpr int kBucketsAtOnce = 64;
  const int index = db_.index();
  std::vector<Entry::Ptr> clones;
  while (classes != 0) {
    const uint64_t first = classes == UINT64_MAX ? 0 : std::countr_zero(classes);
    const uint64_t wanted = classes == UINT64_MAX ? classes : uint64_t{1} << first;
    classes &= ~wanted;
    const auto is_wanted = [wanted](uint64_t hash) { return (wanted >> hash % kClasses & 1) != 0; };
    const auto collect = [&](const Entry& entry) {
      if (entry.is_sealable() && is_wanted(keyspace_.hash(entry.key())))
        clones.push_back(entry.clone(entry.key(), entry.deadline()));
    };
    uint64_t cursor = first;
    for (bool has_more = true; has_more; clones.clear()) {
      locks_.want_shard(shard);
      std::unique_lock held(locks_);
      const Table& table = keyspace_.database(index).tables[shard];
      for (int buckets = 0; has_more && buckets < kBucketsAtOnce; ++buckets) {
        cursor = table.entries.scan(cursor, collect);
        has_more = cursor != 0 && is_wanted(cursor);
      }
      held.unlock();
      for (Entry::Ptr& clone : clones) {
        if (!visit(index, std::move(clone))) return false;
      }
    }
  }
  return true;
}

void SealingWalk::note_unsealed(int database, const Entry& entry) {
  locks_.want_key(entry.key());
  const std::lock_guard held(locks_);
  db_.select(database);
  if (const Db::Place place = db_.look_up(entry.key()); place.entry != nullptr)
    db_.note_growth(place, 0);
  db_.report_bytes();
}

// A running snapshot need not be given the old value, which reads the same as the new.
void SealingWalk::take_sealed(int database, const Entry& before, const Entry& after) {
  uint64_t step = 0;
  do {
    locks_.want_key(before.key());
    const std::lock_guard held(locks_);
    db_.select(database);
    Db::Place place = db_.look_up(before.key());
    if (place.entry == nullptr) break;
    // A clone in the place of a reserved value would let its writers in.
    const std::shared_ptr<PinSet> pins = db_.find_pins(place, place.entry);
    const bool is_reserved = pins != nullptr && pins->is_reserved();
    if (pins != nullptr && !is_reserved) db_.prepare_change(place);
    const size_t bytes_before = place.entry->memory_usage();
    step = is_reserved ? 0 : place.entry->take_sealed(before, after, step);
    db_.account(*place.table, place.entry->memory_usage() - bytes_before);
    // What has changed meanwhile is still in memory.
    if (step == 0) db_.note_growth(place, after.memory_usage());
    db_.report_bytes();
  } while (step != 0);
  db_.thaw();
}

}  // namespace roarkv
