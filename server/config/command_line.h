#pragma once

#include <optional>

#include "core/base/result.h"
#include "server/config/settings.h"

namespace roarkv {

// Reads `[config-file] [--directive value ...] [-]`, in every form that Redis takes. Each of these
// overrides those before it:
//
//   1. Flags before a program's name, such as `redis-server`. A container's entry point gives
//   those.
//   2. The file.
//   3. Standard input, if `-` asks for it.
//   4. The environment's password.
//   5. The other flags.
//
// Passwords in `argv` are overwritten. Empty once it has printed what a flag such as --help asked
// for.
Result<std::optional<Settings>> read_command_line(int argc, char** argv);

}  // namespace roarkv
