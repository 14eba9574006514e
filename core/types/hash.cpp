#include "core/types/hash.h"

namespace roarkv {

Hash Hash::clone() const {
  Hash copy;
  copy.packed_ = packed_.clone();
  if (table_ != nullptr) copy.table_ = std::make_unique<RecordTable>(*table_);
  if (deadlines_ != nullptr) copy.deadlines_ = std::make_unique<SortedSet>(deadlines_->clone());
  return copy;
}

std::string_view Hash::encoding() const {
  if (!is_packed()) return "hashtable";
  return deadlines_ != nullptr ? "listpackex" : "listpack";
}

size_t Hash::memory_usage() const {
  return (is_packed() ? packed_.memory_usage() : table_->memory_usage()) +
         (deadlines_ != nullptr ? sizeof(SortedSet) + deadlines_->memory_usage() : 0);
}

bool Hash::find(std::string_view field, FunctionRef<void(std::string_view)> visit) const {
  if (is_packed()) {
    const Packed::Iterator at = packed_.find(field, 2);
    if (at != packed_.end()) visit(*at.next());
    return at != packed_.end();
  }
  const Record* record = table_->records().find(field);
  if (record != nullptr) visit(record->value());
  return record != nullptr;
}

void Hash::for_each(Visitor visit) const {
  if (!is_packed())
    return table_->records().for_each(
        [&](const Record& record) { visit(record.key(), record.value()); });
  for (Packed::Iterator at = packed_.begin(); at != packed_.end(); at = at.next(2))
    visit(*at, *at.next());
}

uint64_t Hash::scan(uint64_t cursor, size_t count, Visitor visit) const {
  if (!is_packed())
    return table_->scan(cursor, count,
                        [&](const Record& record) { visit(record.key(), record.value()); });
  for_each(visit);
  return 0;
}

void Hash::pick(Random& random, Visitor visit) const {
  if (is_packed()) {
    const Packed::Iterator at = packed_.at(2 * random.below(size()));
    return visit(*at, *at.next());
  }
  const Record& record = table_->records().pick(random);
  visit(record.key(), record.value());
}

bool Hash::put(std::string_view field, std::string_view value, const PackingLimits& limits) {
  if (is_packed()) {
    const bool fits =
        std::cmp_less_equal(std::max(field.size(), value.size()), limits.hash_max_listpack_value) &&
        packed_.bytes() + field.size() + value.size() < Packed::kMaxBytes;
    const Packed::Iterator at = packed_.find(field, 2);
    const bool added = at == packed_.end();
    if (fits && (!added || std::cmp_less(size(), limits.hash_max_listpack_entries))) {
      added ? packed_.insert(at, {field, value}) : packed_.replace(at.next(), value);
      return added;
    }
    unpack();
  }
  return table_->put(field, value).added;
}

bool Hash::erase(std::string_view field) {
  persist(field);
  if (!is_packed()) return table_->erase(field);
  const Packed::Iterator at = packed_.find(field, 2);
  if (at == packed_.end()) return false;
  packed_.erase(at, 2);
  return true;
}

void Hash::unpack() {
  auto table = std::make_unique<RecordTable>();
  for_each([&](std::string_view field, std::string_view value) { table->put(field, value); });
  table_ = std::move(table);
  packed_ = {};
}

Time Hash::deadline(std::string_view field) const {
  const std::optional<double> score =
      deadlines_ != nullptr ? deadlines_->score(field) : std::nullopt;
  return score ? static_cast<Time>(*score) : kNever;
}

void Hash::set_deadline(std::string_view field, Time deadline) {
  if (deadlines_ == nullptr) deadlines_ = std::make_unique<SortedSet>();
  deadlines_->put(field, static_cast<double>(deadline), PackingLimits());
}

Time Hash::next_expiry() const {
  Time first = kNever;
  if (deadlines_ == nullptr || deadlines_->empty()) return first;
  deadlines_->for_each({0, 1}, false,
                       [&](std::string_view, double score) { first = static_cast<Time>(score); });
  return first;
}

std::vector<std::string> Hash::expire(Time now) {
  std::vector<std::string> fields;
  const size_t due = deadlines_->partition_point(
      [&](std::string_view, double score) { return static_cast<Time>(score) < now; });
  deadlines_->for_each({0, due}, false,
                       [&](std::string_view field, double) { fields.emplace_back(field); });
  for (const std::string& field : fields) erase(field);
  return fields;
}

void Hash::check_invariants() const {
  is_packed() ? packed_.check_invariants() : table_->check_invariants();
  if (deadlines_ == nullptr) return;
  deadlines_->check_invariants();
  deadlines_->for_each([&](std::string_view field, double) { CHECK(contains(field)); });
}

}  // namespace roarkv
