#pragma once

#include <atomic>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "core/base/random.h"
#include "persistence/folder.h"

namespace roarkv {

// A data folder that knows what has been synced, and can fail or lose power at any operation.
class MemoryFolder final : public Folder {
 public:
  using Files = std::map<std::string, std::string>;

  explicit MemoryFolder(const Files& files = {});

  // As the running system sees them.
  Files files() const;

  // What a power cut leaves: any unsynced change of names may be lost, and unsynced bytes may be
  // lost, kept, or torn.
  Files after_power_cut(Random& random) const;

  // After `count` more changes, every change fails and leaves nothing behind but half of a write.
  void fail_after(size_t count);
  void heal();
  bool has_failed() const;

  // From now on, this runs on the thread that is about to create a file. Not thread-safe.
  void before_create(std::function<void(const std::string& name)> hook) {
    before_create_ = std::move(hook);
  }

  // From now on, what has been read from files is on disk only, until it is read ahead again.
  void drop_cache();
  size_t bytes_read_ahead() const { return cache_->read_ahead; }
  size_t disk_reads() const { return cache_->reads; }  // Of any length.

  Result<std::vector<std::string>> list() override;
  Result<std::unique_ptr<Contents>> read(const std::string& name) override;
  Result<Time> modified(const std::string& /*name*/) override { return 0; }
  std::optional<uint64_t> revision(const std::string& name) override;
  Result<std::unique_ptr<File>> create(const std::string& name) override;
  Result<std::unique_ptr<File>> open(const std::string& name) override;
  Status rename(const std::string& from, const std::string& to) override;
  Status remove(const std::string& name) override;
  Status sync() override;

 private:
  class Copy;
  class Handle;

  struct Cache {
    std::atomic<uint64_t> drops = 0;
    std::atomic<size_t> read_ahead = 0;
    std::atomic<size_t> reads = 0;
  };

  struct Inode {
    std::string bytes;
    std::string synced_bytes;
  };
  using Names = std::map<std::string, std::shared_ptr<Inode>>;

  Status permit();

  const std::shared_ptr<Cache> cache_ = std::make_shared<Cache>();
  std::function<void(const std::string& name)> before_create_;

  mutable std::mutex mutex_;  // Guards all that follows, and every inode.
  Names names_;
  Names synced_names_;
  size_t changes_left_ = SIZE_MAX;
  bool has_failed_ = false;
};

}  // namespace roarkv
