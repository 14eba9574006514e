#include <algorithm>
#include <array>
#include <bit>
#include <utility>

#include "core/base/bytes.h"
#include "core/roaring/kernels.h"

// Highway includes this file again for each instruction set.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/roaring/list_kernels.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#if HWY_TARGET == HWY_AVX3_DL
#include "core/roaring/merge_avx512-inl.h"
#endif

HWY_BEFORE_NAMESPACE();
namespace roarkv::kernels::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

constexpr hn::CappedTag<uint16_t, 32> kItems;
constexpr size_t kLanes = hn::MaxLanes(kItems);
constexpr hn::CappedTag<uint32_t, 16> kPairs;
constexpr size_t kPairStep = 2 * hn::MaxLanes(kPairs);

// Whether a load or store can leave lanes out, and then does not touch their memory. One such step
// replaces the loop over a list's last items, whose length the processor cannot predict.
constexpr bool kHasMasks = HWY_TARGET == HWY_AVX3 || HWY_TARGET == HWY_AVX3_DL;

// Locates ascending values in a list, a vector at a time. Its only branch moves to the next vector,
// so one lookup need not wait for the one before. Every merge below walks its shorter list, and
// finds and copies the stretches of the longer one through this.
class Finder {
 public:
  struct Place {
    size_t below;  // How many items are smaller.
    bool found;
  };

  HWY_INLINE explicit Finder(List list)
      : items_(list.data()), size_(list.size()), last_(std::max(size_, kLanes) - kLanes) {
    if (size_ >= kLanes) return;
    const auto padding = hn::Set(kItems, UINT16_MAX);
    hn::Store(padding, kItems, padded_ + kLanes);
    if constexpr (kHasMasks) {
      const auto real = hn::FirstN(kItems, size_);
      hn::Store(hn::IfThenElse(real, hn::MaskedLoad(real, kItems, items_), padding), kItems,
                padded_);
    } else {
      hn::Store(padding, kItems, padded_);
      std::copy_n(items_, size_, padded_);
    }
    items_ = padded_;
  }

  HWY_INLINE Place find(uint16_t value) {
    while (at_ < last_ && items_[at_ + kLanes - 1] < value) at_ = std::min(at_ + kLanes, last_);
    const size_t below =
        at_ + hn::CountTrue(kItems, hn::LoadU(kItems, items_ + at_) < hn::Set(kItems, value));
    return {below, below < size_ && items_[below] == value};
  }

  HWY_INLINE uint16_t* copy(size_t begin, size_t end, uint16_t* out) const {
    const size_t count = end - begin;
    if (count <= kLanes && (begin <= last_ || items_ == padded_)) {
      hn::StoreU(hn::LoadU(kItems, items_ + begin), kItems, out);
    } else {
      std::copy_n(items_ + begin, count, out);
    }
    return out + count;
  }

 private:
  const uint16_t* items_;
  size_t size_;
  size_t last_;  // Where the last vector starts.
  size_t at_ = 0;
  HWY_ALIGN uint16_t padded_[2 * kLanes];
};

template <bool kKeepsLonger>
size_t merge_shorter(Op op, List shorter, List longer, uint16_t* out) {
  Finder finder(longer);
  uint16_t* end = out;
  size_t passed = 0;
  for (const uint16_t value : shorter) {
    const auto [below, found] = finder.find(value);
    if (kKeepsLonger) end = finder.copy(passed, below, end);
    passed = below + found;
    *end = value;
    end += holds(op, true, found);
  }
  if (kKeepsLonger) end = finder.copy(passed, longer.size(), end);
  return end - out;
}

