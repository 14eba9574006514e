#include "server/execution/applier.h"

#include <thread>

#include "server/durability/redis_stream.h"

namespace roarkv {
namespace {

using Mode = ServerCall::Mode;

constexpr Error kUnwanted{"the primary has changed"};

Status check(const ExecutionContext& context, const Request& request, int database) {
  if (request.command == nullptr) return context.commands.explain(request.argv);
  if (!request.command->is(kRead | kWrite | kRelayed) || request.command->is(kRunsScript)) {
    return fail("{} does not belong in a log", request.command->name);
  }
  if (database >= context.keyspace.database_count()) {
    return fail("it uses database {}, but `databases` is {}", database,
                context.keyspace.database_count());
  }
  return {};
}

bool needs_first_key_only(const Request& request) {
  return request.command->keys.is_first_only() && !request.command->is(kWholeKeyspace | kWalks);
}

}  // namespace

Applier::Applier(const ExecutionContext& context) : context_(context), executor_(context) {
  db().stop_expiring();
}

Request Applier::resolve(Argv argv) {
  if (last_resolved_ != nullptr && argv[0] == last_name_ && last_resolved_->takes(argv.size()))
    return {argv, last_resolved_};
  if (const KnownCommand* command = context_.commands.resolve(argv)) {
    last_resolved_ = command->parent == nullptr && command->subcommands.empty() ? command : nullptr;
    last_name_ = argv[0];
    return {argv, command};
  }
  // Redis logs and replicates a renamed command under its new name.
  const KnownCommand* command = context_.client_commands.resolve(argv);
  if (command == nullptr) return {argv};
  std::vector<std::string_view>& words = renamed_.emplace_back(argv.begin(), argv.end());
  words[0] = command->first_name();
  return {words, command};
}

Result<Applier::Decided> Applier::decide(const LoggedCommand& logged) {
  Result<Decided> decided = Decided{.database = logged.database};
  auto& [request, database, time] = *decided;
  if (logged.words.size() > 2 && logged.words[0] == kTimeMark)
    time = parse_integer(logged.words[1]);
  request = resolve(logged.words.subspan(time ? 2 : 0));
  if (Status fault = check(context_, request, database); !fault.ok()) {
    decided = std::move(fault);
  } else if (request.command->keys.first == 1) {
    request.key_hash = context_.keyspace.hash(request.argv[1]);
  }
  return decided;
}

void Applier::prefetch(std::span<const LoggedCommand> commands) {
  hashes_.clear();
  for (const auto& [database, words] : commands) {
    if (words.size() > 1 && database == commands.front().database)
      hashes_.push_back(context_.keyspace.hash(words[1]));
  }
  if (!commands.empty()) prefetch(commands.front().database, hashes_);
}

void Applier::prefetch(int database, std::span<const uint64_t> hashes) {
  if (hashes.size() < 2 || database >= db().database_count()) return;
  const std::unique_lock inside_gate = locks().lock_unless_stalled();
  if (!inside_gate) return;
  db().select(database);
  db().prefetch(hashes);
}

Status Applier::replay(const LoggedCommand& command) {
  forget_decided();
  return replay(TRY(decide(command)));
}

Status Applier::replay(const Decided& decided) {
  const Request& request = decided.request;
  if (!executor_.transaction().effects_suppressed()) executor_.transaction().suppress_effects();
  while (context_.sealing.is_behind()) std::this_thread::sleep_for(std::chrono::milliseconds(1));
  want_keys(request);
  const std::lock_guard held(locks());
  begin(decided);
  Reply reply(client_.output, client_.protocol);
  Status status =
      ServerCall(executor_, client_, *request.command, request.argv, reply, Mode::kAtomic)
          .run_handler();
  db().finish_edits(status.ok());
  db().remember_hash({}, 0);
  return status;
}

void Applier::want_keys(const Request& request) {
  if (needs_first_key_only(request)) return locks().want_shard(shard_of(request.key_hash));
  if (request.command->is(kWalks)) locks().want_everything();
  executor_.want_keys(client_, *request.command, request.argv);
}

// The caller withdraws the remembered hash.
void Applier::begin(const Decided& decided) {
  const auto& [request, database, time] = decided;
  db().select(client_.database = database);
  time ? db().freeze_at(*time) : db().thaw();
  if (request.command->keys.first == 1) db().remember_hash(request.argv[1], request.key_hash);
  client_.output.clear();
}

Status Applier::apply(std::span<const LoggedCommand> commands, std::string_view frame,
                      FunctionRef<bool()> wanted) {
  decided_.clear();
  forget_decided();
  for (const LoggedCommand& command : commands) {
    const Result<Decided> decided = decide(command);
    if (!decided.ok()) return name_failure(command.words, decided.status());
    decided_.push_back(*decided);
  }
  while (!context_.saver.has_room() && wanted())
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  const SealedReads reads(SealedReads::Wait::kForNothing);
  std::unique_lock held = lock();
  if (!wanted()) return kUnwanted;

  if (decided_.size() > 1) {
    hashes_.clear();
    for (const Decided& decided : decided_) {
      if (decided.request.key_hash != 0 && hashes_.size() < DbDriver::kMostPrefetched)
        hashes_.push_back(decided.request.key_hash);
    }
    db().select(decided_.front().database);
    db().prefetch_held(hashes_);
  }

  Status status;
  executor_.start_timing();
  client_.disk_waits = 0;
  // The locks can be released only while nothing has changed.
  for (Mode mode = Mode::kApplied; const Decided& decided : decided_) {
    const Status ran = run(decided, std::exchange(mode, Mode::kAtomic), held, wanted);
    if (ran.message() == kUnwanted.message) return kUnwanted;
    if (!ran.ok() && status.ok()) status = name_failure(decided.request.argv, ran);
  }
  executor_.transaction().commit(frame);
  db().thaw();  // This lets go of old values, and the next transaction may be long in coming.
  return status;
}

std::unique_lock<Locks> Applier::lock() {
  const auto lock_keys = [this] {
    for (const Decided& decided : decided_) want_keys(decided.request);
    return std::unique_lock(locks());
  };
  // A pipeline's record names dozens of shards, and taking those that are free spares sorting them.
  const auto try_add = [this](const Decided& decided) {
    return needs_first_key_only(decided.request) &&
           locks().try_add(shard_of(decided.request.key_hash));
  };
  std::unique_lock held(locks());
  if (!std::ranges::all_of(decided_, try_add)) {
    held.unlock();
    held = lock_keys();
  }
  // Clients can be blocked in a BLMOVE on a writable replica, and on a node that gives slots away.
  if (context_.blocked.any_blocked_move() && !decided_.empty()) [[unlikely]] {
    const auto for_each_command = [this](MoveLocks::CommandVisitor visit) {
      for (const Decided& decided : decided_) visit(*decided.request.command, decided.request.argv);
    };
    executor_.transaction().move_locks.widen(held, decided_.front().database, for_each_command,
                                             lock_keys);
  }
  return held;
}

// Long work runs with the locks released, so that a replica goes on serving reads. If a client of a
// writable replica changes its keys meanwhile, it runs again under its locks.
Status Applier::run(const Decided& decided, Mode mode, std::unique_lock<Locks>& held,
                    FunctionRef<bool()> wanted) {
  const Request& request = decided.request;
  begin(decided);
  Reply reply(client_.output, client_.protocol);
  ServerCall call(executor_, client_, *request.command, request.argv, reply, mode);
  Status status = executor_.run(call, [&] { return call.run_handler(); });
  db().remember_hash({}, 0);
  if (!call.wants_offload) [[likely]]
    return status;

  if (call.missed != nullptr) {
    held.unlock();
    load_all(call.missed->extents);
    held = lock();
    ++client_.disk_waits;
    return wanted() ? run(decided, mode, held, wanted) : kUnwanted;
  }

  LongCommand work(*request.command, request.argv, {client_.protocol}, db(), &context_.watchers,
                   executor_.transaction().settings, context_.scheduler);
  held.unlock();
  work.run();
  held = lock();
  if (!wanted()) return kUnwanted;
  if (work.is_stale(db())) return work.release_pins(), run(decided, Mode::kAtomic, held, wanted);
  call.wants_offload = false;
  return executor_.run(call, [&] { return work.deliver(call, db()); });
}

void Applier::adopt(Keyspace& other) {
  executor_.transaction().changed = false;
  db().adopt(other);
  executor_.stats()
      .changes.add();  // Even if there were no keys, and are none: the functions are new.
  executor_.transaction().commit();
}

}  // namespace roarkv
