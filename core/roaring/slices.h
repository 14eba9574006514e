#pragma once

#include <memory>
#include <vector>

#include "core/base/function_ref.h"
#include "core/roaring/part.h"

namespace roarkv {

// A number for each id of a chunk, as one part for each bit. The lowest bit's comes first.
class Slices {
 public:
  Slices() = default;
  explicit Slices(std::vector<Part> slices) : slices_(std::move(slices)) {}

  size_t size() const { return slices_.size(); }
  Part operator[](size_t bit) const { return bit < size() ? slices_[bit] : Part(); }

  void increment(Part ids);
  void reset_all_but(const Part& ids);

  // Those of the ids whose number is from `low` to `high`.
  Part between(const Part& ids, uint64_t low, uint64_t high) const;

  Part at_least(uint64_t low) const;  // `low` must not be 0.

  // Visits each number that some of the ids have, with how many have it. The time doubles with
  // each slice after the third.
  void histogram(const Part& ids, FunctionRef<void(uint64_t number, uint32_t count)> visit) const;

 private:
  std::vector<Part> slices_;
};

// Counts, for each id of a chunk, the parts that have it. Bitsets are added eight in a pass.
class Occurrences {
 public:
  void add(Part ids);
  Slices finish();

 private:
  static constexpr size_t kMostWaiting = 8;

  void flush();

  size_t parts_ = 0;
  Slices first_counts_;                            // Until the first flush.
  std::vector<std::shared_ptr<Scratch>> bitsets_;  // The slices from then on.
  Part waiting_[kMostWaiting];
  size_t waiting_count_ = 0;
};

}  // namespace roarkv
