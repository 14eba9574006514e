#pragma once

#include "persistence/log.h"
#include "server/config/config.h"
#include "server/durability/feed.h"
#include "server/durability/in_sync_replicas.h"
#include "server/durability/provenance.h"
#include "server/durability/replica_waits.h"
#include "server/durability/spill.h"

namespace roarkv {

// Where committed changes go: to the log on disk, and to the feed for replicas. Thread-safe.
class Journal {
 public:
  // One thread's way in.
  class Appender {
   public:
    explicit Appender(Journal& journal)
        : journal_(journal), log_(journal.log), feed_(journal.feed) {}

    // Takes one transaction, under its locks, and clears both builders. `messages` are for replicas
    // only. A replica passes on its primary's `frame` in place of both. Returns the offset that the
    // log must reach for the record, or 0 if it has none.
    uint64_t append(RecordBuilder& record, RecordBuilder& messages, std::string_view frame);

    // The same for what a replica's own clients write. It stays out of the feed, so that the
    // offsets there remain those of the primary.
    uint64_t append_local(RecordBuilder& record);

   private:
    uint64_t append_to_log(RecordBuilder& record);

    Journal& journal_;
    Log::Appender log_;
    Feed::Appender feed_;
  };

  // `on_progress` is also called when the log has advanced.
  Journal(Folder& folder, const Config& config, const Clock& clock,
          InSyncReplicas::Callbacks callbacks);

  bool wants_records() const { return log.enabled() || feed.active(); }

  Durability durability() const;

  // Changes that were not logged leave a gap in the log. The log cannot be used for recovery until
  // a snapshot from after the latest gap has been saved. Restarting it needs the gate closed.
  enum class Gap : bool { kLogWasOff, kFullSync };
  void restart_log(Gap gap);
  uint64_t gaps() const { return gaps_; }
  void note_snapshot(uint64_t gaps_at_cut, uint64_t log_offset);
  bool log_needs_snapshot() const { return gaps_ != bridged_gaps_ && log.enabled(); }

  // Before a snapshot removes the log up to that cut. After a crash, a folder with no segment would
  // be taken for one that has lost its log, unless the history file expects none.
  void prepare_to_replace_log(uint64_t log_offset);

  // Whether a restart would bring back the data from before a full sync, although the log is on.
  bool has_unsaved_full_sync() const { return bridged_gaps_ < full_sync_gap_ && log.enabled(); }

  // Waits until the changes so far would survive the loss of this node's power, and of the node
  // itself if it has a replica that is in sync.
  Status wait_until_safe();

  Feed feed;
  ReplicaWaits replica_waits;
  Log log;
  Provenance provenance;
  InSyncReplicas in_sync;
  Spill spill;

 private:
  const Config& config_;
  const Clock& clock_;
  std::atomic<uint64_t> gaps_ = 0;
  std::atomic<uint64_t> bridged_gaps_ = 0;
  std::atomic<uint64_t> full_sync_gap_ = 0;
  std::atomic<uint64_t> snapshot_offset_ = 0;
};

}  // namespace roarkv
