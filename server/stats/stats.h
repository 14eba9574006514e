#pragma once

#include <array>
#include <atomic>
#include <bit>
#include <deque>
#include <map>
#include <mutex>
#include <string>

#include "core/base/counter.h"
#include "core/keyspace/observer.h"
#include "server/command/command_table.h"
#include "server/stats/command_log.h"
#include "server/stats/hot_keys.h"
#include "server/stats/latency_spikes.h"

namespace roarkv {

// The runs of one command. Durations are in nanoseconds, with eight buckets for each doubling.
struct CommandStats {
  static constexpr size_t kBuckets = 320;

  static constexpr size_t bucket_of(uint64_t duration) {
    const int dropped = std::bit_width(duration >> 4);
    return std::min<size_t>(8 * dropped + (duration >> dropped), kBuckets - 1);
  }
  static constexpr uint64_t end_of(size_t bucket) {
    return bucket < 16 ? bucket + 1 : (bucket % 8 + 9) << (bucket / 8 - 1);
  }

  void record(int64_t nanoseconds) {
    duration.add(nanoseconds);
    histogram[bucket_of(nanoseconds)].add();
  }

  int64_t calls() const;
  uint64_t percentile(double percent) const;  // Rounded up to the end of its bucket.

  Counter duration;
  Counter rejected;
  Counter failed;
  std::array<Counter, kBuckets> histogram;
};

// What one thread has counted.
class alignas(64) ThreadStats : public LookupCounts {
 public:
  ThreadStats() = default;
  ThreadStats(const ThreadStats&) = delete;
  ~ThreadStats();

  CommandStats& of(const KnownCommand& command) {
    CommandStats* stats = by_command_[command.id].load(std::memory_order_relaxed);
    return stats != nullptr ? *stats : *(by_command_[command.id] = new CommandStats);
  }

  Counter commands;
  Counter expired_keys;
  Counter expired_members;
  Counter evicted_keys;
  Counter evicted_clients;
  Counter bytes_in;
  Counter bytes_out;
  Counter reads;
  Counter writes;
  Counter evicted_scripts;
  Counter expiry_nanoseconds;
  Counter unfinished_expiry_steps;
  Counter accepted_connections;
  Counter rejected_connections;
  Counter input_limit_disconnections;
  Counter output_limit_disconnections;
  Counter full_syncs;
  Counter partial_syncs;
  Counter refused_partial_syncs;
  Counter long_commands;
  Counter disk_waits;
  Counter long_command_restarts;
  Counter changes;  // Never reset, since save points count on it.

 private:
  friend class Stats;

  std::array<std::atomic<CommandStats*>, CommandTable::kMaxCommands> by_command_ = {};
};

// The figures behind INFO. Thread-safe.
class Stats {
 public:
  struct Rates {
    double commands = 0;  // Recent rates, per second.
    double bytes_in = 0;
    double bytes_out = 0;
  };

  ThreadStats& add_thread();

  int64_t total(Counter ThreadStats::* counter) const;

  // Visits the total of each command that has been sent.
  void for_each_command(const CommandTable& table,
                        FunctionRef<void(const KnownCommand&, const CommandStats&)> visit) const;

  void count_error(std::string_view code);
  std::map<std::string, int64_t> errors() const;

  // To be called about every second.
  void sample(Time now);
  Rates rates() const;

  // Returns the peak.
  int64_t note_memory(int64_t bytes);

  void reset();  // With the gate closed.

  std::atomic<int64_t> clients = 0;
  CommandLog slow_log;
  CommandLog large_requests;
  CommandLog large_replies;
  HotKeys hot_keys{*this};
  LatencySpikes spikes;

 private:
  mutable std::mutex mutex_;
  std::deque<ThreadStats> threads_;
  std::map<std::string, int64_t> errors_;
  int64_t peak_memory_ = 0;
  Time sampled_at_ = 0;
  std::array<int64_t, 3> sampled_ = {};
  Rates rates_;
};

}  // namespace roarkv
