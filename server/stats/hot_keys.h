#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "core/base/random.h"
#include "core/keyspace/slot.h"
#include "core/types/value.h"
#include "server/command/command.h"
#include "server/stats/heavy_hitters.h"

namespace roarkv {

class Stats;

// What HOTKEYS START has asked for.
struct HotKeyPlan {
  bool by_time = false;
  bool by_bytes = false;
  size_t count = 10;
  int64_t sample_ratio = 1;
  Time deadline = kNever;
  std::vector<Slot> slots;  // Sorted. Empty for all.
};

struct HotKeyCost {
  void operator+=(const HotKeyCost& other) {
    nanoseconds += other.nanoseconds, bytes += other.bytes;
  }

  int64_t nanoseconds = 0;
  int64_t bytes = 0;  // Of requests and replies.
};

// Of commands that have keys: all of them, those in the plan's slots, and those sampled from these.
struct HotKeyTotals {
  HotKeyCost all;
  HotKeyCost selected;
  HotKeyCost sampled;
};

// What one thread has counted. Its lock is contended only by HOTKEYS itself.
class HotKeyTally {
 public:
  explicit HotKeyTally(HotKeyPlan plan) : plan_(std::move(plan)) {}

  // The command's keys share its cost equally.
  void add(const Command& command, Argv argv, HotKeyCost cost);

 private:
  friend class HotKeys;

  const HotKeyPlan plan_;
  std::mutex mutex_;  // Guards all that follows.
  bool is_stopped_ = false;
  Random random_ = Random::from_entropy();
  HotKeyTotals totals_;
  HeavyHitters by_time_;
  HeavyHitters by_bytes_;
};

// The current or latest session of HOTKEYS. Thread-safe.
class HotKeys {
 public:
  using Ranking = std::vector<std::pair<std::string, int64_t>>;  // The hottest first.

  // The whole process's figures at one moment.
  struct Usage {
    Time time = 0;
    int64_t user_milliseconds = 0;
    int64_t system_milliseconds = 0;
    int64_t network_bytes = 0;
  };

  struct Report {
    HotKeyPlan plan;
    bool is_active = false;
    Usage start;
    Usage end;
    HotKeyTotals totals;
    Ranking by_time;
    Ranking by_bytes;
  };

  explicit HotKeys(const Stats& stats) : stats_(stats) {}

  Status start(HotKeyPlan plan, Time now);
  bool stop(Time now);  // False if no session is active.
  void stop_if_due(Time now);
  Status reset();
  bool is_active() const;
  std::optional<Report> report(Time now) const;

  // Changes when a session starts or stops. A thread then joins anew, and gets null if none is
  // active.
  uint64_t version() const { return version_.load(std::memory_order_relaxed); }
  std::shared_ptr<HotKeyTally> join();

 private:
  struct Session {
    HotKeyPlan plan;
    Usage start;
    std::optional<Usage> end;
    std::vector<std::shared_ptr<HotKeyTally>> tallies;
  };

  Usage usage(Time now) const;

  // These need the mutex.
  bool has_active_session() const { return session_ && !session_->end; }
  void end_session(Time now);

  const Stats& stats_;
  std::atomic<uint64_t> version_ = 0;
  mutable std::mutex mutex_;  // Guards the next. Taken before any tally's.
  std::optional<Session> session_;
};

}  // namespace roarkv
