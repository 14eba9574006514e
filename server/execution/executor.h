#pragma once

#include <functional>

#include "core/base/stopwatch.h"
#include "server/execution/admission.h"
#include "server/execution/offloader.h"
#include "server/execution/profiler.h"
#include "server/execution/server_call.h"
#include "server/execution/transaction.h"
#include "server/execution/upkeep.h"

namespace roarkv {

// Runs commands on one thread. Each goes the same way: admit, lock, run, commit, unlock. It never
// waits for long work of others: the client is suspended instead.
class Executor {
 public:
  // While a script of this executor is a runaway, it calls `serve_others` now and then.
  explicit Executor(const ExecutionContext& context, std::function<void()> serve_others = [] {});

  const ExecutionContext& context() const { return context_; }
  Transaction& transaction() { return transaction_; }
  Admission& admission() { return admission_; }
  Upkeep& upkeep() { return upkeep_; }
  Router* router() { return router_.get(); }  // Null outside a cluster.
  DbDriver& db() { return transaction_.db; }
  Locks& locks() { return transaction_.locks; }
  ThreadStats& stats() { return transaction_.stats; }

  // As they were at the last refresh, which each batch and each CONFIG SET makes.
  const Settings& settings() const { return *transaction_.settings; }
  void refresh_settings();

  Request prepare(Argv argv, const Request& before = {}) const;

  // A command's time runs from here, or from the end of the one before it.
  void start_timing() { stopwatch_.restart(); }
  int64_t busy_nanoseconds() const { return busy_nanoseconds_; }  // The sum of those times.

  // Adds the reply to the client's output, or suspends the client. False if the request has not
  // ended, and must be executed again: once the client is woken if it is suspended, and else soon.
  bool execute(Client& client, const Request& request);

  // --- For pipelines. executor_groups.cpp has these.

  static constexpr size_t kMostTogether = DbDriver::kMostPrefetched;

  // To be called before up to kMostTogether requests run. Starts loading their data, unless
  // execute_together() will.
  void prefetch(const Client& client, std::span<const Request> requests);

  // Runs the first requests as a group, if they are plain. A group locks each of its shards once,
  // prefetches and runs under those locks, and is one log record. Returns how many requests have
  // ended, which may be none.
  size_t execute_together(Client& client, std::span<const Request> requests);

  // --- For transactions, scripts and the Applier.

  void want_keys(const Client& client, const KnownCommand& command, Argv argv);

  // These run a command under the locks that are held. A failure is also the reply.
  Status run(ServerCall& call, FunctionRef<Status()> handler);
  Status run_nested(Client& client, const KnownCommand& command, Argv argv, Reply& reply);

  // Has a snapshot cut after this transaction, for which the gate must be closed. The client's
  // reply waits until that is on disk.
  void save_before_reply();

  void stall();
  void abandon_data();  // Nothing more is logged, saved or served.

 private:
  friend class ServerCall;

  bool try_execute(Client& client, const Request& request);
  void refuse(Client& client, const Request& request, const Status& reason);
  std::unique_lock<Locks> lock(const Client& client, const Request& request);
  void run_while_busy(Client& client, const Request& request);
  bool run_locked(Client& client, const Request& request);
  std::optional<bool> run_request(Client& client, const Request& request, Entry* likely = nullptr);
  bool end_offload(ServerCall& call);
  Status run_timed(ServerCall& call, Stopwatch& stopwatch, const auto& handler);
  void track_keys(const ServerCall& call);
  void relay(const ServerCall& call);
  void show_to_monitors(const ServerCall& call, int database);
  void serve_blocked(int database, const std::string& key);

  bool must_run_alone(const Request& request) const;
  bool prefetch_held(std::span<const Request> requests);
  void prefetch_members(std::span<const Request> requests);
  void begin_record_if_sealable(const Request& request);
  size_t run_group(Client& client, std::span<const Request> requests, bool has_entries);
  void commit_group(Client& client);

  const ExecutionContext& context_;
  const std::function<void()> serve_others_;
  const std::unique_ptr<Router> router_;
  Transaction transaction_;
  Admission admission_{context_, transaction_.settings, router_.get()};
  Upkeep upkeep_{transaction_};
  Offloader offloader_{transaction_};
  Profiler profiler_{transaction_};
  Random random_ = Random::from_entropy();
  Stopwatch stopwatch_;
  int64_t busy_nanoseconds_ = 0;
  uint64_t last_snapshot_ = 0;  // The number of the one that save_before_reply() last began.
  bool ran_write_ = false;      // In this request, even if it changed nothing.

  size_t group_size_ = kMostTogether;  // It shrinks while groups are being cut short.
  bool has_prefetched_ = false;        // For the requests that were last given to prefetch().
};

inline ServerCall::ServerCall(Executor& owner, Client& sender, const KnownCommand& row, Argv argv,
                              Reply& out, Mode run_mode)
    : Call(row, argv, owner.db(), out, owner.transaction_.settings, owner.random_),
      client(sender),
      executor(owner),
      server(owner.context_.services),
      mode(run_mode) {}

}  // namespace roarkv
