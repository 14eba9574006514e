#pragma once

#include <functional>

#include "core/base/result.h"
#include "tools/client/server_options.h"

namespace CLI {
class App;
}

// The subcommands of `roarkv`. Each declares its options on the CLI::App that it is given, and
// returns what to run once they have been parsed. main.cpp adds the options for the server.
namespace roarkv::client {

using Task = std::function<Status(const ServerOptions&)>;

Task define_query(CLI::App& command);
Task define_console(CLI::App& command);

}  // namespace roarkv::client
