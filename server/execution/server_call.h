#pragma once

#include <optional>

#include "server/clients/client.h"
#include "server/command/call.h"

namespace roarkv {

class Executor;
struct Services;

// A Call that runs under its keys' locks, with what commands about the connection or the server
// need.
class ServerCall final : public Call {
 public:
  // Who may be kept waiting for the reply.
  enum class Mode : uint8_t {
    kDirect,   // The client, which has sent this command by itself.
    kAtomic,   // Nobody: it is part of a transaction, a script or the log.
    kRetry,    // A client that is blocked already.
    kApplied,  // The thread that applies a primary's changes, but only for long work.
  };

  inline ServerCall(Executor& owner, Client& sender, const KnownCommand& row, Argv argv, Reply& out,
                    Mode run_mode);

  Client& client;
  Executor& executor;
  Services& server;
  const Mode mode;

  // A handler that needs sealed data from the disk is given up, unless it may wait.
  Status run_handler() {
    try {
      Status status = command.run.on_data != nullptr ? command.run.on_data(*this)
                                                     : command.run.on_server(*this);
      if (SealedReads::take_hole()) [[unlikely]]
        return after_hole();
      return status;
    } catch (SealedFault& fault) {
      return after_fault(std::move(fault));
    }
  }

  // For a change that the keyspace does not see.
  void count_as_change();

  // Leaves the reply to another thread. The locks are released when the handler returns.
  std::shared_ptr<Suspension> suspend();

  // Runs `action` once the whole transaction is in the log, before the locks are released.
  void defer(std::function<void()> action);

  bool can_wait() const override { return mode == Mode::kDirect || mode == Mode::kRetry; }
  Status wait(Wait wait) override;
  Status offload(uint64_t bytes) override;
  Status offload_once(uint64_t bytes) override;
  bool may_release_locks() const override;
  void release_locks() override;
  const Cancellation* cancellation() override;

  // What the handler has done, for the executor.
  bool has_logged = false;
  bool is_waiting = false;
  bool wants_offload = false;
  bool is_repeatable = true;

  // With `wants_offload`: the command is to run here again, once this has been loaded.
  std::unique_ptr<SealedFault> missed;

 private:
  [[gnu::cold]] Status after_fault(SealedFault fault);
  [[gnu::cold]] Status after_hole();
  bool has_changed_data() const;

  void log(Argv head, Argv tail) override;

  bool has_released_locks_ = false;
  std::optional<Cancellation> cancellation_;
};

}  // namespace roarkv
