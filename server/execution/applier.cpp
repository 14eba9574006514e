#include "server/execution/applier.h"

#include <thread>

#include "server/durability/redis_stream.h"

namespace roarkv {
namespace {

using Mode = ServerCall::Mode;

constexpr Error kUnwanted{"the primary has changed"};

}  // namespace

Applier::Applier(const ExecutionContext& context) : context_(context), executor_(context) {
  db().stop_expiring();
}

// Redis logs and replicates a renamed command under its new name.
Request Applier::resolve_new_name(Argv argv) {
  const KnownCommand* command = context_.client_commands.resolve(argv);
  if (command == nullptr) return {argv};
  std::vector<std::string_view>& words = renamed_.emplace_back(argv.begin(), argv.end());
  words[0] = command->first_name();
  return {words, command};
}

Result<Applier::Decided> Applier::decide(const LoggedCommand& logged) {
  const Argv words = logged.words;
  const std::optional<Time> time =
      words.size() > 2 && words[0] == kTimeMark ? parse_integer(words[1]) : std::nullopt;
  Request request{words.subspan(time ? 2 : 0)};
  request.command = context_.commands.resolve(request.argv);
  if (request.command == nullptr) request = resolve_new_name(request.argv);
  if (request.command == nullptr) return context_.commands.explain(request.argv);
  if (!request.command->is(kRead | kWrite | kRelayed) || request.command->is(kRunsScript)) {
    return fail("{} does not belong in a log", request.command->name);
  }
  if (logged.database >= context_.keyspace.database_count()) {
    return fail("it uses database {}, but `databases` is {}", logged.database,
                context_.keyspace.database_count());
  }
  return Decided{request, logged.database, time};
}

void Applier::prefetch(std::span<const LoggedCommand> commands) {
  std::vector<uint64_t> hashes;
  for (const auto& [database, words] : commands) {
    if (words.size() > 1 && database == commands.front().database)
      hashes.push_back(context_.keyspace.hash(words[1]));
  }
  const std::unique_lock inside_gate = locks().lock_unless_stalled();
  if (!inside_gate || hashes.size() < 2 || commands.front().database >= db().database_count())
    return;
  db().select(commands.front().database);
  db().prefetch(hashes);
}

Status Applier::replay(const LoggedCommand& command) {
  renamed_.clear();
  const auto [request, database, time] = TRY(decide(command));
  executor_.transaction().suppress_effects();
  executor_.want_keys(client_, *request.command, request.argv);
  const std::lock_guard held(locks());
  db().select(client_.database = database);
  time ? db().freeze_at(*time) : db().thaw();
  client_.output.clear();
  Reply reply(client_.output, client_.protocol);
  Status status =
      ServerCall(executor_, client_, *request.command, request.argv, reply, Mode::kAtomic)
          .run_handler();
  db().finish_edits(status.ok());
  return status;
}

Status Applier::apply(std::span<const LoggedCommand> commands, std::string_view frame,
                      FunctionRef<bool()> wanted) {
  decided_.clear();
  renamed_.clear();
  for (const LoggedCommand& command : commands) {
    const Result<Decided> decided = decide(command);
    if (!decided.ok()) return name_failure(command.words, decided.status());
    decided_.push_back(*decided);
  }
  while (!context_.saver.has_room() && wanted())
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  std::unique_lock held = lock();
  if (!wanted()) return kUnwanted;

  Status status;
  executor_.start_timing();
  const Mode mode = decided_.size() == 1 ? Mode::kApplied : Mode::kAtomic;
  for (const Decided& decided : decided_) {
    const Status ran = run(decided, mode, held, wanted);
    if (ran.message() == kUnwanted.message) return kUnwanted;
    if (!ran.ok() && status.ok()) status = name_failure(decided.request.argv, ran);
  }
  executor_.transaction().commit(frame);
  db().thaw();  // This lets go of old values, and the next transaction may be long in coming.
  return status;
}

std::unique_lock<Locks> Applier::lock() {
  for (const Decided& decided : decided_) {
    if (decided.request.command->is(kWalks)) locks().want_everything();
    executor_.want_keys(client_, *decided.request.command, decided.request.argv);
  }
  std::unique_lock held(locks());
  // On a writable replica, serving a client's BLMOVE writes to a key that no command here names.
  if (context_.blocked.any_blocked_move() && !locks().holds_everything()) {
    held.unlock();
    locks().want_everything();
    held.lock();
  }
  return held;
}

// Long work runs with the locks released, so that a replica goes on serving reads. If a client of a
// writable replica changes its keys meanwhile, it runs again under its locks.
Status Applier::run(const Decided& decided, Mode mode, std::unique_lock<Locks>& held,
                    FunctionRef<bool()> wanted) {
  const auto& [request, database, time] = decided;
  db().select(client_.database = database);
  time ? db().freeze_at(*time) : db().thaw();
  client_.output.clear();
  Reply reply(client_.output, client_.protocol);
  ServerCall call(executor_, client_, *request.command, request.argv, reply, mode);
  Status status = executor_.run(call, [&] { return call.run_handler(); });
  if (!call.wants_offload) [[likely]]
    return status;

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
