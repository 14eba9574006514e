#pragma once

#include <optional>
#include <string_view>

#include "core/base/function_ref.h"
#include "core/types/packed.h"

namespace roarkv {

// Keys, with values or without, in one Packed and in the order of their arrival: the small encoding
// of hashes and sets. What the keys begin with, such as "user:" or a date, is stored once, and so
// is what the values begin with:
//
//   stem of the keys | stem of the values | key | value | key | value ...
//
// A stem is empty until two neighbours begin alike, and then stays. An element that begins as its
// stem does is abridged to one byte, which says how far they agree, and the rest.
//
// Searches and changes are O(bytes). A change invalidates every position. Not thread-safe.
template <bool kHasValues>
class PackedRecords {
 public:
  using Position = Packed::Iterator;

  // The views last for the call.
  using Visitor = FunctionRef<void(std::string_view key, std::string_view value)>;

  PackedRecords clone() const;

  size_t size() const { return elements_.empty() ? 0 : elements_.size() / kWidth - 1; }
  size_t bytes() const { return elements_.bytes(); }
  size_t memory_usage() const { return elements_.memory_usage(); }

  std::optional<Position> find(std::string_view key) const;
  void read_value(const Position& at, FunctionRef<void(std::string_view)> visit) const
    requires kHasValues;

  void read(size_t index, Visitor visit) const { visit_range(at(index), 1, visit); }
  void for_each(Visitor visit) const {
    if (!elements_.empty()) visit_range(at(0), size(), visit);
  }

  void append(std::string_view key, std::string_view value = {});  // The key must be absent.
  void set_value(const Position& at, std::string_view value)
    requires kHasValues;
  bool erase(std::string_view key);

  void check_invariants() const;

 private:
  static constexpr size_t kWidth = kHasValues ? 2 : 1;  // Elements to a record.

  Position key_stem() const { return elements_.begin(); }
  Position value_stem() const { return key_stem().next(kWidth - 1); }  // Or the keys' again.
  Position at(size_t index) const { return elements_.at(kWidth * (index + 1)); }

  void visit_range(const Position& first, size_t count, Visitor visit) const;
  void push(const Packed::Item& key, const Packed::Item& value);
  void rebuild(std::string_view for_keys, std::string_view for_values);

  Packed elements_;  // Empty if there is no record.
};

}  // namespace roarkv
