#include "persistence/log_replay.h"

#include "core/base/text.h"

namespace roarkv {
namespace {

// Enough that the threads seldom wait for one another, and little enough to stay in their caches.
constexpr size_t kBytesForEachThread = 256 << 10;

// Of the record that these bytes start with, if that is whole.
std::optional<std::string_view> payload_of(std::string_view bytes) {
  const std::optional<RecordHeader> header = RecordHeader::decode(bytes);
  if (!header) return std::nullopt;
  const std::string_view payload = bytes.substr(kRecordHeaderSize, header->payload_size);
  return header->matches(payload) ? std::optional(payload) : std::nullopt;
}

}  // namespace

Result<size_t> replay_records(std::string_view records, const RecoveryOptions& options,
                              ExplainDamage explain) {
  std::vector<std::string_view> payloads;
  for (size_t position = 0;; payloads.clear()) {
    const size_t start = position;
    while (position - start < options.threads * kBytesForEachThread) {
      const std::optional<std::string_view> payload = payload_of(records.substr(position));
      if (!payload) break;
      payloads.push_back(*payload);
      position += kRecordHeaderSize + payload->size();
    }
    if (payloads.empty()) return position;
    if (const std::optional<ReplayFailure> failure = options.replay_payloads(payloads)) {
      return explain(payloads[failure->record].data() - kRecordHeaderSize - records.data(),
                     "a command failed: " + quote(failure->status.message()));
    }
    if (options.progress.cancelled) return kCancelled;
    options.progress.loaded_bytes += position - start;
  }
}

}  // namespace roarkv
