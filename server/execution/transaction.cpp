#include "server/execution/transaction.h"

namespace roarkv {
namespace {

// Of the events that can happen to a table.
bool only_adds(std::string_view event) {
  return event == "rt.track" || event == "rt.set" || event == "rt.load";
}

}  // namespace

Transaction::Transaction(const ExecutionContext& shared, ServeBlocked serve_blocked)
    : context(shared),
      stats(shared.stats.add_thread()),
      locks(shared.keyspace),
      db(shared.keyspace, locks, shared.clock, *this, stats),
      serve_blocked_(std::move(serve_blocked)) {}

void Transaction::record(int database, Argv head, Argv tail) {
  if (context.journal.wants_records() && !suppressed_) record_.add(database, head, tail);
}

void Transaction::relay(Argv command) {
  if (context.journal.feed.active() && !suppressed_) messages_.add(0, command);
}

bool Transaction::commit(std::string_view frame) {
  // On a replica, all but its primary's own commands is local: so is serving blocked clients.
  const bool is_replica = context.role.is_replica.load(std::memory_order_relaxed);
  if (is_replica && db.is_replaying()) append(frame);
  // Serving one client can add keys to the list.
  while (!awaited_keys_.empty() && !suppressed_) {
    const auto [database, key] = std::move(awaited_keys_.front());
    awaited_keys_.pop_front();
    serve_blocked_(database, key);
  }
  const bool recorded = !record_.empty();
  if (!is_replica) [[likely]] {
    append(frame);
  } else if (recorded) {
    stamp(journal_.append_local(record_));
  }
  for (const auto& waiter : served_)
    waiter->suspension->deliver(locks.version(), recorded && waiter->retry.command().is(kWrite));
  served_.clear();
  for (const auto& action : deferred_) action();
  deferred_.clear();
  return recorded;
}

inline void Transaction::append(std::string_view frame) {
  if (!record_.empty() || !frame.empty() || !messages_.empty())
    stamp(journal_.append(record_, messages_, frame));
}

void Transaction::suppress_effects() {
  suppressed_ = true;
  record_.clear();
  messages_.clear();
  deferred_.clear();
}

void Transaction::note_latency(std::string_view event, int64_t nanoseconds) {
  const int64_t threshold = settings->latency_monitor_threshold;
  const int64_t milliseconds = nanoseconds / 1'000'000;
  if (threshold != 0 && milliseconds >= threshold)
    context.stats.spikes.add(event, context.clock.now(), milliseconds);
}

void Transaction::on_change(const Change& change) {
  using enum Change::Kind;
  const bool by_command = change.kind == kValue || change.kind == kKey;
  changed |= by_command;
  if (change.kind == kExpired || change.kind == kEvicted) {
    record(change.database, std::array<std::string_view, 2>{"DEL", change.key});
    (change.kind == kExpired ? stats.expired_keys : stats.evicted_keys).add();
  } else if (change.kind == kMembersExpired) {
    std::vector<std::string_view> command{"HDEL", change.key};
    command.insert(command.end(), change.members.begin(), change.members.end());
    record(change.database, command);
    stats.expired_members.add(change.members.size());
  } else if (change.kind == kTrimmed) {
    record(change.database, std::array<std::string_view, 2>{"RT.TRIM", change.key},
           std::vector<std::string_view>(change.members.begin(), change.members.end()));
  }
  if (change.kind != kCreated && change.kind != kMissed) {
    stats.changes.add();
    if (change.type == Type::kTable && !only_adds(change.event)) context.sealing.note_erasure();
    touch(change.database, change.key);
    if (!context.tracking.idle())
      context.tracking.invalidate(change.key, by_command ? client_id : 0);
  }
  const std::string& wanted = settings->notify_keyspace_events;
  if (!wanted.empty() && !suppressed_) context.pubsub.notify(change, wanted);
}

void Transaction::on_replace(int database) {
  if (!std::exchange(changed, true)) context.tracking.invalidate_all();
  stats.changes.add();
  context.sealing.note_erasure();
  const int selected = db.index();
  db.select(database);
  for (const RegistryBase* registry :
       std::array<const RegistryBase*, 2>{&context.watchers, &context.blocked.by_key()}) {
    for (const std::string& key : registry->names(database)) {
      if (db.find(key) != nullptr) touch(database, key);
    }
  }
  db.select(selected);
}

void Transaction::touch(int database, std::string_view key) {
  if (!context.watchers.empty()) {
    context.watchers.for_each(database, key, [](std::atomic<bool>& broken) { broken = true; });
  }
  wake(database, key);
}

void Transaction::wake(int database, std::string_view key) {
  const auto& waiters = context.blocked.by_key();
  if (waiters.empty() || waiters.count(database, key) == 0) return;
  const bool repeated = !awaited_keys_.empty() && awaited_keys_.back().first == database &&
                        awaited_keys_.back().second == key;
  if (!repeated) awaited_keys_.emplace_back(database, key);
}

}  // namespace roarkv
