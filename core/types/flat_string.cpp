#include "core/types/flat_string.h"

#include <algorithm>
#include <new>

#include "core/base/memory.h"
#include "core/base/pages.h"

namespace roarkv {

FlatString::Block* FlatString::make_block(std::string_view bytes, size_t capacity) {
  const size_t total = allocation_size(sizeof(Block) + capacity);
  auto* block = new (allocate(total)) Block{{}, 0, bytes.size(), total - sizeof(Block)};
  bytes.copy(block->bytes(), bytes.size());
  return block;
}

FlatString FlatString::with_capacity(size_t capacity) {
  FlatString string;
  string.block_ = make_block({}, capacity);
  return string;
}

FlatString FlatString::uninitialized(size_t size) {
  FlatString string = with_capacity(size);
  string.block_->size = size;
  return string;
}

FlatString::~FlatString() {
  if (block_ != nullptr && block_->owners.remove_owner()) std::free(block_);
}

FlatString FlatString::clone() const {
  FlatString copy;
  if (block_ != nullptr) block_->owners.add_owner();
  copy.block_ = block_;
  return copy;
}

std::span<char> FlatString::edit(size_t min_size) {
  if (block_ == nullptr || block_->capacity < min_size || block_->owners.is_shared()) {
    FlatString own;
    own.block_ = make_block(view(), std::max(view().size(), min_size));
    // The allocator would keep each outgrown block for a second, and those add up to five times the
    // last.
    constexpr size_t kLarge = 2 << 20;
    if (size() >= kLarge && !is_shared()) release_pages(block_->bytes(), size());
    *this = std::move(own);
  }
  if (block_->size < min_size) {
    std::fill(block_->bytes() + block_->size, block_->bytes() + min_size, 0);
    block_->size = min_size;
  }
  return {block_->bytes(), block_->size};
}

void FlatString::truncate(size_t size) {
  if (size == 0) return void(*this = {});
  const size_t total = allocation_size(sizeof(Block) + size);
  if (total != memory_usage()) block_ = static_cast<Block*>(reallocate(block_, total));
  block_->size = size;
  block_->capacity = total - sizeof(Block);
}

}  // namespace roarkv
