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
  // Merging lists is faster than scattering them into a bitset, unless they are many or long.
  constexpr size_t kMostMerged = 6;
  constexpr size_t kLongestMerged = 1024;
  if (part.empty() && op_ != Op::kAnd) return;
  if (!part.is_list()) {
    waiting_[waiting_count_++] = std::move(part);
    if (waiting_count_ == kMostWaiting) flush();
  } else if (op_ != Op::kAnd && (scattering_ || parts_ >= kMostMerged ||
                                 (parts_ >= 2 && result_.size + part.size > kLongestMerged))) {
    scatter(part);
  } else {
    absorb(std::move(part));
  }
}

Part Fold::finish() {
  if (waiting_count_ != 0) flush();
  if (scattering_) result_.size = kernels::count_bits(result_.words(), kChunkBytes);
  return std::move(result_);
}

void Fold::absorb(Part part) {
  result_ = parts_++ == 0 ? std::move(part) : combine(op_, result_, part);
}

void Fold::scatter(const Part& list) {
  if (!std::exchange(scattering_, true)) {
    auto room = std::make_shared<Scratch>();
    result_.to_words(room->words);
    result_ = {ChunkView::of_words(room->words, 0), room};
  }
  (list.form == Form::kArray ? kernels::scatter_values : kernels::scatter_edges)(
      list.list(), op_ == Op::kXor, result_.scratch->words);
}

void Fold::flush() {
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
