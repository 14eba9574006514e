#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/base/result.h"
#include "core/types/value.h"

namespace roarkv {

// A file open for writing. One thread may sync while another writes.
class File {
 public:
  virtual ~File() = default;

  virtual Status write_at(uint64_t offset, std::string_view bytes) = 0;
  virtual Status truncate(uint64_t size) = 0;
  virtual Status sync() = 0;
};

// A whole file's bytes, for as long as this lives.
class Contents {
 public:
  virtual ~Contents() = default;
  virtual std::string_view bytes() const = 0;

  // The rest is for a reader that must know when it would wait for the disk. An offset is a
  // multiple of 64 KiB.

  // Sets a bit for each of up to 64 blocks of that size, if all of it is in memory.
  virtual uint64_t find_resident(size_t /*offset*/, size_t /*blocks*/,
                                 size_t /*block_size*/) const {
    return UINT64_MAX;
  }

  // Starts reading just those bytes. Touching them instead has the system guess how many to read.
  virtual void read_ahead(size_t /*offset*/, size_t /*size*/) const {}
};

// The data folder: all that persistence asks of a file system, so that tests can replace it.
// A new name, a rename or a removal is durable only after sync(). Thread-safe.
class Folder {
 public:
  virtual ~Folder() = default;

  virtual Result<std::vector<std::string>> list() = 0;  // Sorted.
  virtual Result<std::unique_ptr<Contents>> read(const std::string& name) = 0;
  virtual Result<Time> modified(const std::string& name) = 0;
  // A number that changes when the file is written to or cut. Empty if there is no such file.
  virtual std::optional<uint64_t> revision(const std::string& name) = 0;
  virtual Result<std::unique_ptr<File>> create(const std::string& name) = 0;  // Empties an old one.
  virtual Result<std::unique_ptr<File>> open(const std::string& name) = 0;
  virtual Status rename(const std::string& from, const std::string& to) = 0;
  virtual Status remove(const std::string& name) = 0;
  virtual Status sync() = 0;
};

enum class Sharing : bool { kExclusive, kShared };

// Opens a folder on disk, making it if need be. By default it is locked against other servers.
Result<std::unique_ptr<Folder>> open_folder(const std::string& path,
                                            Sharing sharing = Sharing::kExclusive);

}  // namespace roarkv
