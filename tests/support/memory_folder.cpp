#include "tests/support/memory_folder.h"

#include <algorithm>

namespace roarkv {
namespace {

// Some first part of the change reaches the disk. Pages do so in any order, so it may have a hole.
std::string partly_written(std::string old, const std::string& current, Random& random) {
  if (current.size() < old.size()) return random.one_in(2) ? current : old;
  const auto between = [&](size_t low, size_t high) { return low + random.below(high - low + 1); };
  const size_t first = std::ranges::mismatch(current, old).in1 - current.begin();
  const size_t end = between(first, std::max(first, current.find_last_not_of('\0') + 1));
  const size_t hole = random.one_in(2) ? end : between(first, end);
  const size_t hole_end = between(hole, end);
  old.resize(std::max(old.size(), random.one_in(2) ? end : current.size()));
  current.copy(&old[first], hole - first, first);
  current.copy(&old[hole_end], end - hole_end, hole_end);
  return old;
}

}  // namespace

class MemoryFolder::Copy final : public Contents {
 public:
  Copy(std::string text, std::shared_ptr<Cache> cache)
      : text_(std::move(text)),
        cache_(std::move(cache)),
        drops_at_read_(text_.size() / kPage + 1) {}

  std::string_view bytes() const override { return text_; }

  uint64_t find_resident(size_t offset, size_t blocks, size_t block_size) const override {
    uint64_t resident = 0;
    for (size_t block = 0; block < blocks; ++block)
      resident |= uint64_t{drops_at_read_[(offset + block * block_size) / kPage] == cache_->drops}
                  << block;
    return resident;
  }

  void read_ahead(size_t offset, size_t size) const override {
    size_t bytes = 0;
    for (size_t page = offset / kPage; page * kPage < std::min(offset + size, text_.size());
         ++page) {
      if (drops_at_read_[page].exchange(cache_->drops) != cache_->drops) bytes += kPage;
    }
    cache_->read_ahead += bytes;
    cache_->reads += bytes != 0;
  }

 private:
  static constexpr size_t kPage = 64 << 10;

  const std::string text_;
  const std::shared_ptr<Cache> cache_;
  mutable std::vector<std::atomic<uint64_t>> drops_at_read_;
};

class MemoryFolder::Handle final : public File {
 public:
  Handle(MemoryFolder& folder, std::shared_ptr<Inode> inode)
      : folder_(folder), inode_(std::move(inode)) {}

  Status write_at(uint64_t offset, std::string_view bytes) override {
    const std::lock_guard lock(folder_.mutex_);
    Status status = folder_.permit();
    if (!status.ok()) bytes = bytes.substr(0, bytes.size() / 2);
    inode_->bytes.resize(std::max(inode_->bytes.size(), offset + bytes.size()));
    inode_->bytes.replace(offset, bytes.size(), bytes);
    return status;
  }

  Status truncate(uint64_t size) override {
    const std::lock_guard lock(folder_.mutex_);
    TRY(folder_.permit());
    inode_->bytes.resize(size);
    return {};
  }

  Status sync() override {
    const std::lock_guard lock(folder_.mutex_);
    TRY(folder_.permit());
    inode_->synced_bytes = inode_->bytes;
    return {};
  }

 private:
  MemoryFolder& folder_;
  std::shared_ptr<Inode> inode_;
};

MemoryFolder::MemoryFolder(const Files& files) {
  for (const auto& [name, bytes] : files)
    names_[name] = std::make_shared<Inode>(Inode{bytes, bytes});
  synced_names_ = names_;
}

MemoryFolder::Files MemoryFolder::files() const {
  const std::lock_guard lock(mutex_);
  Files files;
  for (const auto& [name, inode] : names_) files[name] = inode->bytes;
  return files;
}

MemoryFolder::Files MemoryFolder::after_power_cut(Random& random) const {
  const std::lock_guard lock(mutex_);
  Files files;
  Names candidates = synced_names_;
  candidates.insert(names_.begin(), names_.end());
  for (const auto& [name, either] : candidates) {
    const Names& survivors = random.one_in(2) ? names_ : synced_names_;
    if (!survivors.contains(name)) continue;
    const auto& [bytes, synced] = *survivors.at(name);
    files[name] = partly_written(synced, bytes, random);
  }
  return files;
}

void MemoryFolder::fail_after(size_t count) {
  const std::lock_guard lock(mutex_);
  changes_left_ = count;
}

void MemoryFolder::heal() { fail_after(SIZE_MAX); }

bool MemoryFolder::has_failed() const {
  const std::lock_guard lock(mutex_);
  return has_failed_;
}

Status MemoryFolder::permit() {
  has_failed_ |= changes_left_ == 0;
  if (changes_left_ == 0) return Error{"No space left on device"};
  --changes_left_;
  return {};
}

Result<std::vector<std::string>> MemoryFolder::list() {
  const std::lock_guard lock(mutex_);
  std::vector<std::string> names;
  names.reserve(names_.size());
  for (const auto& [name, inode] : names_) names.push_back(name);
  return names;
}

Result<std::unique_ptr<Contents>> MemoryFolder::read(const std::string& name) {
  const std::lock_guard lock(mutex_);
  if (!names_.contains(name)) return Error{"No such file or directory"};
  return std::make_unique<Copy>(names_.at(name)->bytes, cache_);
}

void MemoryFolder::drop_cache() { ++cache_->drops; }

// No test writes to a file that is being read.
std::optional<uint64_t> MemoryFolder::revision(const std::string& name) {
  const std::lock_guard lock(mutex_);
  return names_.contains(name) ? std::optional(names_.at(name)->bytes.size()) : std::nullopt;
}

Result<std::unique_ptr<File>> MemoryFolder::create(const std::string& name) {
  if (before_create_) before_create_(name);
  const std::lock_guard lock(mutex_);
  TRY(permit());
  std::shared_ptr<Inode>& inode = names_[name];
  if (inode == nullptr) inode = std::make_shared<Inode>();
  inode->bytes.clear();
  return std::make_unique<Handle>(*this, inode);
}

Result<std::unique_ptr<File>> MemoryFolder::open(const std::string& name) {
  const std::lock_guard lock(mutex_);
  return std::make_unique<Handle>(*this, names_.at(name));
}

Status MemoryFolder::rename(const std::string& from, const std::string& to) {
  const std::lock_guard lock(mutex_);
  TRY(permit());
  names_[to] = names_.at(from);
  names_.erase(from);
  return {};
}

Status MemoryFolder::remove(const std::string& name) {
  const std::lock_guard lock(mutex_);
  TRY(permit());
  names_.erase(name);
  return {};
}

Status MemoryFolder::sync() {
  const std::lock_guard lock(mutex_);
  TRY(permit());
  synced_names_ = names_;
  return {};
}

}  // namespace roarkv
