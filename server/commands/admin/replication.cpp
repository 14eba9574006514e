// Choosing a node's role, and waiting for its replicas.
#include "server/services/services.h"

namespace roarkv {
namespace {

Result<Endpoint> next_endpoint(Args& args) {
  const std::string host(TRY(args.next()));
  if (host.empty() || !is_one_word(host)) return Error{"Invalid master host"};
  return Endpoint{host, TRY(args.next_integer(0, UINT16_MAX, {"Invalid master port"}))};
}

// The role changes after the transaction ends, so that all of its writes have one replication id.
// The setting changes at once, because Sentinel sends CONFIG REWRITE next.
Status replicaof(ServerCall& call) {
  Services& server = call.server;
  if (server.cluster != nullptr) return Error{"REPLICAOF not allowed in cluster mode."};
  if (server.follower.is_failing_over()) return Error{"REPLICAOF not allowed while failing over."};
  const bool none =
      equals_ignoring_case(call.args[1], "NO") && equals_ignoring_case(call.args[2], "ONE");
  const std::optional<Endpoint> primary =
      none ? std::nullopt : std::optional(TRY(next_endpoint(call.args)));
  Settings settings = *server.config.get();
  const Follower::Report link = server.follower.report();
  if (primary && settings.replicaof == primary && link.state != Follower::State::kStopped &&
      !link.refuses) {
    return call.reply.status("OK Already connected to specified master");
  }
  settings.replicaof = primary;
  server.config.replace(std::move(settings));
  call.executor.refresh_settings();
  call.defer([&server, primary] { server.follower.follow(primary); });
  return call.reply.ok();
}

Status role(ServerCall& call) {
  constexpr std::string_view kStates[] = {"connect", "sync", "connected", "none"};
  const Follower::Report link = call.server.follower.report();
  const Feed::Report feed = call.server.journal.feed.report();
  Reply& reply = call.reply;
  if (link.primary) {
    reply.array(5);
    reply.field("slave").bulk(link.primary->host);
    reply.integer(link.primary->port);
    reply.bulk(kStates[static_cast<size_t>(link.state)]);
    return reply.integer(link.state == Follower::State::kConnected
                             ? static_cast<int64_t>(link.foreign_offset.value_or(feed.end.offset))
                             : -1);
  }
  reply.array(3);
  reply.field("master").integer(static_cast<int64_t>(feed.end.offset));
  reply.array(std::ranges::count(feed.replicas, true, &Replica::online));
  for (const Replica& replica : feed.replicas) {
    if (replica.online)
      reply.bulks(
          std::array{replica.address, std::to_string(replica.port), std::to_string(replica.held)});
  }
  return {};
}

Result<Time> next_deadline(ServerCall& call) {
  const Time timeout = TRY(call.args.next_integer({"timeout is not an integer or out of range"}));
  if (timeout < 0) return Error{"timeout is negative"};
  return timeout == 0 || timeout >= kNever - call.db.now() ? kNever : call.db.now() + timeout;
}

// A WAIT, or a WAITAOF, for all that had been written when it began.
struct WriteWait {
  // False, with no reply, if it should wait further.
  bool try_to_answer(Reply& reply, bool is_out_of_time) const {
    const bool is_synced = journal.log.enabled() && !journal.log_needs_snapshot() &&
                           journal.log.synced() >= log_offset;
    // A replica with no log reports a synced offset of 0, which must not count as offset 0 of the
    // feed.
    const auto holders = static_cast<int64_t>(
        for_disk ? journal.feed.count_at(&Replica::synced, std::max<uint64_t>(feed_offset, 1))
                 : journal.feed.count_at(&Replica::held, feed_offset));
    if (!is_out_of_time && (is_synced < wants_local || holders < wanted_replicas)) return false;
    if (for_disk) reply.array(2), reply.integer(is_synced);
    reply.integer(holders);
    return true;
  }

