#include "persistence/folder.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <filesystem>

#include "core/base/hash.h"
#include "core/base/text.h"

namespace roarkv {
namespace {

Status check(bool succeeded, std::string_view action, std::string_view name) {
  if (succeeded) return {};
  const std::string reason = std::generic_category().message(errno);
  return fail("cannot {} {}: {}", action, quote(name), reason);
}

class Descriptor {
 public:
  explicit Descriptor(int number) : number_(number) {}
  Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  ~Descriptor() {
    if (number_ >= 0) close(number_);
  }
  operator int() const { return number_; }

 private:
  int number_;
};

class DiskFile final : public File {
 public:
  DiskFile(Descriptor file, std::string name) : file_(std::move(file)), name_(std::move(name)) {}

  Status write_at(uint64_t offset, std::string_view bytes) override {
    while (!bytes.empty()) {
      const ssize_t written = TEMP_FAILURE_RETRY(pwrite(file_, bytes.data(), bytes.size(), offset));
      TRY(check(written > 0, "write", name_));
      bytes.remove_prefix(written);
      offset += written;
    }
    return {};
  }
  Status truncate(uint64_t size) override {
    return check(ftruncate(file_, size) == 0, "truncate", name_);
  }
  Status sync() override { return check(fdatasync(file_) == 0, "sync", name_); }

 private:
  Descriptor file_;
  std::string name_;
};

class Mapping final : public Contents {
 public:
  Mapping(void* start, size_t size) : start_(static_cast<char*>(start)), size_(size) {}
  ~Mapping() override {
    if (size_ != 0) munmap(start_, size_);
  }
  std::string_view bytes() const override { return {start_, size_}; }

  uint64_t find_resident(size_t offset, size_t blocks, size_t block_size) const override {
    static const size_t kPage = sysconf(_SC_PAGESIZE);
    const size_t size = std::min(blocks * block_size, size_ - offset);
    thread_local std::vector<unsigned char> pages;
    pages.resize((size + kPage - 1) / kPage);
    uint64_t resident = UINT64_MAX;
    if (mincore(start_ + offset, size, pages.data()) != 0) return resident;
    for (size_t page = 0; page < pages.size(); ++page) {
      if ((pages[page] & 1) == 0) resident &= ~(uint64_t{1} << page * kPage / block_size);
    }
    return resident;
  }

  // The kernel reads only so much for one call.
  void read_ahead(size_t offset, size_t size) const override {
    constexpr size_t kAtOnce = 128 << 10;
    for (const size_t end = std::min(offset + size, size_); offset < end; offset += kAtOnce)
      madvise(start_ + offset, std::min(kAtOnce, end - offset), MADV_WILLNEED);
  }

 private:
  char* start_;
  size_t size_;
};

class DiskFolder final : public Folder {
 public:
  DiskFolder(Descriptor folder, std::string path)
      : folder_(std::move(folder)), path_(std::move(path)) {}

  Result<std::vector<std::string>> list() override {
    std::vector<std::string> names;
    std::error_code error;
    for (std::filesystem::directory_iterator at(path_, error), end; at != end;
         at.increment(error)) {
      names.push_back(at->path().filename());
    }
    if (error) return fail("cannot list {}: {}", quote(path_), error.message());
    std::sort(names.begin(), names.end());
    return names;
  }

  Result<std::unique_ptr<Contents>> read(const std::string& name) override {
    const Descriptor file(openat(folder_, name.c_str(), O_RDONLY | O_CLOEXEC));
    struct stat about = {};
    TRY(check(file >= 0 && fstat(file, &about) == 0, "read", name));
    void* start = about.st_size == 0
                      ? nullptr
                      : mmap(nullptr, about.st_size, PROT_READ, MAP_PRIVATE, file, 0);
    TRY(check(start != MAP_FAILED, "read", name));
    return std::make_unique<Mapping>(start, about.st_size);
  }

  Result<Time> modified(const std::string& name) override {
    struct stat about = {};
    TRY(check(fstatat(folder_, name.c_str(), &about, 0) == 0, "read", name));
    return about.st_mtim.tv_sec * 1000 + about.st_mtim.tv_nsec / 1'000'000;
  }

  std::optional<uint64_t> revision(const std::string& name) override {
    struct stat about = {};
    if (fstatat(folder_, name.c_str(), &about, 0) != 0) return std::nullopt;
    const std::array<int64_t, 3> facts = {about.st_size, about.st_mtim.tv_sec,
                                          about.st_mtim.tv_nsec};
    return checksum({reinterpret_cast<const char*>(facts.data()), sizeof facts}, about.st_ino);
  }

  Result<std::unique_ptr<File>> create(const std::string& name) override {
    return open(name, O_CREAT | O_TRUNC);
  }
  Result<std::unique_ptr<File>> open(const std::string& name) override { return open(name, 0); }

  Status rename(const std::string& from, const std::string& to) override {
    return check(renameat(folder_, from.c_str(), folder_, to.c_str()) == 0, "rename", from);
  }
  Status remove(const std::string& name) override {
    return check(unlinkat(folder_, name.c_str(), 0) == 0, "remove", name);
  }
  Status sync() override { return check(fsync(folder_) == 0, "sync", path_); }

 private:
  Result<std::unique_ptr<File>> open(const std::string& name, int flags) {
    Descriptor file(openat(folder_, name.c_str(), O_WRONLY | O_CLOEXEC | flags, 0640));
    TRY(check(file >= 0, "open", name));
    return std::make_unique<DiskFile>(std::move(file), name);
  }

  Descriptor folder_;
  std::string path_;
};

}  // namespace

Result<std::unique_ptr<Folder>> open_folder(const std::string& path, Sharing sharing) {
  std::error_code error;
  const bool is_new = std::filesystem::create_directories(path, error);
  if (error) return fail("cannot make the data folder {}: {}", quote(path), error.message());
  Descriptor folder(open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  TRY(check(folder >= 0, "open the data folder", path));
  if (is_new) {
    const Descriptor parent(openat(folder, "..", O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    TRY(check(parent >= 0 && fsync(parent) == 0, "sync the parent of", path));
  }
  if (sharing == Sharing::kExclusive && flock(folder, LOCK_EX | LOCK_NB) != 0) {
    TRY(check(errno == EWOULDBLOCK, "lock the data folder", path));
    return fail("the data folder {} is in use by another server", quote(path));
  }
  return std::make_unique<DiskFolder>(std::move(folder), path);
}

}  // namespace roarkv
