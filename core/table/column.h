#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "core/base/result.h"
#include "core/base/shared_map.h"
#include "core/roaring/integer_index.h"
#include "core/table/dictionary.h"
#include "core/table/number.h"
#include "core/table/row_times.h"

namespace roarkv::tables {

using Row = uint32_t;       // A row's number: its id, or the code of its id.
using ColumnId = uint16_t;  // Counts declarations, so that a dropped column's is not used again.

// A field or a property, as it was declared.
struct Declaration {
  enum class Kind : uint8_t { kTag, kTags, kInt, kDecimal };
  static constexpr std::string_view kKindNames[] = {"TAG", "TAGS", "INT", "DECIMAL"};

  bool is_number() const { return kind == Kind::kInt || kind == Kind::kDecimal; }
  std::string type_name() const;  // Such as "DECIMAL 2".

  std::string name;
  Kind kind = Kind::kTag;
  int places = 0;
};

// A value from a request, which has been checked against its column.
struct Input {
  ColumnId column = 0;
  std::string_view text;
  int64_t number = 0;
};

// What fields and properties have in common.
class Column : public Declaration {
 public:
  Column() = default;
  Column(ColumnId id, Declaration declaration) : Declaration(std::move(declaration)), id_(id) {}

  ColumnId id() const { return id_; }
  const Dictionary& tags() const { return tags_; }  // Only those that are in use.

  Status check_is_number() const;
  Result<Input> parse(std::string_view text) const;

  // The number, or the tag's code. Empty for a tag that is not in use.
  Datum find(const Input& value) const;

  // Orders numbers by size and tags by their bytes. No value comes last.
  bool is_before(Datum a, Datum b) const;

 protected:
  friend class StoredForm;

  Dictionary::Code find_or_add_tag(std::string_view text);

  Dictionary tags_;

 private:
  ColumnId id_ = 0;
};

// The values that rows have now.
class Field : public Column {
 public:
  using Column::Column;

  size_t memory_usage() const;

  // The rows that have a value.
  const Bitmap& rows() const { return kind == Kind::kTags ? tagged_rows_ : values_.ids(); }

  // Each row's number, or the code of its TAG. Empty for TAGS.
  const IntegerIndex& values() const { return values_; }

  // For TAG and TAGS, by the tag's code.
  const SharedMap<Bitmap>& rows_by_tag() const { return rows_by_tag_; }

  // Visits the row's number, or the code of each of its tags.
  void for_each_value(Row row, FunctionRef<void(int64_t)> visit) const;

  uint64_t count_values(Row row) const;

  // Replaces the row's value, or adds one to TAGS.
  void set(Row row, const Input& value);

  // The time of each value that a load has set. A load leaves the value as it is if advancing
  // fails.
  bool advance_as_of(Row row, Time time) { return as_of_.advance(row, time); }
  const RowTimes& as_of() const { return as_of_; }

  // Removes that value, or any. Returns how many went.
  uint64_t unset(Row row, const std::optional<Input>& value);

  // Also its time, which unset() leaves.
  bool has_trace_of(Row row) const { return rows().contains(row) || as_of_.find(row); }
  void erase(Row row);

 private:
  friend class StoredForm;

  void for_each_chunk_of_pairs(Row row, const auto& visit) const;
  void remove_from_tag(Row row, Dictionary::Code code);

  IntegerIndex values_;
  SharedMap<Bitmap> rows_by_tag_;
  RowTimes as_of_;

  // For TAGS. Each pair has a row in its high half and a code in its low half.
  Bitmap pairs_;
  Bitmap tagged_rows_;
};

// The values of a property are in its events. This keeps its tags, while any event uses them.
class Property : public Column {
 public:
  using Column::Column;

  size_t memory_usage() const { return tags_.memory_usage() + uses_.memory_usage(); }

  Dictionary::Code use_tag(std::string_view text, uint64_t events = 1);
  void release_tag(Dictionary::Code code) { set_uses(code, *uses_.find(code) - 1); }
  void set_uses(Dictionary::Code code, uint64_t events);

 private:
  friend class StoredForm;

  SharedMap<uint64_t> uses_;
};

}  // namespace roarkv::tables
