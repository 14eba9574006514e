#include "core/roaring/chunk_view.h"

#include <algorithm>

namespace roarkv {
namespace {

using enum Form;

static_assert(kernels::kMostMergedEdges <= kMaxListSize);

const uint64_t* as_words(ChunkView view, uint64_t* room) {
  if (!view.is_list()) return view.words();
  view.to_words(room);
  return room;
}

kernels::List as_edges(ChunkView view, uint16_t* room) {
  return view.form == kRuns ? view.list() : kernels::List(room, view.to_edges(room));
}

size_t most_edges(ChunkView list) { return list.form == kRuns ? list.size : size_t{2} * list.size; }

// Keeps the values of an array that another chunk has, or lacks.
ChunkView filter(ChunkView array, ChunkView other, bool wanted, Scratch& out) {
  const kernels::List values = array.list();
  size_t size = 0;
  if (other.form == kArray) {
    size = kernels::merge_values(wanted ? Op::kAnd : Op::kAndNot, values, other.list(), out.items);
  } else if (other.form == kRuns) {
    size = kernels::filter_by_edges(values, other.list(), wanted, out.items);
  } else {
    size = kernels::filter_by_words(values, other.words(), wanted, out.items);
  }
  return ChunkView::of_list(kArray, out.items, size);
}

}  // namespace

uint32_t ChunkView::run_count() const {
  if (form == kArray) return kernels::count_runs(list());
  return ((form == kRuns ? size : kernels::count_edges(words())) + 1) / 2;
}

uint32_t ChunkView::rank(uint16_t low) const {
  if (form == kBitset) {
    return kernels::count_bits(words(), low / 64 * sizeof(uint64_t)) +
           std::popcount(words()[low / 64] << (63 - low % 64));
  }
  const size_t up_to = count_below(list(), low + 1U);
  if (form == kArray) return up_to;
  const size_t count = kernels::count_within_edges(list().first(up_to));
  return up_to % 2 == 0 ? count : count - (UINT16_MAX - low);
}

uint16_t ChunkView::last() const {
  if (form == kArray) return list().back();
  if (form == kRuns) return size % 2 != 0 ? UINT16_MAX : list().back() - 1;
  size_t index = kChunkWords - 1;
  while (words()[index] == 0) --index;
  return 64 * index + std::bit_width(words()[index]) - 1;
}

uint32_t ChunkView::find(bool member, uint16_t low) const {
  if (form == kBitset) {
    uint64_t ahead = ~uint64_t{0} << low % 64;
    for (size_t index = low / 64; index < kChunkWords; ++index, ahead = ~uint64_t{0}) {
      const uint64_t matches = (member ? words()[index] : ~words()[index]) & ahead;
      if (matches != 0) return 64 * index + std::countr_zero(matches);
    }
    return kChunkIds;
  }
  if (contains(low) == member) return low;
  size_t next = count_below(list(), low + 1U);
  if (form == kRuns || member) return next < size ? list()[next] : kChunkIds;
  uint32_t gap = low + 1U;
  for (; next < size && list()[next] == gap; ++next) ++gap;
  return gap;
}

size_t ChunkView::to_values(uint16_t* out) const {
  if (form == kBitset) return kernels::list_bits(words(), 0, kChunkIds, out);
  if (form == kArray) return std::copy_n(list().data(), size, out) - out;
  return kernels::edges_to_values(list(), out);
}

size_t ChunkView::to_edges(uint16_t* out) const {
  if (form == kBitset) return kernels::list_edges(words(), out);
  if (form == kRuns) return std::copy_n(list().data(), size, out) - out;
  size_t count = 0;
  uint32_t end = UINT32_MAX;
  for (const uint32_t low : list()) {
    // A value that extends the current run moves that run's end. Any other value adds two edges.
    out[count] = low;
    count += low == end ? 0 : 2;
    out[count - 1] = end = low + 1;
  }
  return count - (end == kChunkIds);
}

void ChunkView::to_words(uint64_t* out) const {
  if (form == kBitset) return void(std::copy_n(words(), kChunkWords, out));
  std::fill_n(out, kChunkWords, 0);
  scatter(false, out);
}

ChunkView combine(Op op, ChunkView a, ChunkView b, Scratch& out) {
  if (a.empty()) return holds(op, false, true) ? b : ChunkView();
  if (b.empty()) return holds(op, true, false) ? a : ChunkView();
  if (a.form == kArray && !holds(op, false, true)) return filter(a, b, op == Op::kAnd, out);
  if (b.form == kArray && !holds(op, true, false)) return filter(b, a, op == Op::kAnd, out);
  if (a.form == kArray && b.form == kArray && a.size + b.size <= kMaxListSize) {
    return ChunkView::of_list(kArray, out.items,
                              kernels::merge_values(op, a.list(), b.list(), out.items));
  }
  Scratch spare;
  if (a.form == kRuns && b.form == kArray) return combine(mirror(op), b, a, out);
  // Merging a few short runs with many values as runs is wasted work, since the result would be
  // converted to an array anyway.
  if (a.form == kArray && b.form == kRuns &&
      b.cardinality() <= std::min<size_t>(a.size, kMaxListSize - a.size)) {
    return combine(op, a, ChunkView::of_list(kArray, spare.items, b.to_values(spare.items)), out);
  }
  if (a.is_list() && b.is_list() && most_edges(a) + most_edges(b) <= kernels::kMostMergedEdges) {
    // At most one of them is an array, and needs the spare room.
    return ChunkView::of_list(
        kRuns, out.items,
        kernels::merge_edges(op, as_edges(a, spare.items), as_edges(b, spare.items), out.items));
  }
  if ((op == Op::kOr || op == Op::kXor) && (a.is_list() || b.is_list())) {
    if (!b.is_list()) std::swap(a, b);
    a.to_words(out.words);
    b.scatter(op == Op::kXor, out.words);
    return ChunkView::of_words(out.words, kernels::count_bits(out.words, kChunkBytes));
  }
  const void* sources[] = {as_words(a, out.words), as_words(b, spare.words)};
  return ChunkView::of_words(out.words, kernels::fold(op, sources, out.words, kChunkBytes));
}

uint32_t count_common(ChunkView a, ChunkView b) {
  if (!a.is_list() && !b.is_list())
    return kernels::count_common_bits(a.words(), b.words(), kChunkBytes);
  Scratch common;
  return combine(Op::kAnd, a, b, common).cardinality();
}

ChunkView view_of_range(uint64_t key, uint64_t first, uint64_t last, uint16_t (&edges)[2]) {
  edges[0] = key == key_of(first) ? low_of(first) : 0;
  edges[1] = key == key_of(last) ? low_of(last + 1) : 0;
  return ChunkView::of_list(kRuns, edges, edges[1] == 0 ? 1 : 2);
}

}  // namespace roarkv
