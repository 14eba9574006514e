#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

namespace roarkv {

class Bitmap;

// A set of ids in a few bytes, which sit in its key's entry. This is a view of them. They are
// whichever is shorter of:
//
//   - a bit for each id, as a string has them, ending with a byte that is not zero;
//   - the gaps between the ids as varints, and then a zero byte.
//
// The bytes never go to disk.
class ShortBitmap {
 public:
  using Room = std::array<char, 255>;

  explicit ShortBitmap(std::string_view bytes) : bytes_(bytes) {}

  // These two write a set's bytes in `room`, unless it is empty or does not fit.
  static std::optional<std::string_view> encode(const Bitmap& bitmap, Room& room);
  std::optional<std::string_view> with_flipped(uint64_t id, Room& room) const;

  bool contains(uint64_t id) const;
  uint64_t cardinality() const;
  Bitmap to_bitmap() const;

 private:
  bool is_list() const { return bytes_.ends_with('\0'); }
  uint64_t* decode(uint64_t* out) const;  // Returns the end of the ids.

  std::string_view bytes_;
};

}  // namespace roarkv
