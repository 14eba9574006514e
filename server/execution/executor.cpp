#include "server/execution/executor.h"

namespace roarkv {
namespace {

using Mode = ServerCall::Mode;

constexpr uint32_t kMayWrite = kWrite | kRunsQueue | kRunsScript;

// DEL and its like are plain too, when they are given one key.
bool is_plain(const Command& command, Argv argv) {
  Keys keys = command.keys;
  if (keys.last == -1 && argv.size() == 2) keys.last = 1;
  return keys.is_first_only() && command.run.on_data != nullptr && command.is(kRead | kWrite) &&
         !command.is(kBlocking | kWholeKeyspace | kWalks);
}

// A web page can make a browser post to this port, and the body must not be run as commands.
bool looks_like_http(Argv argv) {
  return equals_ignoring_case(argv[0], "post") || equals_ignoring_case(argv[0], "host:");
}

bool is_about_routing(const Status& refusal) {
  constexpr std::string_view kCodes[] = {"MOVED",     "ASK",         "TRYAGAIN",
                                         "CROSSSLOT", "CLUSTERDOWN", "REDIRECT"};
  return std::ranges::count(kCodes, refusal.code()) != 0;
}

void enqueue(Client& client, const Request& request) {
  Multi& multi = *client.multi;
  for (const std::string_view word : request.argv) multi.bytes += sizeof(std::string) + word.size();
  multi.commands.emplace_back(*request.command,
                              std::vector<std::string>(request.argv.begin(), request.argv.end()));
  Reply(client.output, client.protocol).raw("+QUEUED\r\n");
}

}  // namespace

Executor::Executor(const ExecutionContext& context, std::function<void()> serve_others)
    : context_(context),
      serve_others_(std::move(serve_others)),
      router_(context.make_router()),
      transaction_(context,
                   [this](int database, const std::string& key) { serve_blocked(database, key); }) {
  refresh_settings();
}

void Executor::refresh_settings() {
  if (router_ != nullptr) router_->refresh();
  profiler_.refresh(context_.config.refresh(transaction_.settings));
}

Request Executor::prepare(Argv argv, const Request& before) const {
  Request request{argv, before.command, 0, before.is_plain};
  if (before.command == nullptr || before.command->parent != nullptr ||
      argv.size() != before.argv.size() || !same_bytes(argv[0], before.argv[0])) {
    request.command = context_.client_commands.resolve(argv);
    request.is_plain = request.command != nullptr && is_plain(*request.command, argv);
  }
  if (request.command != nullptr && request.command->keys.first == 1)
    request.key_hash = context_.keyspace.hash(argv[1]);
  return request;
}

bool Executor::execute(Client& client, const Request& request) {
  const size_t position = client.output.size();
  client.last_command = request.command;
  if (!try_execute(client, request)) [[unlikely]]
    return false;
  if (client.silenced_replies != 0 || client.caching != nullptr || client.asking) [[unlikely]]
    client.end_request(position);
  return true;
}

[[gnu::always_inline]] inline bool Executor::try_execute(Client& client, const Request& request) {
  const bool may_write = request.command != nullptr && request.command->is(kMayWrite);
  admission_.set_out_of_memory(false);
  if (may_write && !context_.saver.has_room() && !context_.keyspace.stalled()) [[unlikely]]
    return client.retry_after(1), false;
  if (may_write && upkeep_.is_over_maxmemory()) [[unlikely]] {
    const Upkeep::Room room = upkeep_.make_room();
    if (room == Upkeep::Room::kNotYet) return false;
    admission_.set_out_of_memory(room == Upkeep::Room::kNone);
  }
  if (const Status refusal = admission_.admit(client, request); !refusal.ok()) [[unlikely]]
    return refuse(client, request, refusal), true;
  if (client.multi && !request.command->is(kNotQueued)) return enqueue(client, request), true;

  const std::unique_lock held = lock(client, request);
  if (!held) [[unlikely]]
    return run_while_busy(client, request), true;
  if (context_.pause.scope() != Pause::kNothing && admission_.hold_if_paused(client, request))
    return false;
  if (router_ != nullptr && router_->needs_recheck()) [[unlikely]] {
    if (const Status redirect = router_->recheck(client, request, transaction_); !redirect.ok())
      return refuse(client, request, redirect), true;
    if (client.suspension != nullptr) return false;
  }
  if (const Status refusal = admission_.check_role(client, request); !refusal.ok()) [[unlikely]]
    return refuse(client, request, refusal), true;
  return run_locked(client, request);
}

void Executor::refuse(Client& client, const Request& request, const Status& reason) {
  Reply reply(client.output, client.protocol);
  client.offload.reset();
  const KnownCommand* named =
      request.command != nullptr ? request.command : context_.client_commands.find(request.argv[0]);
  if (looks_like_http(request.argv)) {
    client.closing = true;
  } else if (named != nullptr && named->is(kRunsQueue)) {
    client.multi.reset();
    client.unwatch();
    is_about_routing(reason)
        ? reply.error(reason.code(), reason.message())
        : reply.error("EXECABORT",
                      fmt::format("Transaction discarded because of: {}{}",
                                  reason.code() == "ERR" ? "" : fmt::format("{} ", reason.code()),
                                  reason.message()));
  } else {
    if (client.multi) client.multi->refused = true;
    reply.error(reason.code(), reason.message());
  }
  context_.stats.count_error(reason.code());
  if (request.command != nullptr) stats().of(*request.command).rejected.add();
}

// Holds nothing if a runaway script has the gate.
std::unique_lock<Locks> Executor::lock(const Client& client, const Request& request) {
  const KnownCommand& command = *request.command;
  if (command.keys.is_first_only() && !command.is(kWholeKeyspace)) {
    locks().want_shard(shard_of(request.key_hash));
  } else {
    want_keys(client, command, request.argv);
  }
  std::unique_lock held = locks().lock_unless_stalled();
  if (context_.blocked.any_blocked_move()) [[unlikely]] {
    transaction_.move_locks.widen(
        held, client.database,
        [&](MoveLocks::CommandVisitor visit) {
          client.for_each_part(command, request.argv, visit);
        },
        [&] { return want_keys(client, command, request.argv), locks().lock_unless_stalled(); });
  }
  db().select(client.database);
  db().thaw();
  return held;
}

void Executor::want_keys(const Client& client, const KnownCommand& command, Argv argv) {
  const uint32_t needs_gate = command.is(kRunsQueue) ? kWholeKeyspace | kWalks : kWholeKeyspace;
  client.for_each_part(command, argv, [&](const Command& part, Argv words) {
    if (part.is(needs_gate) || (part.keys.reaches_any != nullptr && part.keys.reaches_any(words))) {
      return locks().want_everything();
    }
    part.keys.for_each(words, [&](size_t position) { locks().want_key(words[position]); });
  });
  if (!command.is(kRunsQueue)) return;
  for (const auto& [watched, ticket] : client.watches) locks().want_key(watched.second);
}

// While a runaway script holds the gate, only commands that need no data can run.
void Executor::run_while_busy(Client& client, const Request& request) {
  if (!request.command->is(kWhileBusy)) return refuse(client, request, context_.busy_error());
  Reply reply(client.output, client.protocol);
  ServerCall call(*this, client, *request.command, request.argv, reply, Mode::kDirect);
  std::ignore = run(call, [&] { return call.run_handler(); });
}

// False if the request has not ended.
[[gnu::always_inline]] inline bool Executor::run_locked(Client& client, const Request& request) {
  const KnownCommand& command = *request.command;
  const size_t position = client.output.size();
  const uint64_t snapshot_before = last_snapshot_;
  if (client.offload != nullptr) db().set_writing(command.is(kWrite));
  const bool can_run =
      client.offload != nullptr
          ? offloader_.is_ready(client, request)
          : !locks().may_meet_obstacle() || !offloader_.must_wait_for_keys(client, request);
  const std::optional<bool> succeeded = can_run ? run_request(client, request) : std::nullopt;
  const bool recorded = transaction_.commit();
  if (!succeeded) [[unlikely]]
    return false;

  const bool saves = last_snapshot_ != snapshot_before;
  if (saves) client.awaited_snapshot = last_snapshot_;
  // A write that changes nothing, such as a repeated SADD, still tells the client that the earlier
  // write is safe.
  const bool acknowledges = recorded || saves || (ran_write_ && context_.journal.feed.active());
  if (acknowledges && *succeeded && !command.is(kRead) && client.suspension == nullptr)
    client.write_replies.emplace_back(position, client.output.size());
  if (command.is(kRead | kMayWrite)) {
    const bool saw_any_shard = locks().holds_everything() || command.is(kWalks);
    client.log_offset = std::max(
        client.log_offset, saw_any_shard ? context_.journal.log.appended() : locks().version());
  }
  return true;
}

// Returns whether the command has succeeded, or nothing if it has been offloaded.
std::optional<bool> Executor::run_request(Client& client, const Request& request, Entry* likely) {
  Reply reply(client.output, client.protocol);
  ServerCall call(*this, client, *request.command, request.argv, reply, Mode::kDirect);
  transaction_.client_id = client.profile.id;
  ran_write_ = false;
  if (client.offload != nullptr) [[unlikely]]
    return end_offload(call);
  if (request.command->keys.first == 1)
    db().remember_hash(request.argv[1], request.key_hash, likely);
  const bool succeeded = run_timed(call, stopwatch_, [&] { return call.run_handler(); }).ok();
  db().remember_hash({}, 0);
  if (!call.wants_offload) [[likely]]
    return succeeded;
  offloader_.begin(client, call, stopwatch_);
  return std::nullopt;
}

// The command's time runs from when it was first executed.
bool Executor::end_offload(ServerCall& call) {
  Client& client = call.client;
  const int64_t busy = busy_nanoseconds_;
  const bool succeeded =
      run_timed(call, client.offload->stopwatch, [&] {
        db().count_lookups(false);
        return client.offload->attempt != nullptr ? offloader_.deliver(call) : call.run_handler();
      }).ok();
  busy_nanoseconds_ = busy + stopwatch_.restart();
  client.offload.reset();
  // The invalidation follows the reply, as it would have if the reply had left at once.
  if (client.caching != nullptr && offloader_.was_stale() && call.command.is(kRead)) {
    call.command.for_each_key(call.args.all(), [&](std::string_view key, KeyAccess) {
      context_.tracking.invalidate(key, 0);
    });
  }
  return succeeded;
}

Status Executor::run(ServerCall& call, FunctionRef<Status()> handler) {
  return run_timed(call, stopwatch_, handler);
}

Status Executor::run_nested(Client& client, const KnownCommand& command, Argv argv, Reply& reply) {
  ServerCall call(*this, client, command, argv, reply, Mode::kAtomic);
  Stopwatch stopwatch;
  const int64_t busy = busy_nanoseconds_;
  Status status = run_timed(call, stopwatch, [&] { return call.run_handler(); });
  busy_nanoseconds_ = busy;  // The outer command's time includes this.
  return status;
}

Status Executor::run_timed(ServerCall& call, Stopwatch& stopwatch, const auto& handler) {
  const KnownCommand& command = call.command;
  const Client& sender = call.client.sender();
  const bool outer_changed = std::exchange(transaction_.changed, false);
  const int database = db().index();
  const size_t position = call.reply.position();
  // A monitor sees a script before the commands in it, and EXEC after those in it.
  if (!context_.monitors.empty() && command.is(kRunsScript)) show_to_monitors(call, database);
  db().set_writing(command.is(kWrite));
  db().count_lookups(command.is(kRead));
  db().count_uses(!command.is(kLeavesIdle) && (!sender.no_touch || command.name == "touch"));
  Status status = handler();
  db().finish_edits(status.ok());
  db().count_lookups(false);
  db().count_uses(false);
  const bool changed = std::exchange(transaction_.changed, outer_changed);
  if (call.wants_offload) [[unlikely]]
    return call.reply.rewind(position), std::move(status);

  CommandStats& counts = stats().of(command);
  if (!status.ok()) [[unlikely]] {
    reply_failure(call.reply, position, status);
    counts.failed.add();
    context_.stats.count_error(status.code());
  } else if (changed && !call.has_logged) {
    transaction_.record(database, call.args.all());
  } else if (command.is(kRelayed)) {
    relay(call);
  }
  ran_write_ |= command.is(kWrite);
  if (sender.caching != nullptr && command.is(kRead)) [[unlikely]]
    track_keys(call);
  if (!context_.monitors.empty() && !command.is(kRunsScript)) show_to_monitors(call, database);
  if (call.mode == Mode::kRetry) return status;
  const int64_t nanoseconds = stopwatch.restart();
  busy_nanoseconds_ += nanoseconds;
  counts.record(nanoseconds);
  stats().commands.add();
  if (profiler_.wants(nanoseconds)) [[unlikely]]
    profiler_.note(call, nanoseconds, call.reply.position() - position);
  return status;
}

void Executor::track_keys(const ServerCall& call) {
  const Caching& caching = *call.client.sender().caching;
  if (!caching.wants_keys()) return;
  call.command.for_each_key(call.args.all(), [&](std::string_view key, KeyAccess) {
    context_.tracking.remember(key, caching.tracker, settings().tracking_table_max_keys);
  });
}

// A replica passes on only its primary's messages, since its history is not its own. In a cluster,
// only a shard's channels go to replicas, and the others to every node.
void Executor::relay(const ServerCall& call) {
  if (router_ != nullptr && !call.command.is(kShardChannels))
    return router_->broadcast(call.args[1], call.args[2]);
  if (context_.role.is_replica == db().is_replaying()) transaction_.relay(call.args.all());
}

void Executor::show_to_monitors(const ServerCall& call, int database) {
  if (call.mode == Mode::kRetry || transaction_.effects_suppressed()) return;
  context_.monitors.show(call.command, call.args.all(), database,
                         call.client.principal != nullptr ? "lua" : call.client.profile.address);
}

void Executor::serve_blocked(int database, const std::string& key) {
  Client stand_in;
  db().select(database);
  uint64_t cursor = 0;
  while (const std::shared_ptr<Waiter> waiter =
             context_.blocked.by_key().next(database, key, cursor)) {
    const Entry* entry = db().find(key);
    if (entry == nullptr && !context_.blocked.any_wait_for_removal(database, key)) return;
    if ((entry == nullptr || entry->type() != waiter->type) && !waiter->even_if_gone) continue;
    if (!transaction_.move_locks.cover(*waiter, database, key)) return;
    const bool served = waiter->suspension->claim([&](Reply& reply) {
      ServerCall call(*this, stand_in, waiter->retry.command(), waiter->retry.argv(), reply,
                      Mode::kRetry);
      return !run(call, [&] { return call.run_handler(); }).ok() || !call.is_waiting;
    });
    if (served) transaction_.note_served(waiter);
  }
}

void Executor::save_before_reply() {
  if (transaction_.effects_suppressed()) return;
  transaction_.defer(
      [this] { last_snapshot_ = context_.saver.begin(Saver::Purpose::kSave, true); });
}

void Executor::stall() {
  locks().stall();
  serve_others_();
}

void Executor::abandon_data() {
  context_.role.is_loading = true;
  transaction_.suppress_effects();
}

}  // namespace roarkv
