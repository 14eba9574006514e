#include "core/roaring/slices.h"

#include <map>

#include "tests/core/roaring/model.h"

namespace roarkv {
namespace {

using SlicesTest = OnEachTarget;
ROARKV_ON_EACH_TARGET(SlicesTest);

TEST_P(SlicesTest, CountOccurrencesAndTheirHistogramAsLoopsDo) {
  Random random(GetParam());
  for (const size_t parts : {0, 1, 3, 4, 8, 9, 17, 70, 200}) {
    std::vector<Bitmap> bitmaps(parts);
    std::vector<uint64_t> counts(kChunkIds);
    Occurrences occurrences;
    for (Bitmap& bitmap : bitmaps) {
      bitmap = Bitmap::of(random_ids(random, {0}));
      bitmap.for_each([&](uint64_t id) { ++counts[id]; });
      occurrences.add(Part(bitmap.find(0)));
    }
    const Slices slices = occurrences.finish();
    for (int round = 0; round < 4; ++round) {
      const Bitmap among = Bitmap::of(random_ids(random, {0}));
      std::map<uint64_t, uint32_t> expected;
      among.for_each([&](uint64_t id) { ++expected[counts[id]]; });
      std::map<uint64_t, uint32_t> found;
      slices.histogram(Part(among.find(0)),
                       [&](uint64_t number, uint32_t count) { found[number] = count; });
      ASSERT_EQ(found, expected) << parts << " parts";
    }
  }
}

}  // namespace
}  // namespace roarkv
