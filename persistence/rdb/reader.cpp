#include "persistence/rdb/reader.h"

#include <cmath>

#include <lzf.h>

#include "core/base/text.h"

namespace roarkv::rdb {

Status Reader::read_across_pieces(std::span<char> to) {
  if (to.size() > remaining()) return ByteReader::kTruncated;
  while (!to.empty()) {
    if (piece_.empty()) {
      piece_ = TRY(source_->next_piece()).substr(0, unfetched_);
      unfetched_ -= piece_.size();
    }
    const size_t copied = piece_.copy(to.data(), to.size());
    piece_.remove_prefix(copied);
    to = to.subspan(copied);
  }
  return {};
}

Result<std::string_view> Reader::copy_bytes(uint64_t size, std::string& scratch) {
  if (size > remaining()) return ByteReader::kTruncated;
  scratch.resize(size);
  TRY(read(scratch));
  return scratch;
}

Result<uint64_t> Reader::finish_length(uint8_t first) {
  if (first < kLength14) return first;
  if (first < kLength32) return (first - kLength14) << 8 | TRY(fixed<uint8_t>());
  if (first == kLength32) return __builtin_bswap32(TRY(fixed<uint32_t>()));
  if (first == kLength64) return __builtin_bswap64(TRY(fixed<uint64_t>()));
  return Error{"a length is malformed"};
}

Result<uint64_t> Reader::count() {
  const uint64_t items = TRY(length());
  if (items > remaining()) return ByteReader::kTruncated;
  return items;
}

Result<std::string_view> Reader::finish_string(uint8_t first, std::string& scratch) {
  return string(TRY(finish_head(first)), scratch);
}

Result<Reader::StringHead> Reader::finish_head(uint8_t first) {
  constexpr uint64_t kBestRatio = 88;  // Three bytes of LZF stand for at most 264.
  if (first >= kStringInt8 && first <= kStringInt32) return StringHead{first};
  if (first != kStringLzf) return StringHead{first, TRY(finish_length(first))};
  const uint64_t packed_size = TRY(length());
  const uint64_t size = TRY(length());
  if (packed_size > remaining()) return ByteReader::kTruncated;
  if (size == 0 || size > packed_size * kBestRatio || std::max(size, packed_size) > UINT32_MAX)
    return kMalformedLzf;
  return StringHead{first, size, packed_size};
}

Result<std::string_view> Reader::string(const StringHead& head, std::string& scratch) {
  switch (head.first) {
    case kStringInt8:
      return scratch = IntegerText(TRY(fixed<int8_t>())).view();
    case kStringInt16:
      return scratch = IntegerText(TRY(fixed<int16_t>())).view();
    case kStringInt32:
      return scratch = IntegerText(TRY(fixed<int32_t>())).view();
    case kStringLzf:
      return decompress(head, scratch);
    default:
      return bytes(head.size, scratch);
  }
}

Result<std::string_view> Reader::decompress(const StringHead& head, std::string& scratch) {
  std::string packed_scratch;
  const std::string_view packed = TRY(bytes(head.packed_size, packed_scratch));
  scratch.resize(head.size);
  if (lzf_decompress(packed.data(), packed.size(), scratch.data(), head.size) != head.size)
    return kMalformedLzf;
  return scratch;
}

Result<double> Reader::text_double() {
  constexpr uint8_t kNotANumber = 253;
  constexpr uint8_t kInfinity = 254;
  const uint8_t size = TRY(fixed<uint8_t>());
  if (size > kNotANumber) return size == kInfinity ? HUGE_VAL : -HUGE_VAL;
  std::string scratch;
  const auto value = size == kNotANumber ? std::nullopt : parse_double(TRY(bytes(size, scratch)));
  if (!value) return Error{"a score is not a number"};
  return *value;
}

Result<uint64_t> Reader::module_unsigned() {
  TRY(expect(ModuleField::kUnsigned));
  return length();
}

Result<std::string_view> Reader::module_string(std::string& scratch) {
  TRY(expect(ModuleField::kString));
  return string(scratch);
}

Status Reader::expect(ModuleField field) {
  if (TRY(length()) == static_cast<uint64_t>(field)) return {};
  return Error{"a module's value has an unexpected field"};
}

}  // namespace roarkv::rdb
