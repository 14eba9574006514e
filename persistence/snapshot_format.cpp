#include "persistence/snapshot_format.h"

#include <memory>

#include <zstd.h>

#include "core/base/bytes.h"
#include "core/base/check.h"
#include "core/base/hash.h"
#include "core/base/text.h"

namespace roarkv {
namespace {

constexpr size_t kKindAt = 8;
constexpr size_t kContentSizeAt = 12;
constexpr size_t kStoredSizeAt = 16;

constexpr int kCompressionLevel = 1;

}  // namespace

std::string snapshot_name(uint64_t log_offset) {
  return fmt::format("snapshot-{:020}.roarkv", log_offset);
}

std::optional<uint64_t> snapshot_offset(std::string_view name) {
  if (!name.starts_with("snapshot-")) return std::nullopt;
  const auto offset = parse_decimal<uint64_t>(name.substr(9, 20));
  return offset && name == snapshot_name(*offset) ? offset : std::nullopt;
}

std::string Frame::encode(Kind kind, std::string_view content, uint64_t offset) {
  std::string frame(kHeaderSize + ZSTD_compressBound(content.size()), '\0');
  const size_t stored = ZSTD_compress(&frame[kHeaderSize], frame.size() - kHeaderSize,
                                      content.data(), content.size(), kCompressionLevel);
  CHECK(ZSTD_isError(stored) == 0);
  frame.resize(kHeaderSize + stored);
  store(&frame[kKindAt], kind);
  store<uint32_t>(&frame[kContentSizeAt], content.size());
  store<uint32_t>(&frame[kStoredSizeAt], stored);
  store(frame.data(), checksum(std::string_view(frame).substr(kKindAt), offset));
  return frame;
}

Result<Frame> Frame::at(std::string_view file, uint64_t offset) {
  ByteReader in(file.substr(offset));
  const std::string_view header = TRY(in.bytes(kHeaderSize));
  const std::string_view stored = TRY(in.bytes(load<uint32_t>(&header[kStoredSizeAt])));
  return Frame{load<Kind>(&header[kKindAt]), load<uint32_t>(&header[kContentSizeAt]), offset,
               file.substr(offset, kHeaderSize + stored.size())};
}

Result<std::string_view> Frame::open(std::string& scratch) const {
  constexpr Error kDamaged{"a frame is damaged"};
  if (load<uint64_t>(bytes.data()) != checksum(bytes.substr(kKindAt), offset) ||
      content_size > kMaxSize) {
    return kDamaged;
  }
  scratch.resize(content_size);
  const std::string_view stored = bytes.substr(kHeaderSize);
  if (ZSTD_decompress(scratch.data(), scratch.size(), stored.data(), stored.size()) != content_size)
    return kDamaged;
  return std::string_view(scratch);
}

}  // namespace roarkv
