#include "server/durability/saver.h"

#include "core/base/messages.h"
#include "core/keyspace/observer.h"
#include "persistence/outdated.h"
#include "persistence/sealed/store.h"
#include "persistence/snapshot_format.h"
#include "persistence/snapshot_writer.h"
#include "server/durability/redis_import.h"

namespace roarkv {

using namespace std::chrono_literals;

Saver::Saver(Folder& folder, Keyspace& keyspace, Journal& journal, Sealing& sealing,
             const Role& role, const Config& config, const Clock& clock, Callbacks callbacks)
    : folder_(folder),
      keyspace_(keyspace),
      journal_(journal),
      sealing_(sealing),
      role_(role),
      config_(config),
      clock_(clock),
      hooks_(std::move(callbacks)) {}

// A snapshot's walk must finish once it has started, even if the result is discarded.
void Saver::stop() {
  thread_.ask_to_stop();
  cancel();
  thread_.stop();
  cancel();
  write_job();
}

void Saver::start(const Recovered& recovered, std::vector<std::string> imported) {
  const std::lock_guard lock(mutex_);
  imported_ = std::move(imported);
  report_.last_save = clock_.now();
  report_.snapshot_bytes = recovered.snapshot_bytes;
  saved_offset_ = recovered.log_offset - recovered.log_bytes;
  saved_changes_ = hooks_.count_changes();
  thread_.start([this] { return step(); });
}

uint64_t Saver::begin(Purpose purpose, bool is_awaited) {
  const std::lock_guard lock(mutex_);
  const uint64_t number = cuts_ + 1;
  if (is_awaited) awaited_ = number;
  save_wanted_ = true;
  if (job_) {
    report_.scheduled = purpose;
  } else {
    cut(purpose);
  }
  thread_.wake();
  return number;
}

void Saver::save(Callback done) {
  const std::lock_guard lock(mutex_);
  report_.scheduled = Purpose::kSave;
  save_wanted_ = true;
  callbacks_.push_back(std::move(done));
  thread_.wake();
}

void Saver::copy(Callback done) {
  const std::lock_guard lock(mutex_);
  report_.scheduled = Purpose::kSave;
  copy_callbacks_.push_back(std::move(done));
  thread_.wake();
}

void Saver::mark_files_outdated() {
  const std::lock_guard lock(mutex_);
  outdated_cuts_ = cuts_;
  if (const Status marked = mark_outdated_files(folder_); !marked.ok())
    message::warn("{}", marked.message());
}

void Saver::restart_log(Journal::Gap gap) {
  journal_.restart_log(gap);
  begin(Purpose::kCompaction);
}

void Saver::cancel() {
  const std::lock_guard lock(mutex_);
  if (job_) job_->writer->cancel();
}

bool Saver::cancel_background_save() {
  const std::lock_guard lock(mutex_);
  if (!job_ || job_->purpose != Purpose::kSave || !job_->callbacks.empty() ||
      awaited_ >= job_->number || journal_.log_needs_snapshot())
    return false;
  cancelled_ = job_->number;
  job_->writer->cancel();
  return true;
}

size_t Saver::pending_bytes() const {
  const std::lock_guard lock(mutex_);
  return job_ ? job_->writer->pending_bytes() : 0;
}

Saver::Report Saver::report() const {
  const std::lock_guard lock(mutex_);
  Report report = report_;
  if (job_) report.running = job_->purpose, report.started = job_->started;
  report.unsaved_changes = unsaved_changes();
  report.log_bytes = log_bytes();
  return report;
}

Background::Rest Saver::step() {
  if (write_job()) return 0ms;
  if (!role_.is_loading) journal_.provenance.catch_up();
  std::unique_lock lock(mutex_);
  const std::optional<Purpose> purpose = due();
  lock.unlock();
  if (!purpose) return 100ms;
  locks_.want_everything();
  const std::lock_guard gate(locks_);
  lock.lock();
  if (!job_ && !thread_.stopping() && !role_.is_loading) cut(*purpose);
  lock.unlock();
  return 0ms;
}

// False if no snapshot has been cut.
bool Saver::write_job() {
  std::unique_lock lock(mutex_);
  if (!job_) return false;
  const Job& job = *job_;
  lock.unlock();
  finish(write(job));
  return true;
}

// One snapshot can be both saved and sent, unless it would then have to spell out sealed data.
// The saving goes first.
void Saver::cut(Purpose purpose) {
  const bool persists = config_.get()->persists();
  const bool must_choose = persists && sealing_.store().report().files != 0;
  const bool must_save = std::exchange(save_wanted_, false);
  const bool is_copy = !copy_callbacks_.empty() && !(must_choose && must_save);
  const bool is_whole = is_copy || !persists;
  if (is_copy) {
    std::ranges::move(copy_callbacks_, std::back_inserter(callbacks_));
    copy_callbacks_.clear();
  }
  const uint64_t log_offset = journal_.log.cut();
  job_ = Job{.writer = std::make_shared<SnapshotWriter>(folder_, keyspace_, log_offset,
                                                        hooks_.library_sources(),
                                                        is_whole ? nullptr : &sealing_.store()),
             .number = ++cuts_,
             .purpose = purpose,
             .stays = must_save || (persists && !(is_copy && must_choose)),
             .is_whole = is_whole,
             .logged = journal_.log.enabled(),
             .callbacks = std::exchange(callbacks_, {}),
             .started = clock_.now(),
             .changes = hooks_.count_changes(),
             .log_offset = log_offset,
             .gaps = journal_.gaps(),
             .erasures = sealing_.erasures(),
             .position = journal_.feed.position()};
  report_.scheduled = copy_callbacks_.empty() ? std::nullopt : std::optional(Purpose::kSave);
  writing_ = true;
}

Saver::Outcome Saver::write(const Job& job) {
  const std::string name =
      job.stays ? snapshot_name(job.log_offset) : fmt::format("{}.snapshot", kDownload);
  const auto before_install = [&] {
    if (job.logged) journal_.prepare_to_replace_log(job.log_offset);
  };
  if (job.stays) sealing_.prepare_snapshot(job.is_whole, job.erasures != saved_erasures_);
  TRY(job.stays ? job.writer->write(before_install) : job.writer->write_as(name));
  if (job.stays && job.is_whole) sealing_.store().note_snapshot({}, true);
  Snapshot snapshot{TRY(folder_.read(name)), job.position};
  TRY(job.stays ? rename_redis_files(folder_, imported_) : folder_.remove(name));
  // A log that has been switched off may have left an empty segment.
  if (job.stays && !job.logged) std::ignore = folder_.remove(segment_name(job.log_offset));
  return snapshot;
}

void Saver::finish(const Outcome& outcome) {
  std::unique_lock lock(mutex_);
  const Job job = *std::exchange(job_, std::nullopt);
  writing_ = false;
  last_attempt_ = clock_.now();
  const Time duration = report_.last_duration = last_attempt_ - job.started;
  if (job.purpose == Purpose::kCompaction) report_.last_compaction_duration = duration;
  const bool counts = job.stays || !config_.get()->persists();
  if (counts && (outcome.ok() || job.number != cancelled_)) {
    report_.last_succeeded = outcome.ok();
    failing_ = !outcome.ok();
  }
  ++(job.purpose == Purpose::kSave ? report_.saves : report_.compactions);
  if (outcome.ok() && job.stays) {
    report_.last_save = last_attempt_;
    report_.snapshot_bytes = outcome->file->bytes().size();
    saved_changes_ = job.changes;
    saved_offset_ = job.log_offset;
    saved_erasures_ = job.erasures;
    journal_.note_snapshot(job.gaps, job.log_offset);
    if (job.number > outdated_cuts_) unmark_outdated_files(folder_);
    landed_ = job.number;
  }
  ended_ = job.number;
  lock.unlock();

  if (outcome.ok()) {
    message::info("{} a snapshot of {} bytes in {} ms", job.stays ? "Saved" : "Made",
                  outcome->file->bytes().size(), duration);
  } else {
    message::warn("No snapshot was saved: {}", outcome.status().message());
  }
  journal_.provenance.refresh();
  hooks_.on_progress();
  for (const Callback& done : job.callbacks) done(outcome);
}

std::optional<Saver::Purpose> Saver::due() const {
  constexpr Time kPause = 5000;
  if (role_.is_loading) return std::nullopt;
  if (report_.scheduled) return report_.scheduled;
  const Time now = clock_.now();
  const bool was_cancelled = cancelled_ != 0 && cancelled_ == cuts_;
  if ((!report_.last_succeeded || was_cancelled) && now - last_attempt_ < kPause)
    return std::nullopt;
  if (journal_.log_needs_snapshot()) return Purpose::kCompaction;

  const std::shared_ptr<const Settings> settings = config_.get();
  if (settings->persists() && now - last_attempt_ >= kPause && sealing_.store().needs_snapshot())
    return Purpose::kCompaction;
  const int64_t changes = unsaved_changes();
  for (const SavePoint& point : settings->save) {
    if (changes >= point.changes && now - report_.last_save >= point.seconds * 1000)
      return Purpose::kSave;
  }
  if (!journal_.log.enabled()) return std::nullopt;
  const uint64_t percentage = settings->auto_aof_rewrite_percentage;
  const uint64_t largest_log = std::max<uint64_t>(settings->auto_aof_rewrite_min_size,
                                                  report_.snapshot_bytes / 100 * percentage);
  if (percentage != 0 && changes != 0 && log_bytes() > largest_log) return Purpose::kCompaction;
  return std::nullopt;
}

int64_t Saver::unsaved_changes() const { return hooks_.count_changes() - saved_changes_; }

uint64_t Saver::log_bytes() const { return journal_.log.appended() - saved_offset_; }

}  // namespace roarkv
