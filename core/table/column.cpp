#include "core/table/column.h"

#include <vector>

#include "core/base/excerpt.h"
#include "core/base/text.h"
#include "core/table/limits.h"

namespace roarkv::tables {
namespace {

constexpr uint64_t pair_of(Row row, Dictionary::Code code) { return uint64_t{row} << 32 | code; }

}  // namespace

std::string Declaration::type_name() const {
  const std::string_view word = kKindNames[static_cast<size_t>(kind)];
  return kind == Kind::kDecimal ? fmt::format("{} {}", word, places) : std::string(word);
}

Status Column::check_is_number() const {
  if (is_number()) return {};
  return fail("{} is {}: expected INT or DECIMAL", excerpt(name), type_name());
}

Result<Input> Column::parse(std::string_view text) const {
  if (!is_number()) {
    if (text.size() > kMaxTagSize) return fail("{}: a tag has at most {} bytes", name, kMaxTagSize);
    return Input{id_, text};
  }
  const Result<int64_t> number = parse_number(text, places);
  if (!number.ok()) return fail("{}: {}", name, number.status().message());
  return Input{id_, text, *number};
}

Datum Column::find(const Input& value) const {
  return is_number() ? Datum(value.number) : Datum(tags_.find(value.text));
}

bool Column::is_before(Datum a, Datum b) const {
  if (!a || !b) return a && !b;
  if (is_number() || a == b) return *a < *b;
  Dictionary::Room a_room;
  Dictionary::Room b_room;
  return tags_.text(*a, a_room) < tags_.text(*b, b_room);
}

Dictionary::Code Column::find_or_add_tag(std::string_view text) {
  const std::optional<Dictionary::Code> code = tags_.find(text);
  return code ? *code : tags_.add(text);
}

size_t Field::memory_usage() const {
  return tags_.memory_usage() + values_.memory_usage() + rows_by_tag_.memory_usage() +
         pairs_.memory_usage() + tagged_rows_.memory_usage() + as_of_.memory_usage();
}

void Field::for_each_chunk_of_pairs(Row row, const auto& visit) const {
  for (auto chunk = pairs_.lower_bound(key_of(pair_of(row, 0)));
       chunk != pairs_.end() && chunk->key() <= key_of(pair_of(row, UINT32_MAX)); ++chunk)
    visit(*chunk);
}

void Field::for_each_value(Row row, FunctionRef<void(int64_t)> visit) const {
  if (const Datum value = values_.get(row)) return visit(*value);
  for_each_chunk_of_pairs(row, [&](const Chunk& chunk) {
    chunk.view().for_each([&](uint32_t low) { visit(id_of(chunk.key(), low) & UINT32_MAX); });
  });
}

uint64_t Field::count_values(Row row) const {
  uint64_t count = values_.ids().contains(row) ? 1 : 0;
  for_each_chunk_of_pairs(row, [&](const Chunk& chunk) { count += chunk.cardinality(); });
  return count;
}

void Field::set(Row row, const Input& value) {
  if (is_number()) return void(values_.set(row, value.number));
  const Dictionary::Code code = find_or_add_tag(value.text);
  if (!rows_by_tag_.edit(code, [row](Bitmap& rows) { return rows.add(row); })) return;
  if (kind == Kind::kTags) {
    pairs_.add(pair_of(row, code));
    tagged_rows_.add(row);
    return;
  }
  if (const Datum replaced = values_.get(row)) remove_from_tag(row, *replaced);
  values_.set(row, code);
}

uint64_t Field::unset(Row row, const std::optional<Input>& value) {
  std::vector<int64_t> removed;
  if (!value) {
    for_each_value(row, [&](int64_t held) { removed.push_back(held); });
  } else if (const Datum wanted = find(*value)) {
    if (kind == Kind::kTags ? pairs_.contains(pair_of(row, *wanted)) : values_.get(row) == wanted)
      removed.push_back(*wanted);
  }
  for (const int64_t held : removed) {
    if (!is_number()) remove_from_tag(row, held);
    kind == Kind::kTags ? pairs_.remove(pair_of(row, held)) : values_.erase(row);
  }
  if (count_values(row) == 0) tagged_rows_.remove(row);
  return removed.size();
}

void Field::erase(Row row) {
  unset(row, std::nullopt);
  as_of_.erase(row);
}

void Field::remove_from_tag(Row row, Dictionary::Code code) {
  rows_by_tag_.shrink(code, [row](Bitmap& rows) { rows.remove(row); });
  if (rows_by_tag_.find(code) == nullptr) tags_.erase(code);
}

Dictionary::Code Property::use_tag(std::string_view text, uint64_t events) {
  const Dictionary::Code code = find_or_add_tag(text);
  uses_.edit(code, [events](uint64_t& uses) { uses += events; });
  return code;
}

void Property::set_uses(Dictionary::Code code, uint64_t events) {
  if (uses_.edit(code, [events](uint64_t& uses) { return uses = events; }) != 0) return;
  uses_.erase(code);
  tags_.erase(code);
}

}  // namespace roarkv::tables
