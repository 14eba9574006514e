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
