#pragma once

#include <atomic>
#include <condition_variable>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <string>

#include "core/base/background.h"
#include "core/base/worker_pool.h"
#include "persistence/append_queue.h"
#include "persistence/folder.h"
#include "persistence/log_format.h"
#include "persistence/sync_policy.h"

namespace roarkv {

// The one ordered log. Threads append records to memory, with no lock; a thread of the log's own
// writes them out in groups. An offset counts the bytes of all records ever appended, and
// synced() <= committed() <= appended(). A record is written only after all that come before it.
//
// A failed write or sync latches. The log keeps every byte that is not yet synced and writes them
// again until that works, so that resuming leaves no hole.
class Log {
 public:
  // One thread's way in. It is used inside the keyspace's gate.
  class Appender {
   public:
    explicit Appender(Log& log) : log_(log), records_(log.records_) {}

    // Seals and clears the record, and returns the offset of its end.
    uint64_t append(RecordBuilder& record);

   private:
    friend class Log;

    const Log& log_;
    AppendQueue::Appender records_;
  };

  // `on_progress` runs on the log's threads when committed() or failed() has changed.
  Log(Folder& folder, std::function<void()> on_progress);
  ~Log() { close(); }

  // Syncs what it can, and ends the log's threads.
  void close();

  // These four need the keyspace's gate closed, or no clients yet.
  void resume_at(uint64_t offset);  // Where recovery found the end.
  void enable(bool after_gap);
  void disable() { enabled_ = false; }
  uint64_t cut();  // Later records go to a new segment, whose offset this returns.

  bool enabled() const { return enabled_.load(std::memory_order_relaxed); }
  void set_policy(SyncPolicy policy);

  // Whether all that has been committed is on disk, from before the policy was set too.
  bool commits_to_disk() const {
    return policy_ == SyncPolicy::kAlways && synced_ >= policy_since_;
  }

  // Asks the writer thread to write the appended records soon.
  void flush();

  // Returns when all that was appended is committed(), or the log has failed. False in that case.
  bool commit();

  // Returns when all that was appended is on disk, or has failed to get there.
  Status sync();

  // Whether the segment that cut() has named, or a later one, exists. The second waits for that,
  // or for the log to fail.
  bool has_segment(uint64_t offset) const { return segment_start_ >= offset; }
  void await_segment(uint64_t offset);

  // A snapshot has replaced all before that cut, so a failed log need not write it.
  void note_snapshot(uint64_t offset) { replaced_ = offset; }

  uint64_t appended() const { return records_.end(); }
  uint64_t synced() const { return synced_; }
  // Everything before this is as safe as the policy promises.
  uint64_t committed() const { return policy_ == SyncPolicy::kAlways ? synced_ : written_; }

  bool failed() const { return failed_.load(std::memory_order_relaxed); }
  std::string failure() const;

 private:
  // Where one segment ends and the next starts.
  struct Cut {
    uint64_t end;
    uint64_t start;
    uint32_t flags;
  };

  void start_segment(uint32_t flags);

  // The writer's thread.
  Background::Rest write_round(bool is_last);
  uint64_t take_appended();
  Status write_appended(bool then_sync);
  uint64_t skip_replaced();
  Status write_records(uint64_t from, uint64_t to);
  uint64_t position_of(uint64_t offset) const;  // In the segment's file.
  void pad_segment();
  Status finish_segment();
  Status open_segment(const Cut& cut);
  void sync_in_background();
  void mark_synced();

  Status sync_file(File& file, uint64_t end, bool is_background = false);
  void latch(const Status& status);

  Folder& folder_;
  const std::function<void()> on_progress_;

  // Every write reads these, so they share no cache line with what changes in each round.
  std::atomic<bool> enabled_ = false;
  std::atomic<bool> failed_ = false;
  std::atomic<SyncPolicy> policy_ = SyncPolicy::kEverySecond;
  std::atomic<uint64_t> policy_since_ = 0;
  std::atomic<uint64_t> synced_ = 0;

  alignas(64) std::atomic<uint64_t> written_ = 0;
  AppendQueue records_;  // From `synced_` on, at least.

  mutable std::mutex mutex_;  // Guards the next seven.
  Appender own_appender_{*this};
  std::deque<Cut> new_cuts_;
  uint64_t last_cut_ = 0;
  bool closed_ = false;
  uint64_t syncs_wanted_ = 0;
  uint64_t syncs_done_ = 0;
  std::string failure_;
  std::condition_variable round_done_;

  // Used only by the writer thread.
  std::chrono::steady_clock::time_point next_second_;
  std::deque<Cut> cuts_;  // Those whose segments have yet to be opened.
  std::shared_ptr<File> segment_;
  std::atomic<uint64_t> segment_start_ = 0;  // Others read this one.
  uint64_t marked_ = 0;                      // The end of the last marker record.
  uint64_t padded_ = 0;                      // The end of the zeros that were last written ahead.

  // A kernel reports a lost write to one sync only, so each sync latches before the next begins.
  std::mutex sync_mutex_;
  std::atomic<bool> dirty_ = false;  // A write or sync failed: write it all again before syncing.
  std::atomic<bool> syncing_ = false;
  std::atomic<uint64_t> replaced_ = 0;
  std::optional<WorkerPool> syncer_{std::in_place, 1, WorkerPool::Priority::kNormal};
  Background writer_;
};

}  // namespace roarkv
