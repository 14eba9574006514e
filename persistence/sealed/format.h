#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

// A sealed file's name and layout. docs/formats.md specifies them.
namespace roarkv::sealed {

constexpr std::string_view kMagic = "roarkvSD";

// Each block has a checksum, and is the least that is read from the disk.
constexpr uint32_t kBlockSize = 64 << 10;

// Where the first extent starts, after the header and some zeros. As many follow the checksums.
constexpr uint32_t kMargin = 64;

constexpr uint32_t kMostBytes = 64 << 20;  // A file ends before an extent that would pass this.

// The days of tables have files of their own, so that erasing a row rewrites no bitmaps.
enum class Kind : bool { kBitmaps, kEvents };

// What a snapshot records of a file, and so the only file that it will take for that one.
struct Identity {
  size_t blocks() const { return (size + kBlockSize - 1) / kBlockSize; }
  size_t file_size() const { return size + blocks() * sizeof(uint64_t) + kMargin; }

  uint64_t number = 0;
  Kind kind = Kind::kBitmaps;
  uint32_t size = 0;          // Up to the end of the last extent.
  uint32_t extent_bytes = 0;  // Without the header, and the zeros that align the extents.
  uint64_t checksum = 0;      // Of the blocks' checksums.
};

// The kernels read bitsets in whole vectors.
constexpr uint32_t alignment_of(size_t extent_size) { return extent_size % 64 == 0 ? 64 : 8; }

std::string name_of(uint64_t number);
std::optional<uint64_t> number_of(std::string_view name);  // Empty for any other file.

}  // namespace roarkv::sealed
