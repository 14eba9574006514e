#include "core/types/packed.h"

#include <algorithm>
#include <string>
#include <vector>

#include <gtest/gtest.h>

#include "core/base/random.h"

namespace roarkv {
namespace {

using Strings = std::vector<std::string>;

Strings forwards(const Packed& packed) {
  Strings elements;
  for (const std::string_view element : packed) elements.emplace_back(element);
  return elements;
}

Strings backwards(const Packed& packed) {
  Strings elements;
  for (auto position = packed.end(); position != packed.begin();) {
    elements.emplace_back(*--position);
  }
  std::ranges::reverse(elements);
  return elements;
}

std::string any_element(Random& random) {
  if (random.one_in(2)) {
    return std::to_string(static_cast<int64_t>(random.next()) >> random.below(64));
  }
  constexpr size_t kLengths[] = {0, 1, 2, 9, 127, 128, 300, 16383, 16384};
  std::string text(kLengths[random.below(std::size(kLengths))], "0-a\xff"[random.below(4)]);
  return text;
}

TEST(Packed, AgreesWithAModel) {
  Random random(1);
  Packed packed;
  Strings model;
  for (int step = 0; step < 3000; ++step) {
    const size_t index = random.below(model.size() + 1);
    const size_t count = random.below(std::min<size_t>(model.size() - index, 3) + 1);
    const Strings added = {any_element(random), any_element(random)};
    const std::string_view first = added[0];
    const std::string_view second = added[1];

    model.erase(model.begin() + index, model.begin() + index + count);
    Packed::Iterator changed;
    if (random.one_in(3)) {
      changed = packed.erase(packed.at(index), count);
    } else {
      changed = packed.splice(packed.at(index), count, {first, second});
      model.insert(model.begin() + index, added.begin(), added.end());
    }
    ASSERT_TRUE(changed.next(model.size() - index) == packed.end());

    const size_t found = std::ranges::find(model, first) - model.begin();
    ASSERT_TRUE(packed.find(first) == packed.at(found));

    const Packed rest = packed.split(index);
    ASSERT_EQ(backwards(packed), Strings(model.begin(), model.begin() + index));
    rest.check_invariants();
    packed.join(rest);
    packed.check_invariants();
    ASSERT_EQ(forwards(packed.clone()), model);
  }
}

TEST(Packed, AgreesWithAModelAtItsEnds) {
  Random random(1);
  Packed packed;
  Strings model;
  for (int step = 0; step < 5000; ++step) {
    const bool front = random.one_in(8) == (step / 100 % 2 == 0);
    if (model.empty() || random.one_in(3) == (step / 250 % 2 == 1)) {
      const std::string element = std::to_string(random.below(1000)) + "x";
      front ? packed.push_front(std::string_view(element))
            : packed.push_back(std::string_view(element));
      model.insert(front ? model.begin() : model.end(), element);
    } else {
      packed.erase(front ? packed.begin() : packed.end().previous());
      model.erase(front ? model.begin() : model.end() - 1);
    }
    ASSERT_EQ(step % 2 == 0 ? forwards(packed) : backwards(packed), model);
  }
}

TEST(Packed, ARunOfPushesAtTheFrontSeldomMovesTheOtherElements) {
  Packed packed;
  packed.push_front(std::string_view("last"));
  int moves = 0;
  for (int i = 0; i < 1000; ++i) {
    const char* before = (*packed.end().previous()).data();
    packed.push_front(std::string_view("more"));
    moves += (*packed.end().previous()).data() != before;
  }
  EXPECT_LT(moves, 50);
}

TEST(Packed, KeepsTheSpellingOfNumbers) {
  const Strings spellings = {
      "007", "-0",  "+1",   " 1",  "9223372036854775808", "-9223372036854775808", "117",
      "118", "128", "-128", "-129"};
  Packed packed;
  for (const std::string_view spelling : spellings) packed.push_back(spelling);
  EXPECT_EQ(forwards(packed), spellings);
  EXPECT_EQ(packed.at(4).integer(), std::nullopt);
  EXPECT_EQ(packed.at(5).integer(), INT64_MIN);
}

TEST(Packed, SpendsOneByteOnAnElementBesideItsPayload) {
  Packed packed;
  packed.push_back(5);
  const size_t before = packed.bytes();
  packed.insert(packed.end(), {std::string_view("name"), std::string_view("30000"), 99});
  EXPECT_EQ(packed.bytes() - before, (1 + 4) + (1 + 2) + 1);
  packed.erase(packed.begin(), 4);
  EXPECT_EQ(packed.memory_usage(), 0);
}

TEST(Packed, FindsOnlyAtMultiplesOfTheStride) {
  Packed packed;
  packed.insert(packed.end(), {1, 2, 2, 3});
  EXPECT_TRUE(packed.find(2, 2) == packed.at(2));
  EXPECT_TRUE(packed.find(3, 2) == packed.end());
}

}  // namespace
}  // namespace roarkv
