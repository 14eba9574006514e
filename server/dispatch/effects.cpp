// What the executor tells the rest of the server of commands and their changes.
#include "server/cluster/cluster.h"
#include "server/dispatch/client.h"
#include "server/dispatch/executor.h"
#include "server/node.h"

namespace roarkv {

void Executor::record(int database, Argv head, Argv tail) {
  if ((node_.log.enabled() || node_.feed.active()) && logging_) record_.add(database, head, tail);
}

// A replica passes on its primary's messages only, since its history is not its own. In a cluster,
// only a shard's channels go that way.
void Executor::relay(const Call& call) {
  if (routes_ != nullptr && !call.command.is(kShardChannels))
    return node_.cluster->broadcast.send(*routes_, call.args[1], call.args[2]);
  const bool from_primary = !decided_.empty();
  if (node_.feed.active() && logging_ && node_.follower.is_replica() == from_primary)
    messages_.add(0, call.args.all());
}

void Executor::on_change(const Change& change) {
  using enum Change::Kind;
  const bool by_command = change.kind == kValue || change.kind == kKey;
  changed_ |= by_command;
  if (change.kind == kExpired || change.kind == kEvicted) {
    record(change.database, std::array<std::string_view, 2>{"DEL", change.key});
    (change.kind == kExpired ? stats_.expired_keys : stats_.evicted_keys).add();
  } else if (change.kind == kMembersExpired) {
    std::vector<std::string_view> command{"HDEL", change.key};
    command.insert(command.end(), change.members.begin(), change.members.end());
    record(change.database, command);
    stats_.expired_members.add(change.members.size());
  }
  if (change.kind != kCreated && change.kind != kMissed) {
    stats_.changes.add();
    touch(change.database, change.key);
    if (!node_.tracking.idle()) node_.tracking.invalidate(change.key, by_command ? client_id_ : 0);
  }
  const std::string& wanted = settings_->notify_keyspace_events;
  if (!wanted.empty() && logging_) node_.pubsub.notify(change, wanted);
}

void Executor::on_replace(int database) {
  if (!std::exchange(changed_, true)) node_.tracking.invalidate_all();
  stats_.changes.add();
  const int selected = db_.index();
  db_.select(database);
  for (const RegistryBase* registry :
       std::array<const RegistryBase*, 2>{&node_.watchers, &node_.waiters.by_key()}) {
    for (const std::string& key : registry->names(database)) {
      if (db_.find(key) != nullptr) touch(database, key);
    }
  }
  db_.select(selected);
}

void Executor::touch(int database, std::string_view key) {
  if (!node_.watchers.empty()) {
    node_.watchers.for_each(database, key, [](std::atomic<bool>& broken) { broken = true; });
  }
  const auto& waiters = node_.waiters.by_key();
  if (waiters.empty() || waiters.count(database, key) == 0) return;
  const bool repeated = !awaited_keys_.empty() && awaited_keys_.back().first == database &&
                        awaited_keys_.back().second == key;
  if (!repeated) awaited_keys_.emplace_back(database, key);
}

void Executor::show_to_monitors(const Call& call, int database) {
  if (call.mode_ == Call::Mode::kRetry || !logging_) return;
  node_.monitors.show(call.command, call.args.all(), database,
                      call.client.principal != nullptr ? "lua" : call.client.profile.address);
}

void Executor::note_slow_command(const Call& call, int64_t nanoseconds) {
  // EXEC's commands have spoken for themselves.
  if (call.command.is(kRunsQueue) || !logging_) return;
  note_latency(call.command.is(kFast) ? "fast-command" : "command", nanoseconds);
  const int64_t threshold = settings_->slowlog_log_slower_than;
  if (threshold < 0 || nanoseconds / 1000 < threshold) return;
  node_.slow_commands.add(
      SlowCommand::of(call.command, call.args.all(), call.client.sender().profile, db_.now(),
                      nanoseconds / 1000),
      settings_->slowlog_max_len);
}

void Executor::note_latency(std::string_view event, int64_t nanoseconds) {
  const int64_t threshold = settings_->latency_monitor_threshold;
  const int64_t milliseconds = nanoseconds / 1'000'000;
  if (threshold != 0 && milliseconds >= threshold)
    node_.spikes.add(event, node_.clock.now(), milliseconds);
}

}  // namespace roarkv
