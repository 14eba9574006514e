#pragma once

#include <span>
#include <string_view>

#include "core/base/result.h"

namespace roarkv {

// Whether this is --help, --version or another flag that makes the server describe itself and exit.
bool asks_for_help(std::string_view word);

// Prints what the first of `words` asks for.
Status print_help(std::span<char*> words);

}  // namespace roarkv
