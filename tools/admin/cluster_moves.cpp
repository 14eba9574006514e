// Planning, following and cancelling the moves of slots. The primaries carry them out.
#include <algorithm>
#include <thread>

#include "core/base/counted.h"
#include "core/base/text.h"
#include "server/cluster/records.h"
#include "server/peer/peer_client.h"
#include "tools/admin/cluster.h"

namespace roarkv::admin {
namespace {

using namespace std::chrono_literals;
using std::chrono::steady_clock;

size_t slots_coming_back(const Topology& topology) {
  size_t count = 0;
  for (const ClusterShard& shard : topology.shards)
    count += shard.takes_back ? shard.promised.count() : 0;
  return count;
}

// A shard that is down cannot send keys back, and cannot take any until it has read the new map.
void give_up_on_dead_targets(Topology& topology) {
  for (ClusterShard& source : topology.shards) {
    const ClusterShard* target = topology.handover_of(source).to;
    if (target == nullptr) continue;
    if (target->takes_back && source.primary() == nullptr) topology.complete_handover(source);
    if (!target->takes_back && target->primary() == nullptr) topology.abandon_handover(source);
  }
}

// One at a time, since a shard hands slots to only one other at once.
void reverse_next_handover(Topology& topology) {
  if (slots_coming_back(topology) != 0) return;
  for (ClusterShard& source : topology.shards) {
    const ClusterShard* target = topology.handover_of(source).to;
    if (target != nullptr && source.primary() != nullptr && target->primary() != nullptr)
      return topology.reverse_handover(source);
  }
}

}  // namespace

Status ClusterAdmin::rebalance(bool force) {
  TRY(move_slots({}, force));
  TRY(await_propagation());
  return show_status();
}

Status ClusterAdmin::cancel_move(bool force) {
  if (TRY(read()).slots_to_move() == 0) return Error{"no slots are being moved"};
  for (bool reversed = true; reversed;) {
    TRY(change([&](Topology& topology) -> Result<bool> {
      topology.drop_unstarted_moves();
      if (force) give_up_on_dead_targets(topology);
      reverse_next_handover(topology);
      reversed = slots_coming_back(topology) != 0;
      return write_map(etcd_, topology);
    }));
    TRY(await_moves([](const Topology& topology) { return slots_coming_back(topology); }));
  }
  TRY(await_propagation());
  const Topology topology = TRY(read());
  if (topology.slots_to_move() == 0) return show_status();
  return fail(
      "the move is cancelled but for {} slots, whose keys may be on either side: {}. Bring that "
      "shard back and cancel again. If it was to get the slots, --force gives up the keys that "
      "have reached it",
      topology.slots_to_move(), find_move_error(topology));
}

// Evens the shards out, apart from the one that is drained, if any.
Status ClusterAdmin::move_slots(std::string_view drained_shard, bool force) {
  TRY(await_moves());
  TRY(await_propagation());
  TRY(change([&](Topology& topology) -> Result<bool> {
    if (topology.slots_to_move() != 0) return kStillMoving;
    const auto drained = std::ranges::find(topology.shards, drained_shard, &ClusterShard::id);
    if (drained != topology.shards.end() && drained->slots.none()) return true;
    topology.plan_balance(drained != topology.shards.end() ? &*drained : nullptr);
    for (const ClusterShard& shard : topology.shards) {
      if (shard.promised.any()) TRY(clear_stray_keys(shard, force));
    }
    return topology.slots_to_move() == 0 || TRY(write_map(etcd_, topology));
  }));
  return await_moves();
}

// A target never overwrites an existing key, since a move may send a key twice. So it must start
// with no keys in the slots that it is to get.
Status ClusterAdmin::clear_stray_keys(const ClusterShard& target, bool force) {
  if (target.primary() == nullptr) return fail("shard {:.8} has no primary", target.id);
  const Endpoint& address = target.primary()->address;
  PeerClient peer(60'000);
  uint64_t strays = 0;
  const auto count_strays = [&]() -> Status {
    TRY(peer.connect(address, settings_));
    for (Slot slot = 0; slot < kSlots; ++slot) {
      if (target.promised[slot]) peer.queue({"CLUSTER", "COUNTKEYSINSLOT", IntegerText(slot)});
    }
    TRY(peer.flush());
    for (size_t left = target.promised.count(); left != 0; --left)
      strays += parse_decimal<uint64_t>(TRY(peer.read_reply())).value_or(0);
    return {};
  };
  if (const Status counted = count_strays(); !counted.ok())
    return fail("{}: {}", to_text(address), counted.message());
  if (strays == 0) return {};
  if (!force) {
    return fail(
        "{} holds {} stray keys in slots that it is to get. No client can reach them, and they may "
        "be out of date. Back the node up if you want them, and use --force to delete them",
        to_text(address), strays);
  }
  for (Slot slot = 0; slot < kSlots; ++slot) {
    if (target.promised[slot]) TRY(peer.ask({"CLUSTER", "FLUSHSLOT", IntegerText(slot)}));
  }
  fmt::print("Deleted {} on {}.\n", counted(strays, "stray key"), to_text(address));
  return peer.ask({"CLUSTER", "SETTLE"}).status();
}

Status ClusterAdmin::await_moves() {
  return await_moves([](const Topology& topology) { return topology.slots_to_move(); });
}

// A failover stalls a move for about one lease, so only a much longer stall ends the wait.
Status ClusterAdmin::await_moves(FunctionRef<size_t(const Topology&)> slots_left) {
  size_t total = 0;
  size_t left_before = 0;
  auto advanced = steady_clock::now();
  for (auto shown = advanced - 1s;; std::this_thread::sleep_for(50ms)) {
    const Topology topology = TRY(read());
    const size_t left = slots_left(topology);
    total = std::max(total, left);
    if (left == 0) return {};
    if (steady_clock::now() - shown < 1s) continue;
    shown = steady_clock::now();
    const std::string cause = find_move_error(topology);
    if (std::exchange(left_before, left) != left || cause.empty()) advanced = shown;
    if (shown - advanced > 30s) {
      return fail("the move is held up: {}. It goes on once that is mended, or see `cancel-move`",
                  cause);
    }
    fmt::print(stderr, "Moved {} of {} slots{}{}\n", total - left, total,
               cause.empty() ? "" : ", and held up: ", cause);
  }
}

// Returns why a move is stuck, or an empty string if no cause is known.
std::string ClusterAdmin::find_move_error(const Topology& topology) {
  for (const ClusterShard& source : topology.shards) {
    const ClusterShard* target = topology.handover_of(source).to;
    if (target == nullptr) continue;
    for (const ClusterShard* side : {&source, target}) {
      if (side->primary() == nullptr) return fmt::format("shard {:.8} has no primary", side->id);
    }
    std::string cause =
        report(source.primary()->address, {"CLUSTER", "INFO"}, "cluster_move_error");
    if (!cause.empty()) return cause;
  }
  return {};
}

}  // namespace roarkv::admin
