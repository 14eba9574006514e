#include "server/config/command_line.h"

#include <algorithm>
#include <cstring>
#include <filesystem>
#include <iostream>

#include "core/base/text.h"
#include "protocol/words.h"
#include "server/config/config_file.h"
#include "server/config/help.h"

namespace roarkv {
namespace {

std::string variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

Status read_environment(Settings& settings) {
  settings.health_socket = variable("ROARKV_HEALTH_SOCKET");
  std::string password = variable("ROARKV_PASSWORD");
  if (const std::string path = variable("ROARKV_PASSWORD_FILE"); !path.empty()) {
    if (!password.empty()) return Error{"set ROARKV_PASSWORD or ROARKV_PASSWORD_FILE, not both"};
    password = TRY(read_text_file(path));
    password.erase(password.find_last_not_of("\r\n") + 1);
    if (password.empty()) return fail("the password file {} is empty", quote(path));
  }
  for (const char* name : {"ROARKV_PASSWORD", "ROARKV_PASSWORD_FILE"}) {
    if (password.empty() && std::getenv(name) != nullptr)
      return fail("{} is empty: give it a value, or unset it to have no password", name);
  }
  settings.password_of_environment = password;
  return {};
}

struct Flag {
  const Directive* directive() const { return find_directive(name); }  // Null for `include`.

  std::string name;
  std::vector<std::string> words;
};

struct CommandLine {
  std::vector<Flag> defaults;
  std::optional<std::string> config_file;
  bool reads_input = false;
  std::vector<Flag> flags;
};

bool is_flag(std::string_view word) { return word.starts_with("--"); }

bool is_program(std::string_view word) {
  constexpr std::string_view kNames[] = {"redis-server", "valkey-server", "roarkv-server"};
  return std::ranges::count(kNames, word.substr(word.rfind('/') + 1)) != 0;
}

char* take(std::span<char*>& rest) { return std::exchange(rest, rest.subspan(1)).front(); }

// Takes `--name value ...`, `--name=value`, or `"--name value ..."` as one word. Every user of the
// host can read a process's arguments, so secret values are overwritten there.
Result<Flag> take_flag(std::span<char*>& rest) {
  char* const first = take(rest);
  const size_t name_end = std::strcspn(first, "= \t");
  Flag flag{std::string(first + 2, name_end - 2)};
  const Directive* directive = flag.directive();
  if (directive == nullptr && !equals_ignoring_case(flag.name, "include"))
    return fail("unknown flag {}. See --help", quote("--" + flag.name));
  const auto take_text = [&](char* text) {
    std::string copy = text;
    if (directive != nullptr && directive->is_secret()) std::fill_n(text, copy.size(), '*');
    return copy;
  };

  if (first[name_end] != '\0' && first[name_end + 1] != '\0') {
    const std::string text = take_text(first + name_end + 1);
    const auto words = first[name_end] == '=' ? std::vector{text} : split_words(text);
    if (!words) return fail("--{}: unbalanced quotes", flag.name);
    flag.words = *words;
  }
  const bool is_list = directive != nullptr && directive->syntax.is_list;
  const bool is_save = directive != nullptr && directive->name == "save";
  while (!rest.empty() && !is_flag(rest.front())) {
    const bool is_last_dash = rest.size() == 1 && std::string_view(rest.front()) == "-";
    if ((!flag.words.empty() || is_save) && (!is_list || is_last_dash)) break;
    flag.words.push_back(take_text(take(rest)));
  }
  if (flag.words.empty() && is_save) flag.words.emplace_back();
  // An unset shell variable turns `--requirepass $PASSWORD --port 7000` into this.
  if (flag.words.empty())
    return fail("--{}: it has no value. Give one that starts with -- as --flag=value", flag.name);
  return flag;
}

Status take_argument(std::span<char*>& rest, CommandLine& line) {
  if (is_flag(rest.front())) return line.flags.push_back(TRY(take_flag(rest))), Status();
  const std::string_view word = take(rest);
  if (word == "-") {
    line.reads_input = true;
  } else if (is_program(word) && line.defaults.empty() && !line.config_file) {
    line.defaults = std::exchange(line.flags, {});
  } else if (word.starts_with('-') || line.config_file) {
    return fail("unexpected argument {}. See --help", quote(word));
  } else {
    line.config_file = word;
  }
  return {};
}

Status apply_flags(std::span<const Flag> flags, Settings& settings) {
  DirectiveList list(settings);
  for (const auto& [name, words] : flags) TRY(list.apply(name, words));
  return {};
}

Result<Settings> settings_of(const CommandLine& line) {
  std::error_code has_no_folder;
  Settings settings{.start_folder = std::filesystem::current_path(has_no_folder)};
  TRY(apply_flags(line.defaults, settings));
  DirectiveList files(settings);
  if (line.config_file) {
    settings.config_file = std::filesystem::path(settings.start_folder) / *line.config_file;
    TRY(files.read(*line.config_file));
  }
  if (line.reads_input)
    TRY(files.read_text("standard input",
                        std::string(std::istreambuf_iterator<char>(std::cin), {})));
  TRY(apply_flags(line.flags, settings));
  TRY(read_environment(settings));
  // This comes last, so that it overrides a file that --include has read too.
  const bool has_password_flag =
      std::ranges::count(line.flags, find_directive("requirepass"), &Flag::directive) != 0;
  if (!settings.password_of_environment.empty() && !has_password_flag)
    settings.requirepass = settings.password_of_environment;
  return settings;
}

}  // namespace

Result<std::optional<Settings>> read_command_line(int argc, char** argv) {
  CommandLine line;
  for (std::span<char*> rest(argv + 1, argv + argc); !rest.empty();) {
    if (asks_for_help(rest.front())) {
      TRY(print_help(rest));
      return std::nullopt;
    }
    TRY(take_argument(rest, line));
  }
  return TRY(settings_of(line));
}

}  // namespace roarkv
