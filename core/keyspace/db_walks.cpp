// Db's work on whole tables and databases.
#include <algorithm>

#include "core/keyspace/db.h"
#include "core/keyspace/locks.h"

namespace roarkv {

void Db::flush(int index) {
  CHECK(locks_->holds_everything());
  if (keyspace_.find_database(index) == nullptr) return;
  observer_.on_replace(index);
  const size_t bytes = keyspace_.database(index).memory_usage();
  keyspace_.bytes_ -= bytes;
  locks_->tally().publish();
  keyspace_.reclaimer_.discard(keyspace_.exchange_database(index, nullptr), bytes);
  observer_.on_replace(index);
}

void Db::swap(int first, int second) {
  CHECK(locks_->holds_everything());
  for (const int index : {first, second}) observer_.on_replace(index);
  keyspace_.exchange_database(
      first, keyspace_.exchange_database(second, keyspace_.databases_[first].owner));
  ++keyspace_.swaps_;
  for (const int index : {first, second}) observer_.on_replace(index);
}

// A transaction is counted as it unlocks, but subscribers and blocked clients may have heard of it
// already. So those that are under way are waited for.
size_t Db::key_count() {
  locks_->tally().publish();
  for (size_t shard = 0; shard < kShards; ++shard) {
    if (keyspace_.shards_[shard].lock.held()) std::ignore = locks_->borrow(shard);
  }
  const Database* database = keyspace_.find_database(index_);
  return database != nullptr ? database->key_count.get() : 0;
}

// A walk must change nothing, so this passes over expired keys and leaves them to the sweeper.
std::optional<std::string> Db::pick(Random& random) {
  constexpr int kMostTries = 100;
  for (int tries = 0; tries < kMostTries; ++tries) {
    const size_t keys = key_count();
    if (keys == 0) return std::nullopt;
    for (size_t shard = 0, rank = random.below(keys); shard < kShards; ++shard) {
      const auto lock = locks_->borrow(shard);
      const auto& entries = keyspace_.database(index_).tables[shard].entries;
      if (rank >= entries.size()) {
        rank -= entries.size();
      } else if (const Entry& entry = entries.pick(random); entry.deadline() >= now()) {
        return std::string(entry.key());
      } else {
        break;
      }
    }
  }
  // Nearly all have expired. On a replica that may last, so there the rest are not searched for.
  std::optional<std::string> key;
  for (uint64_t cursor = 0; !key && !keyspace_.hides_expired_;) {
    cursor = scan(cursor, kMostTries, [&](const Entry& entry) { key = entry.key(); });
    if (cursor == 0) break;
  }
  return key;
}

uint64_t Db::scan(uint64_t cursor, size_t count, FunctionRef<void(const Entry&)> visit) {
  const Database* database = keyspace_.find_database(index_);
  if (database == nullptr) return 0;
  size_t seen = 0;
  const auto visit_if_live = [&](const Entry& entry) {
    ++seen;
    if (!entry.has_deadline_ || entry.deadline() >= now()) visit(entry);
  };
  uint64_t within = cursor / kShards;
  for (size_t shard = cursor % kShards; shard < kShards; ++shard) {
    const auto lock = locks_->borrow(shard);
    const Table& table = database->tables[shard];
    do {
      if (seen >= count && !table.entries.empty()) return within * kShards + shard;
      within = table.entries.scan(within, visit_if_live);
    } while (within != 0);
  }
  return 0;
}

uint64_t Db::scan_slot(Slot slot, uint64_t cursor, size_t count,
                       FunctionRef<void(const Entry&)> visit) {
  const Table& table = keyspace_.database(index_).tables[shard_of_slot(slot)];
  size_t seen = 0;
  do {
    cursor = table.entries.scan(cursor, [&](const Entry& entry) {
      ++seen;
      if (slot_of(entry.key()) == slot) visit(entry);
    });
  } while (cursor != 0 && seen < count);
  return cursor;
}

Db::Totals Db::totals(int index) {
  Totals totals;
  const Database* database = keyspace_.find_database(index);
  for (size_t shard = 0; database != nullptr && shard < kShards; ++shard) {
    const auto lock = locks_->borrow(shard);
    const Table& table = database->tables[shard];
    totals.keys += table.entries.size();
    totals.with_deadline += table.with_deadline;
    totals.entry_bytes += table.entry_bytes;
    totals.table_bytes += sizeof(Table) + table.entries.memory_usage();
  }
  return totals;
}

Time Db::typical_time_to_live(int index) {
  constexpr int kSamples = 64;
  const int selected = index_;
  double total = 0;
  int count = 0;
  for (size_t shard = 0; shard < kShards && count < kSamples; ++shard) {
    const auto lock = locks_->borrow(shard);
    if (keyspace_.database(index).tables[shard].with_deadline == 0) continue;
    sample(shard, true, [&](const Entry& entry) {
      if (index_ != index) return;
      total += static_cast<double>(std::clamp<Time>(entry.deadline() - now(), 0, kNever / 2));
      ++count;
    });
  }
  index_ = selected;
  return static_cast<Time>(total / std::max(count, 1));
}

void Db::sample(size_t shard, bool only_with_deadline, FunctionRef<void(const Entry&)> visit) {
  for (index_ = 0; index_ < database_count(); ++index_) {
    const Database* database = keyspace_.find_database(index_);
    if (database == nullptr) continue;
    const Table& table = database->tables[shard];
    bool wanted = (only_with_deadline ? table.with_deadline : table.entries.size()) != 0;
    const auto offer = [&](const Entry& entry) {
      if (only_with_deadline && !entry.has_deadline_) return;
      wanted = false;
      visit(entry);
    };
    uint64_t cursor = random_.next();
    while (wanted) {  // NOLINT(bugprone-infinite-loop): `offer` ends it.
      cursor = only_with_deadline ? table.entries.scan_marked(cursor, offer)
                                  : table.entries.scan(cursor, offer);
    }
  }
}

}  // namespace roarkv
