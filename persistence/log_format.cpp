#include "persistence/log_format.h"

#include <algorithm>

#include "core/base/bytes.h"
#include "core/base/hash.h"
#include "core/base/text.h"

namespace roarkv {
namespace {

constexpr size_t kSizeAt = 0;
constexpr size_t kSyncedAt = 8;
constexpr size_t kPayloadSumAt = 16;
constexpr size_t kHeaderSumAt = 20;

uint32_t short_checksum(std::string_view bytes) { return static_cast<uint32_t>(checksum(bytes)); }

}  // namespace

std::string segment_name(uint64_t log_offset) {
  return fmt::format("log-{:020}.roarkv", log_offset);
}

std::optional<uint64_t> segment_offset(std::string_view name) {
  if (!name.starts_with("log-")) return std::nullopt;
  const auto offset = parse_decimal<uint64_t>(name.substr(4, 20));
  return offset && name == segment_name(*offset) ? offset : std::nullopt;
}

void RecordBuilder::add(int database, std::span<const std::string_view> head,
                        std::span<const std::string_view> tail) {
  size_t most = size_ + 2 * kMaxVarintSize;
  for (const auto& words : {head, tail}) {
    for (const std::string_view word : words) most += kMaxVarintSize + word.size();
  }
  if (most > bytes_.size()) bytes_.resize(most);

  char* to = store_varint(store_varint(bytes_.data() + size_, database), head.size() + tail.size());
  for (const auto& words : {head, tail}) {
    for (const std::string_view word : words)
      to = std::copy(word.begin(), word.end(), store_varint(to, word.size()));
  }
  size_ = to - bytes_.data();
}

std::string_view RecordBuilder::seal(uint64_t synced) {
  const std::string_view record(bytes_.data(), size_);
  store<uint64_t>(&bytes_[kSizeAt], size_ - kRecordHeaderSize);
  store(&bytes_[kSyncedAt], synced);
  store(&bytes_[kPayloadSumAt], short_checksum(record.substr(kRecordHeaderSize)));
  store(&bytes_[kHeaderSumAt], short_checksum(record.substr(0, kHeaderSumAt)));
  return record;
}

void RecordBuilder::clear() {
  constexpr size_t kLargestKept = 1 << 20;
  size_ = kRecordHeaderSize;
  if (bytes_.size() > kLargestKept) std::string(kUsualCapacity, '\0').swap(bytes_);
}

std::optional<RecordHeader> RecordHeader::decode(std::string_view bytes) {
  if (bytes.size() < kRecordHeaderSize ||
      load<uint32_t>(&bytes[kHeaderSumAt]) != short_checksum(bytes.substr(0, kHeaderSumAt))) {
    return std::nullopt;
  }
  return RecordHeader{load<uint64_t>(&bytes[kSizeAt]), load<uint64_t>(&bytes[kSyncedAt]),
                      load<uint32_t>(&bytes[kPayloadSumAt])};
}

bool RecordHeader::matches(std::string_view payload) const {
  return payload.size() == payload_size && short_checksum(payload) == payload_sum;
}

void for_each_header(std::string_view bytes, FunctionRef<void(const RecordHeader&, size_t)> visit) {
  for (size_t at = 0; at < bytes.size();) {
    const std::optional<RecordHeader> header = RecordHeader::decode(bytes.substr(at));
    if (header) visit(*header, at);
    at += header ? kRecordHeaderSize + std::min<uint64_t>(header->payload_size, bytes.size()) : 1;
  }
}

std::span<const LoggedCommand> CommandList::all() {
  for (size_t first = 0; LoggedCommand & command : commands_) {
    command.words = std::span(words_).subspan(first, command.words.size());
    first += command.words.size();
  }
  return commands_;
}

Status for_each_command(std::string_view payload, std::vector<std::string_view>& scratch,
                        CommandVisitor visit) {
  for (ByteReader in(payload); !in.done();) {
    const uint64_t database = TRY(in.varint());
    scratch.clear();
    for (uint64_t left = TRY(in.varint()); left > 0; --left) {
      const uint64_t size = TRY(in.varint());
      scratch.push_back(TRY(in.bytes(size)));
    }
    if (scratch.empty() || database > INT32_MAX) return Error{"a command is malformed"};
    TRY(visit(static_cast<int>(database), scratch));
  }
  return {};
}

}  // namespace roarkv
