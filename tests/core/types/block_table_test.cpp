#include "core/types/block_table.h"

#include <map>
#include <memory>
#include <string>
#include <vector>

#include <fmt/core.h>
#include <gtest/gtest.h>

#include "core/base/hash.h"
#include "core/types/record_table.h"

namespace roarkv {
namespace {

using Model = std::map<std::string, std::string, std::less<>>;

std::string key_of(uint64_t n) {
  return n == 0 ? "" : fmt::format("{}{}", std::string(n % 97 == 0 ? 300 : n % 5, 'k'), n);
}

// On both sides of the longest record that has no box.
std::string any_value(Random& random) {
  std::string value(random.one_in(8) ? 85 + random.below(15) : random.below(4),
                    static_cast<char>(random.next()));
  return value;
}

void put(BlockTable& table, std::string_view key) { table.put(key, {}, hash_bytes(key)); }
void erase(BlockTable& table, std::string_view key) { table.erase(key, hash_bytes(key)); }

Model contents(const BlockTable& table) {
  Model seen;
  table.for_each([&](const Record& record) { seen.emplace(record.key, record.value); });
  return seen;
}

TEST(BlockTable, AgreesWithAModelAsItGrowsAndShrinks) {
  Random random(1);
  BlockTable table;
  Model model;
  for (int step = 0; step < 40'000; ++step) {
    const std::string key = key_of(random.below(2000));
    const uint64_t hash = hash_bytes(key);
    if (random.one_in(20) == (step / 10'000 % 2 == 1)) {
      const auto [at, added] = model.insert_or_assign(key, any_value(random));
      ASSERT_EQ(table.put(key, at->second, hash).added, added);
      ASSERT_EQ(table.find(key)->value, at->second);
    } else {
      ASSERT_EQ(table.erase(key, hash), model.erase(key) != 0);
      ASSERT_FALSE(table.find(key));
    }
    if (step % 500 != 0) continue;
    table.check_invariants();
    ASSERT_EQ(contents(table), model);
  }
}

TEST(BlockTable, AScanMeetsEachLastingRecordOnceWhileTheTableResizes) {
  for (const size_t count : {1, 10, 40}) {
    Random random(count);
    BlockTable table;
    Model lasting;
    for (uint64_t n = 0; n < 600; ++n) put(table, lasting.try_emplace(key_of(n)).first->first);

    uint64_t others = 0;
    uint64_t cursor = 0;
    do {
      cursor = table.scan(cursor, count, [&](const Record& record) {
        if (!record.key.starts_with("other")) {
          EXPECT_EQ(lasting.erase(std::string(record.key)), 1);
        }
      });
      const uint64_t wanted = random.one_in(2) ? 0 : random.below(40 * count + 200);
      while (others < wanted) put(table, fmt::format("other{}", others++));
      while (others > wanted) erase(table, fmt::format("other{}", --others));
    } while (cursor != 0);
    EXPECT_TRUE(lasting.empty());
  }
}

// That leaves the remaining records crowded into a few blocks.
TEST(BlockTable, PagesStayShortWhileAScanRemovesWhatItMeets) {
  BlockTable table;
  for (uint64_t n = 0; n < 20'000; ++n) put(table, key_of(n));
  uint64_t cursor = 0;
  do {
    std::vector<std::string> page;
    cursor = table.scan(cursor, 10, [&](const Record& record) { page.emplace_back(record.key); });
    ASSERT_LT(page.size(), 100);
    for (const std::string& key : page) erase(table, key);
  } while (cursor != 0);
  EXPECT_EQ(table.size(), 0);
  EXPECT_EQ(table.memory_usage(), 0);
}

TEST(BlockTable, PicksEveryRecordEquallyOften) {
  constexpr int kRecords = 290;  // Some blocks have been joined, and hold twice as many.
  constexpr int kEach = 400;
  BlockTable table;
  for (uint64_t n = 0; n < 2000; ++n) put(table, key_of(n));
  for (uint64_t n = kRecords; n < 2000; ++n) erase(table, key_of(n));
  Random random(1);
  std::map<std::string_view, int> picks;
  for (int i = 0; i < kRecords * kEach; ++i) ++picks[table.pick(random).key];
  ASSERT_EQ(picks.size(), kRecords);
  double chi_square = 0;
  for (const auto& [key, count] : picks)
    chi_square += (count - kEach) * (count - kEach) / double{kEach};
  EXPECT_LT(chi_square, kRecords * 1.6);  // Seven standard deviations.
}

TEST(BlockTable, MemoryFollowsTheRecords) {
  constexpr size_t kKeySize = 12;
  BlockTable table;
  const auto key = [](int n) { return fmt::format("{:012}", n); };
  for (int n = 0; n < 20'000; ++n) put(table, key(n));
  EXPECT_LT(table.memory_usage(), table.size() * (kKeySize + 8));
  for (int n = 1000; n < 20'000; ++n) erase(table, key(n));
  EXPECT_LT(table.memory_usage(), table.size() * (kKeySize + 10));
}

TEST(BlockTable, ABoxStaysWhereItIs) {
  BlockTable table;
  const uint64_t hash = hash_bytes("key");
  const RecordBox* box = table.put("key", "old", hash, BlockTable::Boxing::kAlways).box;
  for (uint64_t n = 0; n < 1000; ++n) put(table, key_of(n));
  EXPECT_EQ(table.put("key", "new", hash, BlockTable::Boxing::kAlways).box, box);
  EXPECT_EQ(box->record().value, "new");
}

TEST(FrozenRecords, ShowTheTableAsItWasWhileItIsChangedOrDestroyed) {
  for (uint64_t seed = 0; seed < 6; ++seed) {
    Random random(seed);
    auto table = std::make_unique<RecordTable>();
    for (uint64_t n = 0; n < 3000; ++n) table->put(key_of(n), any_value(random));
    const Model expected = contents(table->records());
    const FrozenRecords frozen = table->freeze();

    // Even seeds shrink the table, and odd ones make it grow.
    const auto change = [&](int steps) {
      for (; steps > 0 && table != nullptr; --steps) {
        const std::string key = key_of(random.below(seed % 2 == 0 ? 3000 : 12'000));
        random.one_in(10) == (seed % 2 == 0) ? void(table->put(key, any_value(random)))
                                             : void(table->erase(key));
        if (seed >= 4 && random.one_in(3000)) table.reset();
      }
    };
    Model seen;
    frozen.for_each([&](std::string_view key, std::string_view value) {
      EXPECT_TRUE(seen.emplace(key, value).second);
      if (seen.size() % 200 == 0) change(600);
    });
    EXPECT_EQ(seen, expected);
  }
}

}  // namespace
}  // namespace roarkv
