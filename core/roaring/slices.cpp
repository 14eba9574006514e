#include "core/roaring/slices.h"

#include <algorithm>
#include <bit>
#include <span>

namespace roarkv {
namespace {

// How many slices the kernels take at least.
constexpr size_t kLowSlices = 3;

const uint64_t* words_of(const Part& bitset) {
  alignas(64) static constexpr uint64_t kNone[kChunkWords] = {};
  return bitset.empty() ? kNone : bitset.words();
}

Part as_bitset_unless_empty(Part part) { return part.empty() ? part : as_bitset(std::move(part)); }

}  // namespace

void Slices::increment(Part ids) {
  const auto is_own_bitset = [](const Part& part) {
    return !part.is_list() && part.scratch.use_count() == 1;
  };
  for (Part& slice : slices_) {
    if (ids.empty()) return;
    if (is_own_bitset(slice) && !ids.is_list()) {
      const auto room = is_own_bitset(ids) ? ids.scratch : std::make_shared<Scratch>();
      const size_t carries = kernels::add_bits(slice.scratch->words, ids.words(), room->words);
      slice.size += ids.size - 2 * carries;
      ids = {ChunkView::of_words(room->words, carries), room};
      continue;
    }
    Part carry = combine(Op::kAnd, slice, ids);
    slice = combine(Op::kXor, slice, std::exchange(ids, std::move(carry)));
  }
  if (!ids.empty()) slices_.push_back(std::move(ids));
}

void Slices::reset_all_but(const Part& ids) {
  for (Part& slice : slices_) slice = combine(Op::kAnd, slice, ids);
}

Part Slices::between(const Part& ids, uint64_t low, uint64_t high) const {
  if (ids.empty() || low > high) return {};
  const Part above_low = low == 0 ? ids : combine(Op::kAnd, ids, at_least(low));
  return high == UINT64_MAX || above_low.empty()
             ? above_low
             : combine(Op::kAndNot, above_low, at_least(high + 1));
}

// Compares from the lowest bit up. Where `low` has a 1, a number must have a 1 too. Where `low` has
// a 0, a number with a 1 is greater whatever its lower bits are.
Part Slices::at_least(uint64_t low) const {
  if (static_cast<size_t>(std::bit_width(low)) > slices_.size()) return {};
  size_t bit = std::countr_zero(low);
  Part result = slices_[bit];
  while (++bit < slices_.size())
    result = combine(((low >> bit) & 1) != 0 ? Op::kAnd : Op::kOr, result, slices_[bit]);
  return result;
}

// The higher slices split the ids in two, one after another, and a kernel counts by the rest.
void Slices::histogram(const Part& ids, FunctionRef<void(uint64_t, uint32_t)> visit) const {
  Part low[kLowSlices];
  const uint64_t* low_words[kLowSlices];
  for (size_t bit = 0; bit < kLowSlices; ++bit)
    low_words[bit] = words_of(low[bit] = as_bitset_unless_empty((*this)[bit]));
  const auto split = [&](const auto& self, const Part& some, size_t bits, uint64_t base) -> void {
    if (some.empty()) return;
    if (bits-- > kLowSlices) {
      const Part slice = as_bitset_if_long(slices_[bits]);
      self(self, combine(Op::kAndNot, some, slice), bits, base);
      return self(self, combine(Op::kAnd, some, slice), bits, base | uint64_t{1} << bits);
    }
    for (const uint32_t count : kernels::count_numbers(as_bitset(some).words(), low_words)) {
      if (count != 0) visit(base, count);
      ++base;
    }
  };
  split(split, as_bitset_if_long(ids), size(), 0);
}

void Occurrences::add(Part ids) {
  if (ids.empty()) return;
  ++parts_;
  if (bitsets_.empty() && ids.is_list() && ids.size <= kLongList)
    return first_counts_.increment(std::move(ids));
  waiting_[waiting_count_++] = as_bitset(std::move(ids));
  if (waiting_count_ == kMostWaiting) flush();
}

void Occurrences::flush() {
  while (bitsets_.size() < std::max<size_t>(kLowSlices, std::bit_width(parts_))) {
    const Part so_far = first_counts_[bitsets_.size()];
    so_far.to_words(bitsets_.emplace_back(std::make_shared<Scratch>())->words);
  }
  const uint64_t* sources[kMostWaiting];
  std::ranges::transform(waiting_, sources, words_of);
  uint64_t* slices[64];
  std::ranges::transform(bitsets_, slices, [](const auto& room) { return room->words; });
  kernels::add_to_slices(sources, {slices, bitsets_.size()});
  std::fill_n(waiting_, std::exchange(waiting_count_, 0), Part());
}

Slices Occurrences::finish() {
  if (bitsets_.empty() && waiting_count_ <= kLowSlices) {
    for (Part& ids : std::span(waiting_, waiting_count_)) first_counts_.increment(std::move(ids));
    return std::move(first_counts_);
  }
  if (waiting_count_ != 0) flush();
  std::vector<Part> slices;
  slices.reserve(bitsets_.size());
  for (const std::shared_ptr<Scratch>& room : bitsets_) {
    const uint64_t members = kernels::count_bits(room->words, kChunkBytes);
    slices.emplace_back(ChunkView::of_words(room->words, members), room);
  }
  return Slices(std::move(slices));
}

}  // namespace roarkv
