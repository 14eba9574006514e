#include "core/roaring/integer_index.h"

#include <memory>

#include "core/roaring/slices.h"

namespace roarkv {

size_t IntegerIndex::memory_usage() const {
  size_t bytes = ids_.memory_usage() + negative_.memory_usage() +
                 allocation_size(slices_.capacity() * sizeof(Bitmap));
  for (const Bitmap& slice : slices_) bytes += slice.memory_usage();
  return bytes;
}

Slices IntegerIndex::slices_of(uint64_t key) const {
  std::vector<Part> parts;
  parts.reserve(slices_.size());
  for (const Bitmap& slice : slices_) parts.emplace_back(slice.find(key));
  return Slices(std::move(parts));
}

size_t IntegerIndex::sealed_bytes() const {
  size_t bytes = 0;
  for (size_t at = 0; at < bitmap_count(); ++at) bytes += bitmap_at(*this, at).sealed_bytes();
  return bytes;
}

IntegerIndex IntegerIndex::sealed(Sealer& sealer) const {
  IntegerIndex copy = *this;
  for (size_t at = 0; at < bitmap_count(); ++at)
    bitmap_at(copy, at) = bitmap_at(*this, at).sealed(sealer);
  return copy;
}

// A step has the bitmap's place in its high half, and that bitmap's own step in its low half.
uint64_t IntegerIndex::take_sealed(const IntegerIndex& before, const IntegerIndex& after,
                                   uint64_t step) {
  const size_t at = step >> 32;
  if (at >= std::min(bitmap_count(), before.bitmap_count())) return 0;
  const uint64_t next = bitmap_at(*this, at).take_sealed(
      bitmap_at(before, at), bitmap_at(after, at), static_cast<uint32_t>(step));
  return next != 0 ? at << 32 | next : (at + 1) << 32;
}

void IntegerIndex::add_extents(const Bitmap& ids, Extents& extents) const {
  for (size_t at = 0; at < bitmap_count(); ++at) bitmap_at(*this, at).add_extents(ids, extents);
}

std::optional<int64_t> IntegerIndex::get(uint32_t id) const {
  if (!ids_.contains(id)) return std::nullopt;
  int64_t bits = 0;
  for (size_t bit = 0; bit < slices_.size(); ++bit)
    bits |= int64_t{slices_[bit].contains(id)} << bit;
  return negative_.contains(id) ? ~bits : bits;
}

bool IntegerIndex::set(uint32_t id, int64_t value) {
  const bool added = ids_.add(id);
  const auto assign = [&](Bitmap& bitmap, bool member) {
    return member ? bitmap.add(id) : !added && bitmap.remove(id);
  };
  const uint64_t bits = value < 0 ? ~value : value;
  slices_.resize(std::max<size_t>(slices_.size(), std::bit_width(bits)));
  assign(negative_, value < 0);
  for (size_t bit = 0; bit < slices_.size(); ++bit) assign(slices_[bit], ((bits >> bit) & 1) != 0);
  while (!slices_.empty() && slices_.back().empty()) slices_.pop_back();
  return added;
}

bool IntegerIndex::erase(uint32_t id) {
  if (!ids_.contains(id)) return false;
  set(id, 0);
  return ids_.remove(id);
}

void IntegerIndex::read_bytes(uint64_t key, size_t byte, uint8_t* out) const {
  Part parts[8];
  const uint64_t* words[8];
  size_t count = 0;
  for (; count < 8 && 8 * byte + count < slices_.size(); ++count) {
    parts[count] = as_bitset(Part(slices_[8 * byte + count].find(key)));
    words[count] = parts[count].words();
  }
  kernels::gather_bits({words, count}, out);
}

void IntegerIndex::read(uint64_t key, std::span<const uint16_t> lows, int64_t* out) const {
  constexpr size_t kManyIds = 256;
  const auto view_of = [key](const Bitmap& slice) {
    const Chunk* chunk = slice.find(key);
    return chunk != nullptr ? chunk->view() : ChunkView();
  };
  std::fill_n(out, lows.size(), 0);
  if (lows.size() < kManyIds) {
    for (size_t bit = 0; bit < slices_.size(); ++bit) {
      const ChunkView slice = view_of(slices_[bit]);
      for (size_t at = 0; at < lows.size(); ++at)
        out[at] |= int64_t{slice.contains(lows[at])} << bit;
    }
  } else {
    const auto bytes = std::make_unique_for_overwrite<uint8_t[]>(kChunkIds);
    for (size_t first = 0; first < slices_.size(); first += 8) {
      read_bytes(key, first / 8, bytes.get());
      for (size_t at = 0; at < lows.size(); ++at) out[at] |= int64_t{bytes[lows[at]]} << first;
    }
  }
  if (const ChunkView negative = view_of(negative_); !negative.empty()) {
    for (size_t at = 0; at < lows.size(); ++at) out[at] ^= -int64_t{negative.contains(lows[at])};
  }
}

IntegerIndex::Stats IntegerIndex::stats(const Bitmap& among) const {
  const Bitmap all = combine(Op::kAnd, among, ids_);
  const Bitmap negative = combine(Op::kAnd, all, negative_);
  // A negative value v is stored as its complement ~v, so v = -stored - 1.
  Stats stats{.count = all.cardinality(), .sum = -__int128_t{negative.cardinality()}};
  for (size_t bit = 0; bit < slices_.size(); ++bit) {
    const __int128_t balance = __int128_t{count_common(all, slices_[bit])} -
                               __int128_t{2} * count_common(negative, slices_[bit]);
    stats.sum += balance * (__int128_t{1} << bit);
  }
  sort(all, {.count = 1}, [&](uint64_t id) { stats.min = get(id); });
  sort(all, {.count = 1, .descending = true}, [&](uint64_t id) { stats.max = get(id); });
  return stats;
}

class IntegerIndex::Sorter {
 public:
  Sorter(const IntegerIndex& index, bool largest_first, Window window,
         FunctionRef<void(uint64_t)> visit)
      : index_(index), largest_first_(largest_first), window_(window), visit_(visit) {}

