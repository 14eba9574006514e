// Commands that report on the server.
#include "server/monitoring/info.h"

#include "server/commands/shared/modules.h"
#include "server/services/services.h"

namespace roarkv {
namespace {

Status info(ServerCall& call) {
  std::string text;
  for (const auto& [title, figures] : describe_server(call.server, call.db, call.args.rest())) {
    text += fmt::format("{}# {}\r\n", text.empty() ? "" : "\r\n", title);
    for (const auto& [name, value] : figures) text += fmt::format("{}:{}\r\n", name, value);
  }
  return call.reply.verbatim(text);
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

Status memory_stats(ServerCall& call) {
  const MemoryUse use = MemoryUse::of(call.server, call.db);
  const auto ratio = [](int64_t part, int64_t whole) {
    return static_cast<double>(part) / static_cast<double>(whole);
  };
  Reply& reply = call.reply;
  const size_t start = reply.position();
  size_t fields = 0;
  const auto field = [&](std::string_view name) -> Reply& { return ++fields, reply.field(name); };
  field("peak.allocated").integer(use.peak);
  field("total.allocated").integer(use.total());
  field("clients.normal").integer(use.clients);
  field("lua.caches").integer(use.scripts);
  int64_t keys = 0;
  for (int index = 0; index < call.db.database_count(); ++index) {
    const Db::Totals totals = call.db.totals(index);
    if (totals.keys == 0) continue;
    keys += static_cast<int64_t>(totals.keys);
    field(fmt::format("db.{}", index)).map(2);
    reply.field("overhead.hashtable.main").integer(totals.table_bytes);
    reply.field("overhead.hashtable.expires").integer(0);  // Deadlines are beside their keys.
  }
  field("overhead.total").integer(use.total() - use.dataset);
  field("keys.count").integer(keys);
  field("keys.bytes-per-key").integer(keys == 0 ? 0 : (use.dataset + use.tables) / keys);
  field("dataset.bytes").integer(use.dataset);
  field("dataset.percentage").real(100 * ratio(use.dataset, use.total()));
  field("peak.percentage").real(100 * ratio(use.total(), use.peak));
  field("fragmentation").real(ratio(use.resident, use.total()));
  field("fragmentation.bytes").integer(use.resident - use.total());
  return reply.insert(start, &Reply::map, fields);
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
    {.name = "memory|stats",
     .arity = 2,
     .flags = kWalks,
     .run = memory_stats,
     .summary = "Says where the memory goes."},
    {.name = "memory|usage",
     .arity = -3,
     .flags = kRead | kLeavesIdle,
     .keys = kSecondKey,
     .use = {kInspect},
     .run = memory_usage,
     .syntax = "key [SAMPLES count]",
     .summary = "Returns the bytes that a key and its value take."},
    {.name = "module", .arity = -2, .summary = "Inspects modules."},
    {.name = "module|list",
     .arity = 2,
     .flags = kAdmin | kWhileLoading | kNotInScript,
     .run = list_modules,
     .summary = "Shows the roaring commands as a module that is built in."},
};

}  // namespace

Family info_commands() { return {"server", kCommands}; }

}  // namespace roarkv
