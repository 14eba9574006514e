#include <algorithm>

#include "tests/core/roaring/model.h"

namespace roarkv {
namespace {

Ids combine_model(Op op, const Ids& a, const Ids& b) {
  Ids ids;
  const auto out = std::back_inserter(ids);
  if (op == Op::kAnd) std::ranges::set_intersection(a, b, out);
  if (op == Op::kOr) std::ranges::set_union(a, b, out);
  if (op == Op::kXor) std::ranges::set_symmetric_difference(a, b, out);
  if (op == Op::kAndNot) std::ranges::set_difference(a, b, out);
  return ids;
}

using BitmapTest = OnEachTarget;
ROARKV_ON_EACH_TARGET(BitmapTest);

TEST_P(BitmapTest, CombinesEveryPairOfFormsAsSortedListsDo) {
  Random random(GetParam());
  std::set<std::pair<Form, Form>> pairs;
  for (int round = 0; round < 70; ++round) {
    const Ids a_ids = random_ids(random, {0, 1, kLastKey});
    const Ids b_ids = random_ids(random, {0, 1, kLastKey});
    const Bitmap a = Bitmap::of(a_ids);
    const Bitmap b = Bitmap::of(b_ids);
    for (const Chunk& chunk : a) {
      if (const Chunk* other = b.find(chunk.key())) pairs.emplace(chunk.form(), other->form());
    }
    for (const Op op : {Op::kAnd, Op::kOr, Op::kXor, Op::kAndNot}) {
      const Ids expected = combine_model(op, a_ids, b_ids);
      ASSERT_EQ(ids_of(combine(op, a, b)), expected);
      if (op == Op::kAnd) {
        ASSERT_EQ(count_common(a, b), expected.size());
      } else {
        Bitmap changed = a;
        changed.apply(op, b);
        ASSERT_EQ(ids_of(changed), expected);
      }
    }
    ASSERT_EQ(ids_of(a), a_ids);
  }
  EXPECT_EQ(pairs.size(), 9);
}

TEST_P(BitmapTest, FindsRanksAndNeighbours) {
  Random random(GetParam());
  for (int round = 0; round < 40; ++round) {
    const Ids ids = random_ids(random, {0, 1, 3});
    const Bitmap bitmap = Bitmap::of(ids);
    if (ids.empty()) continue;
    ASSERT_EQ(bitmap.min(), ids.front());
    ASSERT_EQ(bitmap.max(), ids.back());
    for (int probe = 0; probe < 50; ++probe) {
      const uint64_t id =
          random.one_in(2) ? random.below(id_of(5, 0)) : ids[random.below(ids.size())];
      auto next = std::ranges::lower_bound(ids, id);
      ASSERT_EQ(bitmap.contains(id), next != ids.end() && *next == id);
      ASSERT_EQ(bitmap.rank(id), std::ranges::upper_bound(ids, id) - ids.begin());
      ASSERT_EQ(bitmap.find(true, id), next != ids.end() ? std::optional(*next) : std::nullopt);
      uint64_t gap = id;
      for (; next != ids.end() && *next == gap; ++next) ++gap;
      ASSERT_EQ(bitmap.find(false, id), gap);
    }
  }
}

TEST_P(BitmapTest, SingleChangesCrossEveryFormAndLeaveCopiesAlone) {
  Random random(GetParam());
  Bitmap bitmap;
  std::set<uint64_t> model;
  std::set<std::pair<Form, Form>> changes;
  const auto assign = [&](uint64_t id, bool member) {
    const std::optional<Form> before =
        bitmap.empty() ? std::nullopt : std::optional(bitmap.begin()->form());
    ASSERT_EQ(member ? bitmap.add(id) : bitmap.remove(id),
              member ? model.insert(id).second : model.erase(id) != 0);
    if (before && !bitmap.empty() && before != bitmap.begin()->form())
      changes.emplace(*before, bitmap.begin()->form());
  };
  for (const uint64_t span : {6, 300, 12'000}) {
    for (const bool member : {true, false}) {
      const Bitmap copy = bitmap;  // NOLINT(performance-unnecessary-copy-initialization)
      const Ids copied(model.begin(), model.end());
      for (uint64_t step = 0; step < 4 * span; ++step) {
        assign(kChunkIds - 1 - random.below(span), member);
        if (step % (span / 6) == 0) bitmap.check_invariants();
      }
      ASSERT_EQ(ids_of(bitmap), Ids(model.begin(), model.end()));
      ASSERT_EQ(ids_of(copy), copied);
    }
  }
  EXPECT_EQ(changes.size(), 6);
}

TEST(Bitmap, AscendingAddsCrossEveryFormAndLeaveCopiesAlone) {
  Random random(1);
  std::set<Form> forms;
  for (int round = 0; round < 25; ++round) {
    const Ids ids = random_ids(random, {0, 1, kLastKey});
    const size_t copied = random.below(ids.size() + 1);
    Bitmap bitmap;
    Bitmap copy;
    for (size_t at = 0; at < ids.size(); ++at) {
      if (at == copied) copy = bitmap;
      ASSERT_TRUE(bitmap.add(ids[at]));
      ASSERT_FALSE(bitmap.add(ids[at - random.below(std::min<size_t>(at + 1, 3))]));
      if (at < 40 || at % 1000 == 0) bitmap.check_invariants();
    }
    ASSERT_EQ(ids_of(bitmap), ids);
    ASSERT_EQ(ids_of(copy), Ids(ids.begin(), ids.begin() + (copied < ids.size() ? copied : 0)));
    for (const Chunk& chunk : bitmap) forms.insert(chunk.form());
  }
  EXPECT_EQ(forms.size(), 3);
}

TEST(Bitmap, FindsChunksHoweverManyKeysAPageSkips) {
  constexpr uint64_t kKeys = 1200;
  constexpr uint16_t kLows[] = {0, 1, 2, 3, 0x8000, 0x8001, UINT16_MAX};
  Random random(1);
  Bitmap bitmap;
  std::set<uint64_t> model;
  for (uint64_t key = 2; key < kKeys; ++key) {
    for (size_t left = 1 + random.below(5); left > 0; --left)
      bitmap.add(*model.insert(id_of(key, kLows[random.below(std::size(kLows))])).first);
  }
  for (const size_t dropped : {0, 1, 2, 30, 600, 3000}) {
    for (size_t left = dropped; left > 0; --left) {
      const uint64_t key = random.below(kKeys);
      for (const uint16_t low : kLows)
        ASSERT_EQ(bitmap.remove(id_of(key, low)), model.erase(id_of(key, low)) != 0);
    }
    bitmap.add(*model.insert(id_of(random.below(kKeys), 0)).first);
    for (uint64_t key = 0; key < kKeys + 2; ++key) {
      const auto next = model.lower_bound(id_of(key, 0));
      const Bitmap::Iterator chunk = bitmap.lower_bound(key);
      ASSERT_EQ(chunk == bitmap.end() ? 0 : chunk->key() + 1,
                next == model.end() ? 0 : key_of(*next) + 1);
      ASSERT_EQ(bitmap.find(key) != nullptr, next != model.end() && key_of(*next) == key);
      for (const uint16_t low : kLows)
        ASSERT_EQ(bitmap.contains(id_of(key, low)), model.contains(id_of(key, low)));
    }
  }
}

TEST(Bitmap, FavoringSpeedMakesBitsetsOfLongArraysOnly) {
  Bitmap bitmap;
  const auto form = [&] { return bitmap.check_invariants(), bitmap.begin()->form(); };
  for (uint64_t count = 1; count <= 3000; ++count) {
    bitmap.add(7 * count);
    bitmap.favor_speed(0);
    ASSERT_EQ(form(), count < Chunk::kLongArray ? Form::kArray : Form::kBitset);
  }
  Bitmap smallest = bitmap;
  smallest.optimize(0);
  EXPECT_EQ(smallest.begin()->form(), Form::kArray);
  EXPECT_EQ(ids_of(smallest), ids_of(bitmap));
  for (uint64_t count = 3000; count > 1; --count) {
    ASSERT_EQ(form(), count < Chunk::kLongArray ? Form::kArray : Form::kBitset);
    bitmap.remove(7 * count);
  }
}

TEST(Bitmap, SplitsAndDropsPagesOfSparseIds) {
  Random random(1);
  Bitmap bitmap;
  Ids ids(5000);
  for (uint64_t& id : ids) bitmap.add(id = random.next());
  const Bitmap copy = bitmap;
  for (size_t i = 0; i < ids.size() - 10; ++i) ASSERT_TRUE(bitmap.remove(ids[i]));
  EXPECT_EQ(ids_of(bitmap).size(), 10);
  std::ranges::sort(ids);
  EXPECT_EQ(ids_of(copy), ids);
  EXPECT_GT(copy.pages().size(), 10);
  EXPECT_EQ(copy.rank(ids[4321]), 4322);
  EXPECT_EQ(copy.select(4321).first->key(), key_of(ids[4321]));
}

TEST(Bitmap, HoldsAMillionConsecutiveIdsInUnderAKilobyte) {
  Bitmap bitmap;
  for (uint64_t id = 0; id < 1'000'000; ++id) bitmap.add(id);
  bitmap.check_invariants();
  EXPECT_EQ(bitmap.cardinality(), 1'000'000);
  EXPECT_LT(bitmap.memory_usage(), 1024);
}

TEST(Bitmap, ChangesRangesUpToTheLastId) {
  Bitmap bitmap;
  bitmap.apply_range(Op::kOr, UINT64_MAX - 70'000, UINT64_MAX);
  EXPECT_EQ(bitmap.find(false, UINT64_MAX - 70'000), std::nullopt);
  bitmap.apply_range(Op::kXor, UINT64_MAX - 70'001, UINT64_MAX - 1);
  EXPECT_EQ(ids_of(bitmap), (Ids{UINT64_MAX - 70'001, UINT64_MAX}));
  bitmap.apply_range(Op::kAndNot, 0, UINT64_MAX - 1);
  EXPECT_EQ(ids_of(bitmap), Ids{UINT64_MAX});
}

}  // namespace
}  // namespace roarkv
