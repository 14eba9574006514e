#pragma once

#include <cstdio>
#include <memory>
#include <string>
#include <string_view>

#include "core/base/result.h"

namespace roarkv::client {

// Blocks of bytes that are written and then read back in order. They wait in a file with no name,
// which goes however the program ends.
class Spool {
 public:
  static Result<Spool> create();

  Status write(std::string_view block);
  Status rewind();
  Status read(std::string& block);

 private:
  Spool(std::FILE* file, std::string folder)
      : file_(file, std::fclose), folder_(std::move(folder)) {}

  Status failure() const;

  std::unique_ptr<std::FILE, int (*)(std::FILE*)> file_;
  std::string folder_;
};

}  // namespace roarkv::client
