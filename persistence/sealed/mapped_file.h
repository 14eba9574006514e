#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <shared_mutex>
#include <vector>

#include "core/base/sealed.h"
#include "core/base/worker_pool.h"
#include "persistence/folder.h"
#include "persistence/sealed/format.h"
#include "persistence/sealed/holes.h"

namespace roarkv::sealed {

// One sealed file, and what is known of each of its blocks. Thread-safe once it has been opened.
//
// A block is checked against its checksum when it is first read. It is then trusted until:
//   - the file's size or time changes or its name goes, which is looked at once in each scope of
//   SealedReads;
//   - it is found to have left memory, which is looked at when a second has passed;
//   - an hour has passed, in which it may have left memory and come back unseen.
class MappedFile final : public SealedFile, private HoleListener {
 public:
  // What the files of one folder share.
  struct Home {
    Folder& folder;
    WorkerPool& loaders;
    std::atomic<uint64_t> damage_found = 0;  // Counts blocks and files.

    // A long command may end after the folder has been closed.
    std::shared_mutex closing;
    bool is_closed = false;
  };

  // Null if the process has too many.
  static std::unique_ptr<MappedFile> make(Home& home, uint64_t number, Kind kind);
  ~MappedFile() override;

  // Maps the file, once. After a failure, which names it, all that it should hold is damaged.
  Status open(const Identity& identity);

  const Identity& identity() const { return identity_; }
  const std::string& name() const { return name_; }

  // Whether the file on disk is known to be missing, changed or damaged.
  bool is_unsound() const { return is_unsound_; }
  void look_for_changes();

  void distrust() { changed_ = SealedReads::now(); }  // Has each block checked again.
  void expect_removal() { is_removed_ = true; }

  // Checks every block that has not been yet. Waits for the disk.
  void verify();

  // The error that reading the extent is known to give, or else an empty text.
  std::string damage_in(Extent extent) const;

  const char* address(uint32_t offset) const override { return start_ + offset; }
  const char* read(Extent extent, bool may_wait) override;
  void run_later(std::function<void()> task) override { home_.loaders.post(std::move(task)); }
  void start_reading(uint32_t offset, uint32_t size) override;

 private:
  using Moment = std::atomic<int64_t>;  // As SealedReads::now() gives it.

  enum class Verdict : uint8_t { kSound, kDamaged, kOnDisk };

  MappedFile(Home& home, uint64_t number, Kind kind);

  Status map(const Identity& identity);
  bool is_trusted(size_t block, int64_t began) const;
  Verdict judge(size_t block, int64_t began, bool may_wait);
  std::string damage_at(size_t block) const;
  void note_absent_blocks(size_t stretch, int64_t began);
  void read_block(size_t block, int64_t began);
  Verdict check(size_t block);
  void note_unsound();

  Status confirm_own_reads_since(int64_t time) override;
  void on_hole(size_t offset) override;

  Home& home_;
  const std::string name_;
  Identity identity_;
  std::string failure_;  // Of open().
  std::unique_ptr<Contents> contents_;
  const char* start_ = nullptr;
  std::vector<uint64_t> checksums_;

  std::unique_ptr<Moment[]> checked_;  // For each block. 0 if never, and negative if damaged.
  std::unique_ptr<Moment[]> looked_;   // For each stretch of blocks: at what is in memory.
  std::mutex noting_change_;
  std::atomic<uint64_t> revision_ = 0;
  Moment changed_ = 0;       // When its blocks were last distrusted.
  Moment misled_until_ = 0;  // Who began to read until then may have been given other bytes.
  std::atomic<bool> is_unsound_ = false;
  std::atomic<bool> is_removed_ = false;
  alignas(64) Moment compared_ = 0;  // When the revision was last looked at.
};

}  // namespace roarkv::sealed
