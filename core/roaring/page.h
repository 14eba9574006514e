#pragma once

#include <atomic>
#include <cstdint>
#include <span>
#include <utility>

#include "core/roaring/chunk.h"

namespace roarkv {

// Consecutive chunks of a bitmap, in one allocation. Copies share it until one of them changes.
// Pages bound the cost of inserting a chunk, let ranks skip ahead, and make clones cheap.
class Page {
 public:
  static constexpr size_t kMaxChunks = 512;

  explicit Page(std::span<Chunk> chunks);  // Moves from them. There must be at least one.
  Page(const Page& other);
  Page(Page&& other) noexcept
      : first_key_(other.first_key_),
        cardinality_(other.cardinality_),
        block_(std::exchange(other.block_, nullptr)),
        size_(other.size_),
        candidates_(other.candidates_) {}
  Page& operator=(Page other) noexcept {
    std::destroy_at(this);
    return *std::construct_at(this, std::move(other));
  }
  ~Page() {
    if (block_ != nullptr) release();
  }

  std::span<const Chunk> chunks() const {
    return {reinterpret_cast<const Chunk*>(block_ + 1), size_};
  }
  size_t size() const { return size_; }
  uint64_t first_key() const { return first_key_; }
  uint64_t cardinality() const { return cardinality_; }
  size_t memory_usage() const { return block_bytes(size_); }  // Without the chunks' bodies.

  // The index of the first chunk whose key is not less.
  size_t lower_bound(uint64_t key) const {
    if (key <= first_key_) return 0;
    const Chunk& chunk = last_up_to(key);
    return &chunk - chunks().data() + (chunk.key() < key);
  }

  // Null if the page does not have that chunk.
  const Chunk* find(uint64_t key) const {
    const Chunk& chunk = last_up_to(key);
    return chunk.key() == key ? &chunk : nullptr;
  }

  bool contains(uint64_t id) const { return last_up_to(key_of(id)).contains(id); }

  // Chunk::try_add on the last chunk, if the id belongs there and no copy shares the page.
  [[gnu::always_inline]] bool try_add(uint64_t id) {
    Chunk& last = own_chunks()[size_ - 1];
    if (is_shared() || last.key() != key_of(id) || !last.try_add(low_of(id))) [[unlikely]]
      return false;
    ++cardinality_;
    return true;
  }

  // The caller reports any change in the chunk's cardinality through count().
  Chunk& edit(size_t index) {
    if (is_shared()) [[unlikely]]
      unshare();
    return own_chunks()[index];
  }
  void count(int64_t members) { cardinality_ += members; }

  void insert(size_t index, Chunk chunk);
  void erase(size_t index);
  Page split(size_t index);  // Returns the chunks from `index` on.

 private:
  struct alignas(Chunk) Block {
    RefCount owners;
  };

  static size_t block_bytes(size_t chunks) {
    return allocation_size(sizeof(Block) + chunks * sizeof(Chunk));
  }

  // The last chunk whose key is not greater, or any chunk if there is none. It takes the same steps
  // for every key, so the processor predicts them.
  const Chunk& last_up_to(uint64_t key) const {
    // Keys are distinct, so the index is at most key - first_key_, and less by at most the number
    // of keys that the page skips.
    const size_t end = std::min<uint64_t>(key - first_key_, size_ - 1) + 1;
    const Chunk* chunk = chunks().data() + (std::max<size_t>(end, candidates_) - candidates_);
    for (size_t left = candidates_; left > 1; left -= left / 2)
      chunk += chunk[left / 2].key() <= key ? left / 2 : 0;
    return *chunk;
  }

  bool is_shared() const { return block_->owners.is_shared(); }
  Chunk* own_chunks() { return reinterpret_cast<Chunk*>(block_ + 1); }
  void unshare();
  void resize(size_t size);  // Constructs and destroys no chunk.
  void release();
  void note_keys();  // After the first or last key, or the size, has changed.

  uint64_t first_key_ = 0;
  uint64_t cardinality_ = 0;
  Block* block_;
  uint32_t size_;
  uint32_t candidates_ = 0;  // How many chunks a search must look among: 1 if no key is skipped.
};

}  // namespace roarkv
