#pragma once

#include <set>
#include <vector>

#include <gtest/gtest.h>
#include <hwy/targets.h>

#include "core/base/random.h"
#include "core/roaring/bitmap.h"

namespace roarkv {

using Ids = std::vector<uint64_t>;

inline Ids ids_of(const Bitmap& bitmap) {
  bitmap.check_invariants();
  Ids ids;
  bitmap.for_each([&](uint64_t id) { ids.push_back(id); });
  return ids;
}

// Ascending ids in some of these chunks, each sparse, dense, in runs or at its very edges.
inline Ids random_ids(Random& random, std::initializer_list<uint64_t> keys) {
  constexpr uint32_t kGaps[] = {2, 3, 14, 16, 18, 300, 5000, 40000};
  constexpr uint32_t kRunLengths[] = {1, 1, 1, 2, 3, 40, 3000};
  Ids ids;
  for (const uint64_t key : keys) {
    if (random.one_in(4)) continue;
    const uint32_t gap = kGaps[random.below(std::size(kGaps))];
    const uint32_t length = kRunLengths[random.below(std::size(kRunLengths))];
    const uint32_t end = gap < 10 || length > gap ? 14000 : kChunkIds;
    const uint32_t shift = random.one_in(2) ? 0 : kChunkIds - end;
    for (uint32_t low = random.one_in(2) ? 0 : random.below(gap); low < end;
         low += 1 + random.below(2 * gap)) {
      for (uint32_t left = 1 + random.below(length); left > 0 && low < end; --left)
        ids.push_back(id_of(key, shift + low++));
    }
    const uint64_t last = id_of(key, UINT16_MAX);
    if (random.one_in(3) && (ids.empty() || ids.back() != last)) ids.push_back(last);
  }
  return ids;
}

// Runs a test once for each instruction set that this processor has.
class OnEachTarget : public testing::TestWithParam<int64_t> {
 protected:
  OnEachTarget() { hwy::SetSupportedTargetsForTest(GetParam()); }
  ~OnEachTarget() override { hwy::SetSupportedTargetsForTest(0); }
};

#define ROARKV_ON_EACH_TARGET(suite)                                                               \
  INSTANTIATE_TEST_SUITE_P(Targets, suite, testing::ValuesIn(hwy::SupportedAndGeneratedTargets()), \
                           [](const auto& target) { return hwy::TargetName(target.param); })

}  // namespace roarkv
