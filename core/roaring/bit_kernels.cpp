#include <array>
#include <bit>

#include "core/base/bytes.h"
#include "core/base/memory.h"
#include "core/roaring/kernels.h"

// Highway includes this file again for each instruction set.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/roaring/bit_kernels.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace roarkv::kernels::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

constexpr hn::CappedTag<uint64_t, 8> kWords;
constexpr size_t kLanes = hn::MaxLanes(kWords);
constexpr size_t kVector = kLanes * sizeof(uint64_t);
constexpr size_t kChunkWords = 1024;
using Words = hn::Vec<decltype(kWords)>;

HWY_INLINE Words read(const void* bits, size_t offset) {
  return hn::LoadU(kWords,
                   reinterpret_cast<const uint64_t*>(static_cast<const char*>(bits) + offset));
}

HWY_INLINE void write(Words words, void* bits, size_t offset) {
  hn::StoreU(words, kWords, reinterpret_cast<uint64_t*>(static_cast<char*>(bits) + offset));
}

HWY_INLINE uint64_t sum(Words words) { return hn::GetLane(hn::SumOfLanes(kWords, words)); }

// The set bits of two vectors, spread over the lanes of one.
HWY_INLINE Words count_both(Words a, Words b) {
#if HWY_TARGET == HWY_AVX3_DL || HWY_TARGET == HWY_SCALAR
  return hn::PopulationCount(a) + hn::PopulationCount(b);
#else  // Counts bytes by table lookup. Widening the counts costs as much again.
  constexpr hn::Repartition<uint8_t, decltype(kWords)> kBytes;
  return hn::SumsOf8(hn::PopulationCount(hn::BitCast(kBytes, a)) +
                     hn::PopulationCount(hn::BitCast(kBytes, b)));
#endif
}

uint64_t count_bits(const void* bits, size_t size) {
  constexpr size_t kAhead = 4096;  // The processor's own prefetching stops at each page's end.
  Words counts = hn::Zero(kWords);
  size_t at = 0;
  for (; at + 2 * kVector <= size; at += 2 * kVector) {
    for (size_t line = 0; line < 2 * kVector && at + line + kAhead < size; line += 64)
      prefetch(static_cast<const char*>(bits) + at + line + kAhead);
    counts += count_both(read(bits, at), read(bits, at + kVector));
  }
  uint64_t count = sum(counts);
  for (; at < size; ++at) count += std::popcount(static_cast<const uint8_t*>(bits)[at]);
  return count;
}

uint64_t count_common_bits(const void* a, const void* b, size_t size) {
  Words counts = hn::Zero(kWords);
  for (size_t at = 0; at < size; at += 2 * kVector) {
    counts += count_both(read(a, at) & read(b, at), read(a, at + kVector) & read(b, at + kVector));
  }
  return sum(counts);
}

template <Op kOp>
HWY_INLINE Words apply(Words a, Words b) {
  if constexpr (kOp == Op::kAnd) return a & b;
  if constexpr (kOp == Op::kOr) return a | b;
  if constexpr (kOp == Op::kXor) return a ^ b;
  return kOp == Op::kAndNot ? hn::AndNot(b, a) : hn::AndNot(a, b);
}

template <Op kOp>
uint64_t fold_with(std::span<const void* const> sources, void* out, size_t size) {
  Words counts = hn::Zero(kWords);
  for (size_t at = 0; at < size; at += 2 * kVector) {
    Words low = read(sources[0], at);
    Words high = read(sources[0], at + kVector);
    for (const void* source : sources.subspan(1)) {
      low = apply<kOp>(low, read(source, at));
      high = apply<kOp>(high, read(source, at + kVector));
    }
    write(low, out, at);
    write(high, out, at + kVector);
    counts += count_both(low, high);
  }
  return sum(counts);
}

uint64_t fold(Op op, std::span<const void* const> sources, void* out, size_t size) {
  if (op == Op::kAnd) return fold_with<Op::kAnd>(sources, out, size);
  if (op == Op::kOr) return fold_with<Op::kOr>(sources, out, size);
  if (op == Op::kXor) return fold_with<Op::kXor>(sources, out, size);
  if (op == Op::kAndNot) return fold_with<Op::kAndNot>(sources, out, size);
  return fold_with<Op::kNotAnd>(sources, out, size);
}

template <int kWidth>
HWY_INLINE Words swap_neighbours(Words words, uint64_t lower_halves) {
  const Words mask = hn::Set(kWords, lower_halves);
  return hn::ShiftLeft<kWidth>(words & mask) | (hn::ShiftRight<kWidth>(words) & mask);
}

uint64_t reverse_bits(const void* bits, void* out, size_t size) {
  Words counts = hn::Zero(kWords);
  for (size_t at = 0; at < size; at += kVector) {
    Words words = swap_neighbours<4>(read(bits, at), 0x0f0f0f0f0f0f0f0f);
    words = swap_neighbours<1>(swap_neighbours<2>(words, 0x3333333333333333), 0x5555555555555555);
    write(words, out, at);
    counts += hn::PopulationCount(words);
  }
  return sum(counts);
}

