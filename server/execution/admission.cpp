#include "server/execution/admission.h"

namespace roarkv {
namespace {

constexpr Error kOutOfMemory{"command not allowed when used memory > 'maxmemory'.", "OOM"};

// A script does what it likes, so only its flags say whether it may write.
bool may_write(const Command& command) {
  return command.is(kWrite) || (command.is(kRunsScript) && !command.is(kRead));
}

uint32_t flags_of(const Client& client, const Request& request) {
  uint32_t flags = 0;
  client.for_each_part(*request.command, request.argv,
                       [&](const Command& part, Argv) { flags |= part.flags; });
  return flags;
}

}  // namespace

Status Admission::admit(Client& client, const Request& request) {
  if (request.command == nullptr) return context_.client_commands.explain(request.argv);
  const KnownCommand& command = *request.command;
  if (!client.authenticated && !command.is(kBeforeAuth))
    return Error{"Authentication required.", "NOAUTH"};
  if (client.multi && command.is(kNotInMulti))
    return Error{"Command not allowed inside a transaction"};
  TRY(authorize(client, command, request.argv, client.multi ? "multi" : "toplevel"));
  if (client.subscribed && client.protocol == Protocol::kResp2 && !command.is(kWhileSubscribed)) {
    return fail(
        "Can't execute '{}': only (P|S)SUBSCRIBE / (P|S)UNSUBSCRIBE / PING / QUIT / RESET are "
        "allowed in this context",
        command.name);
  }
  if (context_.role.is_loading.load(std::memory_order_acquire) && !command.is(kWhileLoading)) {
    return Error{"Redis is loading the dataset in memory", "LOADING"};
  }
  // This comes before routing, because a client that is redirected would run the script elsewhere.
  if (command.is(kRunsScript) && client.expects_debugger)
    return Error{"There is no Lua debugger, so the script was not run. See SCRIPT DEBUG NO"};
  if (router_ != nullptr) TRY(router_->route(client, request));
  if (context_.role.is_replica) TRY(admit_to_replica(client, request));
  return command.is(kWrite | kRunsQueue | kRunsScript) ? admit_writes_of(client, request)
                                                       : Status();
}

Status Admission::admit_to_replica(const Client& client, const Request& request) const {
  if (client.follows_redirects && router_ == nullptr && settings_->replicaof) {
    const uint32_t for_primary = client.reads_replica ? kWrite : kWrite | kRead;
    if ((flags_of(client, request) & for_primary) != 0)
      return fail_as("REDIRECT", "{}:{}", settings_->replicaof->host, settings_->replicaof->port);
  }
  if (!settings_->replica_serve_stale_data && !context_.role.is_linked &&
      !request.command->is(kWhileLoading | kWhileStale)) {
    return Error{"Link with MASTER is down and replica-serve-stale-data is set to 'no'.",
                 "MASTERDOWN"};
  }
  return {};
}

Status Admission::admit_writes_of(const Client& client, const Request& request) const {
  if (out_of_memory_ && context_.keyspace.stalled()) return context_.busy_error();
  const uint32_t flags = flags_of(client, request);
  if ((flags & kWrite) == 0) return {};
  const bool is_exempt = out_of_memory_ && router_ != nullptr && router_->must_take(request);
  return admit_write((flags & kGrows) != 0 && !is_exempt);
}

Status Admission::admit_write_to_replica(bool grows) const {
  // Cluster clients retry after CLUSTERDOWN, but not after READONLY.
  if (router_ != nullptr && !router_->follows_a_primary())
    return Error{"The cluster is down", "CLUSTERDOWN"};
  if (router_ != nullptr || settings_->replica_read_only)
    return Error{"You can't write against a read only replica.", "READONLY"};
  // A replica evicts nothing.
  if (grows && settings_->maxmemory != 0 && context_.keyspace.memory_usage() > settings_->maxmemory)
    return kOutOfMemory;
  return check_disk();
}

Status Admission::admit_write(bool grows) const {
  if (context_.role.is_replica) return admit_write_to_replica(grows);
  if (router_ != nullptr && !router_->holds_lease())
    return Error{"This node cannot renew its lease in etcd", "CLUSTERDOWN"};
  if (!has_enough_replicas()) return Error{"Not enough good replicas to write.", "NOREPLICAS"};
  TRY(context_.journal.in_sync.admit_write());
  if (grows && out_of_memory_) return kOutOfMemory;
  return check_disk();
}

Status Admission::check_disk() const {
  if (context_.journal.log.failed())
    return fail_as("MISCONF", "Errors writing to the log: {}", context_.journal.log.failure());
  if (context_.saver.fails_the_log()) {
    return Error{
        "The log needs a snapshot to start from, and snapshots are failing. See the server's "
        "messages.",
        "MISCONF"};
  }
  if (context_.saver.failing() && !settings_->appendonly &&
      settings_->stop_writes_on_bgsave_error && !settings_->save.empty()) {
    return Error{
        "Snapshots are failing and the log is off, so writes are refused. See the server's "
        "messages, or stop-writes-on-bgsave-error.",
        "MISCONF"};
  }
  return {};
}

bool Admission::has_enough_replicas() const {
  if (context_.journal.feed.online_count() < settings_->sync_replicas.value_or(0)) return false;
  const Time lag = settings_->min_replicas_max_lag * 1000;
  return settings_->min_replicas_to_write == 0 || lag == 0 ||
         std::cmp_greater_equal(context_.journal.feed.count_heard_since(context_.clock.now() - lag),
                                settings_->min_replicas_to_write);
}

Status Admission::check_rights(Client& client, const KnownCommand& command, Argv argv,
                               std::string_view place) {
  if (!client.refresh_user(context_.users)) return Error{"The user has been deleted", "NOPERM"};
  const std::optional<Denial> denial = client.user->check(command, argv);
  if (!denial) return {};
  const Time now = context_.clock.now();
  client.publish(now);
  context_.denials.add({*denial, place, client.user->name, client.profile.line(now), now},
                       settings_->acllog_max_len);
  return Error{denial->explain(client.user->name, false), "NOPERM"};
}

bool Admission::hold_if_paused(Client& client, const Request& request) const {
  if (client.is_replica()) return false;  // Replies may be waiting for its acknowledgements.
  bool held = context_.pause.scope() == Pause::kEverything;
  client.for_each_part(*request.command, request.argv, [&](const Command& part, Argv) {
    held |= may_write(part) || part.is(kRelayed);
  });
  if (!held) return false;
  auto suspension = std::make_shared<Suspension>(client.mailbox, client.protocol);
  if (!context_.pause.hold(suspension)) return false;
  client.suspension = std::move(suspension);
  return true;
}

}  // namespace roarkv
