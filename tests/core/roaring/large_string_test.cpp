#include "core/roaring/large_string.h"

#include <deque>

#include "core/base/bytes.h"
#include "core/roaring/short_bitmap.h"
#include "core/roaring/string_combination.h"
#include "tests/core/roaring/model.h"

namespace roarkv {
namespace {

constexpr size_t kMegabyte = 1 << 20;

// Zeros, ones or noise, or zeros with a few bits among them.
std::string random_bytes(Random& random, size_t size) {
  const uint64_t kind = random.below(5);
  std::string bytes(size, kind == 0 ? '\xff' : '\0');
  if (kind == 1) {
    for (size_t at = 0; at + 8 <= size; at += 8) store(&bytes[at], random.next());
  }
  for (size_t left = kind >= 3 ? size / (kind == 3 ? 20 : 5000) : 0; left > 0; --left)
    set_bit(bytes, random.below(8 * size), true);
  return bytes;
}

// On either side of each threshold.
size_t random_size(Random& random) {
  constexpr size_t kLimits[] = {12, 300, 20'000, 100'000, kMegabyte / 2, 3 * kMegabyte / 2};
  const size_t limit = kLimits[random.below(std::size(kLimits))];
  return limit - random.below(limit * 2 / 3);
}

// A string beside the plain bytes that it should read as.
struct Modelled {
  explicit Modelled(std::string initial) : bytes(std::move(initial)), string(bytes) {}

  void grow(size_t size, size_t to_be_written) {
    bytes.resize(std::max(bytes.size(), size));
    string.grow(size, to_be_written);
  }

