#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <utility>

#include "core/base/ref_count.h"

namespace roarkv {

// Bytes in one allocation. Clones share them until one of the clones writes.
class FlatString {
 public:
  FlatString() = default;
  explicit FlatString(std::string_view bytes) : block_(make_block(bytes, bytes.size())) {}
  // Room for `size` bytes, which the caller must fill through edit().
  static FlatString uninitialized(size_t size);
  static FlatString with_capacity(size_t capacity);  // Empty.

  FlatString(FlatString&& other) noexcept : block_(std::exchange(other.block_, nullptr)) {}
  FlatString& operator=(FlatString&& other) noexcept {
    std::swap(block_, other.block_);
    return *this;
  }
  ~FlatString();

  FlatString clone() const;

  std::string_view view() const {
    return block_ == nullptr ? std::string_view() : std::string_view(block_->bytes(), block_->size);
  }
  size_t size() const { return view().size(); }
  size_t capacity() const { return block_ == nullptr ? 0 : block_->capacity; }
  bool is_shared() const { return block_ != nullptr && block_->owners.is_shared(); }
  size_t memory_usage() const { return block_ == nullptr ? 0 : sizeof(Block) + block_->capacity; }

  // The bytes to write to, first padded with zeros to `min_size`. Growth is amortised O(1).
  std::span<char> edit(size_t min_size = 0);

  // Gives back the memory past `size`. Unless that is 0, the bytes must not be shared.
  void truncate(size_t size);

  // A counter that is kept with the bytes, for their owner's use after edit().
  uint32_t& changes() { return block_->changes; }

  // And a mark, for bytes that are used as a bitmap. Growing may clear it.
  bool holds_bits() const { return block_ != nullptr && block_->holds_bits; }
  void mark_as_bits() { block_->holds_bits = true; }

 private:
  struct Block {
    RefCount owners;
    uint32_t changes;
    size_t size;
    size_t capacity : 63;
    bool holds_bits : 1 = false;

    char* bytes() { return reinterpret_cast<char*>(this + 1); }
  };

  static Block* make_block(std::string_view bytes, size_t capacity);

  Block* block_ = nullptr;
};

}  // namespace roarkv
