#include "core/keyspace/keyspace.h"

namespace roarkv {

size_t Database::memory_usage() const {
  size_t bytes = sizeof tables;
  for (const Table& table : tables) bytes += table.entry_bytes + table.entries.memory_usage();
  return bytes;
}

Keyspace::Keyspace(int databases, bool by_slot) : by_slot_(by_slot), databases_(databases) {}

size_t Keyspace::key_count() const {
  size_t count = 0;
  for (const Holder& holder : databases_) {
    if (holder.owner == nullptr) continue;
    for (const Table& table : holder.owner->tables) count += table.entries.size();
  }
  return count;
}

Database& Keyspace::create_database(int index) {
  const std::lock_guard lock(creation_);
  if (databases_[index].owner == nullptr) {
    exchange_database(index, std::make_shared<Database>());
    bytes_ += sizeof(Database::tables);
  }
  return *databases_[index].owner;
}

std::shared_ptr<Database> Keyspace::exchange_database(int index, std::shared_ptr<Database> other) {
  Holder& holder = databases_[index];
  holder.owner.swap(other);
  holder.ready.store(holder.owner.get(), std::memory_order_release);
  return other;
}

void Keyspace::discard(Entry::Ptr entry, size_t bytes) {
  constexpr size_t kSlowerThanHandingOver = 64 << 10;
  const bool is_one_block = entry->type() == Type::kString && entry->string().is_flat();
  if (!is_one_block && entry->memory_usage() >= kSlowerThanHandingOver)
    reclaimer_.discard(std::move(entry), bytes);
}

}  // namespace roarkv
