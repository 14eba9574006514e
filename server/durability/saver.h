#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "core/base/background.h"
#include "core/base/result.h"
#include "core/keyspace/locks.h"
#include "core/types/value.h"
#include "server/durability/journal.h"
#include "server/durability/role.h"
#include "server/durability/sealing.h"

namespace roarkv {

class Contents;
class SnapshotWriter;
struct Recovered;

// Decides when a snapshot is due, and writes it on a thread of its own. A snapshot replaces the log
// before it, so compacting the log is the same work. Thread-safe.
class Saver {
 public:
  // Who asked, which INFO tells apart.
  enum class Purpose : bool { kSave, kCompaction };

  struct Snapshot {
    std::shared_ptr<const Contents> file;
    Position position;
  };
  using Outcome = Result<Snapshot>;
  using Callback = std::function<void(const Outcome&)>;

  struct Report {
    std::optional<Purpose> running;
    std::optional<Purpose> scheduled;
    bool last_succeeded = true;
    Time last_save = 0;
    Time started = 0;  // Of the one that is running.
    Time last_duration = -1;
    Time last_compaction_duration = -1;
    int64_t saves = 0;
    int64_t compactions = 0;
    int64_t unsaved_changes = 0;
    uint64_t snapshot_bytes = 0;
    uint64_t log_bytes = 0;
  };

  struct Callbacks {
    std::function<std::vector<std::string>()> library_sources;  // Called with the gate closed.
    std::function<int64_t()> count_changes;                     // Of the data, ever.
    std::function<void()> on_progress;                          // A snapshot has ended.
  };

  Saver(Folder& folder, Keyspace& keyspace, Journal& journal, Sealing& sealing, const Role& role,
        const Config& config, const Clock& clock, Callbacks callbacks);
  ~Saver() { stop(); }

  // Starts the thread, once the data is loaded.
  // `imported` names the files of Redis's that are to be renamed once a snapshot holds their data.
  void start(const Recovered& recovered, std::vector<std::string> imported);
  void stop();

  // Makes the cut now, for which the gate must be closed, or schedules it if a snapshot is running.
  // Returns the snapshot's number. `is_awaited` says that a reply waits for it.
  uint64_t begin(Purpose purpose, bool is_awaited = false);

  // The numbers of the latest snapshot that has ended, and of the latest that a restart would load.
  uint64_t ended() const { return ended_; }
  uint64_t landed() const { return landed_; }

  // Has a snapshot cut soon, and calls `done` on the saver's thread when it has ended.
  void save(Callback done);

  // The same for a snapshot that is to be sent away, and so holds its data whole. With persistence
  // off, or with any data sealed, it leaves no file behind.
  void copy(Callback done);

  // For when persistence has been switched off: see persistence/outdated.h.
  void mark_files_outdated();

  // After changes that were not logged: restarts the log, and retries snapshots until one succeeds.
  // The gate must be closed.
  void restart_log(Journal::Gap gap);

  // Abandons a running snapshot.
  void cancel();

  // Abandons a snapshot that BGSAVE or a save point has begun, which is then no failure. False if
  // there is none, or if a client, a replica or the log depends on it.
  bool cancel_background_save();

  // False while writers have handed the running snapshot more old values than it has saved, or
  // while sealing is behind. They should then wait, before they lock.
  bool has_room() const {
    return (!writing_.load(std::memory_order_relaxed) || pending_bytes() < kMostPendingBytes) &&
           !sealing_.is_behind();
  }
  size_t pending_bytes() const;

  Report report() const;

  bool failing() const { return failing_.load(std::memory_order_relaxed); }

  // The log needs a snapshot to start from, and gets none. A crash would lose what is written now.
  bool fails_the_log() const { return failing() && journal_.log_needs_snapshot(); }

 private:
  static constexpr size_t kMostPendingBytes = 32 << 20;

  struct Job {
    std::shared_ptr<SnapshotWriter> writer;
    uint64_t number;
    Purpose purpose;
    bool stays;     // It becomes the data folder's snapshot, and is not only sent away.
    bool is_whole;  // It refers to no sealed file.
    bool logged;
    std::vector<Callback> callbacks;
    Time started;
    int64_t changes;
    uint64_t log_offset;
    uint64_t gaps;
    uint64_t erasures;
    Position position;
  };

  Background::Rest step();
  bool write_job();
  Outcome write(const Job& job);
  void finish(const Outcome& outcome);

  // These need the mutex.
  void cut(Purpose purpose);
  std::optional<Purpose> due() const;
  int64_t unsaved_changes() const;
  uint64_t log_bytes() const;

  Folder& folder_;
  Keyspace& keyspace_;
  Journal& journal_;
  Sealing& sealing_;
  const Role& role_;
  const Config& config_;
  const Clock& clock_;
  const Callbacks hooks_;
  Locks locks_{keyspace_};
  std::vector<std::string> imported_;

  std::atomic<bool> writing_ = false;
  std::atomic<bool> failing_ = false;
  std::atomic<uint64_t> ended_ = 0;
  std::atomic<uint64_t> landed_ = 0;

  mutable std::mutex mutex_;  // Guards all that follows. Taken after the gate, never before.
  std::optional<Job> job_;
  std::vector<Callback> callbacks_;  // Of the scheduled snapshot.
  std::vector<Callback> copy_callbacks_;
  bool save_wanted_ = false;  // The scheduled snapshot is not only a copy.
  uint64_t cuts_ = 0;
  uint64_t awaited_ = 0;        // The number of the latest snapshot for which a reply waits.
  uint64_t cancelled_ = 0;      // And of the latest that cancel_background_save() has abandoned.
  uint64_t outdated_cuts_ = 0;  // Of those, how many came before the files were marked as outdated.
  Report report_;
  Time last_attempt_ = 0;
  int64_t saved_changes_ = 0;
  uint64_t saved_offset_ = 0;
  std::atomic<uint64_t> saved_erasures_ = 0;
  Background thread_;
};

}  // namespace roarkv
