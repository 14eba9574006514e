#include "server/durability/provenance.h"

#include <algorithm>
#include <fstream>

#include "core/base/messages.h"
#include "persistence/log.h"
#include "persistence/snapshot_format.h"
#include "persistence/whole_file.h"
#include "server/durability/bookmark.h"

namespace roarkv {
namespace {

using enum Completeness;

std::string boot_id() {
  std::string id;
  std::ifstream("/proc/sys/kernel/random/boot_id") >> id;
  return id;
}

// Unsynced writes survive a crash of the process, but not a restart of the kernel.
Stop last_stop(const HistoryState& state) {
  if (state.stopped_cleanly) return Stop::kClean;
  return !state.boot.empty() && state.boot == boot_id() ? Stop::kCrash : Stop::kPowerCut;
}

// Whether a start that finds the `old` state would believe nothing that has ceased to hold.
bool is_still_true(const HistoryState& old, const HistoryState& current) {
  return old.lineage == current.lineage && old.is_primary == current.is_primary &&
         old.has_local_writes == current.has_local_writes && !old.stopped_cleanly &&
         old.completeness <= current.completeness && old.durability <= current.durability;
}

}  // namespace

Status forget_provenance(Folder& folder) {
  if (std::ranges::binary_search(TRY(folder.list()), kHistoryFile))
    TRY(folder.remove(kHistoryFile));
  TRY(take_bookmark(folder));
  return folder.sync();
}

Status Provenance::load(bool expects_log) {
  const std::vector<std::string> names = TRY(folder_.list());
  const auto holds = [&](auto offset_of) {
    return std::ranges::any_of(names,
                               [&](const auto& name) { return offset_of(name).has_value(); });
  };
  const bool has_log = holds(segment_offset);
  const std::optional<std::string> text = TRY(read_whole_file(folder_, kHistoryFile));
  const std::optional<HistoryState> found = parse_history_state(text.value_or(""));
  const std::optional<Position> bookmark = TRY(take_bookmark(folder_));

  // The bookmark and the history file are ignored if the data that they describe has been removed.
  const bool has_data = has_log || holds(snapshot_offset);
  const bool fits = has_data && found && found->log_offset <= log_.appended() &&
                    (has_log || found->durability == Durability::kInMemory);
  const std::lock_guard lock(mutex_);
  has_file_ = text || bookmark;
  if (fits) {
    state_ = *found;
    has_local_writes_ = state_.has_local_writes;
    if (!survives(found->durability, last_stop(*found))) {
      state_.completeness = std::min(state_.completeness, kPartial);
      // What is lost may reach back into those histories.
      for (Lineage::Ancestor& ancestor : state_.lineage.ancestors) ancestor = {.id = ancestor.id};
    }
    if (state_.is_primary && state_.completeness == kWhole) recovered_log_end_ = log_.appended();
  } else if (has_data && bookmark && !text) {
    state_.lineage.id = bookmark->id;  // Release 0.1.0 wrote only the bookmark.
  } else {
    state_.completeness = has_log || !expects_log ? kPartial : kGone;
  }
  if (bookmark && bookmark->id == state_.lineage.id) feed_.restart_at(*bookmark);
  state_.boot = boot_id();
  state_.stopped_cleanly = false;
  return {};
}

void Provenance::start(bool keeps_file) {
  const std::lock_guard lock(mutex_);
  has_file_ |= keeps_file;
  save();
}

void Provenance::lead(std::string id) {
  const std::lock_guard lock(mutex_);
  const std::optional<uint64_t> end = known_offset();
  const std::optional<uint64_t> log_end = std::exchange(recovered_log_end_, std::nullopt);
  // Other replicas lack the local writes, so none of them may resume where it was.
  const bool has_diverged = std::exchange(state_.has_local_writes, false);
  has_diverged&& feed_.active() ? feed_.restart_at({id, feed_.offset()}) : feed_.continue_as(id);
  state_.lineage = state_.lineage.continued_as(
      std::move(id), {state_.lineage.id, end, end ? std::nullopt : log_end});
  state_.is_primary = true;
  state_.completeness = kWhole;  // A primary's data is complete by definition.
  primary_log_offset_ = 0;
  save();
}

void Provenance::share() {
  feed_.activate();
  const std::lock_guard lock(mutex_);
  if (!std::exchange(has_file_, true)) save();
}

void Provenance::resume(Lineage primary) {
  const std::lock_guard lock(mutex_);
  if (primary.id == state_.lineage.id) return;
  feed_.continue_as(primary.id);
  follow(std::move(primary));
}

void Provenance::adopt(Lineage primary, uint64_t offset, bool has_local_writes) {
  const std::lock_guard lock(mutex_);
  feed_.restart_at({primary.id, offset});
  state_.has_local_writes = has_local_writes;
  state_.completeness = kWhole;
  follow(std::move(primary));
}

void Provenance::follow(Lineage primary) {
  state_.lineage = std::move(primary);
  state_.is_primary = false;
  recovered_log_end_.reset();
  primary_log_offset_ = 0;
  has_file_ = true;
  save();
}

void Provenance::note_local_write() {
  if (has_local_writes_) return;
  const std::lock_guard lock(mutex_);
  if (!std::exchange(state_.has_local_writes, true)) save();
}

void Provenance::refresh() {
  const std::lock_guard lock(mutex_);
  if (state_.durability != durability_()) save();
}

void Provenance::catch_up() {
  const std::lock_guard lock(mutex_);
  if (state_.durability != durability_() || is_save_failing_) save();
}

void Provenance::limit_to(Completeness most) {
  const std::lock_guard lock(mutex_);
  state_.completeness = std::min(state_.completeness, most);
  save();
}

void Provenance::note_clean_stop() {
  const std::lock_guard lock(mutex_);
  state_.stopped_cleanly = true;
  save();
  if (!feed_.active()) return;
  if (const Status kept = write_bookmark(folder_, feed_.position()); !kept.ok())
    message::warn("{}", kept.message());
}

Completeness Provenance::completeness() const {
  const std::lock_guard lock(mutex_);
  return state_.completeness;
}

Lineage Provenance::lineage() const {
  const std::lock_guard lock(mutex_);
  return state_.lineage;
}

Divergence Provenance::compare_with(const Lineage& primary) const {
  const std::lock_guard lock(mutex_);
  if (!has_file_) return Divergence::kUnknown;
  return compare({state_.lineage, known_offset(), primary_log_offset_, state_.is_primary}, primary);
}

std::optional<uint64_t> Provenance::known_offset() const {
  const Position position = feed_.position();
  return position.id == state_.lineage.id ? std::optional(position.offset) : std::nullopt;
}

void Provenance::save() {
  state_.durability = durability_();
  state_.log_offset = state_.durability != Durability::kInMemory ? log_.synced() : 0;
  const Status saved =
      has_file_ ? write_whole_file(folder_, kHistoryFile, to_text(state_)) : Status();
  has_local_writes_ = state_.has_local_writes;
  const bool was_failing = std::exchange(is_save_failing_, !saved.ok());
  if (saved.ok()) {
    saved_ = has_file_ ? std::optional(state_) : std::nullopt;
    return;
  }
  if (!was_failing) message::warn("{}", saved.message());
  if (saved_ && is_still_true(*saved_, state_)) return;
  saved_.reset();
  std::ignore = folder_.remove(kHistoryFile);
}

}  // namespace roarkv
