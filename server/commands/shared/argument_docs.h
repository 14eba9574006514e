#pragma once

#include <string_view>

#include "protocol/reply.h"

namespace roarkv {

// Writes a row's syntax as the `arguments` array of COMMAND DOCS, from which redis-cli makes its
// help and hints. In the syntax, [a] is optional, <a | b> is a choice, `a ...` repeats, and a word
// in capitals stands for itself.
void describe_arguments(std::string_view syntax, Reply& reply);

}  // namespace roarkv