  void change(Random& random) {
    const size_t reach = random.one_in(30) ? bytes.size() + random_size(random) / 2 : bytes.size();
    if (random.one_in(4)) {
      const std::string piece =
          random_bytes(random, 1 + random.below(random.one_in(4) ? 70'000 : 30));
      const size_t offset = random.one_in(3) ? bytes.size() : random.below(reach);
      grow(offset + piece.size(), piece.size());
      bytes.replace(offset, piece.size(), piece);
      string.write(offset, piece);
    } else {
      const uint64_t offset = random.below(8 * reach);
      const bool value = random.one_in(2);
      grow(offset / 8 + 1, 0);
      ASSERT_EQ(string.set_bit(offset, value), set_bit(bytes, offset, value));
    }
  }

  void check(Random& random) const {
    string.check_invariants();
    const StringRef view = string.view();
    ASSERT_TRUE(view.equals(bytes));
    const size_t begin = random.below(8 * bytes.size());
    const IndexRange bits{begin, begin + random.below(8 * bytes.size() - begin + 1)};
    ASSERT_EQ(view.bit(begin), get_bit(bytes, begin));
    ASSERT_EQ(view.count(bits), count_bits(bytes, bits));
    for (const bool value : {false, true})
      ASSERT_EQ(view.find(bits, value), find_bit(bytes, bits, value));
    std::string part(std::min<size_t>(bits.size() / 8, 1 + random.below(9000)), '?');
    view.read(begin / 8, part);
    ASSERT_EQ(part, bytes.substr(begin / 8, part.size()));
  }

  std::string bytes;
  LargeString string;
};

TEST(LargeStringTest, ReadsAsPlainBytesThroughEveryFormAndLeavesItsClonesAlone) {
  Random random(1);
  std::set<std::pair<bool, bool>> forms;
  for (int round = 0; round < 24; ++round) {
    Modelled subject(random_bytes(random, random_size(random)));
    std::optional<std::pair<LargeString, std::string>> clone;
    for (int step = 0; step < 12; ++step) {
      if (clone) {
        ASSERT_TRUE(clone->first.view().equals(clone->second));
      }
      random.one_in(3) ? void(clone.emplace(subject.string.clone(), subject.bytes)) : clone.reset();
      for (uint64_t left = 1 + random.below(20); left > 0; --left)
        ASSERT_NO_FATAL_FAILURE(subject.change(random));
      ASSERT_NO_FATAL_FAILURE(subject.check(random));
      forms.emplace(subject.string.view().is_flat(), subject.string.view().base().empty());
    }
  }
  EXPECT_EQ(forms.size(), 3);
}

TEST(LargeStringTest, CombinesAnyMixtureOfForms) {
  Random random(2);
  for (int round = 0; round < 40; ++round) {
    const auto op = static_cast<BitOp>(round % 8);
    std::deque<Modelled> sources;
    std::vector<StringRef> views;
    std::vector<std::string_view> plain;
    for (size_t left = op == BitOp::kNot ? 1 : 2 + random.below(2); left > 0; --left) {
      Modelled& source = sources.emplace_back(random_bytes(random, random_size(random)));
      const LargeString clone = random.one_in(3) ? source.string.clone() : LargeString();
      source.change(random);
      views.push_back(source.string.view());
      plain.emplace_back(source.bytes);
    }
    const StringCombination combination(op, views);
    std::string expected(combination.size(), '?');
    combine_bits(op, plain, expected);
    const Result<LargeString> result = combination.compute(nullptr);
    result->check_invariants();
    ASSERT_TRUE(result->view().equals(expected)) << round;
  }
}

std::string noise(size_t size) {
  Random random(3);
  std::string bytes(size, '\0');
  for (size_t at = 0; at < size; at += 8) store(&bytes[at], random.next());
  return bytes;
}

TEST(LargeStringTest, AWriteBesideACloneCopiesNoBytesAndIsMergedOnceTheCloneHasGone) {
  LargeString string(noise(4 * kMegabyte));
  const char* const bytes = string.view().base().data();
  std::optional<LargeString> clone = string.clone();
  string.write(5, "changed");
  EXPECT_EQ(string.view().base().data(), bytes);
  EXPECT_LT(string.memory_usage(), clone->memory_usage() + 1000);
  clone.reset();
  string.write(kMegabyte, "again");
  EXPECT_TRUE(string.view().is_flat());
  EXPECT_EQ(string.view().base().data(), bytes);
  EXPECT_EQ(string.view().base().substr(5, 7), "changed");
}

TEST(LargeStringTest, OneThatIsWrittenAllOverBecomesFlatBesideALastingClone) {
  const std::string bytes(4 << 20, 'Z');
  LargeString string(bytes);
  const LargeString copy = string.clone();
  for (size_t offset = 0; offset < bytes.size(); offset += kChunkBytes)
    ASSERT_FALSE(string.set_bit(8 * offset, true));
  EXPECT_TRUE(string.view().is_flat());
  for (size_t offset = 0; offset < bytes.size(); offset += kChunkBytes)
    ASSERT_TRUE(string.set_bit(8 * offset, true));
  std::string copied(bytes.size(), 0);
  copy.view().read(0, copied);
  EXPECT_TRUE(copied == bytes);
}

TEST(LargeStringTest, OneThatIsClearedShrinksByStepsAndOneThatIsFilledBecomesFlat) {
  LargeString string(noise(4 * kMegabyte));
  string.write(0, std::string(4 * kMegabyte - 8, '\0'));
  EXPECT_GT(string.view().base().size(), 3 * kMegabyte);
  for (uint64_t offset = 0; offset < 20; ++offset) string.set_bit(1000 * offset, true);
  EXPECT_LT(string.memory_usage(), 1000);
  EXPECT_EQ(string.view().count({0, 8 * kMegabyte}), 20);

  LargeString small(std::string(kMegabyte / 4, '\0'));
  EXPECT_LT(small.memory_usage(), 1000);
  small.write(0, noise(kMegabyte / 4));
  EXPECT_TRUE(small.view().is_flat());
}

TEST(LargeStringTest, ALongOneThatBecomesDenseIsFlattenedByStepsEachTimeItOutgrowsItsRoom) {
  const std::string bytes = noise(6 * kMegabyte);
  LargeString string(std::string(3 * kMegabyte, '\0'));
  for (const size_t size : {3 * kMegabyte, 6 * kMegabyte}) {
    string.grow(size);
    string.write(0, std::string_view(bytes).substr(0, size));
    int steps = 0;
    for (; steps < 100 && !string.view().is_flat(); ++steps) {
      EXPECT_LT(string.memory_usage(), size * 5 / 4);
      string.set_bit(0, get_bit(bytes, 0));
    }
    EXPECT_TRUE(steps > 5 && string.view().is_flat()) << steps;
    EXPECT_TRUE(string.view().equals(std::string_view(bytes).substr(0, size)));
  }
}

TEST(LargeStringTest, PiecesKeepTheirDenseBeginningFlatAndTheRestInChunks) {
  for (const size_t dense : {size_t{0}, kMegabyte / 2, 2 * kMegabyte, 8 * kMegabyte}) {
    std::string bytes = noise(dense);
    bytes.resize(8 * kMegabyte + 5);
    bytes.back() = 1;
    size_t offset = 0;
    const Result<LargeString> string =
        LargeString::assemble(bytes.size(), [&](std::span<char> piece) {
          offset += bytes.copy(piece.data(), piece.size(), offset);
          return Status();
        });
    string->check_invariants();
    EXPECT_TRUE(string->view().equals(bytes));
    EXPECT_LT(string->memory_usage(), dense * 5 / 4 + 1000);
    EXPECT_EQ(string->view().is_flat(), dense == 8 * kMegabyte);
  }
}

TEST(ShortBitmapTest, HoldsWhatASetDoesForAsLongAsThatFits) {
  Random random(4);
  for (const auto& [first, range] : std::initializer_list<std::pair<uint64_t, uint64_t>>{
           {0, 9}, {0, 365}, {0, 2100}, {20'000, 150}, {0, UINT32_MAX}, {UINT64_MAX - 99, 100}}) {
    std::set<uint64_t> model;
    std::string bytes;
    for (int step = 0; step < 600; ++step) {
      const uint64_t id = first + random.below(range);
      ASSERT_EQ(ShortBitmap(bytes).contains(id), model.contains(id));
      if (!model.insert(id).second) model.erase(id);
      const Ids ids(model.begin(), model.end());
      ShortBitmap::Room room;
      const bool fits = ShortBitmap::encode(Bitmap::of(ids), room).has_value();
      const std::optional<std::string_view> changed = ShortBitmap(bytes).with_flipped(id, room);
      ASSERT_EQ(changed.has_value(), fits);
      bytes = changed.value_or("");
      if (!fits) {
        ASSERT_TRUE(ids.empty() || (ids.size() > 25 && ids.back() >= 2040));
        model.clear();
        continue;
      }
      ASSERT_LE(bytes.size(), ids.back() / 8 + 1);  // As a string would be.
      ASSERT_EQ(ShortBitmap(bytes).cardinality(), ids.size());
      ASSERT_EQ(ids_of(ShortBitmap(bytes).to_bitmap()), ids);
    }
  }
}

}  // namespace
}  // namespace roarkv
