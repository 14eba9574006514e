#pragma once

#include <vector>

#include "server/dispatch/command.h"

namespace roarkv {

// One for each file in server/commands.
std::vector<Family> all_families();

}  // namespace roarkv
