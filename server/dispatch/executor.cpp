#include "server/dispatch/executor.h"

#include "server/dispatch/client.h"
#include "server/node.h"

namespace roarkv {
namespace {

// Visits the command, or for EXEC the queued commands.
void for_each_part(const Client& client, const KnownCommand& command, Argv argv,
                   const auto& visit) {
  if (!command.is(kRunsQueue) || !client.transaction) return visit(command, argv);
  for (const StoredCommand& queued : client.transaction->commands)
    visit(queued.command(), queued.argv());
}

bool writes(const Client& client, const Request& request) {
  bool any = false;
  for_each_part(client, *request.command, request.argv,
                [&](const Command& part, Argv) { any |= part.is(kWrite); });
  return any;
}

// A web page can make a browser post to this port, and the body must not be run as commands.
bool looks_like_http(Argv argv) {
  return equals_ignoring_case(argv[0], "post") || equals_ignoring_case(argv[0], "host:");
}

void enqueue(Client& client, const Request& request) {
  Transaction& transaction = *client.transaction;
  for (const std::string_view word : request.argv)
    transaction.bytes += sizeof(std::string) + word.size();
  transaction.commands.emplace_back(
      *request.command, std::vector<std::string>(request.argv.begin(), request.argv.end()));
  Reply(client.output, client.protocol).raw("+QUEUED\r\n");
}

}  // namespace

Executor::Executor(Node& node)
    : node_(node),
      stats_(node.stats.add_thread()),
      settings_(node.config.get()),
      locks_(node.keyspace),
      db_(node.keyspace, locks_, node.clock, *this, stats_) {}

void Executor::refresh_settings() { node_.config.refresh(settings_); }

Request Executor::prepare(Argv argv) const {
  const KnownCommand* command = node_.commands.resolve(argv);
  return {argv, command, command != nullptr && command->keys.first == 1 ? hash_bytes(argv[1]) : 0};
}

void Executor::execute(Client& client, const Request& request) {
  if (const Status refusal = admit(client, request); !refusal.ok()) [[unlikely]] {
    return refuse(client, request, refusal);
  }
  if (client.transaction && !request.command->is(kNotQueued)) return enqueue(client, request);

  lock(client, request);
  const size_t position = client.output.size();
  Reply reply(client.output, client.protocol);
  Call call(*this, db_, client, *request.command, request.argv, reply, Call::Mode::kDirect);
  const bool succeeded = run(call).ok();
  db_.remember_hash({}, 0);
  if (commit() && succeeded && !request.command->is(kRead) && client.suspension == nullptr) {
    client.write_replies.emplace_back(position, client.output.size());
  }
  if (request.command->is(kRead | kWrite | kRunsQueue)) {
    const bool saw_any_shard = locks_.holds_everything() || request.command->is(kWalks);
    client.log_offset =
        std::max(client.log_offset, saw_any_shard ? node_.log.appended() : locks_.version());
  }
  locks_.unlock();
}

Status Executor::admit(const Client& client, const Request& request) const {
  if (request.command == nullptr) return node_.commands.explain(request.argv);
  const KnownCommand& command = *request.command;
  if (!client.authenticated && !command.is(kBeforeAuth))
    return Error{"Authentication required.", "NOAUTH"};
  if (client.transaction && command.is(kNotInMulti))
    return Error{"Command not allowed inside a transaction"};
  if (client.subscribed && client.protocol == Protocol::kResp2 && !command.is(kWhileSubscribed)) {
    return fail(
        "Can't execute '{}': only (P|S)SUBSCRIBE / (P|S)UNSUBSCRIBE / PING / QUIT / RESET are "
        "allowed in this context",
        command.name);
  }
  if (node_.loading.load(std::memory_order_acquire) && !command.is(kWhileLoading)) {
    return Error{"Redis is loading the dataset in memory", "LOADING"};
  }
  if (node_.log.failed() && writes(client, request)) {
    return fail_as("MISCONF", "Errors writing to the log: {}", node_.log.failure());
  }
  return {};
}

void Executor::refuse(Client& client, const Request& request, const Status& reason) {
  Reply reply(client.output, client.protocol);
  if (looks_like_http(request.argv)) {
    client.closing = true;
  } else if (request.command != nullptr && request.command->is(kRunsQueue) && client.transaction) {
    client.transaction.reset();
    client.unwatch();
    reply.error("EXECABORT", fmt::format("Transaction discarded because of: {} {}", reason.code(),
                                         reason.message()));
  } else {
    if (client.transaction) client.transaction->refused = true;
    reply.error(reason.code(), reason.message());
  }
  stats_.errors.add();
}

void Executor::lock(const Client& client, const Request& request) {
  const KnownCommand& command = *request.command;
  if (command.is(kWrite | kRunsQueue)) node_.saver.wait_for_room();
  if (command.keys.first == 1) db_.remember_hash(request.argv[1], request.key_hash);
  if (command.keys.is_first_only() && !command.is(kWholeKeyspace)) {
    locks_.want_shard(shard_of(request.key_hash));
  } else {
    want_keys(client, command, request.argv);
  }
  locks_.lock();
  // Serving a BLMOVE writes to a key that this command never named, and locks cannot be widened.
  if (node_.waiters.any_move() && feeds_a_mover(client, command, request.argv)) [[unlikely]] {
    locks_.unlock();
    locks_.want_everything();
    locks_.lock();
  }
  db_.select(client.database);
  db_.thaw();
}

void Executor::want_keys(const Client& client, const KnownCommand& command, Argv argv) {
  const auto want = [&](std::string_view key) { locks_.want_shard(shard_of(hash_bytes(key))); };
  const uint32_t needs_gate = command.is(kRunsQueue) ? kWholeKeyspace | kWalks : kWholeKeyspace;
  for_each_part(client, command, argv, [&](const Command& part, Argv words) {
    if (part.is(needs_gate) || (part.keys.reaches_any != nullptr && part.keys.reaches_any(words))) {
      locks_.want_everything();
    }
    part.keys.for_each(words, [&](size_t position) { want(words[position]); });
  });
  if (!command.is(kRunsQueue)) return;
  for (const auto& [watched, ticket] : client.watches) want(watched.second);
}

bool Executor::feeds_a_mover(const Client& client, const KnownCommand& command, Argv argv) const {
  if (locks_.holds_everything()) return false;
  bool found = false;
  for_each_part(client, command, argv, [&](const Command& part, Argv words) {
    if (!part.is(kWrite)) return;
    part.keys.for_each(
        words, [&](size_t position) { found |= node_.waiters.moves_from(words[position]); });
  });
  return found;
}

Status Executor::run(Call& call) {
  const bool outer_changed = std::exchange(changed_, false);
  const int database = db_.index();
  const size_t position = call.reply.position();
  db_.count_lookups(call.command.is(kRead));
  Status status = call.command.run(call);
  db_.settle(status.ok());
  db_.count_lookups(false);
  if (!status.ok()) [[unlikely]] {
    reply_failure(call.reply, position, status);
    stats_.errors.add();
  } else if (changed_ && !call.logged_) {
    record(database, call.args.all());
  }
  changed_ = outer_changed;
  stats_.commands.add();
  return status;
}

Status Executor::run_nested(Client& client, const KnownCommand& command, Argv argv, Reply& reply) {
  Call call(*this, db_, client, command, argv, reply, Call::Mode::kAtomic);
  return run(call);
}

Status Executor::replay(Client& client, Argv command) {
  const std::optional<Time> time =
      command.size() > 2 && command[0] == kTimeMark ? parse_integer(command[1]) : std::nullopt;
  const Request request = prepare(command.subspan(time ? 2 : 0));
  if (request.command == nullptr) return node_.commands.explain(request.argv);
  if (!request.command->is(kRead | kWrite))
    return fail("{} does not belong in a log", request.command->name);
  if (client.database >= db_.database_count()) {
    return fail("it uses database {}, but `databases` is {}", client.database,
                db_.database_count());
  }
  replaying_ = true;
  db_.stop_expiring();
  lock(client, request);
  if (time) db_.freeze_at(*time);
  Reply reply(client.output, client.protocol);
  Status status = run_nested(client, *request.command, request.argv, reply);
  db_.remember_hash({}, 0);
  locks_.unlock();
  client.output.clear();
  return status;
}

void Executor::serve_waiters() {
  Client stand_in;
  // Serving one client can add keys to the list.
  while (!awaited_keys_.empty()) {
    const auto [database, key] = std::move(awaited_keys_.front());
    awaited_keys_.pop_front();
    db_.select(database);
    uint64_t cursor = 0;
    while (const std::shared_ptr<Waiter> waiter =
               node_.waiters.by_key().next(database, key, cursor)) {
      const Entry* entry = db_.find(key);
      if ((entry == nullptr || entry->type() != waiter->type) && !waiter->even_if_gone) continue;
      const bool served = waiter->suspension->claim([&](Reply& reply) {
        Call call(*this, db_, stand_in, waiter->retry.command(), waiter->retry.argv(), reply,
                  Call::Mode::kRetry);
        return !run(call).ok() || !call.waits_;
      });
      if (served) served_.push_back(waiter->suspension);
    }
  }
}

// Returns whether there was anything to log.
bool Executor::commit() {
  if (!awaited_keys_.empty()) serve_waiters();
  const bool logged = !record_.empty();
  if (logged) locks_.stamp(node_.log.append(record_));
  for (const auto& suspension : served_) suspension->deliver(locks_.version(), logged);
  served_.clear();
  for (const auto& action : deferred_) action();
  deferred_.clear();
  return logged;
}

bool Executor::expire_some(size_t first, size_t stride) {
  constexpr size_t kBudget = 1000;
  Db::Sweep sweep;
  bool finished = true;
  db_.thaw();
  for (size_t visited = 0; finished && visited < kShards; visited += stride) {
    if (next_shard_to_sweep_ >= kShards || next_shard_to_sweep_ < first)
      next_shard_to_sweep_ = first;
    node_.saver.wait_for_room();
    locks_.want_shard(next_shard_to_sweep_);
    const std::lock_guard guard(locks_);
    finished = db_.sweep(next_shard_to_sweep_, kBudget, sweep);
    commit();
    if (finished) next_shard_to_sweep_ += stride;
  }
  // Hurrying stops paying once less than a tenth of what is examined has expired.
  return !finished && sweep.expired * 10 >= sweep.examined;
}

void Executor::record(int database, Argv head, Argv tail) {
  if (node_.log.enabled() && !replaying_) record_.add(database, head, tail);
}

void Executor::on_change(const Change& change) {
  using enum Change::Kind;
  if (change.kind == kValue || change.kind == kKey) {
    changed_ = true;
  } else if (change.kind == kExpired) {
    record(change.database, std::array<std::string_view, 2>{"DEL", change.key});
    stats_.expired_keys.add();
  } else if (change.kind == kMembersExpired) {
    std::vector<std::string_view> command{"HDEL", change.key};
    command.insert(command.end(), change.members.begin(), change.members.end());
    record(change.database, command);
    stats_.expired_members.add(change.members.size());
  }
  if (change.kind != kCreated && change.kind != kMissed) {
    stats_.changes.add();
    touch(change.database, change.key);
  }
  const std::string& wanted = settings_->notify_keyspace_events;
  if (!wanted.empty() && !replaying_) node_.pubsub.notify(change, wanted);
}

void Executor::on_replace(int database) {
  changed_ = true;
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

}  // namespace roarkv
