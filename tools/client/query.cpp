#include <CLI/CLI.hpp>

#include "core/base/text.h"
#include "tools/client/connection.h"
#include "tools/client/printing.h"
#include "tools/client/tasks.h"

namespace roarkv::client {
namespace {

// Nothing in a reply tells a grid from another array of arrays.
bool replies_with_grid(std::string_view command) {
  constexpr std::string_view kNames[] = {"rt.events",     "rt.facets", "rt.funnel",    "rt.group",
                                         "rt.lifecycle",  "rt.query",  "rt.retention", "rt.stats",
                                         "rt.stickiness", "rt.trend"};
  return std::ranges::count(kNames, to_lower(command)) > 0;
}

}  // namespace

Task define_query(CLI::App& command) {
  command.description("Runs a command, and prints its reply as an aligned table, CSV or JSON.");
  command.footer(
      "The command and its arguments follow the options:\n"
      "  roarkv query --csv RT.TREND users login today-6 today");
  command.prefix_command();  // So that an argument such as -inf is not taken for an option.
  CLI::Option* csv = command.add_flag("--csv")->description("Print CSV.");
  const CLI::Option* json = command.add_flag("--json")->description("Print JSON.")->excludes(csv);

  return [&command, csv, json](const ServerOptions& server) -> Status {
    const Command words = command.remaining();
    if (words.empty()) return Error{"query needs a command, such as: roarkv query RT.INFO users"};
    if (words[0].starts_with('-')) return fail("query has no option {}", words[0]);
    const Result<Response> reply = Connection(server).ask(words);
    if (!reply.ok()) {
      const bool is_misplaced = words.back() == "--csv" || words.back() == "--json";
      return fail("{}{}", reply.status().message(),
                  is_misplaced ? " (options go before the command)" : "");
    }
    const bool is_grid = replies_with_grid(words[0]);
    if (*csv) return print(to_csv(*reply));
    return print(*json ? to_json(*reply, is_grid) : to_aligned(*reply, is_grid));
  };
}

}  // namespace roarkv::client
