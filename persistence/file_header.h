#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "core/base/result.h"

namespace roarkv {

// The error code for a file that a later release wrote. Such a file is not damaged.
constexpr std::string_view kNewerFormat = "NEWER";

// What every log segment, snapshot and sealed file starts with. docs/formats.md has the layout.
struct FileHeader {
  static constexpr size_t kSize = 32;
  static constexpr uint32_t kVersion = 2;

  // A flag that encode() always sets. A folder whose files lack it may still hold the Redis files
  // that it was imported from, under their own names.
  static constexpr uint32_t kImportsAreRenamed = 1U << 31;

  uint32_t flags = 0;
  uint64_t log_offset = 0;

  std::string encode(std::string_view magic) const;  // `magic` has 8 bytes.
  static Result<FileHeader> decode(std::string_view file, std::string_view magic);
};

}  // namespace roarkv
