#pragma once

#include "tools/client/load/options.h"
#include "tools/client/server_options.h"

namespace roarkv::client {

// Reads and checks every file, makes or extends the table, sends the lines, and prints a summary.
Status load_files(const ServerOptions& server, const LoadOptions& options);

}  // namespace roarkv::client