// For a list that is many times longer. No search waits for another, or has a branch to mispredict.
size_t filter_by_search(List values, List longer, bool wanted, uint16_t* out) {
  constexpr size_t kTogether = 4;
  size_t count = 0;
  for (size_t first = 0; first < values.size(); first += kTogether) {
    uint16_t sought[kTogether];
    const uint16_t* places[kTogether];  // Each ends at the last item that is not greater, if any.
#pragma GCC unroll 4
    for (size_t at = 0; at < kTogether; ++at) {
      sought[at] = values[std::min(first + at, values.size() - 1)];
      places[at] = longer.data();
    }
    for (size_t left = longer.size(); left > 1; left -= left / 2) {
#pragma GCC unroll 4
      for (size_t at = 0; at < kTogether; ++at)
        places[at] += places[at][left / 2] <= sought[at] ? left / 2 : 0;
    }
#pragma GCC unroll 4
    for (size_t at = 0; at < kTogether; ++at) {
      out[count] = sought[at];
      count += (first + at < values.size()) & ((*places[at] == sought[at]) == wanted);
    }
  }
  return count;
}

#if HWY_TARGET == HWY_AVX3_DL
// Whether going through both lists by vectors beats looking up each item of the shorter.
HWY_INLINE bool are_comparable(List a, List b) {
  const size_t shorter = std::min(a.size(), b.size());
  return shorter > 16 && a.size() + b.size() < 32 * shorter;
}
#elif HWY_TARGET != HWY_SCALAR
constexpr hn::CappedTag<uint16_t, 16> kBlock;
constexpr size_t kBlockSize = hn::MaxLanes(kBlock);

// Compares each item of a block of one list with each of a block of the other, and moves past the
// block that ends first. A list's last block overlaps the one before, so a match can come twice.
size_t intersect_blocks(List a, List b, uint16_t* out) {
  constexpr hn::Repartition<uint32_t, decltype(kBlock)> kBlockPairs;
  size_t count = 0;
  int last_match = -1;
  for (size_t in_a = 0, in_b = 0; in_a < a.size() && in_b < b.size();) {
    const uint16_t* x = &a[std::min(in_a, a.size() - kBlockSize)];
    const uint16_t* y = &b[std::min(in_b, b.size() - kBlockSize)];
    const auto own = hn::LoadU(kBlock, x);
    const auto swapped = hn::BitCast(kBlock, hn::RotateRight<16>(hn::BitCast(kBlockPairs, own)));
    auto straight = hn::FirstN(kBlock, 0);
    auto crossed = straight;
#pragma GCC unroll 8
    for (size_t at = 0; at < kBlockSize; at += 2) {
      const auto pair = hn::BitCast(kBlock, hn::Set(kBlockPairs, load<uint32_t>(y + at)));
      straight = hn::Or(straight, own == pair);
      crossed = hn::Or(crossed, swapped == pair);
    }
    const auto uncrossed =
        hn::RotateRight<16>(hn::BitCast(kBlockPairs, hn::VecFromMask(kBlock, crossed)));
    uint8_t bits[8] = {};
    hn::StoreMaskBits(kBlock, hn::Or(straight, hn::MaskFromVec(hn::BitCast(kBlock, uncrossed))),
                      bits);
    uint32_t found = load<uint16_t>(bits);
    do {
      const int match = (x[std::countr_zero(found) % kBlockSize] + 1) * (found != 0) - 1;
      out[count] = match;
      count += match > last_match;
      last_match = std::max(last_match, match);
    } while ((found &= found - 1) != 0);
    const int order = x[kBlockSize - 1] - y[kBlockSize - 1];
    in_a += kBlockSize & (order - 1) >> 31;
    in_b += kBlockSize & ~order >> 31;
  }
  return count;
}

constexpr hn::FixedTag<uint16_t, 8> kEight;
using Eight = hn::Vec<decltype(kEight)>;

// Sorts eight items that rise and then fall, or the reverse.
HWY_INLINE Eight sort_bitonic(Eight items) {
  constexpr hn::Repartition<uint32_t, decltype(kEight)> kTwos;
  constexpr hn::Repartition<uint64_t, decltype(kEight)> kFours;
  const auto order = [&](auto tag, auto swapped) HWY_ATTR {
    const Eight other = hn::BitCast(kEight, swapped);
    items = hn::BitCast(kEight, hn::OddEven(hn::BitCast(tag, hn::Max(items, other)),
                                            hn::BitCast(tag, hn::Min(items, other))));
  };
  order(kFours, hn::Shuffle01(hn::BitCast(kFours, items)));
  order(kTwos, hn::Shuffle2301(hn::BitCast(kTwos, items)));
  order(kEight, hn::RotateRight<16>(hn::BitCast(kTwos, items)));
  return items;
}