  const Journal& journal;
  bool for_disk;
  bool wants_local;
  int64_t wanted_replicas;
  uint64_t feed_offset = journal.feed.offset();
  uint64_t log_offset = journal.log.appended();
};

template <bool kForDisk>
Status wait(ServerCall& call) {
  Services& server = call.server;
  const bool local =
      kForDisk &&
      TRY(call.args.next_integer(0, 1, {"value is out of range, value must between 0 and 1"})) == 1;
  const WriteWait wait{server.journal, kForDisk, local, TRY(call.args.next_integer())};
  const Time deadline = TRY(next_deadline(call));
  if (server.role.is_replica)
    return fail("{} cannot be used with replica instances.", to_upper(call.command.name));
  if (local && !server.journal.log.enabled())
    return Error{"WAITAOF cannot be used when numlocal is set but appendonly is disabled."};
  if (wait.try_to_answer(call.reply, !call.can_wait())) return {};

  const std::shared_ptr<Suspension> suspension = call.suspend();
  suspension->needs_live_client = deadline == kNever;
  server.journal.replica_waits.add(
      [&server, wait, deadline, suspension, demotions = server.journal.in_sync.demotions()] {
        if (server.journal.in_sync.demotions() != demotions)
          suspension->finish([](Reply&) { return kRoleChanged; });
        const bool answered = suspension->claim([&](Reply& reply) {
          return wait.try_to_answer(reply, server.clock.now() >= deadline);
        });
        if (answered) suspension->deliver(0, false);
        return suspension->ended();
      });
  return {};
}

Status check_target(const Feed::Report& feed, const std::optional<Endpoint>& target) {
  if (feed.replicas.empty()) return Error{"FAILOVER requires connected replicas."};
  const bool known = !target || std::ranges::any_of(feed.replicas, [&](const Replica& replica) {
    return replica.online && Endpoint{replica.address, replica.port} == target;
  });
  return known ? Status() : Error{"FAILOVER target HOST and PORT is not a replica."};
}

Status failover(ServerCall& call) {
  if (call.server.cluster != nullptr) return Error{"FAILOVER not allowed in cluster mode."};
  Follower& follower = call.server.follower;
  if (call.args.left() == 1 && call.args.accept("ABORT")) {
    if (!follower.is_failing_over()) return Error{"No failover in progress."};
    call.defer([&follower] { follower.abort_failover(); });
    return call.reply.ok();
  }
  Follower::Failover plan;
  while (!call.args.done()) {
    if (call.args.accept("TO")) {
      plan.target = TRY(next_endpoint(call.args));
    } else if (call.args.accept("TIMEOUT")) {
      plan.deadline = TRY(next_deadline(call));
      if (plan.deadline == kNever) return Error{"FAILOVER timeout must be greater than 0"};
    } else if (!call.args.accept_flag({{"FORCE", &plan.force}})) {
      return kSyntaxError;
    }
  }
  if (follower.is_failing_over()) return Error{"FAILOVER already in progress."};
  if (call.server.role.is_replica) return Error{"FAILOVER is not valid when server is a replica."};
  TRY(check_target(call.server.journal.feed.report(), plan.target));
  if (plan.force && (!plan.target || plan.deadline == kNever))
    return Error{"FAILOVER with force option requires both a timeout and target HOST and IP."};
  follower.begin_failover(std::move(plan));
  return call.reply.ok();
}

constexpr uint32_t kChangesRole = kAdmin | kWholeKeyspace | kWhileStale | kNotInScript;

constexpr Command kCommands[] = {
    {.name = "replicaof",
     .arity = 3,
     .flags = kChangesRole,
     .run = replicaof,
     .syntax = "<host port | NO ONE>",
     .summary = "Follows a primary, which may be Redis or Valkey, or becomes one."},
    {.name = "slaveof",
     .arity = 3,
     .flags = kChangesRole,
     .run = replicaof,
     .syntax = "<host port | NO ONE>",
     .summary = "The older name of REPLICAOF."},
    {.name = "failover",
     .arity = -1,
     .flags = kChangesRole,
     .run = failover,
     .syntax = "[TO host port [FORCE]] [ABORT] [TIMEOUT milliseconds]",
     .summary = "Holds writes until a replica has them all, and changes places with it."},
    {.name = "role",
     .arity = 1,
     .flags = kAdmin | kFast | kWhileLoading | kNotInScript,
     .run = role,
     .summary = "Says whether this is a primary or a replica, and how far it is."},
    {.name = "wait",
     .arity = 3,
     .flags = kBlocking,
     .run = wait<false>,
     .syntax = "numreplicas timeout",
     .summary = "Waits until replicas hold the writes so far."},
    {.name = "waitaof",
     .arity = 4,
     .flags = kBlocking,
     .run = wait<true>,
     .syntax = "numlocal numreplicas timeout",
     .summary = "Waits until the writes so far are on disk, here or at replicas."},
};

}  // namespace

Family replication_commands() { return {"server", kCommands}; }

}  // namespace roarkv
