#pragma once

#include <string_view>

#include "core/base/hash_table.h"

namespace roarkv {

// A key and a value in one allocation, after their sizes as varints.
class Record {
 public:
  std::string_view key() const {
    const char* at = bytes();
    const size_t size = load_varint(at);
    load_varint(at);
    return {at, size};
  }
  std::string_view value() const {
    const char* at = bytes();
    const size_t key_size = load_varint(at);
    const size_t size = load_varint(at);
    return {at + key_size, size};
  }

 private:
  const char* bytes() const { return reinterpret_cast<const char*>(this); }
};

// The large encoding of hashes and sets, and the index by member of sorted sets.
class RecordTable {
 public:
  RecordTable() = default;
  RecordTable(const RecordTable& other);

  const HashTable<Record>& records() const { return records_; }
  size_t memory_usage() const {
    return allocation_size(sizeof *this) + records_.memory_usage() + record_bytes_;
  }

  struct Stored {
    const Record* record;
    bool added;
  };
  // A record stays where it is as long as its value keeps its size.
  Stored put(std::string_view key, std::string_view value = {});
  bool erase(std::string_view key);

  // Visits at least `count` records, if there are that many, and returns the next cursor.
  uint64_t scan(uint64_t cursor, size_t count, const auto& visit) const {
    size_t seen = 0;
    do {
      cursor = records_.scan(cursor, [&](const Record& record) {
        visit(record);
        ++seen;
      });
    } while (cursor != 0 && seen < count);
    return cursor;
  }

  void check_invariants() const;

 private:
  HashTable<Record> records_;
  size_t record_bytes_ = 0;
};

}  // namespace roarkv