// Returns how many it has stored. Highway's CompressStore() copies its table for each call.
HWY_INLINE size_t store_all_but(Eight items, hn::Mask<decltype(kEight)> unwanted, uint16_t* out) {
  static constexpr auto kShuffles = [] {
    std::array<std::array<uint16_t, 8>, 256> table = {};
    for (unsigned mask = 0; mask < table.size(); ++mask) {
      for (unsigned rest = mask ^ 0xff, at = 0; rest != 0; rest &= rest - 1)
        table[mask][at++] = 0x0100 + 0x0202 * std::countr_zero(rest);
    }
    return table;
  }();
  uint8_t mask[8] = {};
  hn::StoreMaskBits(kEight, unwanted, mask);
  hn::StoreU(hn::TableLookupBytes(items, hn::LoadU(kEight, kShuffles[mask[0]].data())), kEight,
             out);
  return 8 - std::popcount(mask[0]);
}

// A bitonic merge, eight items at a time. An item that both lists have is then kept once, or for
// kXor not at all.
constexpr size_t kMostSorted = 4096;
size_t unite_by_sorting(Op op, List a, List b, uint16_t* out) {
  constexpr size_t kPadding = 40;
  uint16_t padded[kMostSorted + 2 * kPadding];
  const uint16_t* x = padded;
  uint16_t* const second = std::fill_n(std::ranges::copy(a, padded).out, kPadding, UINT16_MAX);
  std::fill_n(std::ranges::copy(b, second).out, kPadding, UINT16_MAX);
  const uint16_t* y = second;

  const size_t total = a.size() + b.size();
  uint16_t room[1 + kMostSorted + kPadding];
  uint16_t* const sorted = room + 1;
  Eight high = hn::LoadU(kEight, std::exchange(x, x + 8));
  for (size_t at = 0; at <= total; at += 8) {
    const size_t step_of_x = 8 & (*x - *y) >> 31;
    const Eight next = hn::Reverse(kEight, hn::LoadU(kEight, step_of_x != 0 ? x : y));
    x += step_of_x;
    y += 8 - step_of_x;
    hn::StoreU(sort_bitonic(hn::Min(high, next)), kEight, sorted + at);
    high = sort_bitonic(hn::Max(high, next));
  }
  sorted[-1] = ~sorted[0];
  std::fill_n(sorted + total, 9, ~sorted[total - 1]);

  size_t count = 0;
  for (size_t at = 0; at < total; at += 8) {
    const Eight items = hn::LoadU(kEight, sorted + at);
    auto repeated = items == hn::LoadU(kEight, sorted + at + 1);
    if (op == Op::kXor) repeated = hn::Or(repeated, items == hn::LoadU(kEight, sorted + at - 1));
    count += store_all_but(items, repeated, out + count);
  }
  return count;
}
#endif

size_t merge_values(Op op, List a, List b, uint16_t* out) {
  if (a.size() > b.size()) return merge_values(mirror(op), b, a, out);
#if HWY_TARGET == HWY_AVX3_DL
  if (are_comparable(a, b)) return avx512::merge_values(op, a, b, out);
#elif HWY_TARGET != HWY_SCALAR
  if (op == Op::kAnd && a.size() >= kBlockSize && b.size() < 16 * a.size())
    return intersect_blocks(a, b, out);
  if ((op == Op::kOr || op == Op::kXor) && a.size() >= 32 && b.size() < 8 * a.size() &&
      a.size() + b.size() <= kMostSorted)
    return unite_by_sorting(op, a, b, out);
#endif
  if (!holds(op, false, true) && b.size() > 256 + 16 * a.size())
    return filter_by_search(a, b, op == Op::kAnd, out);
  return holds(op, false, true) ? merge_shorter<true>(op, a, b, out)
                                : merge_shorter<false>(op, a, b, out);
}

