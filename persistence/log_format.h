#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/base/function_ref.h"
#include "core/base/result.h"

// The log's segments and records. docs/formats.md specifies them.
namespace roarkv {

constexpr std::string_view kSegmentMagic = "roarkvLG";

// A flag in a segment's header: unlogged writes came before it, so it needs its own snapshot.
constexpr uint32_t kAfterGap = 1;

std::string segment_name(uint64_t log_offset);
std::optional<uint64_t> segment_offset(std::string_view name);  // Empty for any other file.

constexpr size_t kRecordHeaderSize = 24;

// A command that starts with this word and a time is the rest of its words, run at that time.
constexpr std::string_view kTimeMark = "@";

// Collects the commands that make up one atomic change.
class RecordBuilder {
 public:
  bool empty() const { return size_ == kRecordHeaderSize; }

  // A command's words are those of `head` and then those of `tail`.
  void add(int database, std::span<const std::string_view> head,
           std::span<const std::string_view> tail = {});

  std::string_view payload() const {
    return {&bytes_[kRecordHeaderSize], size_ - kRecordHeaderSize};
  }

  // The finished record, valid until clear(). The log was on disk up to `synced`.
  std::string_view seal(uint64_t synced);
  void clear();

 private:
  static constexpr size_t kUsualCapacity = 4 << 10;

  std::string bytes_ = std::string(kUsualCapacity, '\0');
  size_t size_ = kRecordHeaderSize;
};

struct RecordHeader {
  uint64_t payload_size;
  uint64_t synced;
  uint32_t payload_sum;

  // Empty unless `bytes` start with an intact header.
  static std::optional<RecordHeader> decode(std::string_view bytes);
  bool matches(std::string_view payload) const;
};

// Finds the intact headers among damaged records. A payload is passed over, since a user's value
// may look like a record.
void for_each_header(std::string_view bytes,
                     FunctionRef<void(const RecordHeader&, size_t at)> visit);

struct LoggedCommand {
  int database;
  std::span<const std::string_view> words;
};

// Commands whose words are views of other memory.
class CommandList {
 public:
  void add(int database, std::span<const std::string_view> words) {
    words_.insert(words_.end(), words.begin(), words.end());
    commands_.push_back({database, words});
  }
  Status add_payload(std::string_view payload);  // Adds all of a record's commands, or none.
  size_t size() const { return commands_.size(); }
  std::span<const LoggedCommand> all();  // Valid until the next change.
  void clear() {
    words_.clear();
    commands_.clear();
  }

 private:
  std::vector<std::string_view> words_;
  std::vector<LoggedCommand> commands_;
};

using CommandVisitor = FunctionRef<Status(int database, std::span<const std::string_view> command)>;

// Decodes a payload's commands, using `scratch` for their arguments.
Status for_each_command(std::string_view payload, std::vector<std::string_view>& scratch,
                        CommandVisitor visit);

}  // namespace roarkv
