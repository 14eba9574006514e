#pragma once

#include "server/execution/server_call.h"
#include "server/execution/transaction.h"
#include "server/query/long_command.h"

namespace roarkv {

// Takes one thread's long commands to the scheduler and back, and has clients wait for the keys
// that such commands have pinned. All of it runs under the request's locks.
class Offloader {
 public:
  explicit Offloader(Transaction& transaction) : transaction_(transaction) {}

  // True if the request should be executed again later, for which the client may be suspended.
  bool must_wait_for_keys(Client& client, const Request& request);

  // After the handler has asked for it. `stopwatch` has run since the request began.
  void begin(Client& client, const ServerCall& call, Stopwatch stopwatch);

  // For a client whose request has been offloaded. False if that must wait further. Otherwise the
  // request can end now: by deliver() if it has an attempt, and else by running under its locks.
  bool is_ready(Client& client, const Request& request);
  Status deliver(ServerCall& call);

  // Whether the result that was last delivered is of keys that have changed since.
  bool was_stale() const { return was_stale_; }

 private:
  void wait_for(Client& client, const Request& request, PinSet& pins);
  static void wait_for_disk(Client& client, SealedFault missed);
  void start_attempt(Client& client, const KnownCommand& command, Argv argv);

  Transaction& transaction_;
  bool was_stale_ = false;
};

}  // namespace roarkv
