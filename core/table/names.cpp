#include "core/table/names.h"

#include <algorithm>

#include "core/base/excerpt.h"
#include "core/base/text.h"
#include "core/table/limits.h"

namespace roarkv::tables {
namespace {

// To stay quick among many long names, only their starts are compared.
constexpr size_t kCompared = 64;

size_t index_of(char letter) { return static_cast<uint8_t>(to_lower(letter)); }

}  // namespace

Status check_column_name(std::string_view name) {
  if (!name.empty() && name.size() <= kMaxNameSize && (name[0] < '0' || name[0] > '9') &&
      name[0] != '.' && std::ranges::all_of(name, is_name_character))
    return {};
  return fail(
      "invalid name {}: expected a letter or '_', and then letters, digits, '_' or '.', in "
      "up to {} bytes",
      excerpt(name), kMaxNameSize);
}

Status check_event_name(std::string_view name) {
  if (!name.empty() && name.size() <= kMaxNameSize && name != "*") return {};
  return fail("invalid event name {}: expected 1 to {} bytes, other than *", excerpt(name),
              kMaxNameSize);
}

NearestName::NearestName(std::string_view unknown) : unknown_(unknown) {
  for (size_t at = 0; const char letter : unknown.substr(0, kCompared))
    places_[index_of(letter)] |= uint64_t{1} << at++;
}

// The letters to add, remove or replace, whatever their case. Myers' algorithm keeps a column of
// the usual table as two words: where it rises by one, and where it falls by one.
size_t NearestName::distance_to(std::string_view known) const {
  size_t distance = std::min(unknown_.size(), kCompared);
  if (distance == 0) return known.size();
  const size_t last = distance - 1;
  uint64_t rises = UINT64_MAX;
  uint64_t falls = 0;
  for (const char letter : known.substr(0, kCompared)) {
    const uint64_t equal = places_[index_of(letter)];
    const uint64_t same = (((equal & rises) + rises) ^ rises) | equal | falls;
    const uint64_t grows = falls | ~(same | rises);
    const uint64_t shrinks = rises & same;
    distance += (grows >> last & 1) - (shrinks >> last & 1);
    rises = shrinks << 1 | ~(same | grows << 1 | 1);
    falls = same & (grows << 1 | 1);
  }
  return distance;
}

void NearestName::consider(std::string_view known) {
  const size_t distance = distance_to(known);
  if (distance >= distance_) return;
  distance_ = distance;
  nearest_ = known;
}

Status NearestName::error(std::string_view kind, std::string_view advice) const {
  if (nearest_.empty()) return fail("unknown {} {}: {}", kind, excerpt(unknown_), advice);
  return fail("unknown {} {}: did you mean {}?", kind, excerpt(unknown_), excerpt(nearest_));
}

}  // namespace roarkv::tables
