#pragma once

#include <array>
#include <deque>

#include "core/base/worker_pool.h"
#include "persistence/recovery.h"
#include "server/execution/applier.h"

namespace roarkv {

// Replays the log on several threads, and leaves the data as one thread would have.
//
// Each thread first decodes a slice of the records. The shards are then dealt out, so that all the
// keys of any one command go to the same thread, and each thread runs its shards' commands in the
// log's order. So every key sees its commands in order, and no thread waits for another meanwhile.
// Records among which a command needs the whole keyspace are run by one thread.
//
// Until replay() returns, the data is not that of any moment in the log. That suits start-up, when
// nobody can read it, and not a replica.
class Replayer {
 public:
  Replayer(const ExecutionContext& context, size_t threads);

  // Gives the first record that fails, after which the data is of no use.
  std::optional<ReplayFailure> replay(std::span<const std::string_view> payloads);

 private:
  using Shard = uint16_t;

  struct Step {
    Applier::Decided decided;
    size_t record;
  };

  // Consecutive records, decoded.
  struct Slice {
    CommandList commands;
    std::vector<Step> steps;
    std::vector<Shard> shards;                   // For each step, that of its first key.
    std::vector<std::pair<Shard, Shard>> links;  // Shards that one command uses together.
    std::array<uint32_t, kShards> steps_by_shard;
    bool needs_everything;
  };

  struct alignas(64) Worker {
    explicit Worker(const ExecutionContext& context) : applier(context) {}

    void note_failure(size_t record, Status status);

    Applier applier;
    Slice slice;
    std::optional<ReplayFailure> failure;  // The first that it has met.
  };

  void decode(Worker& worker, std::span<const std::string_view> payloads, size_t first_record);
  void place(Slice& slice, const Request& request) const;
  void deal_shards();
  void run_shards_of(size_t owner);
  static bool run(Worker& worker, std::span<const Step* const> steps);

  const Keyspace& keyspace_;
  std::deque<Worker> workers_;
  std::array<uint16_t, kShards> owners_ = {};  // The index of each shard's worker.
  WorkerPool pool_;
};

}  // namespace roarkv
