#include "server/services/services.h"

namespace roarkv {
namespace {

Status multi(ServerCall& call) {
  if (call.client.multi) return Error{"MULTI calls can not be nested"};
  call.client.multi.emplace();
  return call.reply.ok();
}

// Looking a key up lets it expire, which counts as a change.
bool watched_key_changed(ServerCall& call) {
  for (const auto& [watched, ticket] : call.client.watches) {
    call.db.select(watched.first);
    call.db.find(watched.second);
  }
  call.db.select(call.client.database);
  return call.client.watch_broken != nullptr && *call.client.watch_broken;
}

// A transaction's replies are all in memory until it ends. Once they take too much, the large reply
// of a command that has changed nothing is dropped. A client that is past its output limit will be
// closed, and get none of them.
void run_queued(ServerCall& call, const StoredCommand& queued) {
  constexpr size_t kAlwaysKept = 1 << 10;
  const size_t start = call.reply.position();
  const int64_t changes = call.executor.stats().changes.get();
  std::ignore = call.executor.run_nested(call.client, queued.command(), queued.argv(), call.reply);
  const size_t end = call.reply.position();
  if (end - start <= kAlwaysKept || call.executor.stats().changes.get() != changes) return;
  const Settings& settings = call.settings();
  const int64_t output_limit = settings.client_output_buffer_limit[OutputLimit::kNormal].hard;
  const bool is_past_output_limit = output_limit != 0 && std::cmp_greater(start, output_limit);
  if (is_past_output_limit || std::cmp_greater(start, settings.work_memory_limit()))
    reply_failure(
        call.reply, start,
        Error{"the replies of this transaction need more than work-memory allows", "OOM"});
}

Status exec(ServerCall& call) {
  Client& client = call.client;
  if (!client.multi) return Error{"EXEC without MULTI"};
  const Multi transaction = *std::exchange(client.multi, std::nullopt);
  const bool overtaken = watched_key_changed(call);
  client.unwatch();
  if (transaction.refused)
    return Error{"Transaction discarded because of previous errors.", "EXECABORT"};
  if (overtaken) return call.reply.null_array();

  call.reply.array(transaction.commands.size());
  for (const StoredCommand& queued : transaction.commands) {
    // The user's rights may have changed since the command was queued.
    if (const Status denial =
            call.executor.admission().authorize(client, queued.command(), queued.argv(), "multi");
        !denial.ok()) {
      call.reply.error(denial.code(), denial.message());
    } else {
      run_queued(call, queued);
    }
  }
  return {};
}

Status discard(ServerCall& call) {
  if (!call.client.multi) return Error{"DISCARD without MULTI"};
  call.client.multi.reset();
  call.client.unwatch();
  return call.reply.ok();
}

Status watch(ServerCall& call) {
  Client& client = call.client;
  if (client.multi) return Error{"WATCH inside MULTI is not allowed"};
  if (client.watch_broken == nullptr) client.watch_broken = std::make_shared<std::atomic<bool>>();
  for (const std::string_view key : call.args.rest()) {
    call.db.find(key);  // Expire the key now if it is due, so that this does not count as a change.
    std::pair watched(client.database, std::string(key));
    if (client.watches.contains(watched)) continue;
    client.watches.emplace(std::move(watched),
                           call.server.watchers.add(client.database, key, client.watch_broken));
  }
  return call.reply.ok();
}

Status unwatch(ServerCall& call) {
  call.client.unwatch();
  return call.reply.ok();
}

constexpr uint32_t kControl = kWhileLoading | kNotInScript | kNotQueued;

constexpr Command kCommands[] = {
    {.name = "multi",
     .arity = 1,
     .flags = kControl | kFast | kWhileBusy,
     .run = multi,
     .summary = "Starts to queue commands for EXEC."},
    {.name = "exec",
     .arity = 1,
     .flags = kControl | kRunsQueue,
     .run = exec,
     .summary = "Runs the queued commands as one, unless a watched key has changed."},
    {.name = "discard",
     .arity = 1,
     .flags = kControl | kFast | kWhileBusy,
     .run = discard,
     .summary = "Drops the queued commands."},
    {.name = "watch",
     .arity = -2,
     .flags = kNotInScript | kNotQueued | kFast | kLeavesIdle,
     .keys = kAllKeys,
     .use = {kInspect},
     .run = watch,
     .syntax = "key [key ...]",
     .summary = "Makes the next EXEC depend on keys staying as they are."},
    {.name = "unwatch",
     .arity = 1,
     .flags = kWhileLoading | kNotInScript | kFast,
     .run = unwatch,
     .summary = "Forgets the watched keys."},
};

}  // namespace

Family transaction_commands() { return {"transactions", kCommands}; }

}  // namespace roarkv
