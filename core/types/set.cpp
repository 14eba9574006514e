#include "core/types/set.h"

#include "core/base/text.h"

namespace roarkv {

Set Set::clone() const {
  Set copy;
  if (integers() != nullptr) copy.members_ = integers()->clone();
  if (packed() != nullptr) copy.members_ = packed()->clone();
  if (table() != nullptr) copy.members_ = std::make_unique<RecordTable>(*table());
  return copy;
}

size_t Set::size() const {
  if (table() != nullptr) return table()->records().size();
  if (packed() != nullptr) return packed()->size();
  return integers() != nullptr ? integers()->size() : 0;
}

std::string_view Set::encoding() const {
  constexpr std::string_view kNames[] = {"intset", "listpack", "hashtable"};
  return kNames[members_.index()];
}

size_t Set::memory_usage() const {
  if (table() != nullptr) return table()->memory_usage();
  if (packed() != nullptr) return packed()->memory_usage();
  return integers() != nullptr ? integers()->memory_usage()
                               : 0;  // A table may have been moved out.
}

bool Set::contains(std::string_view member) const {
  if (table() != nullptr) return table()->records().find(member) != nullptr;
  if (packed() != nullptr) return packed()->find(member) != packed()->end();
  const std::optional<int64_t> value = parse_integer(member);
  return value && integers()->contains(*value);
}

void Set::for_each(Visitor visit) const {
  if (table() != nullptr)
    return table()->records().for_each([&](const Record& record) { visit(record.key()); });
  if (packed() != nullptr) {
    for (const std::string_view member : *packed()) visit(member);
  } else {
    for (size_t index = 0; index < size(); ++index) visit(IntegerText((*integers())[index]));
  }
}

uint64_t Set::scan(uint64_t cursor, size_t count, Visitor visit) const {
  if (table() != nullptr)
    return table()->scan(cursor, count, [&](const Record& record) { visit(record.key()); });
  for_each(visit);
  return 0;
}

void Set::pick(Random& random, Visitor visit) const {
  if (table() != nullptr) return visit(table()->records().pick(random).key());
  const size_t index = random.below(size());
  packed() != nullptr ? visit(*packed()->at(index)) : visit(IntegerText((*integers())[index]));
}

bool Set::can_pack(std::string_view member, const PackingLimits& limits) const {
  if (std::cmp_greater_equal(size(), limits.set_max_listpack_entries)) return false;
  size_t longest = member.size();
  if (integers() != nullptr)
    for_each([&](std::string_view other) { longest = std::max(longest, other.size()); });
  return std::cmp_less_equal(longest, limits.set_max_listpack_value) &&
         memory_usage() + longest < Packed::kMaxBytes;
}

bool Set::add(std::string_view member, const PackingLimits& limits) {
  constexpr int64_t kMostIntegers = 1 << 27;
  if (table() != nullptr) return table()->put(member).added;
  if (contains(member)) return false;
  const std::optional<int64_t> value = integers() != nullptr ? parse_integer(member) : std::nullopt;
  if (value && std::cmp_less(size(), std::min(limits.set_max_intset_entries, kMostIntegers))) {
    return std::get<IntegerSet>(members_).insert(*value);
  }
  if (!value && can_pack(member, limits)) {
    if (integers() != nullptr) {
      Packed sequence;
      for_each([&](std::string_view other) { sequence.push_back(other); });
      members_ = std::move(sequence);
    }
    std::get<Packed>(members_).push_back(member);
    return true;
  }
  auto records = std::make_unique<RecordTable>();
  for_each([&](std::string_view other) { records->put(other); });
  members_ = std::move(records);
  return table()->put(member).added;
}

bool Set::erase(std::string_view member) {
  if (table() != nullptr) return table()->erase(member);
  if (Packed* sequence = std::get_if<Packed>(&members_)) {
    const Packed::Iterator at = sequence->find(member);
    if (at == sequence->end()) return false;
    sequence->erase(at);
    return true;
  }
  const std::optional<int64_t> value = parse_integer(member);
  return value && std::get<IntegerSet>(members_).erase(*value);
}

void Set::check_invariants() const {
  if (table() != nullptr) table()->check_invariants();
  if (packed() != nullptr) packed()->check_invariants();
  for_each([&](std::string_view member) { CHECK(contains(member)); });
}

}  // namespace roarkv
