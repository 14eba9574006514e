#pragma once

#include "server/durability/completeness.h"
#include "server/durability/lineage.h"
#include "server/durability/sentinel_watch.h"

// The replication state that is kept in the data folder, as JSON. docs/formats.md specifies it.
// Parsing damaged text returns nothing.
namespace roarkv {

constexpr const char* kHistoryFile = "history.roarkv";
constexpr const char* kSentinelFile = "sentinel.roarkv";

struct HistoryState {
  bool operator==(const HistoryState&) const = default;

  Lineage lineage;
  bool is_primary = false;  // Of the latest history.
  Completeness completeness = Completeness::kWhole;
  bool has_local_writes = false;  // A replica's data holds writes that are not in its history.

  // These tell the next start how much has survived.
  Durability durability = Durability::kInMemory;
  uint64_t log_offset = 0;  // The log on disk has come at least this far.
  std::string boot;         // The kernel's boot id, which a power cut changes.
  bool stopped_cleanly = false;
};

struct SentinelState {
  SentinelWatch::Memory memory;
  std::set<std::string> replicas;  // That are in sync.
};

std::string to_text(const Lineage& lineage);
std::string to_text(const HistoryState& state);
std::string to_text(const SentinelState& state);

std::optional<Lineage> parse_lineage(std::string_view text);
std::optional<HistoryState> parse_history_state(std::string_view text);
std::optional<SentinelState> parse_sentinel_state(std::string_view text);

}  // namespace roarkv
