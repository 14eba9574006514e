#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <vector>

#include "core/table/grid.h"
#include "core/table/sweep.h"

// Sorting rows and events into groups by their values.
namespace roarkv::tables {

// One BY of a question.
struct Grouping {
  const Column& column() const {
    return field != nullptr ? static_cast<const Column&>(*field) : *property;
  }

  const Field* field = nullptr;
  const Property* property = nullptr;  // If it is no field.
  int64_t bucket = 0;                  // A width, for numbers. 0 for none.
};

// About the most groups that some BYs can give.
uint64_t most_groups(std::span<const Grouping> by, const Table& table);

using Group = uint32_t;

// Numbers the combinations of values that occur. A group is its parent and one more value, and has
// a higher number than its parent. Group 0 has no values.
class Groups {
 public:
  // `bytes_each` is what the owner keeps for a group, which is charged with the group itself.
  Groups(Budget& budget, size_t bytes_each) : budget_(&budget), bytes_each_(bytes_each) {}

  size_t size() const { return keys_.size(); }
  Group parent(Group group) const { return keys_[group].parent; }
  Datum value(Group group) const {
    return keys_[group].has_value ? Datum(keys_[group].value) : Datum();
  }

  // Once the budget is spent, this may return group 0.
  Group find_or_add(Group parent, Datum value) {
    const auto index = static_cast<uint64_t>(value.value_or(-1));
    if (parent == 0 && index < small_.size() && small_[index] != 0) return small_[index];
    return look_up({value.value_or(0), parent, value.has_value()});
  }

  void clear();  // The memory that it had is not charged again.

  // Adds another's groups, and returns the number that each of them has here.
  std::vector<Group> merge(const Groups& other);

 private:
  struct Key {
    bool operator==(const Key&) const = default;

    int64_t value = 0;
    Group parent = 0;
    bool has_value = false;
  };

  Group look_up(const Key& key);
  Group& slot_for(const Key& key);

  Budget* budget_;
  size_t bytes_each_;
  size_t charged_slots_ = 0;
  std::vector<Key> keys_{1};
  std::vector<Group> slots_;  // A hash table, in which 0 is free.
  std::vector<Group> small_;  // The children of group 0 that have small values, by those.
};

// The values of groups, in the order of a question's BYs. A group holds those of the fields first.
class GroupValues {
 public:
  GroupValues(const Groups& groups, std::span<const Grouping> by);

  bool is_before(Group a, Group b) const;
  void write(Group group, Grid& grid) const;

 private:
  Datum value(Group group, size_t index) const;

  const Groups& groups_;
  std::span<const Grouping> by_;
  std::vector<size_t> steps_up_;  // For each BY, from a whole group to the one with its value.
};

// Some rows of one chunk in ascending order, each with its group by the fields among some BYs. A
// row is listed once for each of its TAGS.
class GroupedRows {
 public:
  void assign(uint64_t key, const Part& chosen, std::span<const Grouping> by, Groups& known,
              Budget& budget);

  size_t size() const { return rows.size(); }

  // Visits the position of each listed row, and its number or tag code in a field other than TAGS.
  void for_each_value(uint64_t key, const Field& field, const auto& visit) {
    values_.resize(size());
    field.values().read(key, rows, values_.data());
    const Part valued =
        size() < kFewRows ? Part(field.rows().find(key)) : as_bitset(Part(field.rows().find(key)));
    for (size_t at = 0; at < size(); ++at)
      visit(at, valued.contains(rows[at]) ? Datum(values_[at]) : Datum());
  }

  std::vector<uint16_t> rows;
  std::vector<Group> groups;

 private:
  static constexpr size_t kFewRows = 128;  // Which are quicker to look up than a bitset is to make.

  void list(const Part& chosen);
  void split_by_tags(uint64_t key, const Field& field, Groups& known, Budget& budget);

  std::vector<int64_t> values_;
  Part listed_;  // What `rows` holds, if that is exactly some part.
  size_t charged_rows_ = kChunkIds;
};

// Counts rows by fields, and perhaps sums up one more field for each group. For one thread.
class GroupCounts {
 public:
  GroupCounts(std::span<const Grouping> by, const Field* summed, Budget& budget);

  // `scratch` may serve several of these in turn.
  void add(uint64_t key, const Part& rows, GroupedRows& scratch);
  void merge(const GroupCounts& other);

  const Groups& groups() const { return groups_; }
  uint64_t rows(Group group) const { return rows_[group]; }
  const Summary& summary(Group group) const { return summaries_[group]; }

  std::vector<Group> occupied() const;

 private:
  bool add_by_tags(uint64_t key, const Part& rows);
  void add_rows(Datum tag, uint64_t count);
  void make_room();

  std::span<const Grouping> by_;
  const Field* summed_;
  Budget* budget_;
  Groups groups_;
  std::vector<uint64_t> rows_;
  std::vector<Summary> summaries_;
};

Result<GroupCounts> count_groups(const Plan& plan, Budget& budget, Filter filter,
                                 std::span<const Grouping> by, const Field* summed);

// Keeps the `top` largest groups, in the order of their size and then of their values.
void keep_largest(std::vector<Group>& groups, uint64_t top, const GroupValues& values,
                  const auto& size_of) {
  const auto is_before = [&](Group a, Group b) {
    return size_of(a) != size_of(b) ? size_of(a) > size_of(b) : values.is_before(a, b);
  };
  if (top >= groups.size()) return void(std::ranges::sort(groups, is_before));
  std::ranges::partial_sort(groups, groups.begin() + static_cast<ptrdiff_t>(top), is_before);
  groups.resize(top);
}

}  // namespace roarkv::tables
