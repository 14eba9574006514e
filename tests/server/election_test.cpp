#include "server/cluster/election.h"

#include <gtest/gtest.h>

#include "core/base/random.h"

namespace roarkv {
namespace {

constexpr int64_t kTerm = 7;
constexpr Rank kCrashed{};

// Node "0" was the last primary. A member with no rank is down.
ClusterShard vacant_shard(const std::vector<std::optional<Rank>>& ranks) {
  ClusterShard shard{.id = std::string(40, 'a'), .office = {.node = "0", .term = kTerm}};
  for (const std::optional<Rank>& rank : ranks) {
    Member member{std::to_string(shard.members.size())};
    if (rank) member.presence = {.offer = kTerm, .rank = *rank, .logs = true, .lease = 1};
    shard.members.push_back(member);
  }
  return shard;
}

std::string winner(const ClusterShard& shard, size_t sync_replicas) {
  const Member* chosen = choose_primary(shard, sync_replicas);
  return chosen != nullptr ? chosen->id : "nobody";
}

TEST(Election, TheLatestTermWinsAndThenTheHighestOffset) {
  EXPECT_EQ(winner(vacant_shard({std::nullopt, Rank{7, 5}, Rank{7, 9}}), 1), "2");
  EXPECT_EQ(winner(vacant_shard({std::nullopt, Rank{7, 5}, Rank{6, 9}}), 1), "1");
}

TEST(Election, ATieGoesToABidderAndThenToTheLastPrimary) {
  ClusterShard shard = vacant_shard({Rank{7, 5}, Rank{7, 5}, Rank{7, 5}});
  EXPECT_EQ(winner(shard, 1), "0");
  shard.members[2].presence->bid = kTerm;
  EXPECT_EQ(winner(shard, 1), "2");
}

TEST(Election, WaitsForEveryMemberThatIsAlive) {
  ClusterShard shard = vacant_shard({std::nullopt, Rank{7, 5}, Rank{7, 9}});
  shard.members[2].presence->offer = kTerm - 1;
  EXPECT_EQ(winner(shard, 0), "nobody");
}

TEST(Election, WaitsForAMemberThatMayHoldAnAcknowledgedWrite) {
  EXPECT_EQ(winner(vacant_shard({std::nullopt, Rank{7, 5}, std::nullopt}), 1), "nobody");
  EXPECT_EQ(winner(vacant_shard({std::nullopt, Rank{7, 5}, kCrashed}), 1), "nobody");
  EXPECT_EQ(winner(vacant_shard({std::nullopt, Rank{7, 5}, std::nullopt}), 2), "1");
  EXPECT_EQ(winner(vacant_shard({std::nullopt, Rank{7, 5}, std::nullopt}), 0), "1");
}

TEST(Election, ACrashedPrimaryIsTrustedOnlyIfItKeepsALog) {
  ClusterShard shard = vacant_shard({kCrashed, Rank{7, 5}, kCrashed});
  EXPECT_EQ(winner(shard, 1), "0");
  shard.members[0].presence->logs = false;
  EXPECT_EQ(winner(shard, 1), "1");
}

TEST(Election, ATermCountsOnlyOnceItsStartHasBeenReached) {
  ClusterShard shard = vacant_shard({});
  const std::string earlier = history_id(shard, 10);
  shard.office.term = 8;
  const std::string later = history_id(shard, 100);
  EXPECT_EQ(rank_of(shard, {{later, 99}, {earlier, 50}}), (Rank{7, 99}));
  EXPECT_EQ(rank_of(shard, {{later, 100}, {earlier, 50}}), (Rank{8, 100}));
  shard.id[0] = 'b';
  EXPECT_EQ(rank_of(shard, {{later, 100}, {earlier, 50}}), kCrashed);
}

TEST(Balance, GivesEqualSharesAndMovesNoSlotTwice) {
  Random random(1);
  Topology topology;
  for (int round = 0; round < 40; ++round) {
    const bool drains = topology.shards.size() > 1 && random.below(3) == 0;
    if (!drains) topology.shards.emplace_back();
    const size_t sharers = topology.shards.size() - drains;
    topology.plan_balance(drains ? &topology.shards.back() : nullptr);
    ASSERT_LE(topology.slots_to_move(), kSlots / sharers + 1);
    SlotSet moved;
    for (const ClusterShard& shard : topology.shards) moved |= shard.promised;
    topology.shards.resize(sharers);
    SlotSet served;
    for (ClusterShard& shard : topology.shards) {
      shard.slots = (shard.slots & ~moved) | std::exchange(shard.promised, {});
      ASSERT_LE(shard.slots.count() - kSlots / sharers, 1U);
      ASSERT_TRUE((served & shard.slots).none());
      served |= shard.slots;
    }
    ASSERT_TRUE(served.all());
  }
}

}  // namespace
}  // namespace roarkv
