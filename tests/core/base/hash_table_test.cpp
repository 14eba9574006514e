#include "core/base/hash_table.h"

#include <map>
#include <set>
#include <string>

#include <gtest/gtest.h>

namespace roarkv {
namespace {

struct Node {
  std::string name;
  bool mark = false;

  std::string_view key() const { return name; }
  bool marked() const { return mark; }
};

using Table = HashTable<Node, std::default_delete<Node>>;

void add(Table& table, const std::string& key, bool mark = false) {
  table.insert(std::make_unique<Node>(Node{key, mark}), hash_bytes(key));
}

void remove(Table& table, const std::string& key) {
  table.extract(table.find(key), hash_bytes(key));
}

TEST(HashTable, AgreesWithAModelWhileGrowingAndShrinking) {
  Random random(1);
  Table table;
  std::map<std::string, bool> model;
  for (int step = 0; step < 60'000; ++step) {
    const bool growing = step / 15'000 % 2 == 0;
    const std::string key = std::to_string(random.below(2000));
    ASSERT_EQ(table.find(key) != nullptr, model.contains(key));
    if (!model.contains(key) && (growing || random.one_in(100))) {
      add(table, key, model[key] = random.one_in(3));
    } else if (model.contains(key) && (!growing || random.one_in(10))) {
      remove(table, key);
      model.erase(key);
    }
    if (step % 500 != 0) continue;
    table.check_invariants();
    std::set<std::string> marked;
    uint64_t cursor = 0;
    do {
      cursor = table.scan_marked(cursor, [&](const Node& node) { marked.insert(node.name); });
    } while (cursor != 0);
    for (const auto& [name, mark] : model) ASSERT_EQ(marked.contains(name), mark);
  }
}

TEST(HashTable, ScanMeetsEveryLastingNodeAcrossResizes) {
  for (const bool growing : {true, false}) {
    Table table;
    for (int i = 0; i < 200; ++i) add(table, "lasting" + std::to_string(i));
    int passing = 0;
    while (!growing && passing < 20'000) add(table, std::to_string(passing++));

    std::set<std::string> seen;
    uint64_t cursor = 0;
    do {
      cursor = table.scan(cursor, [&](const Node& node) { seen.insert(node.name); });
      for (int i = 0; i < 37; ++i) {
        if (growing && passing < 20'000) add(table, std::to_string(passing++));
        if (!growing && passing > 0) remove(table, std::to_string(--passing));
      }
    } while (cursor != 0);
    for (int i = 0; i < 200; ++i) EXPECT_TRUE(seen.contains("lasting" + std::to_string(i)));
  }
}

TEST(HashTable, PicksUniformlyEvenInTheMiddleOfAResize) {
  Table table;
  constexpr int kNodes = 146;  // Half way from 16 buckets to 32.
  for (int i = 0; i < kNodes; ++i) add(table, std::to_string(i));
  Random random(2);
  std::map<std::string, int> picks;
  for (int i = 0; i < kNodes * 1000; ++i) ++picks[table.pick(random).name];
  ASSERT_TRUE(table.continue_resize());
  ASSERT_EQ(picks.size(), kNodes);
  for (const auto& [name, count] : picks) EXPECT_NEAR(count, 1000, 200) << name;
}

TEST(HashTable, AProbeLeadsToNearlyEveryNode) {
  constexpr int kNodes = 1100;  // Nearly full, so that many are in chained buckets.
  Table table;
  for (int i = 0; i < kNodes; ++i) add(table, std::to_string(i));
  int reached = 0;
  table.for_each([&](const Node& node) {
    Table::Probe probe(table, hash_bytes(node.name));
    while (probe.step()) continue;
    reached += probe.node() == &node;
  });
  EXPECT_GT(reached, kNodes * 0.93);  // The others share a tag with a neighbour.
}

TEST(HashTable, GivesItsMemoryBackAsItEmpties) {
  Table table;
  for (int i = 0; i < 10'000; ++i) add(table, std::to_string(i));
  for (int i = 10; i < 10'000; ++i) remove(table, std::to_string(i));
  EXPECT_LE(table.memory_usage(), 2048);
  for (int i = 0; i < 10; ++i) remove(table, std::to_string(i));
  EXPECT_EQ(table.memory_usage(), 0);
}

}  // namespace
}  // namespace roarkv
