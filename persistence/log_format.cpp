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

// Copies `size` bytes, which are from one to two T's worth, as two that may overlap.
template <typename T>
void copy_ends(char* to, const char* from, size_t size) {
  store(to, load<T>(from));
  store(to + size - sizeof(T), load<T>(from + size - sizeof(T)));
}

// Most words are so short that calling memcpy would cost more than copying them.
[[gnu::always_inline]] inline char* store_word(char* to, std::string_view word) {
  const size_t size = word.size();
  to = store_varint(to, size);
  if (size > 16) {
    std::memcpy(to, word.data(), size);
  } else if (size >= 8) {
    copy_ends<uint64_t>(to, word.data(), size);
  } else if (size >= 4) {
    copy_ends<uint32_t>(to, word.data(), size);
  } else if (size >= 2) {
    copy_ends<uint16_t>(to, word.data(), size);
  } else if (size == 1) {
    *to = word.front();
  }
  return to + size;
}

// Adds the next command's words to `words`, and returns its database.
Result<int> read_command(ByteReader& in, std::vector<std::string_view>& words) {
  const uint64_t database = TRY(in.varint());
  const uint64_t count = TRY(in.varint());
  for (uint64_t left = count; left > 0; --left) {
    const uint64_t size = TRY(in.varint());
    const std::string_view word = TRY(in.bytes(size));
    words.emplace_back(word.data(), word.size());
  }
  if (count == 0 || database > INT32_MAX) return Error{"a command is malformed"};
  return static_cast<int>(database);
}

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
  size_t most = size_ + (2 + head.size() + tail.size()) * kMaxVarintSize;
  for (const std::string_view word : head) most += word.size();
  for (const std::string_view word : tail) most += word.size();
  if (most > bytes_.size()) bytes_.resize(most);

  char* to = store_varint(store_varint(bytes_.data() + size_, database), head.size() + tail.size());
  for (const std::string_view word : head) to = store_word(to, word);
  for (const std::string_view word : tail) to = store_word(to, word);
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

Status CommandList::add_payload(std::string_view payload) {
  const size_t commands_before = commands_.size();
  const size_t words_before = words_.size();
  for (ByteReader in(payload); !in.done();) {
    const size_t first = words_.size();
    Result<int> database = read_command(in, words_);
    if (!database.ok()) {
      commands_.resize(commands_before);
      words_.resize(words_before);
      return std::move(database).status();
    }
    commands_.push_back({*database, std::span(words_).subspan(first)});
  }
  return {};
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
    scratch.clear();
    const int database = TRY(read_command(in, scratch));
    TRY(visit(database, scratch));
  }
  return {};
}

}  // namespace roarkv