  // Splits the ids by one slice. Those that are in it come first if `members_first`.
  void split(const Bitmap& ids, const Bitmap& by, bool members_first, size_t bits_left,
             std::optional<bool> negative) {
    for (const bool members : {members_first, !members_first}) {
      if (!window_.full())
        narrow(combine(members ? Op::kAnd : Op::kAndNot, ids, by), bits_left,
               negative.value_or(members));
    }
  }

 private:
  // The values of these ids agree in all but their lowest `bits_left` bits.
  void narrow(const Bitmap& ids, size_t bits_left, bool negative) {
    constexpr uint64_t kFewIds = 32;
    if (window_.passes_over(ids.cardinality())) return;
    if (bits_left == 0) return window_.visit(ids, visit_);
    if (ids.cardinality() <= kFewIds) return sort_by_value(ids);
    split(ids, index_.slices_[bits_left - 1], negative != largest_first_, bits_left - 1, negative);
  }

  void sort_by_value(const Bitmap& ids) {
    std::vector<std::pair<int64_t, uint64_t>> pairs;
    const int64_t reversal = largest_first_ == window_.descending ? 0 : -1;
    ids.for_each([&](uint64_t id) { pairs.emplace_back(*index_.get(id) ^ reversal, id); });
    std::ranges::sort(pairs);
    window_.visit(pairs.size(), [&](size_t at) { visit_(pairs[at].second); });
  }

  const IntegerIndex& index_;
  bool largest_first_;
  Window window_;
  FunctionRef<void(uint64_t)> visit_;
};

void IntegerIndex::sort(const Bitmap& among, bool largest_first, Window window,
                        FunctionRef<void(uint64_t id)> visit) const {
  Sorter(*this, largest_first, window, visit)
      .split(combine(Op::kAnd, among, ids_), negative_, !largest_first, slices_.size(),
             std::nullopt);
}

}  // namespace roarkv
