#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "core/base/result.h"

// The snapshot's name and frames. docs/formats.md specifies them.
namespace roarkv {

constexpr std::string_view kSnapshotMagic = "roarkvSN";
constexpr std::string_view kUnfinishedSnapshot = "snapshot-unfinished.roarkv";
constexpr std::string_view kDownload = "download.roarkv";  // What SYNC is about to send.

std::string snapshot_name(uint64_t log_offset);
std::optional<uint64_t> snapshot_offset(std::string_view name);  // Empty for any other file.

// Up to kMaxSize bytes, compressed and checksummed.
struct Frame {
  enum class Kind : uint32_t {  // NOLINT(performance-enum-size): as it is on disk.
    kKeyCounts = 1,             // Comes first.
    kEntries = 2,  // Starts with a whole entry, so it can be loaded without the frames before it.
    kContinuation = 3,  // Continues the previous frame.
    kEnd = 4,
    kLibrary = 5,        // The source of a library of functions.
    kSealedEntries = 6,  // As kEntries, with values that refer to sealed files.
    kSealedFiles = 7,    // Lists those files.
  };

  static constexpr size_t kHeaderSize = 20;
  static constexpr size_t kMaxSize = 1 << 20;

  // `offset` is the frame's place in its file, which the checksum covers.
  static std::string encode(Kind kind, std::string_view content, uint64_t offset);
  static Result<Frame> at(std::string_view file, uint64_t offset);

  // Verifies the frame and returns its content, which it keeps in `scratch`.
  Result<std::string_view> open(std::string& scratch) const;

  uint64_t end() const { return offset + bytes.size(); }

  Kind kind;
  uint32_t content_size;
  uint64_t offset;
  std::string_view bytes;  // With the header.
};

}  // namespace roarkv
