#include "persistence/log.h"

#include <algorithm>

#include "core/base/messages.h"
#include "persistence/file_header.h"

namespace roarkv {
namespace {

using std::chrono::steady_clock;
using namespace std::chrono_literals;

// Unsynced bytes stay in memory, so this many start a sync, and four times as many wait for one.
constexpr uint64_t kSyncAfterBytes = 16 << 20;

}  // namespace

Log::Log(Folder& folder, std::function<void()> on_progress)
    : folder_(folder),
      on_progress_(std::move(on_progress)),
      next_second_(steady_clock::now() + 1s) {
  writer_.start([this] { return write_round(false); });
}

void Log::close() {
  if (const std::lock_guard lock(mutex_); std::exchange(closed_, true)) return;
  writer_.stop();
  write_round(true);
  syncer_.reset();
}

void Log::resume_at(uint64_t offset) {
  const std::lock_guard lock(mutex_);
  records_.restart_at(offset);
  synced_ = offset;
  written_ = offset;
}

void Log::enable(bool after_gap) {
  start_segment(after_gap ? kAfterGap : 0);
  enabled_ = true;
}

uint64_t Log::cut() {
  if (enabled()) start_segment(0);
  const std::lock_guard lock(mutex_);
  return enabled() ? last_cut_ : appended();
}

void Log::set_policy(SyncPolicy policy) {
  if (policy == policy_) return;
  policy_since_ = appended();
  policy_ = policy;
}

void Log::start_segment(uint32_t flags) {
  {
    const std::lock_guard lock(mutex_);
    const uint64_t end = appended();
    if (flags == 0 && enabled() && end == last_cut_) return;
    // Skipping an offset keeps recovery from treating this segment as continuing the previous one.
    last_cut_ = flags == kAfterGap ? own_appender_.records_.append({"-"}) : end;
    new_cuts_.push_back({end, last_cut_, flags});
  }
  flush();
}

uint64_t Log::Appender::append(RecordBuilder& record) {
  const uint64_t end = records_.append({record.seal(log_.synced_.load(std::memory_order_relaxed))});
  record.clear();
  return end;
}

// Does nothing for a failed log, which retries on its own schedule, or if a round is due already.
void Log::flush() {
  if (!failed() && !writer_.woken()) writer_.wake();
}

bool Log::commit() {
  const uint64_t end = appended();
  if (committed() >= end) return true;
  flush();
  std::unique_lock lock(mutex_);
  round_done_.wait(lock, [&] { return committed() >= end || failed() || closed_; });
  return committed() >= end;
}

Status Log::sync() {
  std::unique_lock lock(mutex_);
  if (closed_) return Error{"the log is closed"};
  const uint64_t number = ++syncs_wanted_;
  writer_.wake();
  round_done_.wait(lock, [&] { return syncs_done_ >= number; });
  return failed() ? Status(Error{failure_}) : Status();
}

void Log::await_segment(uint64_t offset) {
  std::unique_lock lock(mutex_);
  round_done_.wait(lock, [&] { return has_segment(offset) || failed() || closed_; });
}

std::string Log::failure() const {
  const std::lock_guard lock(mutex_);
  return failure_;
}

Background::Rest Log::write_round(bool is_last) {
  std::unique_lock lock(mutex_);
  const uint64_t syncs_wanted = syncs_wanted_;
  const bool must_sync = is_last || syncs_wanted != syncs_done_;
  lock.unlock();

  const auto now = steady_clock::now();
  const bool new_second = now >= next_second_;
  if (new_second) next_second_ = now + 1s;
  const bool overdue = written_ - synced_ > 4 * kSyncAfterBytes;
  latch(write_appended(must_sync || overdue || policy_ == SyncPolicy::kAlways));
  if (is_last) {
    mark_synced();
    if (!failed()) latch(finish_segment());
  } else if (new_second) {
    mark_synced();
    if (policy_ == SyncPolicy::kEverySecond) sync_in_background();
  } else if (written_ - synced_ > kSyncAfterBytes) {
    sync_in_background();
  }
  on_progress_();

  lock.lock();
  syncs_done_ = syncs_wanted;
  round_done_.notify_all();
  return failed() ? 100ms : std::chrono::ceil<Background::Rest>(next_second_ - now);
}

// Returns where the records end. No cut that is made later comes before that.
uint64_t Log::take_appended() {
  std::unique_lock lock(mutex_);
  for (; !new_cuts_.empty(); new_cuts_.pop_front()) cuts_.push_back(new_cuts_.front());
  const uint64_t end = appended();
  lock.unlock();
  return records_.await_filled(end);
}

Status Log::write_appended(bool then_sync) {
  const uint64_t end = take_appended();
  const bool retrying = failed();
  if (retrying) {
    const std::lock_guard lock(sync_mutex_);
    dirty_ = false;
  }
  records_.drop_before(synced_);
  uint64_t from = retrying ? skip_replaced() : written_.load();
  for (; !cuts_.empty(); cuts_.pop_front()) {
    TRY(write_records(from, cuts_.front().end));
    TRY(open_segment(cuts_.front()));
    from = segment_start_;
  }
  TRY(write_records(from, end));
  if (policy_ == SyncPolicy::kAlways) pad_segment();
  if ((then_sync || retrying) && segment_ != nullptr) TRY(sync_file(*segment_, written_));
  if (retrying) {
    failed_ = false;
    message::warn("The log can be written again, and writes are accepted");
  }
  return {};
}

// Returns where a retry begins. Recovery would refuse a half-written segment from before its
// snapshot.
uint64_t Log::skip_replaced() {
  const auto cut = std::ranges::find(cuts_, replaced_.load(), &Cut::start);
  if (cut == cuts_.end() || has_segment(cut->start)) return synced_;
  cuts_.erase(cuts_.begin(), cut);
  if (std::exchange(segment_, nullptr)) std::ignore = folder_.remove(segment_name(segment_start_));
  return cuts_.front().end;
}

Status Log::write_records(uint64_t from, uint64_t to) {
  while (from < to) {
    const AppendQueue::Piece piece = records_.read(from, to);
    TRY(segment_->write_at(position_of(from), piece.bytes));
    from += piece.bytes.size();
    written_ = std::max<uint64_t>(written_, from);
  }
  return {};
}

uint64_t Log::position_of(uint64_t offset) const {
  return FileHeader::kSize + offset - segment_start_;
}

// A sync is quicker when the file has not grown, so zeros go ahead of the records. If the disk has
// no room for them, the records' own write will say so.
void Log::pad_segment() {
  constexpr size_t kPadding = 64 << 10;
  if (segment_ == nullptr || written_ <= padded_) return;
  std::ignore = segment_->write_at(position_of(written_), std::string(kPadding, '\0'));
  padded_ = written_ + kPadding;
}

Status Log::finish_segment() {
  if (segment_ == nullptr) return {};
  TRY(sync_file(*segment_, written_));
  if (padded_ <= written_) return {};
  TRY(segment_->truncate(position_of(written_)));
  return segment_->sync();
}

Status Log::open_segment(const Cut& cut) {
  TRY(finish_segment());
  // Start-up can find the segment there, with no records. It must not lose its header meanwhile.
  const std::string name = segment_name(cut.start);
  const bool exists = folder_.revision(name).has_value();
  std::shared_ptr<File> file = TRY(exists ? folder_.open(name) : folder_.create(name));
  if (exists) TRY(file->truncate(FileHeader::kSize));
  TRY(file->write_at(0, FileHeader{cut.flags, cut.start}.encode(kSegmentMagic)));
  TRY(file->sync());
  TRY(folder_.sync());
  segment_ = std::move(file);
  const std::lock_guard lock(sync_mutex_);
  padded_ = marked_ = segment_start_ = cut.start;
  written_ = cut.start;
  synced_ = cut.start;
  return {};
}

void Log::sync_in_background() {
  if (failed() || synced_ == written_ || syncing_.exchange(true)) return;
  syncer_->post([this, file = segment_, end = written_.load()] {
    std::ignore = sync_file(*file, end, true);
    syncing_ = false;
    on_progress_();
  });
}

// Recovery tells damage from a torn tail by a later record which shows that the place was synced.
// When no more writes come, an empty record does that for the last ones.
void Log::mark_synced() {
  if (!enabled() || failed() || synced_ != appended() || synced_ == marked_ || segment_ == nullptr)
    return;
  RecordBuilder marker;
  {
    const std::lock_guard lock(mutex_);
    marked_ = own_appender_.append(marker);
  }
  latch(write_appended(policy_ == SyncPolicy::kAlways));
}

// A background sync gives up after a failure: it cannot know when all has been written again.
Status Log::sync_file(File& file, uint64_t end, bool is_background) {
  const std::lock_guard lock(sync_mutex_);
  if (dirty_ || (is_background && failed())) return Error{failure()};
  if (synced_ >= end) return {};
  Status status = file.sync();
  if (status.ok()) synced_ = end;
  latch(status);
  return status;
}

void Log::latch(const Status& status) {
  if (status.ok()) return;
  const std::lock_guard lock(mutex_);
  failure_ = status.message();
  dirty_ = true;
  if (!failed_.exchange(true))
    message::error("Refusing writes until the log works again: {}", failure_);
}

}  // namespace roarkv
