#pragma once

// Merges and filters of lists, 32 items at a time and with no branch that depends on the items.
// They need AVX-512's permutes and compression of 16-bit lanes, so list_kernels.cpp includes this
// file for that one instruction set.

#include <immintrin.h>

#include <algorithm>
#include <bit>

#include <hwy/highway.h>

#include "core/roaring/kernels.h"

HWY_BEFORE_NAMESPACE();
namespace roarkv::kernels::avx512 {

using Items = __m512i;
using Mask = uint32_t;  // A bit for each lane of Items.

constexpr size_t kLanes = 32;
constexpr Mask kAll = UINT32_MAX;
constexpr Mask kOddLanes = 0xaaaaaaaa;

HWY_INLINE Items each(size_t value) { return _mm512_set1_epi16(static_cast<int16_t>(value)); }
HWY_INLINE Mask first_lanes(size_t count) { return _bzhi_u32(kAll, std::min(count, kLanes)); }

HWY_INLINE Items lane_numbers() {
  return _mm512_set_epi16(31, 30, 29, 28, 27, 26, 25, 24, 23, 22, 21, 20, 19, 18, 17, 16, 15, 14,
                          13, 12, 11, 10, 9, 8, 7, 6, 5, 4, 3, 2, 1, 0);
}

// The items from `at` on, with `filler` in the lanes past the end of the list.
HWY_INLINE Items read(List list, size_t at, Items filler) {
  if (at + kLanes <= list.size()) [[likely]]
    return _mm512_loadu_si512(list.data() + at);
  at = std::min(at, list.size());
  return _mm512_mask_loadu_epi16(filler, first_lanes(list.size() - at), list.data() + at);
}

// The last of up to `count` items from `at` on.
HWY_INLINE size_t last_of(List list, size_t at, size_t count) {
  return list[std::min(at + count, list.size()) - 1];
}

// All ones or zero, for small numbers. The compiler would turn a condition into a branch.
constexpr size_t all_if_less(size_t a, size_t b) { return -((a - b) >> 63); }

HWY_INLINE uint16_t* append(Items items, Mask kept, uint16_t* out) {
  _mm512_storeu_si512(out, _mm512_maskz_compress_epi16(kept, items));
  return out + std::popcount(kept);
}

// holds(), for each lane.
constexpr Mask where(Op op, Mask in_a, Mask in_b) {
  const auto given = [op](bool a, bool b) { return holds(op, a, b) ? kAll : 0; };
  return (given(true, true) & in_a & in_b) | (given(true, false) & in_a & ~in_b) |
         (given(false, true) & ~in_a & in_b);
}

// Looks each value up in a list that is not empty, and writes those that `keeps(odd, found)` picks.
// `odd` marks the values that have an odd number of smaller items in the list.
//
// Each step is 32 binary searches in a window of 64 items, which two registers hold. It then moves
// past the values or the window, whichever ends first.
template <typename Keeps>
HWY_INLINE size_t select(List values, List list, uint16_t* out, const Keeps& keeps) {
  const Items filler = each(list.back());
  uint16_t* end = out;
  size_t at = 0;
  size_t floor = 0;  // Earlier windows have dealt with the values below this.
  for (size_t window = 0; at < values.size() && window < list.size();) {
    const Items own = read(values, at, filler);
    const Items low = read(list, window, filler);
    const Items high = read(list, window + kLanes, filler);
    Items below = each(kLanes - 1);  // Until the last step, the place to look at next.
#pragma GCC unroll 6
    for (size_t step = kLanes; step != 0; step /= 2) {
      const Mask is_higher =
          _mm512_cmplt_epu16_mask(_mm512_permutex2var_epi16(low, below, high), own);
      const Items lower = _mm512_sub_epi16(below, each(step / 2));
      below = _mm512_mask_add_epi16(lower, is_higher, lower, each(step));
    }
    const Mask found = _mm512_cmpeq_epi16_mask(_mm512_permutex2var_epi16(low, below, high), own);
    const size_t ceiling = last_of(list, window, 2 * kLanes);
    const Mask from_floor =
        _mm512_mask_cmpge_epu16_mask(first_lanes(values.size() - at), own, each(floor));
    const Mask in_window = _mm512_mask_cmple_epu16_mask(from_floor, own, each(ceiling));
    end = append(own, in_window & keeps(_mm512_test_epi16_mask(below, each(1)), found), end);

    const size_t window_ends_first = all_if_less(ceiling, last_of(values, at, kLanes));
    at += kLanes & ~window_ends_first;
    window += 2 * kLanes & window_ends_first;
    floor = std::max(floor, (ceiling + 1) & window_ends_first);
  }
  const Mask kept_past_list = keeps(list.size() % 2 != 0 ? kAll : 0, 0);
  for (; kept_past_list != 0 && at < values.size(); at += kLanes) {
    const Items own = read(values, at, filler);
    const Mask past = first_lanes(values.size() - at) & _mm512_cmpge_epu16_mask(own, each(floor));
    end = append(own, past & kept_past_list, end);
  }
  return end - out;
}

// Sorts items that rise and then fall: the last rounds of Batcher's bitonic sort.
HWY_INLINE Items sort_bitonic(Items items) {
#pragma GCC unroll 5
  for (size_t distance = kLanes / 2; distance != 0; distance /= 2) {
    const Items partners = _mm512_permutexvar_epi16(lane_numbers() ^ each(distance), items);
    const Mask upper = kAll / ((1U << distance) + 1) << distance;
    items = _mm512_mask_max_epu16(_mm512_min_epu16(items, partners), upper, items, partners);
  }
  return items;
}

// Merges two lists by kOr or kXor. Each step sorts the 32 smallest of the items that are left.
template <Op kOp>
size_t merge(List a, List b, uint16_t* out) {
  const Items filler = each(UINT16_MAX);
  const size_t total = a.size() + b.size();
  uint16_t* end = out;
  Items previous = _mm512_setzero_si512();
  Mask has_previous = kAll << 1;
  for (size_t done = 0, in_a = 0; done < total; done += kLanes, has_previous = kAll) {
    const Items rising = read(a, in_a, filler);
    const Items falling =
        _mm512_permutexvar_epi16(lane_numbers() ^ each(kLanes - 1), read(b, done - in_a, filler));
    in_a += std::popcount(_mm512_cmple_epu16_mask(rising, falling));
    const Items sorted = sort_bitonic(_mm512_min_epu16(rising, falling));
    const Items before = _mm512_permutex2var_epi16(
        previous, _mm512_add_epi16(lane_numbers(), each(kLanes - 1)), sorted);
    previous = sorted;
    const Mask real = first_lanes(total - done);
    Mask dropped = _mm512_cmpeq_epi16_mask(sorted, before) & has_previous & real;
    if constexpr (kOp == Op::kXor) {  // The first of two equal items goes too.
      end -= dropped & 1;
      dropped |= dropped >> 1;
    }
    end = append(sorted, real & ~dropped, end);
  }
  return end - out;
}

inline size_t merge_values(Op op, List a, List b, uint16_t* out) {
  if (op == Op::kOr) return merge<Op::kOr>(a, b, out);
  if (op == Op::kXor) return merge<Op::kXor>(a, b, out);
  if (op == Op::kNotAnd) std::swap(a, b);
  if (op == Op::kAnd) return select(a, b, out, [](Mask /*odd*/, Mask found) { return found; });
  return select(a, b, out, [](Mask /*odd*/, Mask found) { return ~found; });
}

inline size_t filter_by_edges(List values, List edges, bool wanted, uint16_t* out) {
  const Mask unwanted = wanted ? 0 : kAll;
  return select(values, edges, out, [&](Mask odd, Mask found) { return odd ^ found ^ unwanted; });
}

// As in select(), but a window is 1,024 bits, held as 64 lanes of 16.
inline size_t filter_by_words(List values, const uint64_t* words, bool wanted, uint16_t* out) {
  constexpr size_t kWindow = 2 * kLanes * 16;
  const Mask unwanted = wanted ? 0 : kAll;
  uint16_t* end = out;
  for (size_t at = 0, window = values.front() / kWindow * kWindow; at < values.size();) {
    const Items own = read(values, at, each(0));
    const Items lanes = _mm512_permutex2var_epi16(_mm512_loadu_si512(words + window / 64),
                                                  _mm512_srli_epi16(own, 4),
                                                  _mm512_loadu_si512(words + window / 64 + 8));
    const Mask members = _mm512_test_epi16_mask(_mm512_srlv_epi16(lanes, own & each(15)), each(1));
    const Mask in_window = _mm512_cmplt_epu16_mask(own ^ each(window), each(kWindow));
    end = append(own, first_lanes(values.size() - at) & in_window & (members ^ unwanted), end);

    const size_t window_ends_first = all_if_less(window + kWindow - 1, last_of(values, at, kLanes));
    at += kLanes & ~window_ends_first;
    window += kWindow & window_ends_first;
  }
  return end - out;
}

// Keeps each list's edges at which the result changes, and merges them. An edge in an odd lane ends
// a run. An edge that both lists have counts as a's.
inline size_t merge_edges(Op op, List a, List b, uint16_t* out) {
  if (op == Op::kXor) return merge<Op::kXor>(a, b, out);
  uint16_t kept[kMostMergedEdges + kSlack];
  const size_t of_a = select(a, b, kept, [op](Mask odd, Mask found) {
    return where(op, kOddLanes, odd) ^ where(op, ~kOddLanes, odd ^ found);
  });
  const size_t of_b = select(b, a, kept + of_a, [op](Mask odd, Mask found) {
    return ~found & (where(op, odd, kOddLanes) ^ where(op, odd, ~kOddLanes));
  });
  return merge<Op::kOr>({kept, of_a}, {kept + of_a, of_b}, out);
}

}  // namespace roarkv::kernels::avx512
HWY_AFTER_NAMESPACE();
