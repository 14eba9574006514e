#pragma once

#include <string_view>

namespace roarkv {

// The release of Redis that first had a command such as "client|id", or of Valkey if Redis lacks
// it. Empty for a command of our own.
std::string_view first_release(std::string_view name);

}  // namespace roarkv
