#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>

#include "core/base/bytes.h"
#include "core/roaring/kernels.h"

namespace roarkv {

// A chunk is the ids that differ only in their low 16 bits. The other bits are its key.
constexpr uint32_t kChunkIds = 1 << 16;
constexpr size_t kChunkBytes = kChunkIds / 8;
constexpr size_t kChunkWords = kChunkIds / 64;
constexpr uint64_t kLastKey = UINT64_MAX >> 16;

// The longest list that is no larger than the bitset.
constexpr size_t kMaxListSize = kChunkBytes / sizeof(uint16_t);

// For four items that share a word.
constexpr uint64_t kOneInEachItem = 0x0001'0001'0001'0001;

constexpr uint64_t key_of(uint64_t id) { return id >> 16; }
constexpr uint16_t low_of(uint64_t id) { return static_cast<uint16_t>(id); }
constexpr uint64_t id_of(uint64_t key, uint32_t low) { return (key << 16) + low; }

enum class Form : uint8_t {
  kArray,   // A list of the members.
  kRuns,    // A list of edges: each run's first member, then the first id after it, if any.
  kBitset,  // A bit for each id.
};

// How many items of an ascending list are less than `value`. Branch-free.
inline size_t count_below(kernels::List list, uint32_t value) {
  if (list.empty()) return 0;
  const uint16_t* base = list.data();
  for (size_t left = list.size(); left > 1; left -= left / 2)
    base += base[left / 2 - 1] < value ? left / 2 : 0;
  return base - list.data() + (*base < value);
}

// A non-owning view of one chunk's members.
struct ChunkView {
  static ChunkView of_list(Form form, const uint16_t* items, size_t size) {
    return {form, static_cast<uint32_t>(size), items};
  }
  static ChunkView of_words(const uint64_t* words, size_t members) {
    return {Form::kBitset, static_cast<uint32_t>(members), words};
  }

  bool empty() const { return size == 0; }
  bool is_list() const { return form != Form::kBitset; }
  kernels::List list() const { return {static_cast<const uint16_t*>(data), size}; }
  const uint64_t* words() const { return static_cast<const uint64_t*>(data); }

  uint32_t cardinality() const {
    return form == Form::kRuns ? kernels::count_within_edges(list()) : size;
  }
  uint32_t run_count() const;

  [[gnu::always_inline]] bool contains(uint16_t low) const {
    if (!is_list()) return ((words()[low / 64] >> low % 64) & 1) != 0;
    if (empty()) return false;  // An && would make g++ branch on the answer.
    return list_contains(low);
  }

  uint32_t rank(uint16_t low) const;  // Members up to and including `low`.
  uint16_t last() const;              // There must be one.

  // The first member, or non-member, from `low` on. kChunkIds if there is none.
  uint32_t find(bool member, uint16_t low) const;

  // Write the members in another form. A list needs kernels::kSlack items of room past its end.
  size_t to_values(uint16_t* out) const;
  size_t to_edges(uint16_t* out) const;
  void to_words(uint64_t* out) const;

  // Sets, or flips, the bits of a list's members.
  void scatter(bool flip, uint64_t* out) const {
    form == Form::kArray ? kernels::scatter_values(list(), flip, out)
                         : kernels::scatter_edges(list(), flip, out);
  }

  template <typename Visit>
  [[gnu::always_inline]] void for_each(const Visit& visit) const {
    if (form == Form::kArray) {
      for (const uint32_t low : list()) visit(low);
    } else if (form == Form::kRuns && cardinality() > kernels::kListedTogether) {
      for_each_run([&](uint32_t begin, uint32_t end) {
        for (uint32_t low = begin; low < end; ++low) visit(low);
      });
    } else {  // One long loop over decoded values is quicker than a short one for each word or run.
      uint16_t room[kernels::kListedTogether + kernels::kSlack];
      for (size_t at = 0; at < (is_list() ? 1 : kChunkIds); at += kernels::kListedTogether) {
        for (const uint32_t low : decode(at, room)) visit(low);
      }
    }
  }

  // For Form::kRuns. A run excludes its end.
  template <typename Visit>
  void for_each_run(const Visit& visit) const {
    const kernels::List edges = list();
    for (size_t at = 1; at < edges.size(); at += 2) visit(edges[at - 1], edges[at]);
    if (edges.size() % 2 != 0) visit(edges.back(), kChunkIds);
  }

  Form form = Form::kArray;
  uint32_t size = 0;  // A list's items, or a bitset's members.
  const void* data = nullptr;

 private:
  bool list_contains(uint16_t low) const;

  // All the members of runs, or a bitset's among kernels::kListedTogether ids from `first` on.
  kernels::List decode(size_t first, uint16_t* room) const {
    return {room, is_list()
                      ? kernels::edges_to_values(list(), room)
                      : kernels::list_bits(words(), first, first + kernels::kListedTogether, room)};
  }
};

// No branch depends on the answer, so the processor can go on to the next lookup.
[[gnu::always_inline]] inline bool ChunkView::list_contains(uint16_t low) const {
  using Eight [[gnu::vector_size(16)]] = uint16_t;
  constexpr size_t kWindow = 16;
  const uint16_t* const first = list().data();
  const uint16_t* item = first;  // The last that is not greater is among the `left` from here.
  const auto narrow_to = [&](size_t most) {
    for (size_t left = size; left > most; left -= left / 2)
      item += item[left / 2] <= low ? left / 2 : 0;
  };
  // Runs have a member if an odd number of their edges are not greater.
  const bool runs = form == Form::kRuns;
  if (size < kWindow) {
    narrow_to(1);
    return runs ? ((item - first) % 2 == 0) & (*item <= low) : *item == low;
  }
  narrow_to(kWindow);
  item = std::min(item, first + size - kWindow);
  const auto a = load<Eight>(item);
  const auto b = load<Eight>(item + 8);
  using Halves = std::array<uint64_t, 2>;
  if (!runs) {
    const auto [left, right] = std::bit_cast<Halves>((a == low) | (b == low));
    return (left | right) != 0;
  }
  const auto [left, right] = std::bit_cast<Halves>((a <= low) ^ (b <= low));
  const uint64_t sum_of_lanes = ((left ^ right) & kOneInEachItem) * kOneInEachItem >> 48;
  return (item - first + sum_of_lanes) % 2 != 0;
}

// Room for one result: a bitset, or a list of up to kMaxListSize items.
union alignas(64) Scratch {
  Scratch() {}  // NOLINT(modernize-use-equals-default): that would let `new Scratch()` clear it.

  uint64_t words[kChunkWords];
  uint16_t items[kMaxListSize + kernels::kSlack];
};

// Lists must have at most kMaxListSize items. The result is in `out`, unless it is an operand.
ChunkView combine(Op op, ChunkView a, ChunkView b, Scratch& out);

uint32_t count_common(ChunkView a, ChunkView b);

// The ids of first..last that fall in the chunk `key`. The range must overlap that chunk.
ChunkView view_of_range(uint64_t key, uint64_t first, uint64_t last, uint16_t (&edges)[2]);

}  // namespace roarkv
