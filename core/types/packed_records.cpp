#include "core/types/packed_records.h"

#include <algorithm>
#include <bit>

#include <fmt/format.h>

#include "core/base/text.h"

namespace roarkv {
namespace {

// An abridged element begins with kMark plus the number of bytes that it takes from its stem. No
// UTF-8 text begins with such a byte, and other bytes that do are abridged by 0.
constexpr uint8_t kMark = 0x80;
constexpr size_t kLongestStem = 63;

constexpr size_t kShortestStem = 3;  // From here on, a stem that serves two elements costs nothing.

bool is_marked(std::string_view element) {
  return !element.empty() && (static_cast<uint8_t>(element[0]) & ~kLongestStem) == kMark;
}

// Compares a word at a time.
size_t common_prefix_size(std::string_view a, std::string_view b) {
  const size_t most = std::min(a.size(), b.size());
  size_t size = 0;
  for (; size + sizeof(uint64_t) <= most; size += sizeof(uint64_t)) {
    if (const uint64_t differing = load<uint64_t>(&a[size]) ^ load<uint64_t>(&b[size]))
      return size + std::countr_zero(differing) / 8;
  }
  while (size < most && a[size] == b[size]) ++size;
  return size;
}

// How much `text` could take from `stem`. Nothing for an integer, which is shorter in binary.
size_t shared_size(std::string_view stem, std::string_view text) {
  const size_t size = common_prefix_size(stem, text);
  if (size < 2) return 0;
  return text[0] <= '9' && parse_integer(text) ? 0 : size;
}

Packed::Item abridge(std::string_view stem, std::string_view text) {
  const size_t shared = shared_size(stem, text);
  if (shared == 0 && !is_marked(text)) return text;
  return {static_cast<char>(kMark + shared), text.substr(shared)};
}

// Spells out the elements that have one stem. Each result lasts until the next.
class Expander {
 public:
  explicit Expander(const Packed::Iterator& stem) : position_(stem), stem_(*position_) {}

  std::string_view operator()(std::string_view element) {
    if (!is_marked(element)) return element;
    const size_t shared = static_cast<uint8_t>(element[0]) - kMark;
    text_.resize(shared + element.size() - 1);
    if (shared > stem_bytes_in_text_) stem_.copy(text_.data(), shared);
    stem_bytes_in_text_ = shared;
    element.copy(text_.data() + shared, element.size() - 1, 1);
    return {text_.data(), text_.size()};
  }

 private:
  Packed::Iterator position_;  // A stem of digits is spelled out inside it.
  std::string_view stem_;
  fmt::memory_buffer text_;
  size_t stem_bytes_in_text_ = 0;
};

// The stem to adopt when `text` is about to follow `last`, or nothing to leave things as they are.
std::optional<std::string_view> new_stem(const Packed::Iterator& stem, const Packed::Iterator& last,
                                         std::string_view text) {
  if (!(*stem).empty() || last.integer()) return std::nullopt;
  const std::string_view neighbour = (*last).substr(is_marked(*last), kLongestStem);
  const size_t shared = shared_size(neighbour, text);
  return shared >= kShortestStem ? std::optional(text.substr(0, shared)) : std::nullopt;
}

}  // namespace

template <bool kHasValues>
PackedRecords<kHasValues> PackedRecords<kHasValues>::clone() const {
  PackedRecords copy;
  copy.elements_ = elements_.clone();
  return copy;
}

template <bool kHasValues>
auto PackedRecords<kHasValues>::find(std::string_view key) const -> std::optional<Position> {
  if (elements_.empty()) return std::nullopt;
  const Position stem = key_stem();
  const Position found = elements_.find(stem.next(kWidth), abridge(*stem, key), kWidth);
  return found != elements_.end() ? std::optional(found) : std::nullopt;
}

template <bool kHasValues>
void PackedRecords<kHasValues>::visit_range(const Position& first, size_t count,
                                            Visitor visit) const {
  Expander expand_key(key_stem());
  Expander expand_value(value_stem());
  for (Position at = first; count > 0; --count, at = at.next(kWidth))
    visit(expand_key(*at), kHasValues ? expand_value(*at.next()) : std::string_view());
}

template <bool kHasValues>
void PackedRecords<kHasValues>::read_value(const Position& at,
                                           FunctionRef<void(std::string_view)> visit) const
  requires kHasValues
{
  visit(Expander(value_stem())(*at.next()));
}

template <bool kHasValues>
void PackedRecords<kHasValues>::append(std::string_view key, std::string_view value) {
  if (elements_.empty()) {
    push(std::string_view(), std::string_view());
  } else {
    const Position last = elements_.end().next(-ptrdiff_t{kWidth});
    const auto for_keys = new_stem(key_stem(), last, key);
    const auto for_values = kHasValues ? new_stem(value_stem(), last.next(), value) : std::nullopt;
    if (for_keys || for_values)
      rebuild(for_keys.value_or(*key_stem()), for_values.value_or(*value_stem()));
  }
  push(abridge(*key_stem(), key), abridge(*value_stem(), value));
}

template <bool kHasValues>
void PackedRecords<kHasValues>::push(const Packed::Item& key, const Packed::Item& value) {
  kHasValues ? elements_.insert(elements_.end(), {key, value}) : elements_.push_back(key);
}

template <bool kHasValues>
void PackedRecords<kHasValues>::rebuild(std::string_view for_keys, std::string_view for_values) {
  PackedRecords rebuilt;
  rebuilt.push(for_keys, for_values);
  for_each([&](std::string_view key, std::string_view value) {
    rebuilt.push(abridge(for_keys, key), abridge(for_values, value));
  });
  *this = std::move(rebuilt);
}

template <bool kHasValues>
void PackedRecords<kHasValues>::set_value(const Position& at, std::string_view value)
  requires kHasValues
{
  elements_.replace(at.next(), abridge(*value_stem(), value));
}

template <bool kHasValues>
bool PackedRecords<kHasValues>::erase(std::string_view key) {
  const std::optional<Position> at = find(key);
  if (at) size() == 1 ? void(elements_ = {}) : void(elements_.erase(*at, kWidth));
  return at.has_value();
}

template <bool kHasValues>
void PackedRecords<kHasValues>::check_invariants() const {
  elements_.check_invariants();
  CHECK(elements_.size() % kWidth == 0 && elements_.empty() == (size() == 0));
  size_t index = 0;
  for_each([&](std::string_view key, std::string_view) { CHECK(find(key) == at(index++)); });
}

template class PackedRecords<false>;
template class PackedRecords<true>;

}  // namespace roarkv
