#include <algorithm>
#include <bit>
#include <utility>

#include "core/base/bytes.h"
#include "core/base/memory.h"
#include "core/roaring/kernels.h"

// Highway includes this file again for each instruction set.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/roaring/scatter_kernels.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace roarkv::kernels::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

constexpr size_t kItemsInLine = 64 / sizeof(uint16_t);
constexpr uint64_t kOnes = UINT64_MAX;

template <bool kFlip, typename Word>
HWY_INLINE void mark(Word& word, Word bits) {
  word = kFlip ? word ^ bits : word | bits;
}

// A word that may start at any byte holds a short run whole, wherever that starts.
template <bool kFlip, typename Word>
HWY_INLINE void mark_at_byte(uint64_t* words, size_t byte, Word bits) {
  char* const place = reinterpret_cast<char*>(words) + byte;
  auto word = load<Word>(place);
  mark<kFlip>(word, bits);
  store(place, word);
}

// Reads all eight values before it visits any, so that no read comes after a visit's store.
template <typename Visit>
HWY_INLINE void for_eight(const uint16_t* values, size_t stride, const Visit& visit) {
  size_t eight[8];
#pragma GCC unroll 8
  for (size_t index = 0; index < 8; ++index) eight[index] = values[index * stride];
#pragma GCC unroll 8
  for (const size_t value : eight) visit(value);
}

// Neighbouring values often share a word, so each would wait for the previous store. Interleaving
// eight distant parts of the list avoids that. Meanwhile this loads as much of `coming`.
template <bool kFlip>
void scatter_values_with(List values, uint64_t* words, List coming = {}) {
  const auto mark_value = [words](size_t value) HWY_ATTR {
    mark<kFlip>(words[value / 64], uint64_t{1} << value % 64);
  };
  const size_t part = values.size() / 8;
  for (size_t at = 0; at < part; ++at) {
    if (at * kItemsInLine < coming.size()) prefetch(&coming[at * kItemsInLine]);
    for_eight(&values[at], part, mark_value);
  }
  for (const size_t value : values.subspan(8 * part)) mark_value(value);
}

template <bool kFlip>
void scatter_long_run(size_t first, size_t last, uint64_t* words) {
  uint64_t bits = kOnes << first % 64;
  for (size_t index = first / 64; index < last / 64; ++index)
    mark<kFlip>(words[index], std::exchange(bits, kOnes));
  mark<kFlip>(words[last / 64], bits & (kOnes >> (63 - last % 64)));
}

template <bool kFlip>
HWY_INLINE void scatter_run(size_t first, size_t end, uint64_t* words) {
  if (end - first > 64 - 7 || first > 65536 - 64) [[unlikely]]  // No word of the chunk holds it.
    return scatter_long_run<kFlip>(first, end - 1, words);
  mark_at_byte<kFlip>(words, first / 8, ((uint64_t{1} << (end - first)) - 1) << first % 8);
}

// Visits the numbers below `count` in four interleaved parts, since a run that shares a word with
// the one marked just before it would wait for that store.
template <typename Visit>
HWY_INLINE void interleave(size_t count, const Visit& visit) {
  const size_t part = count / 4;
  for (size_t at = 0; at < part; ++at) {
#pragma GCC unroll 4
    for (size_t index = 0; index < 4; ++index) visit(at + index * part);
  }
  for (size_t at = 4 * part; at < count; ++at) visit(at);
}

template <bool kFlip>
void scatter_edges_with(List edges, uint64_t* words) {
  interleave(edges.size() / 2, [=](size_t run) HWY_ATTR {
    scatter_run<kFlip>(edges[2 * run], edges[2 * run + 1], words);
  });
  if (edges.size() % 2 != 0) scatter_long_run<kFlip>(edges.back(), UINT16_MAX, words);
}

void scatter_values(List values, bool flip, uint64_t* words) {
  flip ? scatter_values_with<true>(values, words) : scatter_values_with<false>(values, words);
}

void scatter_edges(List edges, bool flip, uint64_t* words) {
  flip ? scatter_edges_with<true>(edges, words) : scatter_edges_with<false>(edges, words);
}

#if HWY_TARGET == HWY_AVX3 || HWY_TARGET == HWY_AVX3_DL  // Only these can load part of a vector.
// Works out the bytes and bits of 16 short runs at a time, and marks a batch of them in one loop.
template <bool kFlip>
void scatter_runs_with(std::span<const List> lists, uint64_t* words) {
  constexpr hn::FixedTag<uint32_t, 16> kRuns;
  constexpr size_t kLanes = hn::MaxLanes(kRuns);
  constexpr size_t kBatch = 1024;
  uint32_t bytes[kBatch + kLanes];
  uint32_t bits[kBatch + kLanes];
  size_t count = 0;
  const auto mark_batch = [&]() HWY_ATTR {
    interleave(std::exchange(count, 0),
               [&](size_t at) HWY_ATTR { mark_at_byte<kFlip>(words, bytes[at], bits[at]); });
  };
  const auto each = [&](uint32_t value) HWY_ATTR { return hn::Set(kRuns, value); };
  for (const List edges : lists) {
    for (size_t at = 0; at + 1 < edges.size(); at += 2 * kLanes) {
      const size_t runs = std::min((edges.size() - at) / 2, kLanes);
      const auto pairs = hn::MaskedLoad(hn::FirstN(kRuns, runs), kRuns,
                                        reinterpret_cast<const uint32_t*>(&edges[at]));
      const auto first = pairs & each(UINT16_MAX);
      const auto length = hn::ShiftRight<16>(pairs) - first;
      const auto is_long = hn::Or(length > each(32 - 7), first > each(65536 - 32));
      hn::StoreU(hn::IfThenZeroElse(is_long, hn::ShiftRight<3>(first)), kRuns, bytes + count);
      hn::StoreU(hn::IfThenZeroElse(is_long, ((each(1) << length) - each(1)) << (first & each(7))),
                 kRuns, bits + count);
      count += runs;
      if (count > kBatch) mark_batch();
      for (uint32_t left = is_long.raw; left != 0; left &= left - 1) {
        const uint16_t* run = &edges[at + 2 * static_cast<size_t>(std::countr_zero(left))];
        scatter_run<kFlip>(run[0], run[1], words);
      }
    }
    if (edges.size() % 2 != 0) scatter_long_run<kFlip>(edges.back(), UINT16_MAX, words);
  }
  mark_batch();
}
#else
template <bool kFlip>
void scatter_runs_with(std::span<const List> lists, uint64_t* words) {
  for (const List edges : lists) scatter_edges_with<kFlip>(edges, words);
}
#endif

