// Commands that report on the server.
#include "server/info.h"

#include "server/dispatch/call.h"

namespace roarkv {
namespace {

Status info(Call& call) {
  return call.reply.verbatim(describe_node(call.node(), call.db, call.args.rest()));
}

Status time(Call& call) {
  const Time now = call.db.now();
  return call.reply.bulks(std::array{IntegerText(now / 1000), IntegerText(now % 1000 * 1000)});
}

Status memory_usage(Call& call) {
  constexpr size_t kShareOfBucket = 12;
  while (!call.args.done()) {
    // Sizes are kept exactly, so there is nothing to sample.
    if (!call.args.accept("SAMPLES") || TRY(call.args.next_integer()) < 0) return kSyntaxError;
  }
  const Entry* entry = call.db.find(call.key());
  return entry == nullptr ? call.reply.null()
                          : call.reply.integer(entry->memory_usage() + kShareOfBucket);
}

constexpr Command kCommands[] = {
    {.name = "info",
     .arity = -1,
     .flags = kDangerous | kWhileLoading | kWalks,
     .run = info,
     .syntax = "[section ...]",
     .summary = "Returns figures about the server."},
    {.name = "time",
     .arity = 1,
     .flags = kFast | kWhileLoading,
     .run = time,
     .summary = "Returns the server's clock as seconds and microseconds."},
    {.name = "memory", .arity = -2, .summary = "Inspects the use of memory."},
    {.name = "memory|usage",
     .arity = -3,
     .flags = kRead,
     .keys = kSecondKey,
     .run = memory_usage,
     .syntax = "key [SAMPLES count]",
     .summary = "Returns the bytes that a key and its value take."},
};

}  // namespace

Family info_commands() { return {"server", kCommands}; }

}  // namespace roarkv
