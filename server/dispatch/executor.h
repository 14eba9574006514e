#pragma once

#include <deque>
#include <functional>
#include <vector>

#include "core/keyspace/db.h"
#include "core/keyspace/locks.h"
#include "persistence/log_format.h"
#include "server/config/settings.h"
#include "server/dispatch/call.h"
#include "server/stats.h"

namespace roarkv {

struct Request {
  Argv argv;
  const KnownCommand* command = nullptr;  // Null if the words fit no command.
  uint64_t key_hash = 0;                  // Of argv[1], if the command's keys start there.
};

// Runs commands on one thread. Each goes the same way: admit, lock, run, serve the clients that
// it unblocks, append one log record, unlock.
class Executor final : private Observer {
 public:
  explicit Executor(Node& node);

  Node& node() { return node_; }
  Db& db() { return db_; }
  Locks& locks() { return locks_; }
  ThreadStats& stats() { return stats_; }

  // As they were at the last refresh, which each batch and each CONFIG SET makes.
  const Settings& settings() const { return *settings_; }
  void refresh_settings();

  Request prepare(Argv argv) const;

  // Adds the reply to the client's output, or suspends the client.
  void execute(Client& client, const Request& request);

  // Runs a command of a transaction or script, under the locks that are held. A failure is also
  // the reply.
  Status run_nested(Client& client, const KnownCommand& command, Argv argv, Reply& reply);

  // Applies a command from the log. An executor that has replayed is good for nothing else.
  Status replay(Client& client, Argv command);

  // Removes some due keys from every `stride`th shard from `first`. True if many more are due.
  bool expire_some(size_t first, size_t stride);

 private:
  friend class Call;

  Status admit(const Client& client, const Request& request) const;
  void refuse(Client& client, const Request& request, const Status& reason);
  void lock(const Client& client, const Request& request);
  void want_keys(const Client& client, const KnownCommand& command, Argv argv);
  bool feeds_a_mover(const Client& client, const KnownCommand& command, Argv argv) const;
  Status run(Call& call);
  void serve_waiters();
  bool commit();

  void record(int database, Argv head, Argv tail = {});
  void on_change(const Change& change) override;
  void on_replace(int database) override;
  void touch(int database, std::string_view key);

  Node& node_;
  ThreadStats& stats_;
  std::shared_ptr<const Settings> settings_;
  Locks locks_;
  Db db_;
  Random random_ = Random::from_entropy();
  bool replaying_ = false;
  size_t next_shard_to_sweep_ = 0;

  // The transaction in progress.
  bool changed_ = false;  // By the innermost running command.
  RecordBuilder record_;
  std::deque<std::pair<int, std::string>> awaited_keys_;
  std::vector<std::shared_ptr<Suspension>> served_;
  std::vector<std::function<void()>> deferred_;
};

}  // namespace roarkv
