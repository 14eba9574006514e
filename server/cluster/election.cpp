#include "server/cluster/election.h"

#include <algorithm>
#include <charconv>

#include <fmt/core.h>

namespace roarkv {
namespace {

constexpr size_t kShardDigits = 8;
constexpr size_t kNumberDigits = 16;

uint64_t number_in(std::string_view id, size_t place) {
  const std::string_view digits = id.substr(kShardDigits + place * kNumberDigits, kNumberDigits);
  uint64_t number = 0;
  std::from_chars(digits.begin(), digits.end(), number, 16);
  return number;
}

}  // namespace

std::string history_id(const ClusterShard& shard, uint64_t start) {
  return fmt::format("{:.8}{:016x}{:016x}", shard.id, shard.office.term, start);
}

// A term counts only for a node that has all that its primary began with.
Rank rank_of(const ClusterShard& shard, const Feed::Report& feed) {
  for (const std::string& id : {feed.end.id, feed.previous.id}) {
    if (id.size() == kShardDigits + 2 * kNumberDigits &&
        shard.id.starts_with(id.substr(0, kShardDigits)) && feed.end.offset >= number_in(id, 1)) {
      return {static_cast<int64_t>(number_in(id, 0)), feed.end.offset};
    }
  }
  return {};
}

const Member* choose_primary(const ClusterShard& shard, size_t sync_replicas) {
  const int64_t term = shard.office.term;
  std::vector<const Member*> offers;
  for (const Member& member : shard.members) {
    if (!member.presence) continue;
    if (member.presence->offer != term) return nullptr;
    offers.push_back(&member);
  }
  for (const Member* member : offers) {
    if (member->presence->bid == term && member->presence->insists) return member;
  }
  if (offers.empty()) return nullptr;
  if (term == 0) return offers.front();

  const Member* last = shard.find(shard.office.node);
  const Member* best = std::ranges::max(offers, {}, [&](const Member* member) {
    return std::tuple(member->presence->rank, member->presence->bid == term, member == last);
  });
  // An acknowledged write is on `sync_replicas` + 1 members, so this many include one of them.
  const size_t members = shard.members.size();
  const size_t quorum =
      sync_replicas == 0 || sync_replicas >= members ? 1 : members - sync_replicas;
  const size_t ranked = std::ranges::count_if(
      offers, [](const Member* member) { return member->presence->rank.term != 0; });
  if (ranked >= quorum) return best;

  // The last primary has every write, even after a crash if it keeps a log.
  if (last != nullptr && last->presence && (last->presence->rank.term != 0 || last->presence->logs))
    return last;
  return offers.size() == members ? best : nullptr;
}

int64_t next_term(const ClusterShard& shard) {
  // The members' terms are the later ones if etcd has been restored from a backup.
  int64_t latest = shard.office.term;
  for (const Member& member : shard.members) {
    if (member.presence) latest = std::max(latest, member.presence->rank.term);
  }
  return latest + 1;
}

}  // namespace roarkv