void scatter_runs(std::span<const List> lists, bool flip, uint64_t* words) {
  flip ? scatter_runs_with<true>(lists, words) : scatter_runs_with<false>(lists, words);
}

#if HWY_TARGET != HWY_SCALAR
// A byte for each id of half a chunk, which fits the first-level cache. Setting a byte is one
// store, where setting a bit is a load, a shift and a store.
class ByteMap {
 public:
  static constexpr size_t kIds = 1 << 15;
  static constexpr hn::CappedTag<int8_t, 64> kBytes{};

  // Fewer values than this do not repay the pass that turns the bytes into bits.
  static constexpr size_t kFewestValues = 8 * 65536 / hn::MaxLanes(kBytes);

  // Sets the arrays' leading values that are in the half from kFirst on, and drops them from the
  // arrays. Each array is loaded while the one before it is set.
  template <size_t kFirst>
  HWY_INLINE void take(std::span<List> arrays) {
    for (size_t at = 0; at < arrays.size(); ++at)
      arrays[at] = set<kFirst>(arrays[at], arrays[at + 1 < arrays.size() ? at + 1 : 0]);
  }

  // Sets a bit for each byte that is set, and clears the bytes.
  HWY_INLINE void move_to(uint64_t* words) {
    for (size_t index = 0; index < kIds / 64; ++index) {
      uint64_t word = words[index];
#pragma GCC unroll 4
      for (size_t bit = 0; bit < 64; bit += hn::MaxLanes(kBytes)) {
        int8_t* bytes = &bytes_[64 * index + bit];
        uint8_t mask[8] = {};
        hn::StoreMaskBits(kBytes, hn::MaskFromVec(hn::Load(kBytes, bytes)), mask);
        hn::Store(hn::Zero(kBytes), kBytes, bytes);
        word |= load<uint64_t>(mask) << bit;
      }
      words[index] = word;
    }
  }

 private:
  template <size_t kFirst>
  HWY_INLINE List set(List values, List coming) {
    constexpr size_t kStep = 16;
    size_t at = 0;
    for (; at + kStep <= values.size() && values[at + kStep - 1] < kFirst + kIds; at += kStep) {
      if (at < coming.size()) prefetch(&coming[at]);
#pragma GCC unroll 2
      for (size_t part = at; part < at + kStep; part += 8)
        for_eight(&values[part], 1, [this](size_t value) HWY_ATTR { bytes_[value - kFirst] = -1; });
    }
    for (; at < values.size() && values[at] < kFirst + kIds; ++at) bytes_[values[at] - kFirst] = -1;
    return values.subspan(at);
  }

  alignas(64) int8_t bytes_[kIds] = {};
};

HWY_NOINLINE void scatter_through_bytes(std::span<List> arrays, uint64_t* words) {
  ByteMap map;
  map.take<0>(arrays);
  map.move_to(words);
  map.take<ByteMap::kIds>(arrays);
  map.move_to(words + ByteMap::kIds / 64);
}
#endif

void scatter_arrays(std::span<List> arrays, bool flip, uint64_t* words) {
#if HWY_TARGET != HWY_SCALAR
  size_t values = 0;
  for (const List array : arrays) values += array.size();
  if (!flip && values >= ByteMap::kFewestValues) return scatter_through_bytes(arrays, words);
#endif
  for (size_t at = 0; at < arrays.size(); ++at) {
    const List coming = at + 1 < arrays.size() ? arrays[at + 1] : List();
    flip ? scatter_values_with<true>(arrays[at], words, coming)
         : scatter_values_with<false>(arrays[at], words, coming);
  }
}

}  // namespace roarkv::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace roarkv::kernels {

HWY_EXPORT(scatter_values);
HWY_EXPORT(scatter_edges);
HWY_EXPORT(scatter_arrays);
HWY_EXPORT(scatter_runs);

void scatter_values(List values, bool flip, uint64_t* words) {
  HWY_DYNAMIC_DISPATCH(scatter_values)(values, flip, words);
}
void scatter_edges(List edges, bool flip, uint64_t* words) {
  HWY_DYNAMIC_DISPATCH(scatter_edges)(edges, flip, words);
}
void scatter_arrays(std::span<List> arrays, bool flip, uint64_t* words) {
  HWY_DYNAMIC_DISPATCH(scatter_arrays)(arrays, flip, words);
}
void scatter_runs(std::span<const List> lists, bool flip, uint64_t* words) {
  HWY_DYNAMIC_DISPATCH(scatter_runs)(lists, flip, words);
}

}  // namespace roarkv::kernels
#endif
