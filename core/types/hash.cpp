#include "core/types/hash.h"

namespace roarkv {
namespace {

Time to_deadline(std::optional<double> score) { return score ? static_cast<Time>(*score) : kNever; }

}  // namespace

Hash Hash::clone() const {
  Hash copy;
  copy.packed() = packed().clone();
  if (table() != nullptr) copy.extend().table.emplace(*table());
  if (deadlines() != nullptr) copy.extend().deadlines = deadlines()->clone();
  return copy;
}

std::string_view Hash::encoding() const {
  if (!is_packed()) return "hashtable";
  return deadlines() != nullptr ? "listpackex" : "listpack";
}

size_t Hash::memory_usage() const {
  return (is_packed() ? packed().memory_usage() : table()->memory_usage()) +
         (deadlines() != nullptr ? deadlines()->memory_usage() : 0) +
         (parts() != nullptr ? sizeof(Parts) - (is_packed() ? 0 : sizeof(RecordTable)) : 0);
}

bool Hash::find(std::string_view field, FunctionRef<void(std::string_view)> visit) const {
  if (is_packed()) {
    const std::optional<PackedFields::Position> at = packed().find(field);
    if (at) packed().read_value(*at, visit);
    return at.has_value();
  }
  const std::optional<Record> record = table()->records().find(field);
  if (record) visit(record->value);
  return record.has_value();
}

void Hash::for_each(Visitor visit) const {
  if (is_packed()) return packed().for_each(visit);
  table()->records().for_each([&](const Record& record) { visit(record.key, record.value); });
}

uint64_t Hash::scan(uint64_t cursor, size_t count, Visitor visit) const {
  if (is_packed()) return for_each(visit), 0;
  return table()->records().scan(cursor, count,
                                 [&](const Record& record) { visit(record.key, record.value); });
}

void Hash::pick(Random& random, Visitor visit) const {
  if (is_packed()) return packed().read(random.below(size()), visit);
  const Record record = table()->records().pick(random);
  visit(record.key, record.value);
}

bool Hash::put(std::string_view field, std::string_view value, const PackingLimits& limits) {
  if (is_packed()) {
    const bool fits =
        std::cmp_less_equal(std::max(field.size(), value.size()), limits.hash_max_listpack_value) &&
        packed().bytes() + field.size() + value.size() < Packed::kMaxBytes;
    const std::optional<PackedFields::Position> at = packed().find(field);
    if (fits && (at || std::cmp_less(size(), limits.hash_max_listpack_entries))) {
      at ? packed().set_value(*at, value) : packed().append(field, value);
      return !at;
    }
    unpack();
  }
  return table()->put(field, value).added;
}

bool Hash::erase(std::string_view field) {
  persist(field);
  return is_packed() ? packed().erase(field) : table()->erase(field);
}

Hash::Parts& Hash::extend() {
  if (parts() == nullptr) form_.emplace(Extended(new Parts{std::move(packed())}));
  return *parts();
}

void Hash::unpack() {
  RecordTable& records = extend().table.emplace();
  packed().for_each(
      [&](std::string_view field, std::string_view value) { records.put(field, value); });
  packed() = {};
}

Time Hash::deadline(std::string_view field) const {
  return deadlines() != nullptr ? to_deadline(deadlines()->score(field)) : kNever;
}

void Hash::set_deadline(std::string_view field, Time deadline) {
  if (deadlines() == nullptr) extend().deadlines.emplace();
  deadlines()->put(field, static_cast<double>(deadline), PackingLimits());
}

Time Hash::next_expiry() const {
  Time first = kNever;
  if (deadlines() == nullptr || deadlines()->empty()) return first;
  deadlines()->for_each({0, 1}, false,
                        [&](std::string_view, double score) { first = static_cast<Time>(score); });
  return first;
}

std::vector<std::string> Hash::expire(Time now, size_t most) {
  std::vector<std::string> fields;
  const size_t due = deadlines()->partition_point(
      [&](std::string_view, double score) { return static_cast<Time>(score) < now; });
  deadlines()->for_each({0, std::min(due, most)}, false,
                        [&](std::string_view field, double) { fields.emplace_back(field); });
  for (const std::string& field : fields) erase(field);
  return fields;
}

Hash::Frozen Hash::freeze() const {
  Frozen frozen{table()->freeze(), next_expiry()};
  if (deadlines() == nullptr) return frozen;
  if (deadlines()->is_packed()) {
    frozen.few_deadlines = deadlines()->clone();
  } else {
    frozen.many_deadlines.emplace(deadlines()->freeze());
  }
  return frozen;
}

Time Hash::Frozen::deadline(std::string_view field) const {
  return to_deadline(many_deadlines ? many_deadlines->score(field) : few_deadlines.score(field));
}

void Hash::check_invariants() const {
  is_packed() ? packed().check_invariants() : table()->records().check_invariants();
  if (deadlines() == nullptr) return;
  deadlines()->check_invariants();
  deadlines()->for_each([&](std::string_view field, double) { CHECK(contains(field)); });
}

}  // namespace roarkv
