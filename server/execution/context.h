#pragma once

#include <functional>

#include "server/access/denials.h"
#include "server/access/users.h"
#include "server/clients/blocked_clients.h"
#include "server/clients/clients.h"
#include "server/clients/monitors.h"
#include "server/clients/pause.h"
#include "server/clients/pubsub.h"
#include "server/clients/tracking.h"
#include "server/durability/journal.h"
#include "server/durability/role.h"
#include "server/durability/saver.h"
#include "server/execution/router.h"
#include "server/query/scheduler.h"
#include "server/stats/stats.h"

namespace roarkv {

struct Services;

// The shared state that commands need. Each part says how threads may use it.
struct ExecutionContext {
  const Clock& clock;
  const CommandTable& commands;  // By their own names, which logs, primaries and ACL rules use.
  const CommandTable& client_commands;  // By the names that rename-command leaves to clients.
  Config& config;
  Keyspace& keyspace;
  Stats& stats;
  Users& users;
  Denials& denials;

  Pause& pause;
  Registry<std::atomic<bool>>& watchers;  // Each flag is set when its key changes.
  BlockedClients& blocked;
  PubSub& pubsub;
  Tracking& tracking;
  Monitors& monitors;

  Role& role;
  Journal& journal;
  Sealing& sealing;
  Saver& saver;
  Scheduler& scheduler;

  // After maxmemory has been lowered, writes need only keep memory under this, while eviction in
  // the background brings it down. Otherwise it is 0.
  std::atomic<int64_t>& eviction_ceiling;

  std::function<std::unique_ptr<Router>()> make_router;  // Gives null outside a cluster.
  std::function<Status()> busy_error;                    // For while a script stalls the gate.
  Services& services;                                    // Only passed on, to a ServerCall.
};

}  // namespace roarkv
