#include "persistence/rdb/writer.h"

#include <algorithm>
#include <utility>

#include <lzf.h>

#include "core/base/text.h"

namespace roarkv::rdb {

void Writer::begin_value(Encoding encoding) {
  version_ = std::max(version_, first_version_with(encoding));
  fixed(encoding);
  if (key_) string(*std::exchange(key_, std::nullopt));
}

void Writer::spill(std::string_view raw) {
  while (buffer_.size() + raw.size() > kPieceSize) {
    const size_t room = kPieceSize - buffer_.size();
    sink_->take_piece(buffer_.append(raw, 0, room));
    buffer_.clear();
    raw.remove_prefix(room);
  }
  buffer_.append(raw);
}

void Writer::length(uint64_t value) {
  if (value < 1 << 6) {
    fixed<uint8_t>(value);
  } else if (value < 1 << 14) {
    fixed(__builtin_bswap16(kLength14 << 8 | value));
  } else if (value <= UINT32_MAX) {
    fixed(kLength32);
    fixed(__builtin_bswap32(value));
  } else {
    fixed(kLength64);
    fixed(__builtin_bswap64(value));
  }
}

void Writer::string(std::string_view text) {
  if (strings_ == Strings::kCompact && (write_as_integer(text) || write_compressed(text))) return;
  length(text.size());
  bytes(text);
}

bool Writer::write_as_integer(std::string_view text) {
  const std::optional<int64_t> value = parse_integer(text);
  if (!value || !std::in_range<int32_t>(*value)) return false;
  if (std::in_range<int8_t>(*value)) {
    fixed(kStringInt8);
    fixed<int8_t>(*value);
  } else if (std::in_range<int16_t>(*value)) {
    fixed(kStringInt16);
    fixed<int16_t>(*value);
  } else {
    fixed(kStringInt32);
    fixed<int32_t>(*value);
  }
  return true;
}

bool Writer::write_compressed(std::string_view text) {
  constexpr size_t kLongestLeftPlain = 20;
  constexpr size_t kLeastSaving = 4;
  if (text.size() <= kLongestLeftPlain || text.size() > UINT32_MAX) return false;
  std::string packed(text.size() - kLeastSaving, '\0');
  packed.resize(lzf_compress(text.data(), text.size(), packed.data(), packed.size()));
  if (packed.empty()) return false;
  lzf_string(text.size(), packed);
  return true;
}

void Writer::lzf_string(size_t size, std::string_view packed) {
  fixed(kStringLzf);
  length(packed.size());
  length(size);
  bytes(packed);
}

void Writer::module_unsigned(uint64_t value) {
  field(ModuleField::kUnsigned);
  length(value);
}

void Writer::module_string(std::string_view text) {
  field(ModuleField::kString);
  string(text);
}

}  // namespace roarkv::rdb
