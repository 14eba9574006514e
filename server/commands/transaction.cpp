#include "server/dispatch/client.h"
#include "server/dispatch/executor.h"
#include "server/node.h"

namespace roarkv {
namespace {

Status multi(Call& call) {
  if (call.client.transaction) return Error{"MULTI calls can not be nested"};
  call.client.transaction.emplace();
  return call.reply.ok();
}

// Looking a key up lets it expire, which counts as a change.
bool watched_key_changed(Call& call) {
  for (const auto& [watched, ticket] : call.client.watches) {
    call.db.select(watched.first);
    call.db.find(watched.second);
  }
  call.db.select(call.client.database);
  return call.client.watch_broken != nullptr && *call.client.watch_broken;
}

Status exec(Call& call) {
  Client& client = call.client;
  if (!client.transaction) return Error{"EXEC without MULTI"};
  const Transaction transaction = *std::exchange(client.transaction, std::nullopt);
  const bool overtaken = watched_key_changed(call);
  client.unwatch();
  if (transaction.refused)
    return Error{"Transaction discarded because of previous errors.", "EXECABORT"};
  if (overtaken) return call.reply.null_array();

  call.reply.array(transaction.commands.size());
  for (const StoredCommand& queued : transaction.commands) {
    // The user's rights may have changed since the command was queued.
    if (const Status denial =
            call.executor.authorize(client, queued.command(), queued.argv(), "multi");
        !denial.ok()) {
      call.reply.error(denial.code(), denial.message());
    } else {
      std::ignore = call.executor.run_nested(client, queued.command(), queued.argv(), call.reply);
    }
  }
  return {};
}

Status discard(Call& call) {
  if (!call.client.transaction) return Error{"DISCARD without MULTI"};
  call.client.transaction.reset();
  call.client.unwatch();
  return call.reply.ok();
}

Status watch(Call& call) {
  Client& client = call.client;
  if (client.transaction) return Error{"WATCH inside MULTI is not allowed"};
  if (client.watch_broken == nullptr) client.watch_broken = std::make_shared<std::atomic<bool>>();
  for (const std::string_view key : call.args.rest()) {
    call.db.find(key);  // A key that is past its deadline goes now, not under the watch.
    std::pair watched(client.database, std::string(key));
    if (client.watches.contains(watched)) continue;
    client.watches.emplace(std::move(watched),
                           call.node().watchers.add(client.database, key, client.watch_broken));
  }
  return call.reply.ok();
}

Status unwatch(Call& call) {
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
