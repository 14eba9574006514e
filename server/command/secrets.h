#pragma once

#include "server/command/command_table.h"

namespace roarkv {

// A word of a request as monitors and the slow log show it, which is never a password.
std::string_view shown_word(const KnownCommand& command, Argv argv, size_t index);

}  // namespace roarkv
