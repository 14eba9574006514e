#pragma once

#include <concepts>
#include <string>

#include "core/base/function_ref.h"
#include "core/roaring/bit_string.h"

namespace roarkv {

class Bitmap;
struct ChunkView;
union Scratch;

// Reads a string, whichever way it is kept. It owns nothing.
//
// A string is some plain bytes, its base, padded with zeros to its size, and with the bits of a
// bitmap flipped. A flat string is all base, and a sparse one is all bitmap.
class StringRef {
 public:
  StringRef() = default;
  template <std::convertible_to<std::string_view> Bytes>
  StringRef(const Bytes& bytes) : base_(bytes), size_(base_.size()) {}
  StringRef(size_t size, const Bitmap& flipped, std::string_view base = {})
      : base_(base), size_(size), flipped_(&flipped) {}

  size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }

  bool is_flat() const { return flipped_ == nullptr; }
  std::string_view base() const { return base_; }

  // Its set bits, or null if it has a base.
  const Bitmap* as_bitmap() const { return base_.empty() ? flipped_ : nullptr; }

  size_t stored_bytes() const;  // Of its base and bitmap, in memory or sealed.

  // --- Bytes.

  void read(size_t offset, std::span<char> out) const;  // Bytes past the end are zeros.
  std::string to_string(size_t most = SIZE_MAX) const;  // Or only its first bytes.
  void for_each_piece(FunctionRef<void(std::string_view)> visit) const;
  bool equals(std::string_view bytes) const;

  // --- Bits. A range must lie within the string.

  bool bit(uint64_t offset) const {
    return get_bit(base_, offset) != (!is_flat() && flips(offset));
  }
  uint64_t count(IndexRange bits) const;
  std::optional<uint64_t> find(IndexRange bits, bool value) const;

  // Visits the bits that have this value, in ascending order, until `visit` returns false.
  void for_each_bit(IndexRange bits, bool value, FunctionRef<bool(uint64_t)> visit) const;

  // The set bits of one chunk. The view may point into `room`.
  ChunkView chunk(uint64_t key, Scratch& room) const;

  // The first chunk from `key` on that may have a set bit.
  std::optional<uint64_t> next_chunk(uint64_t key) const;

 private:
  bool flips(uint64_t offset) const;

  std::string_view base_;
  size_t size_ = 0;
  const Bitmap* flipped_ = nullptr;
};

// Flips the bits that a bitmap has in these bytes, which start at `offset` in their string.
void flip_bits(const Bitmap& bits, size_t offset, std::span<char> bytes);

// The set bits of bytes that start at `offset` in their string, which must be where a chunk does.
Bitmap bitmap_of_bits(std::string_view bytes, size_t offset = 0);

}  // namespace roarkv
