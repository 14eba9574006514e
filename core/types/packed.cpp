#include "core/types/packed.h"

#include <algorithm>
#include <bit>
#include <charconv>
#include <cstring>
#include <limits>

#include "core/base/text.h"

namespace roarkv {
namespace {

// Reads a signed integer of `width` bytes by its end. The load may begin in the header, which is
// long enough, but never runs past the allocation.
int64_t load_integer(const char* payload, size_t width) {
  return load<int64_t>(payload + width - sizeof(int64_t)) >> (64 - 8 * width);
}

std::string_view load_long_string(const char* payload) {
  const size_t length = load_varint(payload);
  return {payload, length};
}

size_t long_payload_size(size_t length) { return length + 2 * varint_size(length); }

}  // namespace

Packed::Item::Item(std::string_view text) : text_(text), tag_(tag_of_string(text.size())) {
  // Most text is ruled out by its first byte.
  if (text.empty() || text[0] > '9') return;
  if (const auto integer = parse_integer(text)) *this = Item(*integer);
}

Packed::Item::Item(int64_t integer) : integer_(integer) {
  const uint64_t magnitude = integer < 0 ? ~integer : integer;
  const bool tiny = integer >= 0 && integer < kShort - kTiny;
  tag_ = tiny ? kTiny + integer : std::bit_width(magnitude) / 8 + 1;
}

size_t Packed::Item::payload_size() const {
  return tag_ != kLong ? fixed_payload_size(tag_) : long_payload_size(string_size());
}

char* Packed::Item::write_payload(char* to) const {
  if (tag_ < kLong) return std::copy_n(reinterpret_cast<const char*>(&integer_), tag_, to);
  char* const string = tag_ == kLong ? store_varint(to, string_size()) : to;
  if (has_lead_) *string = lead_;
  return std::reverse_copy(to, string, std::ranges::copy(text_, string + has_lead_).out);
}

inline bool Packed::Item::is_string(const char* bytes) const {
  // Names tend to share their beginnings, so the last byte spares most calls of memcmp.
  const std::string_view rest(bytes + has_lead_, text_.size());
  if (!rest.empty() && rest.back() != text_.back()) return false;
  return (!has_lead_ || *bytes == lead_) && rest == text_;
}

std::optional<int64_t> Packed::Iterator::integer() const {
  if (tag_ >= kShort || tag_ == kLong) return std::nullopt;
  return tag_ >= kTiny ? tag_ - kTiny : load_integer(link_ + 1, tag_);
}

bool Packed::Iterator::equals(const Item& item) const {
  if (tag_ != item.tag_) return false;
  if (tag_ >= kShort) return item.is_string(link_ + 1);
  if (tag_ < kLong) return load_integer(link_ + 1, tag_) == item.integer_;
  if (tag_ != kLong) return true;
  const std::string_view string = load_long_string(link_ + 1);
  return string.size() == item.string_size() && item.is_string(string.data());
}

std::string_view Packed::Iterator::spell() const {
  if (tag_ == kLong) return load_long_string(link_ + 1);
  return {digits_, std::to_chars(digits_, std::end(digits_), *integer()).ptr};
}

size_t Packed::long_payload_after(const char* link) {
  return long_payload_size(load_long_string(link + 1).size());
}

size_t Packed::long_payload_before(const char* link) {
  char varint[kMaxVarintSize];
  std::reverse_copy(link - kMaxVarintSize, link, varint);
  const char* from = varint;
  return long_payload_size(load_varint(from));
}

Packed Packed::clone() const {
  Packed copy;
  copy.join(*this);
  return copy;
}

Packed::Iterator Packed::at(size_t index) const {
  return index <= size() / 2 ? begin().next(index) : end().next(index - size());
}

[[gnu::flatten]] Packed::Iterator Packed::find(const Iterator& first, const Item& item,
                                               size_t stride) const {
  Iterator position(first.link_, first.tag_);
  while (position.tag_ != kEnd && !position.equals(item)) {
    for (size_t step = 0; step < stride; ++step) ++position;
  }
  return {position.link_, position.tag_};
}

Packed::Iterator Packed::splice(const Iterator& first, size_t count, Items items) {
  const size_t new_count = size() - count + items.size();
  if (new_count == 0) {
    header_.reset();
    return {};
  }

  // The items replace the bytes from the link before `first` through the link before `last`.
  const Iterator last = first.next(count);
  const size_t head = empty() ? 0 : first.link_ - links();
  const size_t tail = end().link_ - last.link_;
  uint8_t previous = empty() ? kEnd : first.tag_ ^ load<uint8_t>(first.link_);
  size_t middle = 1;
  for (const Item& item : items) middle += item.bytes();

  char* const start = reshape(head, middle, tail, new_count);
  char* out = start;
  for (const Item& item : items) {
    store<uint8_t>(out, previous ^ item.tag_);
    out = item.write_payload(out + 1);
    previous = item.tag_;
  }
  store<uint8_t>(out, previous ^ last.tag_);
  return {start, std::empty(items) ? last.tag_ : items.begin()->tag_};
}

Packed Packed::split(size_t index) {
  if (index == 0) return std::move(*this);
  Packed rest;
  if (index == size()) return rest;

  const Iterator cut = at(index);
  const size_t head = cut.link_ - links();
  const size_t moved = body_size() - head;
  const uint8_t last_tag = cut.tag_ ^ load<uint8_t>(cut.link_);
  std::memcpy(rest.reshape(0, moved, 0, size() - index), cut.link_, moved);
  store(rest.links(), cut.tag_);
  store(reshape(head, 1, 0, index), last_tag);
  return rest;
}

void Packed::join(const Packed& other) {
  if (other.empty()) return;
  const size_t head = empty() ? 0 : body_size() - 1;
  const uint8_t last_tag = empty() ? kEnd : load<uint8_t>(links() + head);
  char* seam = reshape(head, other.body_size(), 0, size() + other.size());
  std::memcpy(seam, other.links(), other.body_size());
  store<uint8_t>(seam, load<uint8_t>(seam) ^ last_tag);
}

char* Packed::reshape(size_t head, size_t middle, size_t tail, size_t count) {
  const size_t new_bytes = sizeof(Header) + head + middle + tail;
  CHECK(new_bytes <= std::numeric_limits<uint32_t>::max());
  const char* old_head = empty() ? nullptr : links();
  const char* old_tail = old_head + body_size() - tail;
  const bool moves = allocation_size(new_bytes) != memory_usage();

  // An insertion that fits leaves the spare bytes where they are. Otherwise a queue, which changes
  // at both ends in turn, would move everything for each change and not for every other one.
  bool spare_in_front = !empty() && header_->spare_in_front;
  if ((head == 0 || tail == 0) && (moves || new_bytes < bytes())) spare_in_front = tail != 0;

  // Not realloc, which may keep the larger block when asked to shrink.
  decltype(header_) old;
  if (moves) {
    old = std::move(header_);
    header_.reset(static_cast<Header*>(allocate(allocation_size(new_bytes))));
  }
  *header_ = {static_cast<uint32_t>(new_bytes), static_cast<uint32_t>(count), spare_in_front};

  // Within one allocation, at most one of the two parts moves.
  char* body = links();
  if (head != 0 && body != old_head) std::memmove(body, old_head, head);
  if (tail != 0 && body + head + middle != old_tail)
    std::memmove(body + head + middle, old_tail, tail);
  return body + head;
}

void Packed::check_invariants() const {
  Iterator position = begin();
  for (size_t i = 0; i < size(); ++i, ++position) {
    CHECK(position.tag_ != kEnd && position.equals(*position));
    CHECK(position.next().previous() == position);
  }
  CHECK(position == end() && position.tag_ == kEnd);
  CHECK(empty() || header_->count != 0);
}

}  // namespace roarkv
