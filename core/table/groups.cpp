#include "core/table/groups.h"

#include <algorithm>
#include <bit>

#include "core/base/hash.h"
#include "core/roaring/slices.h"
#include "core/table/limits.h"

namespace roarkv::tables {

uint64_t most_groups(std::span<const Grouping> by, const Table& table) {
  const uint64_t rows = table.rows().cardinality();
  uint64_t groups = 1;
  for (const Grouping& grouping : by) {
    uint64_t values = grouping.column().is_number() ? rows : grouping.column().tags().size();
    if (grouping.field != nullptr && grouping.field->is_number()) {
      const uint64_t highest = uint64_t{1} << grouping.field->values().slices().size();
      values = std::min(rows, highest / std::max<int64_t>(grouping.bucket, 1));
    }
    groups = std::min(groups * (values + 1), std::max(rows, values));
  }
  return groups;
}

Group& Groups::slot_for(const Key& key) {
  // The factor differs from process to process, so that no values can be chosen to collide.
  static const uint64_t kFactor = hash_bytes("groups") | 1;
  constexpr uint64_t kGoldenRatio = 0x9e3779b97f4a7c15;
  const __uint128_t product = __uint128_t{key.value + key.parent * kFactor} * kGoldenRatio;
  const uint64_t hash = static_cast<uint64_t>(product ^ product >> 64) * kFactor;
  const size_t mask = slots_.size() - 1;
  size_t at = hash >> std::countl_zero(mask);
  while (slots_[at] != 0 && keys_[slots_[at]] != key) at = (at + 1) & mask;
  return slots_[at];
}

Group Groups::look_up(const Key& key) {
  constexpr size_t kFewestSlots = 64;
  constexpr int64_t kSmallValues = 4096;
  if (2 * size() > slots_.size()) {
    const size_t slots = std::max(2 * slots_.size(), kFewestSlots);
    const size_t added = slots - std::min(slots, charged_slots_);
    charged_slots_ += added;
    if (size() >= kMaxGroups) budget_->exhaust();
    if (!budget_->charge(added / 2 * (sizeof(Key) + 2 * sizeof(Group) + bytes_each_))) return 0;
    slots_.assign(slots, 0);
    for (Group group = 1; group < size(); ++group) slot_for(keys_[group]) = group;
  }
  Group& slot = slot_for(key);
  if (slot != 0) return slot;
  slot = size();
  keys_.push_back(key);
  if (key.parent == 0 && key.has_value && key.value >= 0 && key.value < kSmallValues) {
    small_.resize(std::max<size_t>(small_.size(), key.value + 1));
    small_[key.value] = slot;
  }
  return slot;
}

void Groups::clear() {
  keys_.resize(1);
  slots_.clear();
  small_.clear();
}

std::vector<Group> Groups::merge(const Groups& other) {
  std::vector<Group> numbers(other.size());
  for (Group group = 1; group < other.size(); ++group)
    numbers[group] = find_or_add(numbers[other.parent(group)], other.value(group));
  return numbers;
}

GroupValues::GroupValues(const Groups& groups, std::span<const Grouping> by)
    : groups_(groups), by_(by), steps_up_(by.size()) {
  size_t steps = by.size();
  for (const bool of_fields : {true, false}) {
    for (size_t index = 0; index < by.size(); ++index) {
      if ((by[index].field != nullptr) == of_fields) steps_up_[index] = --steps;
    }
  }
}

Datum GroupValues::value(Group group, size_t index) const {
  for (size_t step = 0; step < steps_up_[index]; ++step) group = groups_.parent(group);
  return groups_.value(group);
}

bool GroupValues::is_before(Group a, Group b) const {
  for (size_t index = 0; index < by_.size(); ++index) {
    const Datum of_a = value(a, index);
    const Datum of_b = value(b, index);
    if (of_a != of_b) return by_[index].column().is_before(of_a, of_b);
  }
  return false;
}

void GroupValues::write(Group group, Grid& grid) const {
  for (size_t index = 0; const Grouping& grouping : by_) {
    const Datum held = value(group, index++);
    held&& grouping.bucket != 0 ? grid.number(grouping.column(), Wide{*held} * grouping.bucket)
                                : grid.datum(grouping.column(), held);
  }
}

// One facet after another asks for the same rows.
void GroupedRows::list(const Part& chosen) {
  if (!chosen.empty() && chosen.data == listed_.data && chosen.size == listed_.size) return;
  listed_ = chosen;
  rows.resize(chosen.cardinality() + kernels::kSlack);
  rows.resize(chosen.to_values(rows.data()));
}

void GroupedRows::assign(uint64_t key, const Part& chosen, std::span<const Grouping> by,
                         Groups& known, Budget& budget) {
  list(chosen);
  groups.assign(size(), 0);
  for (const Grouping& grouping : by) {
    if (grouping.field == nullptr) continue;
    if (grouping.field->kind == Column::Kind::kTags) {
      split_by_tags(key, *grouping.field, known, budget);
      continue;
    }
    for_each_value(key, *grouping.field, [&, width = grouping.bucket](size_t at, Datum value) {
      if (width != 0 && value) value = floor_divide(*value, width);
      groups[at] = known.find_or_add(groups[at], value);
    });
  }
}

void GroupedRows::split_by_tags(uint64_t key, const Field& field, Groups& known, Budget& budget) {
  constexpr size_t kBytesOfRow = 32;
  listed_ = {};
  const std::vector<uint16_t> old_rows = std::exchange(rows, {});
  const std::vector<Group> old_groups = std::exchange(groups, {});
  for (size_t at = 0; at < old_rows.size(); ++at) {
    if (size() > charged_rows_) {
      if (!budget.charge(size() * kBytesOfRow)) return;
      charged_rows_ = 2 * size();
    }
    const auto add = [&](Datum code) {
      rows.push_back(old_rows[at]);
      groups.push_back(known.find_or_add(old_groups[at], code));
    };
    const size_t before = size();
    field.for_each_value(id_of(key, old_rows[at]), add);
    if (size() == before) add(std::nullopt);
  }
}

GroupCounts::GroupCounts(std::span<const Grouping> by, const Field* summed, Budget& budget)
    : by_(by),
      summed_(summed),
      budget_(&budget),
      groups_(budget, sizeof(uint64_t) + (summed != nullptr ? sizeof(Summary) : 0)) {}

void GroupCounts::make_room() {
  rows_.resize(groups_.size());
  if (summed_ != nullptr) summaries_.resize(groups_.size());
}

void GroupCounts::add(uint64_t key, const Part& rows, GroupedRows& scratch) {
  if (rows.empty() || add_by_tags(key, rows)) return;
  scratch.assign(key, rows, by_, groups_, *budget_);
  make_room();
  for (const Group group : scratch.groups) ++rows_[group];
  if (summed_ == nullptr) return;
  scratch.for_each_value(key, *summed_, [&](size_t at, Datum value) {
    if (value) summaries_[scratch.groups[at]].add(*value);
  });
}

// One field of tags can be counted by its tags' bitmaps, or by the slices of their codes. False if
// neither is quicker than going row by row.
bool GroupCounts::add_by_tags(uint64_t key, const Part& rows) {
  if (by_.size() != 1 || summed_ != nullptr || by_[0].field->is_number()) return false;
  const Field& field = *by_[0].field;
  const uint64_t tags = field.tags().size();
  const Part valued(field.rows().find(key));
  const Part tagged = valued.cardinality() == kChunkIds ? rows : combine(Op::kAnd, rows, valued);
  const uint64_t count = tagged.cardinality();
  const bool has_all = count == valued.cardinality();

  // In nanoseconds. A few tags are bitsets, and more are mostly lists, which are read in full.
  const uint64_t by_bitmaps =
      50 * tags + (has_all ? 0 : std::min<uint64_t>(150 * tags * tags, valued.cardinality()));
  const uint64_t codes = uint64_t{1} << field.values().slices().size();
  const uint64_t by_slices = field.kind == Column::Kind::kTag ? 100 + 75 * codes : UINT64_MAX;
  const uint64_t by_rows =
      field.kind == Column::Kind::kTags ? 50 * count : std::min(100 * count, 8000 + 4 * count);
  if (by_rows < std::min(by_bitmaps, by_slices)) return false;

  add_rows(std::nullopt, rows.cardinality() - count);
  if (by_slices < by_bitmaps) {
    field.values().slices_of(key).histogram(tagged, [&](uint64_t code, uint32_t of_code) {
      add_rows(static_cast<int64_t>(code), of_code);
    });
    return true;
  }
  const Part probed = has_all ? Part() : as_bitset(tagged);
  field.rows_by_tag().for_each([&](int64_t code, const Bitmap& of_tag) {
    if (const Chunk* chunk = of_tag.find(key))
      add_rows(code, has_all ? chunk->cardinality() : count_common(chunk->view(), probed));
  });
  return true;
}

void GroupCounts::add_rows(Datum tag, uint64_t count) {
  if (count == 0) return;
  const Group group = groups_.find_or_add(0, tag);
  if (group >= rows_.size()) make_room();
  rows_[group] += count;
}

void GroupCounts::merge(const GroupCounts& other) {
  const std::vector<Group> numbers = groups_.merge(other.groups_);
  make_room();
  for (const Group group : other.occupied()) {
    rows_[numbers[group]] += other.rows_[group];
    if (summed_ != nullptr) summaries_[numbers[group]].merge(other.summaries_[group]);
  }
}

std::vector<Group> GroupCounts::occupied() const {
  std::vector<Group> found;
  for (Group group = 0; group < rows_.size(); ++group) {
    if (rows_[group] != 0) found.push_back(group);
  }
  return found;
}

Result<GroupCounts> count_groups(const Plan& plan, Budget& budget, Filter filter,
                                 std::span<const Grouping> by, const Field* summed) {
  std::vector<GroupCounts> counts(count_threads(plan, budget), GroupCounts(by, summed, budget));
  std::vector<GroupedRows> scratch(counts.size());
  TRY(sweep(plan, budget, filter, [&](ChunkReader& chunk) {
    counts[chunk.thread()].add(chunk.key(), chunk.rows(), scratch[chunk.thread()]);
  }));
  for (; counts.size() > 1; counts.pop_back()) counts.front().merge(counts.back());
  TRY(budget.check());
  return std::move(counts.front());
}

}  // namespace roarkv::tables
