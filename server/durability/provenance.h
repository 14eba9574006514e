#pragma once

#include <functional>
#include <mutex>

#include "persistence/folder.h"
#include "server/durability/feed.h"
#include "server/durability/state_files.h"

namespace roarkv {

class Log;

// Forgets the replication history of data that was changed outside a server, and so no longer
// matches it.
Status forget_provenance(Folder& folder);

// Knows where the node's data comes from and whether it is whole, and keeps that across restarts
// and crashes. A server that has never replicated keeps no file. Thread-safe.
class Provenance {
 public:
  // `durability` tells what the log promises at the moment.
  Provenance(Folder& folder, Feed& feed, const Log& log, std::function<Durability()> durability)
      : folder_(folder), feed_(feed), log_(log), durability_(std::move(durability)) {}

  // After recovery, and before the log is opened: works out what has survived. After a clean stop
  // the feed goes on where it was.
  Status load(bool expects_log);

  // --- With the gate closed.

  // Called once the log is open. Unless `keeps_file` is set, the history file is first written when
  // the node gets a replica or a primary.
  void start(bool keeps_file);

  void lead(std::string id);  // Begins a history.
  void share();               // Called when a replica is about to copy this history.

  // As a replica: the primary's history continues this node's, or its data has replaced this one's.
  void resume(Lineage primary);
  void adopt(Lineage primary, uint64_t offset, bool has_local_writes);

  // --- At any time.

  // Whether this replica holds writes of clients, which its history lacks. Each is noted before it
  // is logged.
  bool has_local_writes() const { return has_local_writes_; }
  void note_local_write();

  void refresh();   // After any change of the durability.
  void catch_up();  // Now and then. It also retries a file that could not be written.
  void limit_to(Completeness most);
  void note_primary_log_offset(uint64_t offset) { primary_log_offset_ = offset; }

  // Once the disk holds all of the data, and nothing changes any more.
  void note_clean_stop();

  Completeness completeness() const;
  Lineage lineage() const;
  Divergence compare_with(const Lineage& primary) const;

 private:
  // These need the mutex.
  std::optional<uint64_t> known_offset() const;
  void follow(Lineage primary);
  void save();

  Folder& folder_;
  Feed& feed_;
  const Log& log_;
  const std::function<Durability()> durability_;
  std::atomic<uint64_t> primary_log_offset_ = 0;
  std::atomic<bool> has_local_writes_ = false;  // Follows the state, once that is saved.

  mutable std::mutex mutex_;  // Guards all that follows. Taken after the gate, never before.
  HistoryState state_;
  std::optional<uint64_t> recovered_log_end_;  // If this node led its history, and crashed.
  bool has_file_ = false;
  std::optional<HistoryState> saved_;  // What this process has left in the file.
  bool is_save_failing_ = false;
};

}  // namespace roarkv
