#include "server/cluster/cluster.h"

#include "core/base/messages.h"
#include "core/keyspace/locks.h"
#include "persistence/whole_file.h"
#include "server/base/digest.h"
#include "server/cluster/election.h"
#include "server/cluster/records.h"
#include "server/replication/follower.h"

namespace roarkv {
namespace {

using namespace std::chrono_literals;

constexpr const char* kIdentityFile = "node.roarkv";
constexpr size_t kIdDigits = 40;

Result<std::string> read_or_make_identity(Folder& folder) {
  std::optional<std::string> text = TRY(read_whole_file(folder, kIdentityFile));
  if (!text)
    TRY(write_whole_file(folder, kIdentityFile, text.emplace(random_hex(kIdDigits) + '\n')));
  std::string id = std::move(*text);
  id.erase(std::min(id.find_first_not_of("0123456789abcdef"), id.size()));
  if (id.size() != kIdDigits) return fail("{} does not hold a node's id", kIdentityFile);
  return id;
}

Endpoint own_address(const Settings& settings, const Etcd& etcd) {
  std::string host = settings.cluster_announce_ip;
  if (host.empty()) host = settings.bind.front().substr(settings.bind.front().starts_with('-'));
  if (host.ends_with('*') || host == "0.0.0.0" || host == "::") host = etcd.local_address();
  return {host, settings.cluster_announce_port != 0 ? settings.cluster_announce_port
                                                    : settings.port_for_peers()};
}

}  // namespace

Cluster::Cluster(const ExecutionContext& context, Folder& folder, Follower& follower,
                 const Libraries& libraries, const Settings& settings)
    : mover(
          context, libraries, [this] { return routes(); }, settings),
      broadcast(context.config),
      rollback_guard(folder),
      context_(context),
      journal_(context.journal),
      folder_(folder),
      follower_(follower),
      etcd_(settings, [this] { return !thread_.woken(); }),
      lease_(settings, [this] { thread_.wake(); }) {}

Status Cluster::identify() {
  routes_ = std::make_shared<Routes>(Topology(), TRY(read_or_make_identity(folder_)), 0);
  current_ = routes_.get();
  message::info("This is cluster node {}", routes_->self);
  return rollback_guard.load(routes_->self);
}

void Cluster::start() {
  lease_.start();
  mover.start();
  thread_.start([this] {
    const Status status = step();
    if (thread_.woken()) return 0ms;
    const std::lock_guard lock(mutex_);
    if (!status.ok() && error_.empty()) message::warn("Cannot use {}", status.message());
    error_ = status.message();
    return status.ok() ? 0ms : 100ms;
  });
}

void Cluster::stop() {
  thread_.stop();
  mover.stop();
  broadcast.keep_only({});
  lease_.stop();
}

std::shared_ptr<const Routes> Cluster::routes() const {
  const std::lock_guard lock(mutex_);
  return routes_;
}

bool Cluster::is_unrecorded(const Replica& replica) const {
  const std::shared_ptr<const Routes> now = routes();
  return !replica.in_sync && now->is_primary && now->shard->find(replica.name) != nullptr;
}

void Cluster::request_failover(int64_t term, bool force) {
  const std::lock_guard lock(mutex_);
  failover_term_ = term;
  force_ = force;
  thread_.wake();
}

std::string Cluster::error() const {
  const std::lock_guard lock(mutex_);
  return error_;
}

Status Cluster::step() {
  const int64_t lease = lease_.id();
  const Etcd::Listing listing = TRY(etcd_.list());
  adopt(rollback_guard.admit(TRY(read_topology(listing))), lease);
  TRY(rollback_guard.publish(etcd_, lease_, routes()->topology));
  if (const std::lock_guard lock(mutex_); !std::exchange(error_, "").empty())
    message::info("etcd answers again");

  const std::shared_ptr<const Routes> now = routes();
  if (lease != 0 && TRY(announce(*now, lease)) && now->shard != nullptr) {
    if (now->shard->primary() == nullptr) TRY(claim_leadership(*now));
    if (now->is_primary) TRY(record_in_sync_set(*now));
    if (const Member* successor = now->is_primary ? find_successor(*now->shard) : nullptr)
      step_down_for(*successor);
  }
  // The timeout makes the node read again even if the etcd member stops answering.
  etcd_.watch(listing.revision, context_.config.get()->cluster_lease * 1000);
  return {};
}

void Cluster::adopt(Topology topology, int64_t lease) {
  const std::shared_ptr<const Routes> before = routes();
  if (std::exchange(adopted_lease_, lease) == lease && topology == before->topology) return;
  const auto after = std::make_shared<const Routes>(std::move(topology), before->self, lease);
  {
    Locks locks(context_.keyspace);
    locks.want_everything();
    const std::lock_guard gate(locks);
    redirect_clients(*after);
    after->is_halted() ? halt(*before) : assume_role(*before, *after);
    const std::lock_guard lock(mutex_);
    routes_ = after;
    current_ = after.get();
  }
  mover.on_new_routes();
  broadcast.keep_only(after->topology);
}

// A replica with no primary changes none of its data, even by expiry. A primary also gives up its
// lease, so that its shard goes on only after an ordinary election.
void Cluster::halt(const Routes& before) {
  if (before.is_primary) lease_.give_up();
  if (!before.is_halted()) follower_.follow_in_shard({}, std::nullopt);
}

void Cluster::assume_role(const Routes& before, const Routes& routes) {
  if (routes.shard == nullptr) {
    // Leaving the shard does not bring lost writes back. So the completeness is kept, in case the
    // node joins the shard again.
    const Completeness completeness = journal_.provenance.completeness();
    if (context_.role.is_replica || before.shard != nullptr) follower_.lead(new_history_id());
    journal_.provenance.limit_to(completeness);
  } else if (routes.is_primary) {
    const Leadership& leadership = routes.shard->leadership;
    std::set<std::string> members;
    for (const Member& member : routes.shard->members) members.insert(member.id);
    journal_.in_sync.set_members(std::move(members));
    if (!before.is_primary || before.shard->leadership.term != leadership.term) {
      follower_.lead(history_id(*routes.shard, journal_.feed.offset()),
                     leadership.in_sync.value_or(InSyncSet()));
    } else if (before.shard->leadership.revision != leadership.revision) {
      journal_.in_sync.on_recorded(leadership.in_sync.value_or(InSyncSet()));
    }
  } else {
    const Member* primary = routes.shard->primary();
    const std::optional<Endpoint> address = primary != nullptr && primary->id != routes.self
                                                ? std::optional(primary->address)
                                                : std::nullopt;
    if (!context_.role.is_replica || follower_.report().primary != address)
      follower_.follow_in_shard(routes.shard->id, address);
    if (primary == nullptr) keys_ = context_.keyspace.key_count();
  }
}

// Redirects blocked clients whose keys this node no longer serves. Disconnects subscribers of shard
// channels whose slots have moved, so that they subscribe again at the new owner.
void Cluster::redirect_clients(const Routes& routes) {
  context_.blocked.by_key().for_each_matching(
      [&](std::string_view key) { return !routes.is_primary || !routes.stable[slot_of(key)]; },
      [&](std::string_view key, Waiter& waiter) {
        const Slot slot = slot_of(key);
        const bool only_reads = !waiter.retry.command().is(kWrite) && routes.stable[slot];
        if (!only_reads && !(routes.is_primary && routes.arriving[slot]))
          waiter.suspension->finish([&](Reply&) { return routes.moved(slot); });
      });
  context_.pubsub.subscribers(ChannelKind::kShard)
      .for_each_matching(
          [&](std::string_view channel) {
            return routes.shard == nullptr || !routes.shard->slots[slot_of(channel)];
          },
          [](std::string_view, Mailbox& listener) { listener.hang_up(); });
}

// Writes this node's presence to etcd if it has changed. Returns true if etcd was already current.
Result<bool> Cluster::announce(const Routes& routes, int64_t lease) {
  const auto found = routes.topology.presences.find(routes.self);
  const Presence stored = found != routes.topology.presences.end() ? found->second : Presence();
  // An earlier process with this node's id may still be writing until its lease expires.
  if (stored.lease != 0 && stored.lease != lease) return false;

  Presence presence = stored;
  presence.lease = lease;
  if (stored.lease == 0) presence.address = own_address(*context_.config.get(), etcd_);
  if (routes.shard != nullptr && routes.shard->primary() == nullptr) {
    presence.reported_term = routes.shard->leadership.term;
    presence.rank = rank_of(*routes.shard, journal_.feed.report());
    presence.completeness = journal_.provenance.completeness();
    presence.keys = keys_;
    presence.logs = journal_.log.enabled();
    presence.log_fails = log_fails_;
  }
  {
    const std::lock_guard lock(mutex_);
    presence.failover_term = failover_term_;
    presence.force = force_;
  }
  if (presence == stored) return true;
  TRY(write_presence(etcd_, routes.self, presence));
  return false;
}

// The role changes only when the new record is read back from etcd, so a lost reply does no harm.
Status Cluster::claim_leadership(const Routes& routes) {
  const std::optional<Leadership> leadership = elect(*routes.shard);
  if (!leadership || leadership->node != routes.self) return {};
  return write_leadership(etcd_, routes.topology, *routes.shard, *leadership).status();
}

// This record makes a failover safe. The lease does not, since etcd has been known to end leases
// early. A replica stops acknowledging before it takes part in an election. The old primary can go
// on without that replica only by rewriting this record, which fails once the winner has replaced
// it.
Status Cluster::record_in_sync_set(const Routes& routes) {
  Leadership leadership = routes.shard->leadership;
  leadership.in_sync = journal_.in_sync.submit();
  if (!leadership.in_sync) return {};
  ++leadership.amendments;
  if (TRY(write_leadership(etcd_, routes.topology, *routes.shard, leadership))) {
    message::info("{} of {} replicas are in sync", leadership.in_sync->replicas.size(),
                  routes.shard->members.size() - 1);
  }
  return {};
}

// Returns an in-sync replica with a new failover request, or any in-sync replica if this node
// cannot write its log. Null if there is none.
const Member* Cluster::find_successor(const ClusterShard& shard) {
  for (const Member& member : shard.members) {
    if (!member.presence || member.id == shard.leadership.node || !shard.is_in_sync(member.id))
      continue;
    if (log_fails_) return &member;
    if (member.presence->failover_term != shard.leadership.term ||
        member.presence->revision <= answered_failover_request_)
      continue;
    answered_failover_request_ = member.presence->revision;
    return &member;
  }
  return nullptr;
}

// Pauses writes until the successor has caught up, and then gives up the lease to start an
// election. Among members of equal rank, the election prefers the one that requested the failover.
void Cluster::step_down_for(const Member& successor) {
  const auto successor_caught_up = [&] {
    const Feed::Report feed = journal_.feed.report();
    return std::ranges::any_of(feed.replicas, [&](const Replica& replica) {
      return replica.name == successor.id && feed.is_caught_up(replica);
    });
  };
  context_.pause.begin_between_commands(Pause::kWrites, context_.keyspace);
  const Time deadline = context_.clock.now() + context_.config.get()->cluster_lease * 1000;
  journal_.replica_waits.block_until([&] {
    return successor_caught_up() || context_.clock.now() >= deadline || thread_.stopping();
  });
  const bool has_no_log = log_fails_ || journal_.has_unsaved_full_sync();
  if (successor_caught_up() && (has_no_log || journal_.wait_until_safe().ok())) {
    message::info("Handing the shard over to node {}", successor.id);
    std::this_thread::sleep_for(20ms);  // For the replies to the last writes.
    lease_.give_up();
    adopt(routes()->topology, 0);
  } else {
    message::warn("Node {} has not caught up, so this stays the primary", successor.id);
  }
  context_.pause.end(Pause::kWrites);
}

}  // namespace roarkv