// The edges among the words from `index` on.
HWY_INLINE Words edges_at(const uint64_t* words, size_t index) {
  uint64_t first[kLanes + 1] = {};
  if (index == 0) std::memcpy(first + 1, words, kVector);
  const uint64_t* before = index == 0 ? first : words + index - 1;
  const Words own = read(words + index, 0);
  return own ^ (hn::ShiftLeft<1>(own) | hn::ShiftRight<63>(read(before, 0)));
}

size_t count_edges(const uint64_t* words) {
  Words counts = count_both(edges_at(words, 0), edges_at(words, kLanes));
  for (size_t index = 2 * kLanes; index < kChunkWords; index += 2 * kLanes)
    counts += count_both(edges_at(words, index), edges_at(words, index + kLanes));
  return sum(counts);
}

HWY_INLINE uint16_t* list_word(uint64_t word, size_t base, uint16_t* out) {
#if HWY_TARGET == HWY_AVX3_DL  // The only one that compresses bytes in one instruction.
  constexpr hn::FixedTag<uint8_t, 64> kBytes;
  constexpr hn::FixedTag<uint16_t, 32> kItems;
  constexpr hn::Half<decltype(kBytes)> kHalf;
  const auto positions = hn::Compress(hn::Iota(kBytes, 0), hn::Mask<decltype(kBytes)>{word});
  const auto start = hn::Set(kItems, base);
  hn::StoreU(hn::PromoteTo(kItems, hn::LowerHalf(kHalf, positions)) + start, kItems, out);
  if (std::popcount(word) > 32)
    hn::StoreU(hn::PromoteTo(kItems, hn::UpperHalf(kHalf, positions)) + start, kItems, out + 32);
  return out + std::popcount(word);
#elif HWY_TARGET == HWY_SCALAR
  for (; word != 0; word &= word - 1) *out++ = base + std::countr_zero(word);
  return out;
#else
  static constexpr auto kBitsOfByte = [] {
    std::array<std::array<uint16_t, 8>, 256> table = {};
    for (unsigned byte = 0; byte < table.size(); ++byte) {
      for (unsigned rest = byte, at = 0; rest != 0; rest &= rest - 1)
        table[byte][at++] = std::countr_zero(rest);
    }
    return table;
  }();
  constexpr hn::FixedTag<uint16_t, 8> kItems;
  auto start = hn::Set(kItems, base);
#pragma GCC unroll 8
  for (int byte = 0; byte < 8; ++byte, word >>= 8, start += hn::Set(kItems, 8)) {
    hn::StoreU(hn::LoadU(kItems, kBitsOfByte[word & 0xff].data()) + start, kItems, out);
    out += std::popcount(word & 0xff);
  }
  return out;
#endif
}

size_t list_bits(const uint64_t* words, size_t begin, size_t end, uint16_t* out) {
  uint16_t* listed = out;
  for (size_t group = begin / 64; group < end / 64; group += kListedTogether / 64) {
    uint64_t occupied = 0;
    for (size_t lane = 0; lane < 64; lane += kLanes) {
      uint8_t mask[8] = {};
      hn::StoreMaskBits(kWords, read(words + group + lane, 0) != hn::Zero(kWords), mask);
      occupied |= uint64_t{mask[0]} << lane;
    }
    for (; occupied != 0; occupied &= occupied - 1) {
      const size_t index = group + std::countr_zero(occupied);
      listed = list_word(words[index], 64 * index, listed);
    }
  }
  return listed - out;
}

size_t list_edges(const uint64_t* words, uint16_t* out) {
  HWY_ALIGN uint64_t edges[kChunkWords];
  write(edges_at(words, 0), edges, 0);
  for (size_t index = kLanes; index < kChunkWords; index += kLanes)
    write(edges_at(words, index), edges + index, 0);
  return list_bits(edges, 0, 64 * kChunkWords, out);
}

size_t add_bits(uint64_t* bits, const uint64_t* added, uint64_t* carry) {
  const auto add_at = [&](size_t at) HWY_ATTR {
    const Words a = read(bits, at);
    const Words b = read(added, at);
    write(a ^ b, bits, at);
    write(a & b, carry, at);
    return a & b;
  };
  Words counts = hn::Zero(kWords);
  for (size_t at = 0; at < kChunkWords * sizeof(uint64_t); at += 2 * kVector)
    counts += count_both(add_at(at), add_at(at + kVector));
  return sum(counts);
}

// A carry-save adder: adds two vectors to `sum`, each bit apart, and returns the carries.
HWY_INLINE Words add_both(Words& sum, Words a, Words b) {
  const Words odd = a ^ b;
  const Words carry = (a & b) | (odd & sum);
  sum = sum ^ odd;
  return carry;
}

