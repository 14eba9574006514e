// SLOWLOG, and Valkey's COMMANDLOG, which adds the logs of large requests and replies.
#include "server/services/services.h"

namespace roarkv {
namespace {

Result<CommandLog*> slow_log(ServerCall& call) { return &call.server.stats.slow_log; }

Result<CommandLog*> named_log(ServerCall& call) {
  Stats& stats = call.server.stats;
  if (call.args.accept("SLOW")) return &stats.slow_log;
  if (call.args.accept("LARGE-REQUEST")) return &stats.large_requests;
  if (call.args.accept("LARGE-REPLY")) return &stats.large_replies;
  return Error{"type should be one of the following: slow, large-request, large-reply"};
}

template <auto kLog>
Status get(ServerCall& call) {
  const int64_t count = call.args.done()
                            ? 10
                            : TRY(call.args.next_integer(
                                  -1, INT64_MAX, {"count should be greater than or equal to -1"}));
  const std::vector<NotedCommand> commands = TRY(kLog(call))->latest(count);
  TRY(call.args.expect_done());
  Reply& reply = call.reply;
  reply.array(commands.size());
  for (const NotedCommand& noted : commands) {
    reply.array(6);
    for (const int64_t number : {noted.id, noted.time / 1000, noted.figure}) reply.integer(number);
    reply.bulks(noted.words);
    reply.bulk(noted.address);
    reply.bulk(noted.client_name);
  }
  return {};
}

template <auto kLog>
Status length(ServerCall& call) {
  return call.reply.integer(std::ssize(TRY(kLog(call))->latest()));
}

template <auto kLog>
Status reset(ServerCall& call) {
  TRY(kLog(call))->clear();
  return call.reply.ok();
}

constexpr uint32_t kWatches = kAdmin | kWhileLoading | kNotInScript;

constexpr Command kCommands[] = {
    {.name = "slowlog",
     .arity = -2,
     .summary = "Inspects the commands that passed slowlog-log-slower-than."},
    {.name = "slowlog|get",
     .arity = -2,
     .flags = kWatches,
     .run = get<slow_log>,
     .syntax = "[count]",
     .summary = "Returns the latest slow commands."},
    {.name = "slowlog|len",
     .arity = 2,
     .flags = kWatches,
     .run = length<slow_log>,
     .summary = "Counts the slow commands."},
    {.name = "slowlog|reset",
     .arity = 2,
     .flags = kWatches,
     .run = reset<slow_log>,
     .summary = "Forgets the slow commands."},
    {.name = "commandlog",
     .arity = -2,
     .summary = "Inspects the commands that were slow, or had a large request or reply."},
    {.name = "commandlog|get",
     .arity = 4,
     .flags = kWatches,
     .run = get<named_log>,
     .syntax = "count <SLOW | LARGE-REQUEST | LARGE-REPLY>",
     .summary = "Returns the latest commands of a log, with their microseconds or bytes."},
    {.name = "commandlog|len",
     .arity = 3,
     .flags = kWatches,
     .run = length<named_log>,
     .syntax = "<SLOW | LARGE-REQUEST | LARGE-REPLY>",
     .summary = "Counts the commands of a log."},
    {.name = "commandlog|reset",
     .arity = 3,
     .flags = kWatches,
     .run = reset<named_log>,
     .syntax = "<SLOW | LARGE-REQUEST | LARGE-REPLY>",
     .summary = "Forgets the commands of a log."},
};

}  // namespace

Family slowlog_commands() { return {"server", kCommands}; }

}  // namespace roarkv
