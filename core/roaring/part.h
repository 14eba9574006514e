#pragma once

#include <memory>

#include "core/roaring/chunk.h"

// Arithmetic on one chunk's worth of an expression.
namespace roarkv {

// A view that keeps its scratch space alive, if it has any.
struct Part : ChunkView {
  Part() = default;
  Part(ChunkView view, std::shared_ptr<Scratch> room = nullptr)
      : ChunkView(view), scratch(std::move(room)) {}
  explicit Part(const Chunk* chunk)
      : ChunkView(chunk != nullptr ? chunk->view() : ChunkView()), origin(chunk) {}

  std::shared_ptr<Scratch> scratch;
  // The operand's chunk that this part equals, if any. A result can share it instead of copying.
  const Chunk* origin = nullptr;
};

Part combine(Op op, const Part& a, const Part& b);

// The same ids as a bitset, which takes a pass over a list and is then quicker to combine or probe.
Part as_bitset(Part part);

// For a part that is about to be combined several times.
constexpr uint32_t kLongList = 128;
inline Part as_bitset_if_long(Part part) {
  return part.size > kLongList ? as_bitset(std::move(part)) : std::move(part);
}

// Combines any number of parts by kAnd, kOr or kXor. Bitsets are queued so that several are read in
// one pass. The operands' lists are queued too, and then merged or, if they are many or long,
// scattered into one bitset.
class Fold {
 public:
  explicit Fold(Op op) : op_(op) {}

  // No further part could change the result.
  bool is_final() const {
    return op_ == Op::kAnd ? parts_ != 0 && result_.empty()
                           : op_ == Op::kOr && result_.size == kChunkIds;
  }

  void add(Part part);

  // The same as add(Part(&chunk)), but quicker.
  void add(const Chunk& chunk) {
    if (op_ == Op::kAnd || chunk.form() == Form::kBitset) return add(Part(&chunk));
    const kernels::List list = chunk.view().list();
    prefetch(list.data());
    list_items_ += list.size();
    lists_[list_count_++] = &chunk;
    if (list_count_ == kMostLists) flush_lists();
  }

  Part finish();

 private:
  static constexpr size_t kMostWaiting = 8;
  static constexpr size_t kMostLists = 64;

  bool should_scatter(size_t lists, size_t items) const;
  uint64_t* words_to_scatter_into();

  void absorb(Part part);
  void flush_bitsets();
  void flush_lists();

  Op op_;
  Part result_;
  size_t parts_ = 0;         // How many parts the result includes so far.
  bool scattering_ = false;  // The result is a bitset of this fold's own, and its size is stale.
  Part waiting_[kMostWaiting];
  size_t waiting_count_ = 0;
  const Chunk* lists_[kMostLists];
  size_t list_count_ = 0;
  size_t list_items_ = 0;
};

}  // namespace roarkv
