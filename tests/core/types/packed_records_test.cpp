#include "core/types/packed_records.h"

#include <algorithm>
#include <string>
#include <vector>

#include <fmt/core.h>
#include <gtest/gtest.h>

#include "core/base/random.h"

namespace roarkv {
namespace {

using Pairs = std::vector<std::pair<std::string, std::string>>;

// Words that begin alike for any length, as text, digits, and the bytes that mark an abridgement.
std::string any_word(Random& random) {
  static const std::string kBeginnings[] = {
      "",         "user:",    "user:profile:",          "20261230",
      "-10",      "\x80",     "\x85\xbfname",           std::string(70, 'x'),
      "\xd0\xb0", "00000001", std::string(126, '\x81'), std::string(600, 'x')};
  static const std::string kEnds[] = {"", "1", "17", "a", "\x80", "-b", {'\0'}};
  const std::string& beginning = kBeginnings[random.below(std::size(kBeginnings))];
  return beginning.substr(0, random.one_in(4) ? random.below(9) : std::string::npos) +
         kEnds[random.below(std::size(kEnds))];
}

template <bool kHasValues>
Pairs contents(const PackedRecords<kHasValues>& records) {
  Pairs seen;
  records.for_each(
      [&](std::string_view key, std::string_view value) { seen.emplace_back(key, value); });
  return seen;
}

template <bool kHasValues>
void compare_with_a_model(uint64_t seed) {
  Random random(seed);
  PackedRecords<kHasValues> records;
  Pairs model;
  for (int step = 0; step < 60; ++step) {
    const bool reuses = !model.empty() && random.one_in(3);
    const std::string key = reuses ? model[random.below(model.size())].first : any_word(random);
    const std::string value = kHasValues ? any_word(random) : "";
    const auto old = std::ranges::find(model, key, &Pairs::value_type::first);
    const auto at = records.find(key);
    ASSERT_EQ(at.has_value(), old != model.end());
    if (!at) {
      records.append(key, value);
      model.emplace_back(key, value);
    } else if (random.one_in(2)) {
      ASSERT_TRUE(records.erase(key));
      model.erase(old);
    } else if constexpr (kHasValues) {
      records.read_value(*at, [&](std::string_view found) { EXPECT_EQ(found, old->second); });
      records.set_value(*at, old->second = value);
    }
    records.check_invariants();
    ASSERT_EQ(contents(records.clone()), model);
  }
  for (const auto& [key, value] : model) ASSERT_TRUE(records.erase(key));
  EXPECT_EQ(records.memory_usage(), 0);
}

TEST(PackedRecords, AgreeWithAModelAndKeepTheirOrder) {
  for (uint64_t seed = 0; seed < 60; ++seed) {
    compare_with_a_model<true>(seed);
    compare_with_a_model<false>(seed);
  }
}

TEST(PackedRecords, StoreWhatKeysAndValuesBeginWithOnce) {
  PackedRecords<true> records;
  records.append("unlike", "the others");
  records.append("session:a", "2026-12-30T09:15");
  records.append("session:b", "2026-12-30T10:20");
  const size_t before = records.bytes();
  records.append("session:cd", "2026-12-30T11:45");
  EXPECT_EQ(records.bytes() - before, (2 + 2) + (2 + 5));
}

TEST(PackedRecords, KeepIntegersInBinary) {
  PackedRecords<false> records;
  records.append("1000a");
  records.append("1000b");
  const size_t before = records.bytes();
  records.append("1000999999");
  EXPECT_EQ(records.bytes() - before, 1 + 4);
}

}  // namespace
}  // namespace roarkv
