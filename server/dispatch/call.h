#pragma once

#include <functional>
#include <initializer_list>
#include <memory>
#include <string>
#include <vector>

#include "core/base/random.h"
#include "core/keyspace/db.h"
#include "core/types/packing_limits.h"
#include "protocol/reply.h"
#include "server/dispatch/args.h"
#include "server/dispatch/command_table.h"

namespace roarkv {

class Executor;
class Suspension;
class WorkerPool;
struct Client;
struct Node;

// What a blocking command waits for. When one of its keys changes and holds `type`, the writer
// runs that key's retry on the client's behalf; a retry that waits again keeps its place in line.
struct Wait {
  struct Retry {
    std::string key;
    std::vector<std::string> command;
  };

  Type type;
  Time timeout = 0;           // Milliseconds; 0 for ever. Running out gives a null array.
  bool even_if_gone = false;  // Also retry when the key was deleted or has another type.
  std::vector<Retry> retries;

  // The command must use no key but this one, and perhaps a destination.
  void on(std::string_view key, Argv command) {
    retries.push_back({std::string(key), {command.begin(), command.end()}});
  }
  void on(std::string_view key, std::initializer_list<std::string_view> command) {
    on(key, Argv(command));
  }
};

// One run of a command's handler, which holds the shards of its declared keys throughout. If the
// handler fails, its error replaces whatever it has replied.
class Call {
 public:
  // Who may be kept waiting for the reply.
  enum class Mode : uint8_t {
    kDirect,  // The client sent this command by itself.
    kAtomic,  // Nobody: it is part of a transaction, a script or the log.
    kRetry,   // A client that is waiting already.
  };

  Call(Executor& owner, Db& gateway, Client& sender, const KnownCommand& row, Argv argv, Reply& out,
       Mode mode)
      : command(row),
        args(argv, row.first_argument),
        db(gateway),
        reply(out),
        client(sender),
        executor(owner),
        mode_(mode) {}

  const KnownCommand& command;
  Args args;
  Db& db;
  Reply& reply;

  std::string_view key() const { return args[command.keys.first]; }
  const PackingLimits& limits() const;
  size_t max_string_size() const;
  Random& random();

  // A command that changed something is logged as it was sent. One that would not do the same
  // again, because of the clock or chance, logs its effect instead: as one command or several.
  void log_as(std::initializer_list<std::string_view> head, Argv tail = {});

  // Or it logs itself with the time, which is then pinned for its replay.
  void log_with_time();

  // For a change that the keyspace does not see.
  void count_as_change();

  // When this is false, a blocking command answers as if it had timed out, and long work is done
  // on the spot.
  bool can_wait() const { return mode_ != Mode::kAtomic; }
  Status wait(Wait wait);

  // A reply that left later could follow the word that its keys have changed.
  bool can_answer_later() const;

  // Leaves the reply to another thread. The locks are released when the handler returns.
  std::shared_ptr<Suspension> suspend();
  WorkerPool& workers();

  // --- For commands about the connection or the server.

  Client& client;
  Executor& executor;
  Node& node() const;

  // Runs `action` once the whole transaction is in the log, before the locks are released.
  void defer(std::function<void()> action);

 private:
  friend class Executor;

  Mode mode_;
  bool logged_ = false;
  bool waits_ = false;
};

}  // namespace roarkv
