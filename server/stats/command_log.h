#pragma once

#include <string>
#include <vector>

#include "core/types/value.h"
#include "server/base/history.h"
#include "server/command/command_table.h"

namespace roarkv {

struct Settings;

// A command that was slow, or whose request or reply was large.
struct NotedCommand {
  // Keeps only the start of a long command, and no secret.
  static std::vector<std::string> abridge(const KnownCommand& command, Argv argv,
                                          const Settings& settings);

  int64_t id = 0;
  Time time = 0;
  int64_t figure = 0;  // Microseconds, or bytes.
  std::vector<std::string> words;
  std::string address;
  std::string client_name;
};

using CommandLog = History<NotedCommand>;

}  // namespace roarkv
