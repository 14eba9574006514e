#include "core/types/set.h"

#include "core/base/text.h"

namespace roarkv {

Set Set::clone() const {
  Set copy;
  if (integers() != nullptr) copy.members_.emplace(integers()->clone());
  if (packed() != nullptr) copy.members_.emplace(packed()->clone());
  if (table() != nullptr) copy.members_.emplace(Table(new RecordTable(*table())));
  return copy;
}

size_t Set::size() const {
  if (table() != nullptr) return table()->records().size();
  return packed() != nullptr ? packed()->size() : integers()->size();
}

std::string_view Set::encoding() const {
  if (table() != nullptr) return "hashtable";
  return packed() != nullptr ? "listpack" : "intset";
}

size_t Set::memory_usage() const {
  if (table() != nullptr) return table()->memory_usage();
  return packed() != nullptr ? packed()->memory_usage() : integers()->memory_usage();
}

bool Set::contains(std::string_view member) const {
  if (table() != nullptr) return table()->records().find(member).has_value();
  if (packed() != nullptr) return packed()->find(member).has_value();
  const std::optional<int64_t> value = parse_integer(member);
  return value && integers()->contains(*value);
}

void Set::for_each(Visitor visit) const {
  if (table() != nullptr)
    return table()->records().for_each([&](const Record& record) { visit(record.key); });
  if (packed() != nullptr)
    return packed()->for_each([&](std::string_view member, std::string_view) { visit(member); });
  for (size_t index = 0; index < size(); ++index) visit(IntegerText((*integers())[index]));
}

uint64_t Set::scan(uint64_t cursor, size_t count, Visitor visit) const {
  if (is_packed()) return for_each(visit), 0;
  return table()->records().scan(cursor, count, [&](const Record& record) { visit(record.key); });
}

void Set::pick(Random& random, Visitor visit) const {
  if (table() != nullptr) return visit(table()->records().pick(random).key);
  const size_t index = random.below(size());
  if (packed() == nullptr) return visit(IntegerText((*integers())[index]));
  packed()->read(index, [&](std::string_view member, std::string_view) { visit(member); });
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
    return members_.get_if<IntegerSet>()->insert(*value);
  }
  if (!value && can_pack(member, limits)) {
    if (integers() != nullptr) {
      PackedMembers sequence;
      for_each([&](std::string_view other) { sequence.append(other); });
      members_.emplace(std::move(sequence));
    }
    members_.get_if<PackedMembers>()->append(member);
    return true;
  }
  Table records(new RecordTable);
  for_each([&](std::string_view other) { records->put(other); });
  members_.emplace(std::move(records));
  return table()->put(member).added;
}

bool Set::erase(std::string_view member) {
  if (table() != nullptr) return table()->erase(member);
  if (packed() != nullptr) return members_.get_if<PackedMembers>()->erase(member);
  const std::optional<int64_t> value = parse_integer(member);
  return value && members_.get_if<IntegerSet>()->erase(*value);
}

void Set::check_invariants() const {
  if (table() != nullptr) table()->records().check_invariants();
  if (packed() != nullptr) packed()->check_invariants();
  for_each([&](std::string_view member) { CHECK(contains(member)); });
}

}  // namespace roarkv
