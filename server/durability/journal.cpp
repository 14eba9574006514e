#include "server/durability/journal.h"

#include "core/keyspace/observer.h"

namespace roarkv {

uint64_t Journal::Appender::append(RecordBuilder& record, RecordBuilder& messages,
                                   std::string_view frame) {
  if (!frame.empty()) {
    feed_.append(frame);
  } else if (journal_.feed.active()) {
    feed_.append(record.payload(), messages.payload());
  }
  if (!messages.empty()) messages.clear();
  return append_to_log(record);
}

uint64_t Journal::Appender::append_local(RecordBuilder& record) {
  journal_.provenance.note_local_write();
  return append_to_log(record);
}

uint64_t Journal::Appender::append_to_log(RecordBuilder& record) {
  if (!record.empty() && journal_.log.enabled()) return log_.append(record);
  record.clear();
  return 0;
}

Journal::Journal(Folder& folder, const Config& config, const Clock& clock,
                 InSyncReplicas::Callbacks callbacks)
    : log(folder, callbacks.on_progress),
      provenance(folder, feed, log, [this] { return durability(); }),
      in_sync(feed, folder, config, clock, std::move(callbacks)),
      spill(feed, folder),
      config_(config),
      clock_(clock) {}

Durability Journal::durability() const {
  if (!log.enabled() || log_needs_snapshot() || !log.has_segment(snapshot_offset_))
    return Durability::kInMemory;
  const bool syncs = config_.get()->appendfsync == SyncPolicy::kAlways && log.commits_to_disk();
  return syncs ? Durability::kSynced : Durability::kWritten;
}

void Journal::restart_log(Gap gap) {
  ++gaps_;
  if (gap == Gap::kFullSync) full_sync_gap_ = gaps_.load();
  log.enable(true);
}

void Journal::note_snapshot(uint64_t gaps_at_cut, uint64_t log_offset) {
  log.note_snapshot(log_offset);
  bridged_gaps_ = gaps_at_cut;
}

void Journal::prepare_to_replace_log(uint64_t log_offset) {
  log.await_segment(log_offset);
  snapshot_offset_ = log_offset;
  provenance.refresh();
}

Status Journal::wait_until_safe() {
  if (has_unsaved_full_sync()) return Error{"the data from a full sync has yet to be saved"};
  const InSyncReplicas::Ticket ticket = in_sync.ticket(in_sync.demotions());
  if (log.enabled() && log.synced() < log.appended()) TRY(log.sync());
  Result<bool> replicated = false;
  replica_waits.block_until([&] {
    replicated = in_sync.is_replicated(ticket, clock_.now());
    return !replicated.ok() || *replicated;
  });
  return std::move(replicated).status();
}

}  // namespace roarkv
