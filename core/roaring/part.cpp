#include "core/roaring/part.h"

namespace roarkv {

Part combine(Op op, const Part& a, const Part& b) {
  if (a.empty()) return holds(op, false, true) ? b : Part();
  if (b.empty()) return holds(op, true, false) ? a : Part();
  // Most sparse intersections are empty, so the scratch space is reused until a result needs it.
  thread_local std::shared_ptr<Scratch> room;
  if (room == nullptr) room = std::make_shared<Scratch>();
  const ChunkView result = combine(op, a, b, *room);
  return result.empty() ? Part() : Part(result, std::move(room));
}

Part as_bitset(Part part) {
  if (!part.is_list()) return part;
  auto room = std::make_shared<Scratch>();
  part.to_words(room->words);
  return {ChunkView::of_words(room->words, part.cardinality()), room};
}

void Fold::add(Part part) {
  if (part.empty() && op_ != Op::kAnd) return;
  if (!part.is_list()) {
    waiting_[waiting_count_++] = std::move(part);
    if (waiting_count_ == kMostWaiting) flush_bitsets();
  } else if (op_ != Op::kAnd && part.origin != nullptr) {
    add(*part.origin);
  } else if (op_ != Op::kAnd && should_scatter(1, part.size)) {
    part.scatter(op_ == Op::kXor, words_to_scatter_into());
  } else {
    absorb(std::move(part));
  }
}

Part Fold::finish() {
  if (list_count_ != 0) flush_lists();
  if (waiting_count_ != 0) {
    flush_bitsets();
  } else if (scattering_) {
    result_.size = kernels::count_bits(result_.words(), kChunkBytes);
  }
  return std::move(result_);
}

// Each merge copies all the items so far, while a bitset has a fixed cost to clear and to read.
bool Fold::should_scatter(size_t lists, size_t items) const {
  constexpr size_t kCostOfMerge = 128;  // In items copied.
  constexpr size_t kCostOfBitset = 4096;
  const size_t parts = parts_ + lists;
  return scattering_ ||
         (parts > 2 && parts * (kCostOfMerge + result_.size + items) > kCostOfBitset);
}

uint64_t* Fold::words_to_scatter_into() {
  if (!std::exchange(scattering_, true)) {
    auto room = std::make_shared<Scratch>();
    result_.to_words(room->words);
    result_ = {ChunkView::of_words(room->words, 0), room};
    ++parts_;
  }
  return result_.scratch->words;
}

void Fold::absorb(Part part) {
  result_ = parts_++ == 0 ? std::move(part) : combine(op_, result_, part);
}

void Fold::flush_lists() {
  const std::span chunks(lists_, std::exchange(list_count_, 0));
  if (!should_scatter(chunks.size(), std::exchange(list_items_, 0))) {
    for (const Chunk* chunk : chunks) absorb(Part(chunk));
    return;
  }
  // Arrays fill this from the front, and runs from the back.
  kernels::List room[kMostLists];
  const std::span lists(room, chunks.size());
  size_t arrays = 0;
  size_t runs = 0;
  for (const Chunk* chunk : chunks) {
    const bool is_array = chunk->form() == Form::kArray;
    lists[is_array ? arrays : lists.size() - 1 - runs] = chunk->view().list();
    arrays += is_array;
    runs += !is_array;
  }
  uint64_t* words = words_to_scatter_into();
  kernels::scatter_arrays(lists.first(arrays), op_ == Op::kXor, words);
  kernels::scatter_runs(lists.last(runs), op_ == Op::kXor, words);
}

void Fold::flush_bitsets() {
  const std::span waiting(waiting_, std::exchange(waiting_count_, 0));
  const bool filters_array = op_ == Op::kAnd && parts_ != 0 && result_.form == Form::kArray;
  if (filters_array || (waiting.size() == 1 && !scattering_)) {
    for (Part& part : waiting) absorb(std::move(part));
    return;
  }
  const void* sources[kMostWaiting + 1];
  size_t count = 0;
  for (const Part& part : waiting) sources[count++] = part.words();
  const bool with_result = parts_ != 0 && !result_.is_list();
  if (with_result) sources[count++] = result_.words();
  const auto room = scattering_ ? result_.scratch : std::make_shared<Scratch>();
  Part folded(ChunkView::of_words(room->words,
                                  kernels::fold(op_, {sources, count}, room->words, kChunkBytes)),
              room);
  if (with_result) parts_ = 0;
  absorb(std::move(folded));
}

}  // namespace roarkv
