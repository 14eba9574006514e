#include "core/roaring/page.h"

#include <cstring>

namespace roarkv {
namespace {

void relocate(const Chunk* from, size_t count, void* to) {
  if (count != 0) std::memmove(to, static_cast<const void*>(from), count * sizeof(Chunk));
}

}  // namespace

Page::Page(std::span<Chunk> chunks)
    : block_(new(allocate(block_bytes(chunks.size()))) Block), size_(chunks.size()) {
  Chunk* to = own_chunks();
  for (Chunk& chunk : chunks)
    cardinality_ += std::construct_at(to++, std::move(chunk))->cardinality();
  note_keys();
}

Page::Page(const Page& other)
    : first_key_(other.first_key_),
      cardinality_(other.cardinality_),
      block_(other.block_),
      size_(other.size_),
      candidates_(other.candidates_) {
  block_->owners.add_owner();
}

void Page::release() {
  if (!block_->owners.remove_owner()) return;
  std::destroy_n(own_chunks(), size_);
  std::free(block_);
}

void Page::note_keys() {
  first_key_ = chunks().front().key();
  const uint64_t skipped = chunks().back().key() - first_key_ + 1 - size_;
  candidates_ = std::min<uint64_t>(skipped + 1, size_);
}

void Page::unshare() {
  auto* own = new (allocate(block_bytes(size_))) Block;
  std::uninitialized_copy_n(chunks().begin(), size_, reinterpret_cast<Chunk*>(own + 1));
  release();
  block_ = own;
}

void Page::resize(size_t size) {
  if (block_bytes(size) != block_bytes(size_)) {
    auto* resized = new (allocate(block_bytes(size))) Block;
    relocate(own_chunks(), std::min<size_t>(size, size_), resized + 1);
    std::free(std::exchange(block_, resized));
  }
  size_ = size;
}

void Page::insert(size_t index, Chunk chunk) {
  if (is_shared()) unshare();
  resize(size_ + 1);
  Chunk* place = own_chunks() + index;
  relocate(place, size_ - 1 - index, place + 1);
  cardinality_ += std::construct_at(place, std::move(chunk))->cardinality();
  note_keys();
}

void Page::erase(size_t index) {
  Chunk* place = &edit(index);
  cardinality_ -= place->cardinality();
  std::destroy_at(place);
  relocate(place + 1, size_ - 1 - index, place);
  resize(size_ - 1);
  if (size_ != 0) note_keys();
}

Page Page::split(size_t index) {
  Page upper({&edit(index), size_ - index});
  cardinality_ -= upper.cardinality();
  resize(index);
  note_keys();
  return upper;
}

}  // namespace roarkv
