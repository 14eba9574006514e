#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/types/record_table.h"
#include "core/types/sorted_set.h"

namespace roarkv {

// Fields with values, some of which may have deadlines. A small hash is one packed sequence, and a
// large one a table.
class Hash {
 public:
  static constexpr Type kType = Type::kHash;
  static constexpr Time kLatestDeadline = (Time{1} << 46) - 1;  // Redis's limit.

  // The views last for the call.
  using Visitor = FunctionRef<void(std::string_view field, std::string_view value)>;

  Hash clone() const;
  bool empty() const { return size() == 0; }
  size_t size() const { return is_packed() ? packed_.size() / 2 : table_->records().size(); }
  bool is_packed() const { return table_ == nullptr; }
  std::string_view encoding() const;
  size_t memory_usage() const;

  // Visits the value, if there is one.
  bool find(std::string_view field, FunctionRef<void(std::string_view value)> visit) const;
  bool contains(std::string_view field) const {
    return find(field, [](std::string_view) {});
  }

  void for_each(Visitor visit) const;
  uint64_t scan(uint64_t cursor, size_t count, Visitor visit) const;
  void pick(Random& random, Visitor visit) const;

  // True if the field is new. It keeps any deadline.
  bool put(std::string_view field, std::string_view value, const PackingLimits& limits);
  bool erase(std::string_view field);

  Time deadline(std::string_view field) const;
  void set_deadline(std::string_view field, Time deadline);  // The field must exist.
  bool persist(std::string_view field) { return deadlines_ != nullptr && deadlines_->erase(field); }
  Time next_expiry() const;
  std::vector<std::string> expire(Time now);

  void check_invariants() const;

 private:
  void unpack();

  Packed packed_;  // Field, value, field, value...
  std::unique_ptr<RecordTable> table_;
  std::unique_ptr<SortedSet> deadlines_;  // As scores, which hold them exactly.
};

}  // namespace roarkv