void add_to_slices(std::span<const uint64_t* const, 8> sources, std::span<uint64_t* const> slices) {
  for (size_t at = 0; at < kChunkWords * sizeof(uint64_t); at += kVector) {
    Words ones = read(slices[0], at);
    Words twos = read(slices[1], at);
    Words fours = read(slices[2], at);
    const auto add_four = [&](const uint64_t* const* four) HWY_ATTR {
      const Words first = add_both(ones, read(four[0], at), read(four[1], at));
      return add_both(twos, first, add_both(ones, read(four[2], at), read(four[3], at)));
    };
    const Words first = add_four(sources.data());
    Words carry = add_both(fours, first, add_four(sources.data() + 4));
    write(ones, slices[0], at);
    write(twos, slices[1], at);
    write(fours, slices[2], at);
    for (uint64_t* slice : slices.subspan(3)) {
      const Words bits = read(slice, at);
      write(bits ^ carry, slice, at);
      carry = carry & bits;
    }
  }
}

std::array<uint32_t, 8> count_numbers(const uint64_t* among,
                                      std::span<const uint64_t* const, 3> slices) {
  const auto having = [&](size_t number, size_t at) HWY_ATTR {
    Words found = read(among, at);
#pragma GCC unroll 3
    for (size_t bit = 0; bit < slices.size(); ++bit) {
      const Words slice = read(slices[bit], at);
      found = (number >> bit & 1) != 0 ? found & slice : hn::AndNot(slice, found);
    }
    return found;
  };
  Words counts[8];
  for (Words& count : counts) count = hn::Zero(kWords);
  for (size_t at = 0; at < kChunkWords * sizeof(uint64_t); at += 2 * kVector) {
#pragma GCC unroll 8
    for (size_t number = 0; number < 8; ++number)
      counts[number] += count_both(having(number, at), having(number, at + kVector));
  }
  std::array<uint32_t, 8> sums;
  for (size_t number = 0; number < 8; ++number) sums[number] = sum(counts[number]);
  return sums;
}

void gather_bits(std::span<const uint64_t* const> sources, uint8_t* out) {
#if HWY_TARGET == HWY_SCALAR
  for (size_t at = 0; at < 64 * kChunkWords; ++at) {
    out[at] = 0;
    for (size_t bit = 0; bit < sources.size(); ++bit)
      out[at] |= (sources[bit][at / 64] >> at % 64 & 1) << bit;
  }
#else
  constexpr hn::CappedTag<uint8_t, 64> kBytes;
  for (size_t at = 0; at < 64 * kChunkWords; at += hn::MaxLanes(kBytes)) {
    auto bytes = hn::Zero(kBytes);
    auto weight = hn::Set(kBytes, 1);
    for (const uint64_t* source : sources) {
      const auto mask = hn::LoadMaskBits(kBytes, reinterpret_cast<const uint8_t*>(source) + at / 8);
      bytes = bytes | hn::IfThenElseZero(mask, weight);
      weight = weight + weight;
    }
    hn::StoreU(bytes, kBytes, out + at);
  }
#endif
}

}  // namespace roarkv::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace roarkv::kernels {

HWY_EXPORT(count_bits);
HWY_EXPORT(count_common_bits);
HWY_EXPORT(fold);
HWY_EXPORT(reverse_bits);
HWY_EXPORT(count_edges);
HWY_EXPORT(list_edges);
HWY_EXPORT(list_bits);
HWY_EXPORT(gather_bits);
HWY_EXPORT(add_bits);
HWY_EXPORT(add_to_slices);
HWY_EXPORT(count_numbers);

uint64_t count_bits(const void* bits, size_t size) {
  return HWY_DYNAMIC_DISPATCH(count_bits)(bits, size);
}
uint64_t count_common_bits(const void* a, const void* b, size_t size) {
  return HWY_DYNAMIC_DISPATCH(count_common_bits)(a, b, size);
}
uint64_t fold(Op op, std::span<const void* const> sources, void* out, size_t size) {
  return HWY_DYNAMIC_DISPATCH(fold)(op, sources, out, size);
}
uint64_t reverse_bits(const void* bits, void* out, size_t size) {
  return HWY_DYNAMIC_DISPATCH(reverse_bits)(bits, out, size);
}
size_t count_edges(const uint64_t* words) { return HWY_DYNAMIC_DISPATCH(count_edges)(words); }
size_t list_edges(const uint64_t* words, uint16_t* out) {
  return HWY_DYNAMIC_DISPATCH(list_edges)(words, out);
}
size_t list_bits(const uint64_t* words, size_t begin, size_t end, uint16_t* out) {
  return HWY_DYNAMIC_DISPATCH(list_bits)(words, begin, end, out);
}
void gather_bits(std::span<const uint64_t* const> sources, uint8_t* out) {
  HWY_DYNAMIC_DISPATCH(gather_bits)(sources, out);
}
size_t add_bits(uint64_t* bits, const uint64_t* added, uint64_t* carry) {
  return HWY_DYNAMIC_DISPATCH(add_bits)(bits, added, carry);
}
void add_to_slices(std::span<const uint64_t* const, 8> sources, std::span<uint64_t* const> slices) {
  HWY_DYNAMIC_DISPATCH(add_to_slices)(sources, slices);
}
std::array<uint32_t, 8> count_numbers(const uint64_t* among,
                                      std::span<const uint64_t* const, 3> slices) {
  return HWY_DYNAMIC_DISPATCH(count_numbers)(among, slices);
}

}  // namespace roarkv::kernels
#endif
