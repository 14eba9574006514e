#include "core/types/record_table.h"

namespace roarkv {
namespace {

size_t bytes_of(const Record& record) {
  return allocation_size(record.value().end() - reinterpret_cast<const char*>(&record));
}

HashTable<Record>::Owned make_record(std::string_view key, std::string_view value) {
  void* memory =
      allocate(varint_size(key.size()) + varint_size(value.size()) + key.size() + value.size());
  HashTable<Record>::Owned record(new (memory) Record);
  char* to = store_varint(store_varint(static_cast<char*>(memory), key.size()), value.size());
  value.copy(to + key.copy(to, key.size()), value.size());
  return record;
}

}  // namespace

RecordTable::RecordTable(const RecordTable& other) {
  records_.reserve(other.records_.size());
  other.records_.for_each([&](const Record& record) { put(record.key(), record.value()); });
}

RecordTable::Stored RecordTable::put(std::string_view key, std::string_view value) {
  const uint64_t hash = hash_bytes(key);
  Record* old = records_.find(key, hash);
  if (old != nullptr && old->value().size() == value.size()) {
    value.copy(const_cast<char*>(old->value().data()), value.size());
    return {old, false};
  }
  HashTable<Record>::Owned record = make_record(key, value);
  const Stored stored{record.get(), old == nullptr};
  record_bytes_ += bytes_of(*record);
  if (stored.added) {
    records_.insert(std::move(record), hash);
  } else {
    record_bytes_ -= bytes_of(*records_.replace(old, std::move(record), hash));
  }
  return stored;
}

bool RecordTable::erase(std::string_view key) {
  const uint64_t hash = hash_bytes(key);
  Record* record = records_.find(key, hash);
  if (record == nullptr) return false;
  record_bytes_ -= bytes_of(*records_.extract(record, hash));
  return true;
}

void RecordTable::check_invariants() const {
  records_.check_invariants();
  size_t bytes = 0;
  records_.for_each([&](const Record& record) { bytes += bytes_of(record); });
  CHECK(bytes == record_bytes_);
}

}  // namespace roarkv
