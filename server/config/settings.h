#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "core/types/packing_limits.h"
#include "persistence/sync_policy.h"

namespace roarkv {

enum class LogLevel : uint8_t { kDebug, kVerbose, kNotice, kWarning, kNothing };

// A snapshot is due when this much time has passed and this many changes were made.
struct SavePoint {
  int64_t seconds;
  int64_t changes;
};

int64_t usable_cores();

// Every setting, with its default. Each field is the directive of the same name: see
// directives.cpp.
struct Settings : PackingLimits {
  static constexpr int64_t kAnyPort = -1;

  int64_t port = 6379;
  std::vector<std::string> bind = {"127.0.0.1", "-::1"};
  std::string unixsocket;
  int64_t unixsocketperm = 0;
  int64_t threads = usable_cores();
  int64_t maxclients = 10000;
  int64_t timeout = 0;
  int64_t tcp_keepalive = 300;
  int64_t proto_max_bulk_len = int64_t{512} << 20;
  int64_t client_query_buffer_limit = int64_t{1} << 30;

  std::string requirepass;
  bool protected_mode = true;

  std::string dir = ".";
  int64_t databases = 16;
  std::vector<SavePoint> save = {{3600, 1}, {300, 100}, {60, 10000}};
  bool appendonly = true;
  SyncPolicy appendfsync = SyncPolicy::kEverySecond;
  int64_t auto_aof_rewrite_percentage = 100;
  int64_t auto_aof_rewrite_min_size = int64_t{64} << 20;

  std::string notify_keyspace_events;

  LogLevel loglevel = LogLevel::kNotice;
  std::string logfile;
  std::string pidfile;
  bool daemonize = false;

  std::string config_file;  // Where these were read from, if anywhere.
};

}  // namespace roarkv
