#pragma once

#include <algorithm>
#include <map>
#include <memory>
#include <mutex>

#include "persistence/sealed/mapped_file.h"

namespace roarkv::sealed {

// The sealed files of one data folder. A file is removed once nothing uses it: no value, no
// snapshot that is being written, and no snapshot that a restart could load. This must outlive all
// values. Thread-safe.
class Store {
 public:
  // Keeps a file from being removed.
  using Hold = SealedBytes;
  static Hold hold(const MappedFile& file) { return Hold({0, 1, file.slot()}); }
  static MappedFile& file_of(Extent extent) { return static_cast<MappedFile&>(extent.file()); }

  struct Report {
    // Smaller files are merged when there are many. That is little work beside all the data, and
    // keeps the files to some thousands.
    int64_t small_size() const {
      return std::clamp<int64_t>(file_bytes / 4096, 1 << 20, kMostBytes / 2);
    }

    size_t files = 0;
    size_t unsound_files = 0;
    int64_t file_bytes = 0;
    int64_t used_bytes = 0;

    // Of the files that no snapshot has emptied as far as it can.
    int64_t reclaimable_bytes = 0;
    size_t files_to_rescue = 0;
  };

  explicit Store(Folder& folder)
      : home_{folder, loaders_.emplace(kLoaders, WorkerPool::Priority::kNormal)} {}

  // Ends all use of the folder. No value may be read after this.
  void close();

  Folder& folder() const { return home_.folder; }

  // --- Starting.

  // Opens a file of the snapshot that is being loaded. One that is unusable is only unsound.
  Result<MappedFile*> open(const Identity& identity);

  // Once the data has loaded, removes the files that an earlier process left unused.
  Status remove_strays();

  // --- Writing.

  // A new file, which is yet to be written and opened.
  Result<Hold> add(Kind kind);
  Status finish(MappedFile& file, const Identity& identity);

  // A snapshot refers to no doomed file, unless what it needs of that is damaged.
  void doom(MappedFile& file);
  bool is_doomed(const MappedFile& file) const;

  // A snapshot with these files may be the one that a restart loads. If it surely is, it replaces
  // the others, and the doomed files that it does not need leave the folder at once.
  void note_snapshot(std::vector<Hold> files, bool replaces_others);

  void remove_unused();

  // --- Looking.

  std::vector<Hold> files() const;  // Those that are whole, oldest first.
  Report report() const;

  void look_for_changes() const;

  // Whether a snapshot would move data out of an unsound file, or tidy the folder a lot.
  bool needs_snapshot() const;

  uint64_t damage_found() const { return home_.damage_found; }

 private:
  static constexpr size_t kLoaders = 16;

  struct Record {
    std::unique_ptr<MappedFile> file;
    bool is_whole = false;
    bool is_doomed = false;
    bool is_emptied = false;  // Of all that a snapshot could move.
    bool is_removed = false;
  };

  Result<Record*> add_record(uint64_t number, Kind kind);

  mutable std::mutex mutex_;  // Guards the next three. It is never held while the disk is used.
  std::map<uint64_t, Record> records_;
  std::vector<Hold> in_snapshots_;
  uint64_t last_number_ = 0;

  std::optional<WorkerPool> loaders_;
  MappedFile::Home home_;
};

}  // namespace roarkv::sealed