size_t merge_edges(Op op, List a, List b, uint16_t* out) {
  if (a.size() > b.size()) return merge_edges(mirror(op), b, a, out);
#if HWY_TARGET == HWY_AVX3_DL
  if (are_comparable(a, b)) return avx512::merge_edges(op, a, b, out);
#endif
  Finder finder(b);
  uint16_t* end = out;
  size_t passed = 0;
  bool in_a = false;
  // Between two edges of a, the result either follows every edge of b or none.
  const auto follows_b = [&] { return holds(op, in_a, false) != holds(op, in_a, true); };
  for (const uint16_t edge : a) {
    const auto [below, found] = finder.find(edge);
    if (follows_b()) end = finder.copy(passed, below, end);
    passed = below + found;
    *end = edge;
    end += holds(op, in_a, below % 2 != 0) != holds(op, !in_a, passed % 2 != 0);
    in_a = !in_a;
  }
  if (follows_b()) end = finder.copy(passed, b.size(), end);
  return end - out;
}

size_t filter_by_edges(List values, List edges, bool wanted, uint16_t* out) {
#if HWY_TARGET == HWY_AVX3_DL
  if (are_comparable(values, edges)) return avx512::filter_by_edges(values, edges, wanted, out);
#endif
  uint16_t* end = out;
  if (values.size() <= edges.size()) {
    Finder finder(edges);
    for (const uint16_t value : values) {
      const auto [below, found] = finder.find(value);
      *end = value;
      end += (below + found) % 2 == wanted;
    }
    return end - out;
  }
  Finder finder(values);
  size_t passed = 0;
  bool keeping = !wanted;
  for (const uint16_t edge : edges) {
    const size_t below = finder.find(edge).below;
    if (keeping) end = finder.copy(passed, below, end);
    passed = below;
    keeping = !keeping;
  }
  return (keeping ? finder.copy(passed, values.size(), end) : end) - out;
}

size_t filter_by_words(List values, const uint64_t* words, bool wanted, uint16_t* out) {
#if HWY_TARGET == HWY_AVX3_DL
  constexpr size_t kFewestValues = 256;  // To repay a pass over the words.
  if (values.size() >= kFewestValues) return avx512::filter_by_words(values, words, wanted, out);
#endif
  const uint64_t unwanted = !wanted;
  size_t count = 0;
#pragma GCC unroll 4
  for (const size_t value : values) {
    out[count] = value;
    count += ((words[value / 64] >> value % 64) & 1) ^ unwanted;
  }
  return count;
}

size_t count_runs(List values) {
  size_t runs = values.size();
  size_t at = 1;
  for (; at + kLanes <= values.size(); at += kLanes) {
    const auto successors = hn::LoadU(kItems, &values[at - 1]) + hn::Set(kItems, 1);
    runs -= hn::CountTrue(kItems, hn::LoadU(kItems, &values[at]) == successors);
  }
  if (kHasMasks && at < values.size()) {
    const auto rest = hn::FirstN(kItems, values.size() - at);
    const auto successors = hn::MaskedLoad(rest, kItems, &values[at - 1]) + hn::Set(kItems, 1);
    return runs - hn::CountTrue(kItems, hn::MaskedLoad(rest, kItems, &values[at]) == successors);
  }
  for (; at < values.size(); ++at) runs -= values[at] == values[at - 1] + 1;
  return runs;
}

// Each lane of kPairs holds two edges: a run's start in its lower half, and its end in the upper.
HWY_INLINE const uint32_t* pairs_at(List edges, size_t at) {
  return reinterpret_cast<const uint32_t*>(edges.data() + at);
}

