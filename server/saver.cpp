#include "server/saver.h"

#include "core/base/messages.h"
#include "core/keyspace/locks.h"
#include "persistence/snapshot_format.h"
#include "persistence/snapshot_writer.h"
#include "server/node.h"

namespace roarkv {

using namespace std::chrono_literals;

void Saver::stop() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  cancel();
  wake_.notify_one();
  if (thread_.joinable()) thread_.join();
}

void Saver::start(const Recovered& recovered) {
  const std::lock_guard lock(mutex_);
  report_.last_save = node_.clock.now();
  report_.snapshot_bytes = recovered.snapshot_bytes;
  saved_offset_ = recovered.log_offset - recovered.log_bytes;
  saved_changes_ = node_.stats.total(&ThreadStats::changes);
  thread_ = std::thread([this] { run(); });
}

void Saver::begin(Purpose purpose) {
  const std::lock_guard lock(mutex_);
  if (job_) {
    report_.scheduled = purpose;
  } else {
    cut(purpose);
  }
  wake_.notify_one();
}

void Saver::schedule(Purpose purpose, Callback done) {
  const std::lock_guard lock(mutex_);
  report_.scheduled = purpose;
  if (done) callbacks_.push_back(std::move(done));
  wake_.notify_one();
}

void Saver::insist() {
  {
    const std::lock_guard lock(mutex_);
    ++gaps_;
  }
  begin(Purpose::kCompaction);
}

bool Saver::log_needs_snapshot() const {
  const std::lock_guard lock(mutex_);
  return gaps_ != saved_gaps_;
}

void Saver::cancel() {
  const std::lock_guard lock(mutex_);
  if (job_) job_->writer->cancel();
}

void Saver::wait_for_writer() {
  std::unique_lock lock(mutex_);
  if (!job_) return;
  const std::shared_ptr<SnapshotWriter> writer = job_->writer;
  lock.unlock();
  writer->wait_for_room();
}

Saver::Report Saver::report() const {
  const std::lock_guard lock(mutex_);
  Report report = report_;
  if (job_) report.running = job_->purpose;
  report.unsaved_changes = unsaved_changes();
  report.log_bytes = log_bytes();
  return report;
}

Saver::Snapshot Saver::latest() const {
  const std::lock_guard lock(mutex_);
  return {snapshot_name(saved_offset_), saved_position_};
}

void Saver::run() {
  Locks locks(node_.keyspace);
  for (std::unique_lock lock(mutex_); job_ || !stopping_;) {
    if (job_) {
      SnapshotWriter& writer = *job_->writer;
      lock.unlock();
      finish(writer.write());
      lock.lock();
    } else if (const std::optional<Purpose> purpose = due()) {
      lock.unlock();
      locks.want_everything();
      const std::lock_guard gate(locks);
      lock.lock();
      if (!job_ && !stopping_ && !node_.loading) cut(*purpose);
    } else {
      wake_.wait_for(lock, 100ms);
    }
  }
}

void Saver::cut(Purpose purpose) {
  const uint64_t log_offset = node_.log.cut();
  job_ = Job{.writer = std::make_shared<SnapshotWriter>(node_.folder, node_.keyspace, log_offset,
                                                        node_.libraries.sources()),
             .purpose = purpose,
             .callbacks = std::exchange(callbacks_, {}),
             .started = node_.clock.now(),
             .changes = node_.stats.total(&ThreadStats::changes),
             .log_offset = log_offset,
             .gaps = gaps_,
             .position = node_.feed.position()};
  report_.scheduled.reset();
  writing_ = true;
}

void Saver::finish(const Result<uint64_t>& size) {
  std::unique_lock lock(mutex_);
  const Job job = *std::exchange(job_, std::nullopt);
  writing_ = false;
  last_attempt_ = node_.clock.now();
  const Time duration = report_.last_duration = last_attempt_ - job.started;
  report_.last_succeeded = size.ok();
  failing_ = !size.ok();
  ++(job.purpose == Purpose::kSave ? report_.saves : report_.compactions);
  if (size.ok()) {
    report_.last_save = last_attempt_;
    report_.snapshot_bytes = *size;
    saved_changes_ = job.changes;
    saved_offset_ = job.log_offset;
    saved_gaps_ = job.gaps;
    saved_position_ = job.position;
  }
  lock.unlock();

  if (size.ok()) {
    message::info("Saved a snapshot of {} bytes in {} ms", *size, duration);
  } else {
    message::warn("No snapshot was saved: {}", size.status().message());
  }
  for (const Callback& done : job.callbacks) done(size.status());
}

std::optional<Saver::Purpose> Saver::due() const {
  constexpr Time kPauseAfterFailure = 5000;
  if (node_.loading) return std::nullopt;
  if (report_.scheduled) return report_.scheduled;
  const Time now = node_.clock.now();
  if (!report_.last_succeeded && now - last_attempt_ < kPauseAfterFailure) return std::nullopt;
  if (gaps_ != saved_gaps_) return Purpose::kCompaction;

  const std::shared_ptr<const Settings> settings = node_.config.get();
  const int64_t changes = unsaved_changes();
  for (const SavePoint& point : settings->save) {
    if (changes >= point.changes && now - report_.last_save >= point.seconds * 1000)
      return Purpose::kSave;
  }
  const uint64_t percentage = settings->auto_aof_rewrite_percentage;
  const uint64_t largest_log = std::max<uint64_t>(settings->auto_aof_rewrite_min_size,
                                                  report_.snapshot_bytes / 100 * percentage);
  if (percentage != 0 && changes != 0 && log_bytes() > largest_log) return Purpose::kCompaction;
  return std::nullopt;
}

int64_t Saver::unsaved_changes() const {
  return node_.stats.total(&ThreadStats::changes) - saved_changes_;
}

uint64_t Saver::log_bytes() const { return node_.log.appended() - saved_offset_; }

}  // namespace roarkv
