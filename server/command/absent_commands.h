#pragma once

#include <string_view>

namespace roarkv {

// Why a command of Redis or Valkey is left out here, or nothing if it is not one of those. The name
// may have any letter case, and is written "cluster|meet" for a subcommand.
std::string_view why_absent(std::string_view name);

}  // namespace roarkv
