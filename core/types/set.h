#pragma once

#include "core/base/function_ref.h"
#include "core/types/integer_set.h"
#include "core/types/packed_records.h"
#include "core/types/packing_limits.h"
#include "core/types/record_table.h"
#include "core/types/value.h"

namespace roarkv {

// Distinct strings: sorted integers or a packed sequence while they are few, and then a table.
class Set {
 public:
  static constexpr Type kType = Type::kSet;

  // The view lasts for the call.
  using Visitor = FunctionRef<void(std::string_view member)>;

  Set() { members_.emplace(IntegerSet()); }

  Set clone() const;
  bool empty() const { return size() == 0; }
  size_t size() const;
  bool is_packed() const { return table() == nullptr; }
  std::string_view encoding() const;
  size_t memory_usage() const;

  bool contains(std::string_view member) const;
  void for_each(Visitor visit) const;
  uint64_t scan(uint64_t cursor, size_t count, Visitor visit) const;
  void pick(Random& random, Visitor visit) const;
  void prefetch_members(std::span<const std::string_view> members) const {
    if (!is_packed()) table()->records().prefetch_for(members);
  }

  bool add(std::string_view member, const PackingLimits& limits);
  bool erase(std::string_view member);

  struct Frozen {
    size_t size() const { return members.size(); }
    void for_each(Visitor visit) const {
      members.for_each([&](std::string_view member, std::string_view) { visit(member); });
    }

    FrozenRecords members;
  };
  Frozen freeze() const { return {table()->freeze()}; }

  void check_invariants() const;

 private:
  using PackedMembers = PackedRecords<false>;
  using Table = TaggedPointer<RecordTable, 1>;

  const IntegerSet* integers() const { return members_.get_if<IntegerSet>(); }
  const PackedMembers* packed() const { return members_.get_if<PackedMembers>(); }
  RecordTable* table() const {
    const Table* table = members_.get_if<Table>();
    return table != nullptr ? table->get() : nullptr;
  }

  bool can_pack(std::string_view member, const PackingLimits& limits) const;

  SlimVariant<PackedMembers, Table, IntegerSet> members_;
};

}  // namespace roarkv
