#pragma once

#include "server/execution/executor.h"

namespace roarkv {

// Runs commands that have been decided already: those of the log, of a primary, or of this node's
// own background work. Nothing is admitted or refused, and nothing expires. Its thread can wait.
class Applier {
 public:
  struct Decided {
    Request request;
    int database = 0;
    std::optional<Time> time;
  };

  explicit Applier(const ExecutionContext& context);

  Locks& locks() { return executor_.locks(); }
  DbDriver& db() { return executor_.db(); }
  void refresh_settings() { executor_.refresh_settings(); }
  void set_address(std::string_view address) { client_.profile.address = address; }  // For MONITOR.

  // Finds a command's row and hashes its key. The result views the command's words, and is valid
  // until this applier is given a LoggedCommand to run, or is told to forget.
  Result<Decided> decide(const LoggedCommand& logged);
  void forget_decided() { renamed_.clear(); }

  // These start loading the keys of commands that are to come.
  void prefetch(std::span<const LoggedCommand> commands);
  void prefetch(int database, std::span<const uint64_t> hashes);

  // These run a command from the log. From then on this applier logs nothing.
  Status replay(const LoggedCommand& command);
  Status replay(const Decided& decided);

  // Runs a transaction, if that is still `wanted` under its locks. Replicas are sent `frame` if
  // there is one, and otherwise what this node logs.
  Status apply(std::span<const LoggedCommand> commands, std::string_view frame,
               FunctionRef<bool()> wanted);

  // Takes the data of a primary's copy in place of the node's. The gate must be closed.
  void adopt(Keyspace& other);

 private:
  Request resolve(Argv argv);
  void want_keys(const Request& request);
  void begin(const Decided& decided);
  std::unique_lock<Locks> lock();
  Status run(const Decided& decided, ServerCall::Mode mode, std::unique_lock<Locks>& held,
             FunctionRef<bool()> wanted);

  const ExecutionContext& context_;
  Executor executor_;
  Client client_;
  const KnownCommand* last_resolved_ = nullptr;
  std::string last_name_;  // As the request gave it.
  std::vector<uint64_t> hashes_;
  std::vector<Decided> decided_;
  std::deque<std::vector<std::string_view>> renamed_;  // The words of some of those.
};

}  // namespace roarkv
