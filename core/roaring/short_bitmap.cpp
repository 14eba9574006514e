#include "core/roaring/short_bitmap.h"

#include "core/base/bytes.h"
#include "core/roaring/bit_string.h"
#include "core/roaring/bitmap.h"

namespace roarkv {
namespace {

using Room = ShortBitmap::Room;

constexpr size_t kMostBits = 8 * sizeof(Room);
constexpr size_t kLongestList = 128;  // In bytes. Each change to a list rewrites it.

// The ids ascend.
std::optional<std::string_view> encode_ids(std::span<const uint64_t> ids, Room& room) {
  if (ids.empty()) return std::nullopt;
  char* end = room.data();
  const auto list_size = [&] { return static_cast<size_t>(end - room.data()) + 1; };
  for (size_t at = 0; at < ids.size() && list_size() <= kLongestList; ++at)
    end = store_varint(end, ids[at] - (at == 0 ? 0 : ids[at - 1]));
  const size_t bits_size = ids.back() / 8 + 1;
  if (list_size() <= kLongestList && list_size() < bits_size) {
    *end = '\0';
    return std::string_view(room.data(), list_size());
  }
  if (bits_size > room.size()) return std::nullopt;
  std::fill_n(room.data(), bits_size, 0);
  for (const uint64_t id : ids) set_bit(room, id, true);
  return std::string_view(room.data(), bits_size);
}

// Splits one gap in two. Gives nothing if the list has the id, or should not stay a list.
std::optional<std::string_view> insert_in_list(std::string_view list, uint64_t id, Room& room) {
  const char* const end = &list.back();
  const char* gap = list.data();  // The one that the id falls in, from `before` to `after`.
  const char* rest = gap;
  uint64_t before = 0;
  uint64_t after = load_varint(rest);
  while (after < id) {
    before = after;
    gap = rest;
    if (rest == end) break;
    after += load_varint(rest);
  }
  if (after == id) return std::nullopt;
  char* out = store_varint(std::copy(list.data(), gap, room.data()), id - before);
  if (after > id) out = store_varint(out, after - id);
  const size_t size = std::copy(rest, end + 1, out) - room.data();
  // It must stay shorter than bits would be, which the first few ids usually show.
  uint64_t high = std::max(id, after);
  while (size > high / 8 && rest != end) high += load_varint(rest);
  if (size > high / 8 || size > kLongestList) return std::nullopt;
  return std::string_view(room.data(), size);
}

}  // namespace

std::optional<std::string_view> ShortBitmap::encode(const Bitmap& bitmap, Room& room) {
  if (bitmap.cardinality() >= kLongestList && bitmap.max() >= kMostBits) return std::nullopt;
  uint64_t ids[kMostBits];
  uint64_t* end = ids;
  bitmap.for_each([&](uint64_t id) { *end++ = id; });
  return encode_ids({ids, end}, room);
}

std::optional<std::string_view> ShortBitmap::with_flipped(uint64_t id, Room& room) const {
  if (is_list()) {
    if (const auto longer = insert_in_list(bytes_, id, room)) return longer;
  }
  // Bits stay bits, unless so many zeros are to be added that a list might be shorter.
  if (!is_list() && id < kMostBits && (id / 8 < bytes_.size() || id / 8 <= cardinality())) {
    const size_t size = std::max<size_t>(bytes_.size(), id / 8 + 1);
    std::fill(std::ranges::copy(bytes_, room.begin()).out, room.begin() + size, 0);
    set_bit(room, id, !get_bit(bytes_, id));
    if (room[size - 1] != 0) return std::string_view(room.data(), size);
  }
  uint64_t ids[kMostBits + 1];
  uint64_t* end = decode(ids);
  uint64_t* place = std::lower_bound(ids, end, id);
  if (place != end && *place == id)
    return encode_ids({ids, std::copy(place + 1, end, place)}, room);
  std::copy_backward(place, end, end + 1);
  *place = id;
  return encode_ids({ids, end + 1}, room);
}

bool ShortBitmap::contains(uint64_t id) const {
  if (!is_list()) return get_bit(bytes_, id);
  const char* at = bytes_.data();
  uint64_t member = load_varint(at);
  while (member < id && at != &bytes_.back()) member += load_varint(at);
  return member == id;
}

uint64_t ShortBitmap::cardinality() const {
  if (!is_list()) return kernels::count_bits(bytes_.data(), bytes_.size());
  return std::ranges::count_if(bytes_, [](char byte) { return (byte & 0x80) == 0; }) - 1;
}

Bitmap ShortBitmap::to_bitmap() const {
  uint64_t ids[kMostBits];
  return Bitmap::of({ids, decode(ids)});
}

uint64_t* ShortBitmap::decode(uint64_t* out) const {
  if (is_list()) {
    uint64_t id = 0;
    for (const char* at = bytes_.data(); at != &bytes_.back();) *out++ = id += load_varint(at);
    return out;
  }
  for (size_t at = 0; at < bytes_.size(); ++at) {
    for (auto left = static_cast<uint8_t>(bytes_[at]); left != 0; left ^= std::bit_floor(left))
      *out++ = 8 * at + std::countl_zero(left);
  }
  return out;
}

}  // namespace roarkv
