#include "server/command/secrets.h"

#include "server/config/directives.h"

namespace roarkv {
namespace {

// A misspelt name may have been meant for a password too.
bool is_secret_setting(Argv argv, size_t index) {
  const Directive* directive = find_directive(argv[index - 1]);
  const bool is_value = index % 2 == 1;
  return directive != nullptr ? directive->is_secret() : is_value;
}

bool is_secret(const KnownCommand& command, Argv argv, size_t index) {
  const auto follows = [&](std::string_view option, size_t distance) {
    return index > distance && equals_ignoring_case(argv[index - distance], option);
  };
  if (command.name == "config|set") return is_secret_setting(argv, index);
  if (command.name == "hello") return follows("AUTH", 1) || follows("AUTH", 2);
  if (command.name == "migrate")
    return follows("AUTH", 1) || follows("AUTH2", 1) || follows("AUTH2", 2);
  return true;
}

}  // namespace

std::string_view shown_word(const KnownCommand& command, Argv argv, size_t index) {
  const bool is_hidden =
      command.is(kSecret) && index >= command.first_argument && is_secret(command, argv, index);
  return is_hidden ? "(redacted)" : argv[index];
}

}  // namespace roarkv
