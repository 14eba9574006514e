#pragma once

#include <string>
#include <vector>

#include "tools/client/server_options.h"

namespace roarkv::client {

struct ExportOptions {
  std::string table;
  bool is_json = false;

  // For rows.
  std::string filter = "all()";
  std::vector<std::string> parameters;  // Each is NAME=VALUE.
  std::vector<std::string> fields;      // Empty for all.

  bool has_events = false;
  std::string from;
  std::string to;
};

// Writes rows or events to the standard output, and how to load them to the standard error.
Status export_table(const ServerOptions& server, const ExportOptions& options);

}  // namespace roarkv::client
