#pragma once

#include <atomic>
#include <condition_variable>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <thread>
#include <vector>

#include "core/base/result.h"
#include "core/types/value.h"
#include "server/replication/feed.h"

namespace roarkv {

class SnapshotWriter;
struct Node;
struct Recovered;

// Decides when a snapshot is due, and writes it on a thread of its own. A snapshot replaces the log
// before it, so compacting the log is the same work. Thread-safe.
class Saver {
 public:
  // Who asked, which INFO tells apart.
  enum class Purpose : bool { kSave, kCompaction };
  using Callback = std::function<void(const Status&)>;

  struct Report {
    std::optional<Purpose> running;
    std::optional<Purpose> scheduled;
    bool last_succeeded = true;
    Time last_save = 0;
    Time last_duration = -1;
    int64_t saves = 0;
    int64_t compactions = 0;
    int64_t unsaved_changes = 0;
    uint64_t snapshot_bytes = 0;
    uint64_t log_bytes = 0;
  };

  explicit Saver(Node& node) : node_(node) {}
  ~Saver() { stop(); }

  // Starts the thread, once the data is loaded.
  void start(const Recovered& recovered);
  void stop();

  // Makes the cut now, for which the gate must be closed, or schedules it if a snapshot is running.
  void begin(Purpose purpose);

  // Has a snapshot cut soon, and calls `done` on the saver's thread when it has ended.
  void schedule(Purpose purpose, Callback done = nullptr);

  // The log was switched on, and is of no use until a snapshot lands: they are tried until one
  // does.
  void insist();
  bool log_needs_snapshot() const;

  // Abandons a running snapshot.
  void cancel();

  // For writers, before they lock.
  void wait_for_room() {
    if (writing_.load(std::memory_order_relaxed)) [[unlikely]]
      wait_for_writer();
  }

  Report report() const;

  struct Snapshot {
    std::string name;
    Position position;
  };
  Snapshot latest() const;  // That was saved.

  bool failing() const { return failing_.load(std::memory_order_relaxed); }

 private:
  struct Job {
    std::shared_ptr<SnapshotWriter> writer;
    Purpose purpose;
    std::vector<Callback> callbacks;
    Time started;
    int64_t changes;
    uint64_t log_offset;
    uint64_t gaps;
    Position position;
  };

  void run();
  void wait_for_writer();
  void finish(const Result<uint64_t>& size);

  // These need the mutex.
  void cut(Purpose purpose);
  std::optional<Purpose> due() const;
  int64_t unsaved_changes() const;
  uint64_t log_bytes() const;

  Node& node_;
  std::atomic<bool> writing_ = false;
  std::atomic<bool> failing_ = false;
  std::thread thread_;

  mutable std::mutex mutex_;  // Guards all that follows. Taken after the gate, never before.
  std::condition_variable wake_;
  bool stopping_ = false;
  std::optional<Job> job_;
  std::vector<Callback> callbacks_;  // Of the scheduled snapshot.
  Report report_;
  Time last_attempt_ = 0;
  int64_t saved_changes_ = 0;
  uint64_t saved_offset_ = 0;
  Position saved_position_;
  uint64_t gaps_ = 0;  // Times that the log was switched on.
  uint64_t saved_gaps_ = 0;
};

}  // namespace roarkv
