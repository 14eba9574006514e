#pragma once

#include <string>
#include <vector>

#include "persistence/sealed/store.h"

namespace roarkv::sealed {

// Appends extents of one kind to new files. An extent cannot be read until finish() has succeeded.
// The first failure is kept, and ends the writing.
class Writer {
 public:
  Writer(Store& store, Kind kind) : store_(store), kind_(kind) {}

  // Empty after a failure.
  std::optional<Extent> append(std::string_view bytes);

  // Makes all extents so far durable and readable. More may follow, in another file.
  Status finish();

  bool ok() const { return status_.ok(); }
  size_t unfinished_bytes() const { return unfinished_bytes_; }

 private:
  Status begin_file();
  Status write_blocks(size_t bytes);
  Status end_file();

  Store& store_;
  const Kind kind_;
  Status status_;
  size_t unfinished_bytes_ = 0;

  // Of the file that is being written.
  Store::Hold held_;
  std::unique_ptr<File> file_;
  uint32_t written_ = 0;
  uint32_t extent_bytes_ = 0;
  std::string buffer_;
  std::string checksums_;
};

}  // namespace roarkv::sealed
