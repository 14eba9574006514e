#pragma once

#include <deque>
#include <functional>

#include "core/keyspace/db_driver.h"
#include "core/keyspace/locks.h"
#include "server/execution/context.h"
#include "server/execution/move_locks.h"

namespace roarkv {

// One thread's changes, from taking its locks until commit(): those of a command, EXEC or script,
// with the expiries and evictions that it causes. They become one record of the journal. This also
// tells watchers, client-side caches and subscribers of each change. It is reused for the next.
class Transaction final : private Observer {
 public:
  // `serve_blocked` runs the commands of clients that are blocked on a key which has changed.
  using ServeBlocked = std::function<void(int database, const std::string& key)>;

  Transaction(const ExecutionContext& shared, ServeBlocked serve_blocked);

  const ExecutionContext& context;
  ThreadStats& stats;
  Locks locks;
  MoveLocks move_locks{context.blocked, context.keyspace, locks};
  DbDriver db;
  std::shared_ptr<const Settings> settings;  // As of the last refresh.

  uint64_t client_id = 0;  // Whose command is running.
  bool changed = false;    // By the innermost running command.

  // Adds a command to the record, in two parts.
  void record(int database, Argv head, Argv tail = {});
  size_t recorded_bytes() const { return record_.payload().size(); }

  // Adds a message for replicas' subscribers, which does not go to disk.
  void relay(Argv command);

  // Runs `action` once the record is in the journal, before the locks are released.
  void defer(std::function<void()> action) { deferred_.push_back(std::move(action)); }

  // Has commit() retry the clients that are blocked on a key, as a change of it would.
  void wake(int database, std::string_view key);

  // A blocked client has been served, and gets its reply after the commit.
  void note_served(std::shared_ptr<Waiter> waiter) { served_.push_back(std::move(waiter)); }
  bool unblocks_clients() const { return !awaited_keys_.empty(); }

  // Returns whether there was anything to record. See Journal::append() for `frame`.
  bool commit(std::string_view frame = {});

  // From now on nothing is recorded or announced, and nothing that is pending is committed.
  void suppress_effects();
  bool effects_suppressed() const { return suppressed_; }

  // Adds a spike for LATENCY, if the time is long enough.
  void note_latency(std::string_view event, int64_t nanoseconds);

 private:
  void on_change(const Change& change) override;
  void on_replace(int database) override;
  void touch(int database, std::string_view key);
  inline void append(std::string_view frame);
  void stamp(uint64_t log_offset) {
    if (log_offset != 0) locks.stamp(log_offset);
  }

  const ServeBlocked serve_blocked_;
  bool suppressed_ = false;
  Journal::Appender journal_{context.journal};
  RecordBuilder record_;
  RecordBuilder messages_;
  std::deque<std::pair<int, std::string>> awaited_keys_;
  std::vector<std::shared_ptr<Waiter>> served_;
  std::vector<std::function<void()>> deferred_;
};

}  // namespace roarkv
