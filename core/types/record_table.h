#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>

#include "core/base/function_ref.h"
#include "core/types/block_table.h"

namespace roarkv {

class FrozenRecords;

// A BlockTable that a snapshot can freeze: the large encoding of hashes and sets, and the index by
// member of sorted sets.
class RecordTable {
 public:
  RecordTable() = default;
  RecordTable(const RecordTable& other);  // Boxes only the long records.
  ~RecordTable();

  const BlockTable& records() const { return records_; }
  size_t memory_usage() const { return allocation_size(sizeof *this) + records_.memory_usage(); }

  BlockTable::Stored put(std::string_view key, std::string_view value = {},
                         BlockTable::Boxing boxing = BlockTable::Boxing::kIfLong);
  bool erase(std::string_view key);

  // The records as they are now, in O(1). Any earlier result must have been destroyed.
  FrozenRecords freeze() const;

 private:
  friend class FrozenRecords;
  struct Freeze;

  [[nodiscard]] std::unique_lock<std::mutex> begin_change(std::string_view key, uint64_t hash);

  BlockTable records_;
  mutable std::shared_ptr<Freeze> freeze_;
};

// A table's records as they were at one instant, for one thread to read while another goes on
// changing the table, or destroys it. It reads the live table a few records at a time. Before a
// record that it has yet to read is changed, the old one is set aside for it.
class FrozenRecords {
 public:
  using Visitor = FunctionRef<void(std::string_view key, std::string_view value)>;

  FrozenRecords(FrozenRecords&&) = default;
  ~FrozenRecords();

  size_t size() const;

  // Use one or the other. for_each() can be called only once, and holds no lock while it visits.
  void for_each(Visitor visit) const;
  std::optional<std::string> find(std::string_view key) const;

 private:
  friend class RecordTable;

  explicit FrozenRecords(std::shared_ptr<RecordTable::Freeze> freeze)
      : freeze_(std::move(freeze)) {}

  std::shared_ptr<RecordTable::Freeze> freeze_;
};

}  // namespace roarkv
