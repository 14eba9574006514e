#pragma once

#include "server/execution/executor.h"

namespace roarkv {

// Runs commands that have been decided already: those of the log, of a primary, or of this node's
// own background work. Nothing is admitted or refused, and nothing expires. Its thread can wait.
class Applier {
 public:
  explicit Applier(const ExecutionContext& context);

  Locks& locks() { return executor_.locks(); }
  DbDriver& db() { return executor_.db(); }
  void refresh_settings() { executor_.refresh_settings(); }
  void set_address(std::string_view address) { client_.profile.address = address; }  // For MONITOR.

  // Starts loading the keys of commands that are to come.
  void prefetch(std::span<const LoggedCommand> commands);

  // Runs a command from the log. From then on this applier logs nothing.
  Status replay(const LoggedCommand& command);

  // Runs a transaction, if that is still `wanted` under its locks. Replicas are sent `frame` if
  // there is one, and otherwise what this node logs.
  Status apply(std::span<const LoggedCommand> commands, std::string_view frame,
               FunctionRef<bool()> wanted);

  // Takes the data of a primary's copy in place of the node's. The gate must be closed.
  void adopt(Keyspace& other);

 private:
  struct Decided {
    Request request;
    int database;
    std::optional<Time> time;
  };

  Request resolve_new_name(Argv argv);
  Result<Decided> decide(const LoggedCommand& logged);
  std::unique_lock<Locks> lock();
  Status run(const Decided& decided, ServerCall::Mode mode, std::unique_lock<Locks>& held,
             FunctionRef<bool()> wanted);

  const ExecutionContext& context_;
  Executor executor_;
  Client client_;
  std::vector<Decided> decided_;
  std::deque<std::vector<std::string_view>> renamed_;  // The words of some of those.
};

}  // namespace roarkv
