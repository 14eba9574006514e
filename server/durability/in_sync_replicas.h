#pragma once

#include <functional>
#include <mutex>

#include "core/base/background.h"
#include "core/base/result.h"
#include "server/durability/in_sync_rule.h"
#include "server/durability/sentinel_watch.h"

namespace roarkv {

class Clock;
class Config;
class Feed;
class Folder;

// A primary's in-sync replicas: this runs the InSyncRule on the feed, and gets its proposals
// recorded. In a cluster the record is in etcd. Elsewhere it is in memory, and changes at once,
// except that a primary which Sentinel watches drops a replica only with the Sentinels' consent,
// and keeps the record in a file. Thread-safe.
class InSyncReplicas {
 public:
  struct Callbacks {
    std::function<void()> on_progress;  // Some replies may now be sent.
    std::function<void()> on_proposal;  // There is something to submit(). Only in a cluster.
  };

  // Identifies the writes that were made before the ticket was taken.
  struct Ticket {
    uint64_t demotions;
    InSyncRule::Offset offset;
    Time deadline;
  };

  InSyncReplicas(Feed& feed, Folder& folder, const Config& config, const Clock& clock,
                 Callbacks callbacks);

  // Once the data is loaded and the role is set, and before any write.
  Status start();
  void stop() { thread_.stop(); }

  // --- With the gate closed.

  void lead(InSyncSet recorded);
  void step_down();
  void apply_settings();

  // --- For replies.

  // To be read before the writes are made, and passed to ticket() after.
  uint64_t demotions() const { return demotions_.load(std::memory_order_relaxed); }
  Ticket ticket(uint64_t demotions) const;

  // Whether the writes may be acknowledged. False means not yet, and a failure means never.
  Result<bool> may_acknowledge(const Ticket& ticket, Time now) const;

  // Whether every replica that could be elected has the writes. This goes by the recorded set
  // alone, so it waits even with `sync-replicas 0`, and never for more replicas than the shard has.
  Result<bool> is_replicated(const Ticket& ticket, Time now) const;

  // Fails if a write made now could not be acknowledged, so that it is refused instead of waiting.
  Status admit_write() const;

  // --- Events from the replicas and the Sentinels.

  void on_ack(const std::string& replica, uint64_t held);
  void on_shutdown_of(const std::string& replica);
  void on_hello(std::string_view hello);
  void forget_sentinels();

  // --- For a cluster.

  void set_members(std::set<std::string> members);
  std::optional<InSyncSet> submit();
  void on_recorded(InSyncSet set);

 private:
  enum class Refusal : uint8_t { kNone, kStuck, kReplaced };

  Background::Rest step();
  bool save(const std::string& state);
  Result<bool> judge(const Ticket& ticket, InSyncRule::Offset safe, Time now) const;

  // These need the mutex.
  void review(Time now);
  void record_alone(Time now);
  void update_acknowledgeable();

  Feed& feed_;
  Folder& folder_;
  const Config& config_;
  const Clock& clock_;
  const Callbacks callbacks_;
  std::atomic<uint64_t> demotions_ = 0;
  std::atomic<Refusal> refusal_ = Refusal::kNone;

  mutable std::mutex mutex_;  // Guards all that follows. Taken before the feed's lock.
  bool leading_ = true;
  bool reviewing_ = false;  // Periodic reviews start with the first replica.
  InSyncRule::Policy policy_{};
  InSyncRule rule_;
  InSyncRule::Offset acknowledgeable_ = InSyncRule::kEverything;
  // `acknowledgeable_` as it was at the last demotion.
  InSyncRule::Offset before_demotion_ = InSyncRule::kNothing;

  std::set<std::string> members_;   // Of a cluster's shard.
  std::optional<InSyncSet> ready_;  // The last proposal that the cluster was told of.

  SentinelWatch sentinels_;
  std::set<std::string> shut_down_;  // In-sync replicas that shut down, so were not promoted.
  std::set<std::string> lost_;       // In-sync replicas that vanished, and may have been.
  Time lost_since_ = 0;

  // Used only by `thread_`.
  std::string saved_;  // The file's contents.
  bool is_save_failing_ = false;
  Background thread_;
};

}  // namespace roarkv
