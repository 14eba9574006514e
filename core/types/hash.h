#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/base/slim_variant.h"
#include "core/types/packed_records.h"
#include "core/types/record_table.h"
#include "core/types/sorted_set.h"

namespace roarkv {

// Fields with values, some of which may have deadlines. A small hash is one packed sequence, and a
// large one a table.
class Hash {
 public:
  static constexpr Type kType = Type::kHash;
  static constexpr Time kLatestDeadline = (Time{1} << 46) - 1;  // Redis's limit.

  // Valkey has no limit, and a deadline of its that is later than this is held as this.
  static constexpr Time kLatestHeldDeadline = Time{1} << 53;

  // The views last for the call.
  using Visitor = FunctionRef<void(std::string_view field, std::string_view value)>;

  Hash clone() const;
  bool empty() const { return size() == 0; }
  size_t size() const { return is_packed() ? packed().size() : table()->records().size(); }
  bool is_packed() const { return table() == nullptr; }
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
  void prefetch_members(std::span<const std::string_view> fields) const {
    if (!is_packed()) table()->records().prefetch_for(fields);
  }

  // True if the field is new. It keeps any deadline.
  bool put(std::string_view field, std::string_view value, const PackingLimits& limits);
  bool erase(std::string_view field);

  Time deadline(std::string_view field) const;
  void set_deadline(std::string_view field, Time deadline);  // The field must exist.
  bool persist(std::string_view field) {
    return deadlines() != nullptr && deadlines()->erase(field);
  }
  Time next_expiry() const;
  std::vector<std::string> expire(Time now, size_t most);

  struct Frozen {
    size_t size() const { return fields.size(); }
    void for_each(Visitor visit) const { fields.for_each(visit); }
    Time deadline(std::string_view field) const;
    Time next_expiry() const { return earliest; }

    FrozenRecords fields;
    Time earliest;
    SortedSet few_deadlines;
    std::optional<SortedSet::Frozen> many_deadlines;
  };
  Frozen freeze() const;

  void check_invariants() const;

 private:
  using PackedFields = PackedRecords<true>;

  // A hash that is large, or has had deadlines.
  struct Parts {
    PackedFields packed;
    std::optional<RecordTable> table;
    std::optional<SortedSet> deadlines;  // As scores, which hold them exactly.
  };
  using Extended = TaggedPointer<Parts, 1>;

  Parts* parts() const {
    return form_.get_if<Extended>() != nullptr ? form_.get_if<Extended>()->get() : nullptr;
  }
  Parts& extend();

  PackedFields& packed() {
    return parts() != nullptr ? parts()->packed : *form_.get_if<PackedFields>();
  }
  const PackedFields& packed() const { return const_cast<Hash*>(this)->packed(); }
  RecordTable* table() const {
    return parts() != nullptr && parts()->table ? &*parts()->table : nullptr;
  }
  SortedSet* deadlines() const {
    return parts() != nullptr && parts()->deadlines ? &*parts()->deadlines : nullptr;
  }

  void unpack();

  SlimVariant<PackedFields, Extended> form_;
};

}  // namespace roarkv
