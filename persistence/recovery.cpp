#include "persistence/recovery.h"

#include <ranges>

#include "core/base/messages.h"
#include "persistence/data_files.h"
#include "persistence/file_header.h"
#include "persistence/log_replay.h"
#include "persistence/sealed/store.h"
#include "persistence/snapshot_format.h"
#include "persistence/snapshot_reader.h"

namespace roarkv {
namespace {

Status in_file(const std::string& name, const Status& status) {
  return status.ok() ? Status() : fail("cannot load {}: {}", name, status.message());
}

struct Segment {
  std::string name;
  uint64_t start;  // The log offset of its first record.
  std::unique_ptr<Contents> contents;

  std::string_view records() const { return contents->bytes().substr(FileHeader::kSize); }
};

// Whether a record after the broken one at `position` shows that it had reached the disk whole.
bool was_synced(const Segment& segment, size_t position) {
  const uint64_t broken = segment.start + position;
  bool shown = false;
  for_each_header(segment.records().substr(position), [&](const RecordHeader& header, size_t at) {
    shown |= header.synced > broken && header.synced <= broken + at;
  });
  return shown;
}

class Recovery {
 public:
  Recovery(Folder& folder, Keyspace& keyspace, const RecoveryOptions& options)
      : folder_(folder), keyspace_(keyspace), options_(options) {}

  Result<Recovered> run() {
    TRY(check_single_history(folder_));
    TRY(find_files());
    if (snapshot_ != nullptr) {
      const std::string name = snapshot_name(result_.log_offset);
      message::info("Loading {}, of {} bytes", name, result_.snapshot_bytes);
      TRY(in_file(name,
                  load_snapshot(std::exchange(snapshot_, nullptr)->bytes(), keyspace_, options_)));
    }
    if (options_.sealing.after_snapshot) TRY(options_.sealing.after_snapshot());
    for (Segment& segment : segments_) {
      if (follows_gap(segment)) {
        TRY(leave_out_from(segment));
        break;
      }
      TRY(in_file(segment.name, replay_segment(segment, &segment == &segments_.back())));
      segment.contents.reset();
    }
    TRY(remove_leftovers(folder_));
    if (options_.sealing.store != nullptr) TRY(options_.sealing.store->remove_strays());
    return result_;
  }

 private:
  Status find_files() {
    const std::vector<std::string> names = TRY(folder_.list());
    const std::optional<uint64_t> newest = newest_snapshot(names);
    if (newest) {
      snapshot_ = TRY(folder_.read(snapshot_name(*newest)));
      result_.log_offset = *newest;
      options_.progress.total_bytes = result_.snapshot_bytes = snapshot_->bytes().size();
    }
    for (const std::string& name : names) {
      const std::optional<uint64_t> start = segment_offset(name);
      if (name == kUnfinishedSnapshot || name.starts_with(kDownload)) TRY(folder_.remove(name));
      if (!start || *start < result_.log_offset) continue;
      segments_.push_back({name, *start, TRY(folder_.read(name))});
      options_.progress.total_bytes += segments_.back().contents->bytes().size();
    }
    return {};
  }

  bool follows_gap(const Segment& segment) const {
    const Result<FileHeader> header = FileHeader::decode(segment.contents->bytes(), kSegmentMagic);
    return header.ok() && (header->flags & kAfterGap) != 0 && header->log_offset == segment.start &&
           segment.start != result_.log_offset;
  }

  // Removes that segment and all later ones. Only the first shows the gap, so it goes last.
  Status leave_out_from(const Segment& first) {
    for (const Segment& segment : std::views::reverse(segments_)) {
      if (segment.start < first.start) break;
      message::warn(
          "Leaving out {}: the log was switched on, but its first snapshot was never finished",
          segment.name);
      TRY(folder_.remove(segment.name));
      TRY(folder_.sync());
    }
    return {};
  }

  Status replay_segment(const Segment& segment, bool last) {
    const std::string_view file = segment.contents->bytes();
    const Result<FileHeader> header = FileHeader::decode(file, kSegmentMagic);
    if (header.status().code() == kNewerFormat) return header.status().copy();
    // A header is synced before any record follows it, so this one was still being written.
    if (!header.ok() && last && file.size() <= FileHeader::kSize)
      return folder_.remove(segment.name);
    if (!header.ok()) return damaged(segment, 0, header.status().message());
    if (header->log_offset != segment.start) return Error{"its name does not match its header"};

    if (segment.start != result_.log_offset) {
      return damaged(
          segment, 0,
          fmt::format("the log before it is missing, from offset {} on", result_.log_offset));
    }

    message::info("Replaying {}, of {} bytes", segment.name, file.size());
    const auto explain = [&](size_t position, std::string_view reason) {
      return damaged(segment, FileHeader::kSize + position, reason);
    };
    const size_t whole = TRY(replay_records(segment.records(), options_, explain));
    const std::string_view rest = segment.records().substr(whole);
    if (!rest.empty() && (!last || was_synced(segment, whole))) {
      return damaged(segment, FileHeader::kSize + whole, "a record is damaged");
    }
    result_.log_offset += whole;
    result_.log_bytes += whole;
    if (!last) return {};

    // The next segment may begin only once this one is on disk.
    const std::unique_ptr<File> writable = TRY(folder_.open(segment.name));
    if (const size_t torn = rest.find_last_not_of('\0') + 1; torn != 0) {
      message::warn("Leaving out {} bytes of an unfinished write at the end of {}", torn,
                    segment.name);
    }
    if (!rest.empty()) TRY(writable->truncate(FileHeader::kSize + whole));
    return writable->sync();
  }

  Status damaged(const Segment& segment, uint64_t offset, std::string_view what) const {
    options_.progress.damage = {segment.name, offset};
    return fail("at offset {}, {}", offset, what);
  }

  Folder& folder_;
  Keyspace& keyspace_;
  const RecoveryOptions& options_;
  std::unique_ptr<Contents> snapshot_;
  std::vector<Segment> segments_;
  Recovered result_;
};

}  // namespace

Result<Recovered> recover(Folder& folder, Keyspace& keyspace, const RecoveryOptions& options) {
  return Recovery(folder, keyspace, options).run();
}

}  // namespace roarkv