size_t count_within_edges(List edges) {
  auto lengths = hn::Zero(kPairs);
  const auto add = [&](auto pairs) HWY_ATTR {
    lengths += hn::ShiftRight<16>(pairs) - (pairs & hn::Set(kPairs, UINT16_MAX));
  };
  const size_t paired = edges.size() / 2 * 2;
  size_t at = 0;
  for (; at + kPairStep <= paired; at += kPairStep) add(hn::LoadU(kPairs, pairs_at(edges, at)));
  size_t count = paired < edges.size() ? 65536 - edges.back() : 0;
  if constexpr (kHasMasks) {
    add(hn::MaskedLoad(hn::FirstN(kPairs, (paired - at) / 2), kPairs, pairs_at(edges, at)));
  } else {
    for (; at < paired; at += 2) count += edges[at + 1] - edges[at];
  }
  return count + hn::GetLane(hn::SumOfLanes(kPairs, lengths));
}

size_t edges_to_values(List edges, uint16_t* out) {
  uint16_t* end = out;
  for (size_t at = 0; at < edges.size(); at += 2) {
    const uint32_t length = (at + 1 < edges.size() ? edges[at + 1] : 65536) - edges[at];
    for (uint32_t done = 0; done < length; done += kLanes)
      hn::StoreU(hn::Iota(kItems, 0) + hn::Set(kItems, edges[at] + done), kItems, end + done);
    end += length;
  }
  return end - out;
}

size_t edges_to_runs(List edges, char* out) {
  const auto as_runs = [](auto pairs) HWY_ATTR {
    return pairs - hn::ShiftLeft<16>(pairs + hn::Set(kPairs, 1));
  };
  const auto runs_at = [out](size_t at) { return reinterpret_cast<uint32_t*>(out + 2 * at); };
  const size_t paired = edges.size() / 2 * 2;
  size_t at = 0;
  for (; paired >= kPairStep && at < paired; at += kPairStep) {
    at = std::min(at, paired - kPairStep);  // The last vector may overlap the one before.
    hn::StoreU(as_runs(hn::LoadU(kPairs, pairs_at(edges, at))), kPairs, runs_at(at));
  }
  if (kHasMasks && at == 0) {
    const auto all = hn::FirstN(kPairs, paired / 2);
    hn::BlendedStore(as_runs(hn::MaskedLoad(all, kPairs, pairs_at(edges, 0))), all, kPairs,
                     runs_at(0));
    at = paired;
  }
  for (; at < edges.size(); at += 2) {
    const uint32_t end = at + 1 < edges.size() ? edges[at + 1] : 65536;
    store<uint32_t>(out + 2 * at, edges[at] | (end - edges[at] - 1) << 16);
  }
  return 2 * at;
}

}  // namespace roarkv::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace roarkv::kernels {

HWY_EXPORT(count_runs);
HWY_EXPORT(count_within_edges);
HWY_EXPORT(edges_to_values);
HWY_EXPORT(edges_to_runs);
HWY_EXPORT(merge_values);
HWY_EXPORT(merge_edges);
HWY_EXPORT(filter_by_edges);
HWY_EXPORT(filter_by_words);

size_t count_runs(List values) { return HWY_DYNAMIC_DISPATCH(count_runs)(values); }
size_t count_within_edges(List edges) { return HWY_DYNAMIC_DISPATCH(count_within_edges)(edges); }
size_t edges_to_values(List edges, uint16_t* out) {
  return HWY_DYNAMIC_DISPATCH(edges_to_values)(edges, out);
}
size_t edges_to_runs(List edges, char* out) {
  return HWY_DYNAMIC_DISPATCH(edges_to_runs)(edges, out);
}
size_t merge_values(Op op, List a, List b, uint16_t* out) {
  return HWY_DYNAMIC_DISPATCH(merge_values)(op, a, b, out);
}
size_t merge_edges(Op op, List a, List b, uint16_t* out) {
  return HWY_DYNAMIC_DISPATCH(merge_edges)(op, a, b, out);
}
size_t filter_by_edges(List values, List edges, bool wanted, uint16_t* out) {
  return HWY_DYNAMIC_DISPATCH(filter_by_edges)(values, edges, wanted, out);
}
size_t filter_by_words(List values, const uint64_t* words, bool wanted, uint16_t* out) {
  return HWY_DYNAMIC_DISPATCH(filter_by_words)(values, words, wanted, out);
}

}  // namespace roarkv::kernels
#endif
