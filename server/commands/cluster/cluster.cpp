// What clients ask of a cluster, and what its nodes ask of each other.
#include "server/commands/shared/cluster.h"

#include "persistence/rdb/payload.h"
#include "server/commands/shared/database.h"

namespace roarkv {
namespace {

// The member that clients are shown as the primary: the last primary, if the shard has none now.
const Member& listed_primary(const ClusterShard& shard) {
  const Member* last = shard.find(shard.leadership.node);
  return last != nullptr ? *last : shard.members.front();
}

bool is_serving(const ClusterShard& shard, const Member& member) {
  return &member == &listed_primary(shard) ? shard.primary() != nullptr
                                           : member.presence.has_value();
}

Status info(ServerCall& call, const Routes& routes) {
  size_t assigned = 0;
  size_t failed = 0;
  size_t nodes = routes.shard == nullptr;
  size_t owners = 0;
  for (const ClusterShard& shard : routes.topology.shards) {
    assigned += shard.slots.count();
    failed += shard.primary() == nullptr ? shard.slots.count() : 0;
    nodes += shard.members.size();
    owners += shard.slots.any();
  }
  std::string text;
  const auto field = [&](std::string_view name, const auto& value) {
    text += fmt::format("cluster_{}:{}\r\n", name, value);
  };
  field("state", routes.is_whole() ? "ok" : "fail");
  field("slots_assigned", assigned);
  field("slots_ok", assigned - failed);
  field("slots_pfail", 0);
  field("slots_fail", failed);
  field("known_nodes", nodes);
  field("size", owners);
  field("current_epoch", routes.topology.version);
  field("my_epoch", routes.shard != nullptr ? routes.shard->leadership.term : 0);
  field("slots_to_move", routes.topology.slots_to_move());
  if (routes.is_halted()) field("halt_reason", quote(routes.topology.halt_reason));
  const Cluster& cluster = *call.server.cluster;
  if (const std::string error = cluster.error(); !error.empty()) field("etcd_error", quote(error));
  if (const std::string error = cluster.mover.error(); !error.empty())
    field("move_error", quote(error));
  return call.reply.verbatim(text);
}

Status slots(ServerCall& call, const Routes& routes) {
  std::map<Slot, std::pair<Slot, const ClusterShard*>> ranges;
  for (const ClusterShard& shard : routes.topology.shards) {
    for (const auto [first, last] : ranges_of(shard.slots)) ranges[first] = {last, &shard};
  }
  Reply& reply = call.reply;
  reply.array(ranges.size());
  for (const auto& [first, rest] : ranges) {
    const auto [last, shard] = rest;
    std::vector<const Member*> members{&listed_primary(*shard)};
    for (const Member& member : shard->members) {
      if (&member != members.front() && member.presence) members.push_back(&member);
    }
    reply.array(2 + members.size());
    reply.integer(first);
    reply.integer(last);
    for (const Member* member : members) {
      reply.array(4);
      reply.bulk(member->address.host);
      reply.integer(member->address.port);
      reply.bulk(member->id);
      reply.map(0);
    }
  }
  return {};
}

Status shards(ServerCall& call, const Routes& routes) {
  const bool uses_tls = call.settings().tls_replication;
  Reply& reply = call.reply;
  reply.array(routes.topology.shards.size());
  for (const ClusterShard& shard : routes.topology.shards) {
    const std::vector<SlotRange> ranges = ranges_of(shard.slots);
    reply.map(2);
    reply.field("slots").array(2 * ranges.size());
    for (const auto [first, last] : ranges) reply.integer(first), reply.integer(last);
    reply.field("nodes").array(shard.members.size());
    for (const Member& member : shard.members) {
      reply.map(7);
      reply.field("id").bulk(member.id);
      reply.field(uses_tls ? "tls-port" : "port").integer(member.address.port);
      reply.field("ip").bulk(member.address.host);
      reply.field("endpoint").bulk(member.address.host);
      reply.field("role").bulk(&member == &listed_primary(shard) ? "master" : "replica");
      reply.field("replication-offset")
          .integer(member.id == routes.self
                       ? static_cast<int64_t>(call.server.journal.feed.offset())
                       : 0);
      reply.field("health").bulk(is_serving(shard, member) ? "online" : "fail");
    }
  }
  return {};
}

std::string node_line(const Routes& routes, const ClusterShard& shard, const Member& member) {
  const bool leads = &member == &listed_primary(shard);
  const bool serving = is_serving(shard, member);
  std::string line = fmt::format("{} {}:{}@0 {}{}{} {} 0 0 {} {}", member.id, member.address.host,
                                 member.address.port, member.id == routes.self ? "myself," : "",
                                 leads ? "master" : "slave", serving ? "" : ",fail",
                                 leads ? "-" : listed_primary(shard).id, shard.leadership.revision,
                                 member.presence ? "connected" : "disconnected");
  for (const auto [first, last] : ranges_of(leads ? shard.slots : SlotSet()))
    line += first == last ? fmt::format(" {}", first) : fmt::format(" {}-{}", first, last);
  return line;
}

Status nodes(ServerCall& call, const Routes& routes) {
  std::string text;
  if (routes.shard == nullptr) {
    text = fmt::format("{} :{}@0 myself,master - 0 0 0 connected\n", routes.self,
                       call.settings().port_for_peers());
  }
  for (const ClusterShard& shard : routes.topology.shards) {
    for (const Member& member : shard.members) text += node_line(routes, shard, member) + '\n';
  }
  return call.reply.verbatim(text);
}

Status replicas(ServerCall& call, const Routes& routes) {
  const std::string_view node = call.args.take();
  const ClusterShard* shard = routes.topology.shard_of_node(node);
  if (shard == nullptr) return fail("Unknown node {}", node);
  if (listed_primary(*shard).id != node) return Error{"The specified node is not a master"};
  call.reply.array(shard->members.size() - 1);
  for (const Member& member : shard->members) {
    if (member.id != node) call.reply.bulk(node_line(routes, *shard, member));
  }
  return {};
}

// Nodes learn of each other through etcd, so they have no bus and report no failures.
Status links(ServerCall& call, const Routes& /*routes*/) { return call.reply.array(0); }

Status count_failure_reports(ServerCall& call, const Routes& routes) {
  const std::string_view node = call.args.take();
  if (node != routes.self && routes.topology.shard_of_node(node) == nullptr)
    return fail("Unknown node {}", node);
  return call.reply.integer(0);
}

Status my_id(ServerCall& call, const Routes& routes) { return call.reply.bulk(routes.self); }

Status my_shard_id(ServerCall& call, const Routes& routes) {
  return call.reply.bulk_or_null(routes.shard != nullptr ? &routes.shard->id : nullptr);
}

Status saved_state(ServerCall& call, const Routes& /*routes*/) {
  return call.reply.bulk(call.server.cluster->rollback_guard.saved_text());
}

Status key_slot(ServerCall& call, const Routes& /*routes*/) {
  return call.reply.integer(slot_of(call.args.take()));
}

// Stops after `most` keys, and returns how many there were.
size_t walk_slot(ServerCall& call, Slot slot, size_t most,
                 FunctionRef<void(std::string_view)> visit) {
  constexpr size_t kStep = 256;
  const auto lock = call.executor.locks().borrow(shard_of_slot(slot));
  size_t count = 0;
  uint64_t cursor = 0;
  do {
    cursor = call.db.scan_slot(slot, cursor, kStep, [&](const Entry& entry) {
      if (count < most) visit(entry.key()), ++count;
    });
  } while (cursor != 0 && count < most);
  return count;
}

Status count_keys(ServerCall& call, const Routes& /*routes*/) {
  const Slot slot = TRY(call.args.next_integer(0, kSlots - 1, {"Invalid slot"}));
  return call.reply.integer(walk_slot(call, slot, SIZE_MAX, [](std::string_view) {}));
}

Status get_keys(ServerCall& call, const Routes& /*routes*/) {
  constexpr Error kInvalid{"Invalid slot or number of keys"};
  const Slot slot = TRY(call.args.next_integer(0, kSlots - 1, kInvalid));
  const size_t most = TRY(call.args.next_integer(0, INT64_MAX, kInvalid));
  const size_t start = call.reply.position();
  const size_t count =
      walk_slot(call, slot, most, [&](std::string_view key) { call.reply.bulk(key); });
  return call.reply.insert(start, &Reply::array, count);
}

Status failover(ServerCall& call, const Routes& routes) {
  const bool force = call.args.accept("FORCE") || call.args.accept("TAKEOVER");
  TRY(call.args.expect_done());
  if (routes.is_halted()) return Error{routes.topology.halt_reason, "CLUSTERDOWN"};
  if (routes.shard == nullptr || routes.is_primary)
    return Error{"You should send CLUSTER FAILOVER to a replica"};
  if (routes.shard->primary() == nullptr && !force)
    return Error{"Master is down or failed, please use CLUSTER FAILOVER FORCE"};
  call.server.cluster->request_failover(routes.shard->leadership.term, force);
  return call.reply.ok();
}

template <bool Client::* kFlag, bool kValue>
Status set_flag(ServerCall& call, const Routes& /*routes*/) {
  call.client.*kFlag = kValue;
  return call.reply.ok();
}

// A single server redirects only the clients that have sent CLIENT CAPA REDIRECT.
template <bool kValue>
Status read_replica(ServerCall& call) {
  if (!call.client.follows_redirects)
    return in_cluster<set_flag<&Client::reads_replica, kValue>>(call);
  call.client.reads_replica = kValue;
  return call.reply.ok();
}

// SlotRouter checks the slot and the term, also when a large key has been decoded on a worker.
Status import_key(Call& call) {
  if (!call.settings().cluster_enabled) return kNoCluster;
  const Time deadline = TRY(call.args.next_integer(0, kNever, kNotAnInteger));
  const std::string_view payload = call.args.take();
  if (call.db.find(call.key()) != nullptr || call.db.has_passed(deadline)) return call.reply.ok();
  constexpr size_t kQuicklyDecoded = 512 << 10;
  if (payload.size() > kQuicklyDecoded) TRY(call.offload(0));
  call.db.put(TRY(rdb::restore_payload(payload, call.key(), deadline, call.limits())), "restore");
  call.log_as({"RESTORE", call.key(), IntegerText(deadline == kNever ? 0 : deadline), payload,
               "REPLACE", "ABSTTL"});
  return call.reply.ok();
}

Status import_library(ServerCall& call, const Routes& routes) {
  if (routes.arriving.none()) return Error{"no slots are arriving here", "MOVED"};
  const std::string source(call.args.take());
  TRY(call.server.libraries.load({&source, 1}, Libraries::Policy::kReplace, false));
  call.count_as_change();
  call.log_as({"FUNCTION", "LOAD", "REPLACE", source});
  return call.reply.ok();
}

Status flush_slot(ServerCall& call, const Routes& routes) {
  const Slot slot = TRY(call.args.next_integer(0, kSlots - 1, {"Invalid slot"}));
  TRY(parse_flush_mode(call.args));
  if (routes.leaving.slots[slot] || routes.arriving[slot]) return Error{"The slot is being moved"};
  std::vector<std::string> keys;
  walk_slot(call, slot, SIZE_MAX, [&](std::string_view key) { keys.emplace_back(key); });
  for (const std::string& key : keys) {
    call.db.erase(key);
    call.log_as({"DEL", key});
  }
  return call.reply.ok();
}

Status cluster_settle(ServerCall& call, const Routes& /*routes*/) {
  call.server.cluster->mover.reply_when_safe(call.suspend());
  return {};
}

Status deliver(ServerCall& call, const Routes& /*routes*/) {
  return call.reply.integer(call.server.pubsub.publish(call.args[2], call.args[3]));
}

constexpr uint32_t kBetweenNodes = kAdmin | kNotInMulti | kNotInScript;

constexpr Command kCommands[] = {
    {.name = "asking",
     .arity = 1,
     .flags = kFast | kNotInScript,
     .run = in_cluster<set_flag<&Client::asking, true>>,
     .summary = "Lets the next command follow an ASK redirect."},
    {.name = "readonly",
     .arity = 1,
     .flags = kFast | kWhileLoading,
     .run = read_replica<true>,
     .summary = "Lets a replica answer this connection's reads."},
    {.name = "readwrite",
     .arity = 1,
     .flags = kFast | kWhileLoading,
     .run = read_replica<false>,
     .summary = "Undoes READONLY."},
    {.name = "cluster", .arity = -2, .summary = "Inspects a cluster."},
    {.name = "cluster|info",
     .arity = 2,
     .flags = kWhileLoading,
     .run = in_cluster<info>,
     .summary = "Says whether every slot is served."},
    {.name = "cluster|slots",
     .arity = 2,
     .flags = kWhileLoading,
     .run = in_cluster<slots>,
     .summary = "Lists the ranges of slots, with their nodes."},
    {.name = "cluster|shards",
     .arity = 2,
     .flags = kWhileLoading,
     .run = in_cluster<shards>,
     .summary = "Lists the shards, with their slots and nodes."},
    {.name = "cluster|nodes",
     .arity = 2,
     .flags = kWhileLoading,
     .run = in_cluster<nodes>,
     .summary = "Describes each node in a line."},
    {.name = "cluster|replicas",
     .arity = 3,
     .flags = kAdmin | kWhileLoading,
     .run = in_cluster<replicas>,
     .syntax = "node-id",
     .summary = "The same for a primary's replicas."},
    {.name = "cluster|slaves",
     .arity = 3,
     .flags = kAdmin | kWhileLoading,
     .run = in_cluster<replicas>,
     .syntax = "node-id",
     .summary = "The older name of CLUSTER REPLICAS."},
    {.name = "cluster|links",
     .arity = 2,
     .flags = kWhileLoading,
     .run = in_cluster<links>,
     .summary = "Returns an empty list, since there is no cluster bus."},
    {.name = "cluster|count-failure-reports",
     .arity = 3,
     .flags = kAdmin | kWhileLoading,
     .run = in_cluster<count_failure_reports>,
     .syntax = "node-id",
     .summary = "Returns 0 for a known node, since leases take the place of failure reports."},
    {.name = "cluster|myid",
     .arity = 2,
     .flags = kWhileLoading,
     .run = in_cluster<my_id>,
     .summary = "Returns this node's id."},
    {.name = "cluster|myshardid",
     .arity = 2,
     .flags = kWhileLoading,
     .run = in_cluster<my_shard_id>,
     .summary = "Returns its shard's id."},
    {.name = "cluster|savedstate",
     .arity = 2,
     .flags = kAdmin | kWhileLoading | kWhileStale,
     .run = in_cluster<saved_state>,
     .summary = "Returns the newest map and primaries that this node has seen, as JSON."},
    {.name = "cluster|keyslot",
     .arity = 3,
     .flags = kWhileLoading,
     .run = in_cluster<key_slot>,
     .syntax = "key",
     .summary = "Returns a key's slot."},
    {.name = "cluster|countkeysinslot",
     .arity = 3,
     .flags = kWalks,
     .run = in_cluster<count_keys>,
     .syntax = "slot",
     .summary = "Counts this node's keys in a slot."},
    {.name = "cluster|getkeysinslot",
     .arity = 4,
     .flags = kWalks,
     .run = in_cluster<get_keys>,
     .syntax = "slot count",
     .summary = "Lists some of them."},
    {.name = "cluster|failover",
     .arity = -2,
     .flags = kAdmin | kWhileStale | kNotInScript,
     .run = in_cluster<failover>,
     .syntax = "[FORCE | TAKEOVER]",
     .summary = "Asks that this replica take its primary's place."},
    {.name = "cluster|flushslot",
     .arity = -3,
     .flags = kAdmin | kWrite | kWholeKeyspace | kNotInScript,
     .run = in_cluster<flush_slot>,
     .syntax = "slot [ASYNC | SYNC]",
     .summary = "Deletes this node's keys in a slot, even in one that is not its own."},
    {.name = "cluster|import",
     .arity = 6,
     .flags = kBetweenNodes | kWrite | kGrows,
     .keys = kSecondKey,
     .use = {kUpdate},
     .run = import_key,
     .syntax = "key deadline payload term",
     .summary = "Between nodes: takes a key of an arriving slot."},
    {.name = "cluster|library",
     .arity = 3,
     .flags = kBetweenNodes | kWrite | kWholeKeyspace,
     .run = in_cluster<import_library>,
     .syntax = "source",
     .summary = "Between nodes: takes a library of functions with a new shard's first slots."},
    {.name = "cluster|settle",
     .arity = 2,
     .flags = kBetweenNodes,
     .run = in_cluster<cluster_settle>,
     .summary = "Between nodes: waits until the imported keys are safe."},
    {.name = "cluster|deliver",
     .arity = 4,
     .flags = kBetweenNodes | kWhileLoading,
     .run = in_cluster<deliver>,
     .syntax = "channel message",
     .summary = "Between nodes: publishes to this node's listeners."},
};

}  // namespace

Family cluster_commands() { return {"cluster", kCommands}; }

}  // namespace roarkv
