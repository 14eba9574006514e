#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace roarkv {

class Db;
struct Services;

struct Figure {
  std::string name;
  std::string value;  // On one line.
};

struct InfoSection {
  std::string_view title;
  std::vector<Figure> figures;
};

// The sections of INFO that are named, or else the usual ones. The caller is inside the gate and
// holds no shard.
std::vector<InfoSection> describe_server(Services& server, Db& db,
                                         std::span<const std::string_view> names);

// What the server holds, in bytes.
struct MemoryUse {
  static MemoryUse of(Services& server, Db& db);

  int64_t total() const {
    return dataset + tables + clients + scripts + script_sources + long_commands + pinned +
           unsaved + unfreed;
  }

  int64_t dataset = 0;
  int64_t tables = 0;
  int64_t clients = 0;
  int64_t replicas = 0;  // Their share of that.
  int64_t scripts = 0;
  int64_t script_sources = 0;
  int64_t long_commands = 0;  // What they have reserved of work-memory.
  int64_t pinned = 0;         // Old values that long commands are still reading.
  int64_t unsaved = 0;        // Old values that the running snapshot has yet to write.
  int64_t unfreed = 0;
  int64_t peak = 0;
  int64_t resident = 0;
};

}  // namespace roarkv
