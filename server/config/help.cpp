#include "server/config/help.h"

#include <CLI/CLI.hpp>
#include <fmt/format.h>

#include "server/base/version.h"
#include "server/config/directives.h"
#include "server/config/manual.h"

namespace roarkv {
namespace {

void describe(const Directive& directive, const Settings& defaults, CLI::App& app) {
  const Syntax& syntax = directive.syntax;
  const std::string alias =
      directive.old_name.empty() ? "" : fmt::format(",--{}", directive.old_name);
  CLI::Option* flag =
      app.add_option(fmt::format("--{}{}", directive.name, alias))
          ->description(std::string(directive.summary))
          ->group(std::string(directive.group))
          ->type_name(syntax.choices.empty() ? std::string(syntax.value_name)
                                             : fmt::to_string(fmt::join(syntax.choices, "|")));
  if (directive.name != "threads") flag->default_str(directive.format(defaults));
  if (syntax.is_list) flag->expected(1, -1);
}

}  // namespace

bool asks_for_help(std::string_view word) {
  constexpr std::string_view kFlags[] = {"-h", "--help", "-v", "--version", "--generate"};
  return std::ranges::count(kFlags, word.substr(0, word.find('='))) != 0;
}

// CLI11 only describes the options. Redis's forms of them are for command_line.cpp to read.
Status print_help(std::span<char*> words) {
  CLI::App app("A Redis-compatible server with native Roaring bitmaps.", "roarkv-server");
  app.set_version_flag("-v,--version",
                       fmt::format("roarkv {} (Redis {} commands)", version(), kRedisVersion));
  app.footer(
      "The password can also come from ROARKV_PASSWORD, or from the file that ROARKV_PASSWORD_FILE "
      "names. Most other directives of Redis and Valkey are accepted, and ignored.");
  app.add_option("config-file")
      ->description("A file of directives, in the syntax of redis.conf; - for standard input.")
      ->type_name("FILE");
  app.add_option("--include")
      ->description("Applies a file's directives at this point among the flags.")
      ->type_name("FILE");
  add_manual_option(app);
  const Settings defaults;
  for (const Directive& directive : all_directives()) {
    if (!directive.is_foreign()) describe(directive, defaults, app);
  }
  const bool takes_value = std::string_view(words[0]) == "--generate" && words.size() > 1;
  try {
    app.parse(takes_value ? std::vector<std::string>{words[1], words[0]}
                          : std::vector<std::string>{words[0]});
  } catch (const CLI::Success& request) {
    app.exit(request);
  } catch (const CLI::ParseError& error) {
    return fail("{}. See --help", error.what());
  }
  return {};
}

}  // namespace roarkv
