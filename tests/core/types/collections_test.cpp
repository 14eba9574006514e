// Seeded changes to each collection and to a standard container, across the packing limits.
#include <cmath>
#include <deque>
#include <map>
#include <set>

#include <gtest/gtest.h>

#include "core/types/consumer_group.h"
#include "core/types/hash.h"
#include "core/types/list.h"
#include "core/types/set.h"
#include "core/types/stream.h"

namespace roarkv {
namespace {

constexpr int kSteps = 30'000;

std::string random_word(Random& random, uint64_t variety) {
  const uint64_t n = random.below(variety);
  return n % 3 == 0 ? std::to_string(static_cast<int64_t>(n * n * n) - 500)
                    : fmt::format("word-{}", n);
}

// The collection grows during the first half of the steps, and shrinks during the second.
bool grows(Random& random, int step) { return random.one_in(5) != (step < kSteps / 2); }

IndexRange random_range(Random& random, size_t size, size_t longest) {
  const size_t begin = random.below(size + 1);
  return {begin, std::min(size, begin + random.below(longest))};
}

class CollectionTest : public testing::TestWithParam<uint64_t> {};
INSTANTIATE_TEST_SUITE_P(Varieties, CollectionTest, testing::Values(20, 200, 20'000));

TEST_P(CollectionTest, SortedSetKeepsItsOrderAndRanks) {
  constexpr double kScores[] = {0, 1, -3, 0.1, 1e300, -INFINITY, 6.8e-38, 1.5};
  Random random(GetParam());
  SortedSet set;
  std::map<std::string, double> scores;
  std::set<std::pair<double, std::string>> order;
  for (int step = 0; step < kSteps; ++step) {
    const std::string member = random_word(random, GetParam());
    const auto old = scores.extract(member);
    if (!old.empty()) order.erase({old.mapped(), member});
    if (grows(random, step)) {
      const double score =
          kScores[random.below(std::size(kScores))] * static_cast<double>(1 + random.below(9));
      ASSERT_EQ(set.put(member, score, {}), old.empty());
      order.emplace(scores[member] = score, member);
    } else {
      ASSERT_EQ(set.erase(member), !old.empty());
    }
    if (step % 1500 != 0) continue;
    const IndexRange ranks = random_range(random, set.size(), 300);
    auto expected = std::next(order.begin(), ranks.end);
    set.clone().for_each(ranks, true, [&](std::string_view name, double score) {
      EXPECT_EQ(std::pair(score, std::string(name)), *--expected);
    });
    set.erase(ranks);
    for (size_t i = 0; i < ranks.size(); ++i)
      scores.erase(order.extract(expected++).value().second);
    set.check_invariants();
    ASSERT_EQ(set.size(), order.size());
  }
  set.erase(IndexRange{0, set.size()});
  set.check_invariants();
  EXPECT_TRUE(set.empty());
}

// Enough members for three levels of the tree, arriving at either end, anywhere, or with one score.
// A third are far from the rest, and differ by less than a float can tell.
TEST(SortedSet, KeepsItsRanksInWhateverOrderScoresArrive) {
  constexpr int kMembers = 6000;
  for (const int slope : {1, -1, 7919, 0}) {
    const auto score_of = [&](int n) {
      return (slope != 0 && n % 3 == 0 ? 1e12 : 0) + n * slope % kMembers;
    };
    SortedSet set;
    for (int n = 0; n < kMembers; ++n) set.put(std::to_string(n), score_of(n), {});
    set.check_invariants();
    const size_t full = set.memory_usage();
    for (int n = 0; n < kMembers; ++n) {
      if (n % 50 != 0) {
        ASSERT_TRUE(set.erase(std::to_string(n)));
      }
    }
    set.check_invariants();
    EXPECT_EQ(set.size(), kMembers / 50);
    EXPECT_LT(set.memory_usage(), full / 30);
  }
}

TEST_P(CollectionTest, HashKeepsValuesAndDeadlines) {
  Random random(GetParam());
  Hash hash;
  std::map<std::string, std::pair<std::string, Time>> model;
  for (int step = 0; step < kSteps; ++step) {
    const std::string field = random_word(random, GetParam());
    if (grows(random, step)) {
      const auto [at, added] = model.try_emplace(field, "", kNever);
      ASSERT_EQ(hash.put(field, at->second.first = random_word(random, 1000), {}), added);
      if (random.one_in(4))
        hash.set_deadline(field, at->second.second = step + static_cast<Time>(random.below(5000)));
    } else {
      ASSERT_EQ(hash.erase(field), model.erase(field) != 0);
    }
    if (step % 1500 != 0 || hash.next_expiry() == kNever) continue;
    ASSERT_EQ(hash.expire(step, SIZE_MAX).size(),
              std::erase_if(model, [&](const auto& entry) { return entry.second.second < step; }));
    hash.check_invariants();
    decltype(model) seen;
    hash.clone().for_each([&](std::string_view name, std::string_view value) {
      seen[std::string(name)] = {std::string(value), hash.deadline(name)};
    });
    ASSERT_EQ(seen, model);
  }
}

TEST_P(CollectionTest, SetKeepsItsMembersThroughEachEncoding) {
  Random random(GetParam());
  Set set;
  std::set<std::string> model;
  for (int step = 0; step < kSteps; ++step) {
    const std::string member = random_word(random, GetParam());
    if (step < 300 && member.starts_with('w')) continue;
    if (grows(random, step)) {
      ASSERT_EQ(set.add(member, {}), model.insert(member).second);
    } else {
      ASSERT_EQ(set.erase(member), model.erase(member) != 0);
    }
    if (step % 1500 != 299) continue;
    set.check_invariants();
    std::set<std::string> seen;
    const Set copy = set.clone();
    for (uint64_t cursor = 0; (cursor = copy.scan(cursor, 10, [&](std::string_view name) {
                                seen.emplace(name);
                              })) != 0;) {
    }
    ASSERT_EQ(seen, model);
  }
}

TEST_P(CollectionTest, ListKeepsItsOrderAcrossBlocks) {
  Random random(GetParam());
  const PackingLimits limits{.list_max_listpack_size = GetParam() == 20 ? 3 : -1};
  List list;
  std::deque<std::string> model;
  for (int step = 0; step < kSteps; ++step) {
    const std::string element =
        random.one_in(500) ? std::string(9000, 'x') : random_word(random, GetParam());
    if (grows(random, step)) {
      const size_t index =
          std::array<size_t, 3>{0, model.size(), random.below(model.size() + 1)}[random.below(3)];
      list.insert(index, element, limits);
      model.insert(model.begin() + index, element);
    } else if (random.one_in(100)) {
      ASSERT_EQ(list.remove(element, SIZE_MAX, random.one_in(2), limits),
                std::erase(model, element));
    } else {
      const IndexRange range = random_range(random, model.size(), 7);
      list.erase(range);
      model.erase(model.begin() + range.begin, model.begin() + range.end);
    }
    if (step % 500 != 0) continue;
    list.check_invariants();
    const bool reverse = random.one_in(2);
    std::deque<std::string> seen;
    list.clone().for_each({0, list.size()}, reverse, [&](std::string_view found) {
      reverse ? seen.emplace_front(found) : seen.emplace_back(found);
      return true;
    });
    ASSERT_EQ(seen, model);
  }
}

TEST_P(CollectionTest, StreamKeepsItsEntriesAndPendingList) {
  Random random(GetParam());
  const PackingLimits limits{.stream_node_max_entries = static_cast<int64_t>(GetParam() / 10)};
  Stream stream;
  ConsumerGroup& group = *stream.add_group("group");
  Consumer* const consumers[] = {&group.add_consumer("a"), &group.add_consumer("b")};
  std::map<StreamId, std::string> model;
  StreamId last;
  for (int step = 0; step < kSteps; ++step) {
    const auto victim = model.lower_bound({random.below(last.ms + 1), 0});
    if (grows(random, step)) {
      last = random.one_in(2) ? StreamId{last.ms, last.sequence + 1}
                              : StreamId{last.ms + 1 + random.below(200), random.below(2)};
      const std::string name = random_word(random, 2);
      const std::string value = random_word(random, GetParam());
      stream.append(last, std::array<std::string_view, 2>{name, value}, limits);
      group.set_pending({last, consumers[step % 2], step, 1});
      model[last] = name + value;
    } else if (victim != model.end()) {
      ASSERT_TRUE(stream.erase(victim->first) && group.acknowledge(victim->first));
      model.erase(victim);
    }
    if (step % 3000 != 0) continue;
    const Stream copy = stream.clone();
    copy.check();
    decltype(model) seen;
    copy.for_each_reversed(StreamId::min(), StreamId::max(), [&](const StreamEntry& entry) {
      entry.for_each_field([&](std::string_view name, std::string_view value) {
        seen[entry.id()] = fmt::format("{}{}", name, value);
      });
      return true;
    });
    ASSERT_TRUE(seen == model);
    ASSERT_EQ(copy.find_group("group")->pending().size(), model.size());
  }
  stream.check();
}

}  // namespace
}  // namespace roarkv
