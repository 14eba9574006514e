#include "persistence/rdb/hash_templates.h"

#include "core/types/hash.h"
#include "persistence/rdb/listpack.h"

namespace roarkv::rdb {
namespace {

using enum Encoding;

constexpr Error kMalformed{"a hash does not match its template"};

Result<std::vector<std::string>> read_counted_fields(Reader& in) {
  std::vector<std::string> fields;
  std::string scratch;
  for (uint64_t left = TRY(in.count()); left > 0; --left)
    fields.emplace_back(TRY(in.string(scratch)));
  return fields;
}

// The template within a payload.
Result<std::vector<std::string>> read_own_fields(Reader& in) {
  constexpr uint64_t kInListpack = 0;
  constexpr uint64_t kCounted = 1;
  const uint64_t layout = TRY(in.length());
  if (layout == kCounted) return read_counted_fields(in);
  if (layout != kInListpack) return kMalformed;
  std::vector<std::string> fields;
  std::string scratch;
  const Elements names = TRY(parse_listpack(TRY(in.string(scratch))));
  for (const Element& name : names) fields.emplace_back(name.text());
  return fields;
}

}  // namespace

Status HashTemplates::read_definition(Reader& in) {
  const uint64_t id = TRY(in.length());
  if (!by_id_.emplace(id, TRY(read_counted_fields(in))).second)
    return fail("the hash template {} is defined twice", id);
  return {};
}

Result<const HashTemplates::Fields*> HashTemplates::find(uint64_t id) const {
  const auto found = by_id_.find(id);
  if (found == by_id_.end()) return fail("the hash template {} is not defined", id);
  return &found->second;
}

Result<Hash> HashTemplates::read_hash(Reader& in, Encoding encoding,
                                      const PackingLimits& limits) const {
  Fields own_fields;
  const Fields* fields = &own_fields;
  if (encoding == kHashTemplateListpack || encoding == kHashTemplateArray)
    own_fields = TRY(read_own_fields(in));
  if (encoding == kHashTemplateArrayRef) fields = TRY(find(TRY(in.length())));

  // A listpack has the template's id before the values.
  const bool is_packed = encoding == kHashTemplateListpack || encoding == kHashTemplateListpackRef;
  std::string scratch;
  Elements packed;
  if (is_packed) {
    packed = TRY(parse_listpack(TRY(in.string(scratch))));
    if (encoding == kHashTemplateListpackRef && !packed.empty())
      fields = TRY(find(TRY(packed.front().integer())));
    if (packed.size() != 1 + fields->size()) return kMalformed;
  }
  Hash hash;
  for (size_t at = 0; at < fields->size(); ++at) {
    const std::string_view value = is_packed ? packed[1 + at].text() : TRY(in.string(scratch));
    if (!hash.put((*fields)[at], value, limits)) return Error{"a hash template repeats a field"};
  }
  return hash;
}

}  // namespace roarkv::rdb
