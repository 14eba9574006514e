#include "core/keyspace/sweeper.h"

#include "core/keyspace/keyspace.h"

namespace roarkv {

bool Sweeper::sweep(size_t shard, size_t budget, Progress& progress) {
  for (int index = 0; index < db_.database_count(); ++index) {
    Database* database = db_.keyspace_.find_database(index);
    db_.select(index);
    if (database != nullptr && !sweep_table(database->tables[shard], budget, progress))
      return false;
  }
  return true;
}

bool Sweeper::sweep_table(Table& table, size_t budget, Progress& progress) {
  constexpr size_t kMovedAtOnce = 8;  // Entries, by a step of a resize.
  const size_t bytes_before = table.entries.memory_usage();
  while (progress.examined < budget && table.entries.continue_resize())
    progress.examined += kMovedAtOnce, progress.done += kMovedAtOnce;
  db_.account(table, 0, table.entries.memory_usage() - bytes_before);

  bool has_ended = false;  // A pinned entry can stay due through a whole scan.
  while (progress.examined < budget && !has_ended && !db_.hides_expired() &&
         table.earliest < db_.now()) {
    if (table.sweep_cursor == 0) table.earliest_in_sweep = kNever;
    due_.clear();
    const uint64_t next = table.entries.scan_marked(table.sweep_cursor, [&](const Entry& entry) {
      const Time expiry = entry.next_expiry();
      if (expiry < db_.now()) return due_.push_back(&entry);
      table.earliest_in_sweep = std::min(table.earliest_in_sweep, expiry);
      ++progress.examined;
    });
    ++progress.examined;
    for (const Entry* entry : due_) {
      if (!expire(*entry, budget, progress)) return false;
    }
    table.sweep_cursor = next;
    has_ended = next == 0;
    if (has_ended) table.earliest = table.earliest_in_sweep;
  }
  return progress.examined < budget;
}

// False if the entry may have more members that are due.
bool Sweeper::expire(const Entry& entry, size_t budget, Progress& progress) {
  Db::Place place = db_.look_up(entry.key());
  if (entry.deadline() >= db_.now() && entry.type() != Type::kTable &&
      db_.find_pins(place, &entry) != nullptr) {
    db_.note_expiry(place, entry);  // Removing members now would mean cloning the whole value.
    return true;
  }
  const size_t members = db_.expire(place, budget);
  progress.examined += std::max<size_t>(members, 1);
  progress.done += std::max<size_t>(members, 1);
  return members < budget;
}

void Sweeper::age_stamps(size_t shard) {
  constexpr int kBuckets = 128;
  const auto age = [&](Entry& entry) { entry.set_access(db_.access_meter().aged(entry.access())); };
  for (int index = 0; index < db_.database_count(); ++index) {
    Database* database = db_.keyspace_.find_database(index);
    if (database == nullptr) continue;
    Table& table = database->tables[shard];
    int buckets = 0;
    do {
      table.aging_cursor = table.entries.scan(table.aging_cursor, age);
    } while (table.aging_cursor != 0 && ++buckets < kBuckets);
  }
}

}  // namespace roarkv
