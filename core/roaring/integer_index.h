#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "core/base/function_ref.h"
#include "core/roaring/bitmap.h"
#include "core/roaring/window.h"

namespace roarkv {

class Slices;

// A signed 64-bit value for each of some 32-bit ids, held as one bitmap for each bit of the values.
// A negative value is held as its complement, so that small values of either sign need few slices.
class IntegerIndex {
 public:
  static constexpr Type kType = Type::kIntegerIndex;
  static constexpr bool kSharesOnClone = true;
  static constexpr size_t kMaxSlices = 63;

  struct Stats {
    uint64_t count = 0;
    __int128_t sum = 0;
    std::optional<int64_t> min;
    std::optional<int64_t> max;
  };

  IntegerIndex() = default;
  // Every other bitmap must be a subset of `ids`.
  IntegerIndex(Bitmap ids, Bitmap negative, std::vector<Bitmap> slices)
      : ids_(std::move(ids)), negative_(std::move(negative)), slices_(std::move(slices)) {}

  IntegerIndex clone() const { return *this; }
  bool empty() const { return ids_.empty(); }
  std::string_view encoding() const { return "bitsliced"; }
  size_t memory_usage() const;

  size_t sealed_bytes() const;
  bool is_sealable() const { return memory_usage() >= kSmallestSealed || sealed_bytes() != 0; }
  IntegerIndex sealed(Sealer& sealer) const;
  uint64_t take_sealed(const IntegerIndex& before, const IntegerIndex& after, uint64_t step);
  void add_extents(const Bitmap& ids, Extents& extents) const;  // As Bitmap's.

  const Bitmap& ids() const { return ids_; }
  const Bitmap& negative() const { return negative_; }
  std::span<const Bitmap> slices() const { return slices_; }  // The lowest bit's first.
  Slices slices_of(uint64_t key) const;                       // In one chunk.

  std::optional<int64_t> get(uint32_t id) const;
  bool set(uint32_t id, int64_t value);  // True if the id had no value.
  bool erase(uint32_t id);

  Stats stats(const Bitmap& among) const;

  // Orders the ids that have a value by it, and then by id, and visits a window of them.
  // It narrows down by whole slices, so a page does not cost a full sort.
  void sort(const Bitmap& among, Window window, FunctionRef<void(uint64_t id)> visit) const {
    sort(among, window.descending, window, visit);
  }

  // The same with an order of its own for the values. The window's is that of the ties.
  void sort(const Bitmap& among, bool largest_first, Window window,
            FunctionRef<void(uint64_t id)> visit) const;

  // Writes the value of each of some ids of one chunk, or 0 for an id that has none.
  void read(uint64_t key, std::span<const uint16_t> lows, int64_t* out) const;

 private:
  class Sorter;

  // The ids, the negative ones, and then the slices.
  size_t bitmap_count() const { return 2 + slices_.size(); }
  static auto& bitmap_at(auto& index, size_t at) {
    return at == 0 ? index.ids_ : at == 1 ? index.negative_ : index.slices_[at - 2];
  }

  // Writes one byte of the slices for each of a chunk's 65,536 ids. Byte 0 is the lowest.
  void read_bytes(uint64_t key, size_t byte, uint8_t* out) const;

  Bitmap ids_;
  Bitmap negative_;
  std::vector<Bitmap> slices_;
};

}  // namespace roarkv
