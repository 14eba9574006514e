#include "server/config/command_line.h"

#include <CLI/CLI.hpp>

#include "core/base/text.h"
#include "server/config/config_file.h"
#include "server/version.h"

namespace roarkv {
namespace {

Status read_environment(Settings& settings) {
  const auto variable = [](const char* name) {
    const char* value = std::getenv(name);
    return std::string(value != nullptr ? value : "");
  };
  std::string password = variable("ROARKV_PASSWORD");
  if (const std::string path = variable("ROARKV_PASSWORD_FILE"); !path.empty()) {
    if (!password.empty()) return Error{"set ROARKV_PASSWORD or ROARKV_PASSWORD_FILE, not both"};
    password = TRY(read_text_file(path));
    password.erase(password.find_last_not_of("\r\n") + 1);
    if (password.empty()) return fail("the password file {} is empty", quote(path));
  }
  if (!password.empty()) settings.requirepass = settings.password_of_environment = password;
  return {};
}

}  // namespace

Result<std::optional<Settings>> read_command_line(int argc, char** argv) {
  CLI::App app("A Redis-compatible server with native Roaring bitmaps.", "roarkv-server");
  app.set_version_flag("-v,--version",
                       fmt::format("roarkv {} (Redis {} commands)", version(), kRedisVersion));
  app.footer(
      "The password can also come from ROARKV_PASSWORD, or from the file that ROARKV_PASSWORD_FILE "
      "names.");
  // CLI11 takes a tenth of a second to set up this many options in any letter case.
  app.option_defaults()->ignore_case(std::any_of(argv, argv + argc, [](std::string_view word) {
    return word.starts_with("--") && word != to_lower(word);
  }));
  std::string path;
  app.add_option("config-file", path, "A file of directives, in the syntax of redis.conf.");

  Settings settings;
  std::vector<std::pair<const Directive*, const CLI::Option*>> flags;
  for (const Directive& directive : all_directives()) {
    const std::string alias =
        directive.old_name.empty() ? "" : fmt::format(",--{}", directive.old_name);
    CLI::Option* flag = app.add_option(fmt::format("--{}{}", directive.name, alias))
                            ->description(std::string(directive.summary))
                            ->default_str(directive.format(settings));
    if (directive.is_foreign()) flag->group("");
    flags.emplace_back(&directive, directive.syntax.is_list
                                       ? flag->expected(1, -1)->allow_extra_args()->take_all()
                                       : flag->take_last());
  }
  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& request) {
    app.exit(request);
    return std::nullopt;
  } catch (const CLI::ParseError& error) {
    return fail("{}. See --help", error.what());
  }

  if (!path.empty()) TRY(read_config(path, settings));
  TRY(read_environment(settings));
  for (const auto& [directive, flag] : flags) {
    const std::span<const std::string> words = flag->results();
    if (!words.empty())
      TRY(apply_words(*directive, directive->syntax.is_list ? words : words.last(1), settings));
  }
  return settings;
}

}  // namespace roarkv
