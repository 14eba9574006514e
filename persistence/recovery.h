#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <functional>

#include "core/base/result.h"
#include "core/types/packing_limits.h"
#include "persistence/folder.h"
#include "persistence/log_format.h"

namespace roarkv {

class Keyspace;

namespace sealed {
class Store;
}

constexpr Error kCancelled{"loading was cancelled"};

// The first place in the log that cannot be replayed.
struct LogDamage {
  std::string segment;
  uint64_t offset;  // In that file.
};

// Shared between recovery and the threads that report on it.
struct RecoveryProgress {
  std::atomic<uint64_t> total_bytes = 0;
  std::atomic<uint64_t> loaded_bytes = 0;
  std::atomic<bool> cancelled = false;  // Makes recovery fail soon.
  std::optional<LogDamage> damage;      // To be read once it has failed.
};

struct ReplayFailure {
  size_t record;  // Its index among those that were given.
  Status status;
};

struct SealingOptions {
  // As a LoadSealer has them.
  sealed::Store* store = nullptr;
  int64_t allowance = INT64_MAX;

  // Only the store's own snapshot may refer to sealed files, and for that this must be set. It is
  // called before the log is replayed, and decides what to do about files that are unsound.
  std::function<Status()> after_snapshot;
};

struct RecoveryOptions {
  Status load_library(std::string_view source) const {
    return replay(0, std::array<std::string_view, 4>{"FUNCTION", "LOAD", "REPLACE", source});
  }

  const PackingLimits& limits;
  size_t threads;         // That load the snapshot and replay the log.
  CommandVisitor replay;  // Applies one command, on the calling thread.
  RecoveryProgress& progress;
  SealingOptions sealing;
  // Applies consecutive records of the log, and gives the first that fails. Only recover() needs
  // it.
  std::function<std::optional<ReplayFailure>(std::span<const std::string_view>)> replay_payloads;
};

struct Recovered {
  uint64_t log_offset = 0;  // Where the log goes on.
  uint64_t snapshot_bytes = 0;
  uint64_t log_bytes = 0;  // Replayed after the snapshot.
};

// Loads the newest snapshot into an empty keyspace and replays the log after it, expiring nothing.
// A torn tail is cut off; any other damage is a failure that names its file and offset.
Result<Recovered> recover(Folder& folder, Keyspace& keyspace, const RecoveryOptions& options);

}  // namespace roarkv
