#include "server/execution/replayer.h"

#include <numeric>

#include "core/base/memory.h"

namespace roarkv {
namespace {

constexpr size_t kPrefetchedAtOnce = 64;

// Disjoint sets of shards, each known by one of its members.
class ShardGroups {
 public:
  ShardGroups() { std::iota(parents_.begin(), parents_.end(), 0); }

  uint16_t of(uint16_t shard) {
    while (parents_[shard] != shard) shard = parents_[shard] = parents_[parents_[shard]];
    return shard;
  }
  void join(uint16_t first, uint16_t second) {
    const uint16_t group = of(first);
    parents_[of(second)] = group;
  }

 private:
  std::array<uint16_t, kShards> parents_;
};

}  // namespace

Replayer::Replayer(const ExecutionContext& context, size_t threads)
    : keyspace_(context.keyspace), pool_(threads, WorkerPool::Priority::kNormal) {
  while (workers_.size() < threads) workers_.emplace_back(context);
}

void Replayer::Worker::note_failure(size_t record, Status status) {
  if (!failure || record < failure->record) failure = {record, std::move(status)};
}

// All that comes before the first failure in the log has run as usual, so that is the first here
// too.
std::optional<ReplayFailure> Replayer::replay(std::span<const std::string_view> payloads) {
  const size_t count = workers_.size();
  pool_.for_each(count, [&](size_t index) {
    const size_t first = payloads.size() * index / count;
    const size_t end = payloads.size() * (index + 1) / count;
    decode(workers_[index], payloads.subspan(first, end - first), first);
  });
  deal_shards();
  pool_.for_each(count, [this](size_t index) { run_shards_of(index); });

  std::optional<ReplayFailure> first;
  for (Worker& worker : workers_) {
    std::optional<ReplayFailure> failure = std::exchange(worker.failure, std::nullopt);
    if (failure && (!first || failure->record < first->record)) first = std::move(failure);
  }
  return first;
}

void Replayer::decode(Worker& worker, std::span<const std::string_view> payloads,
                      size_t first_record) {
  Slice& slice = worker.slice;
  slice.commands.clear();
  slice.steps.clear();
  slice.shards.clear();
  slice.links.clear();
  slice.steps_by_shard = {};
  slice.needs_everything = false;
  for (size_t record = first_record; const std::string_view payload : payloads) {
    Status status = slice.commands.add_payload(payload);
    if (!status.ok()) {
      worker.note_failure(record, std::move(status));
      break;
    }
    while (slice.steps.size() < slice.commands.size()) slice.steps.push_back({.record = record});
    ++record;
  }

  const std::span<const LoggedCommand> commands = slice.commands.all();
  worker.applier.forget_decided();
  for (size_t i = 0; i < slice.steps.size(); ++i) {
    Step& step = slice.steps[i];
    Result<Applier::Decided> decided = worker.applier.decide(commands[i]);
    if (!decided.ok()) return worker.note_failure(step.record, std::move(decided).status());
    step.decided = *decided;
    place(slice, step.decided.request);
  }
}

void Replayer::place(Slice& slice, const Request& request) const {
  const KnownCommand& command = *request.command;
  std::optional<Shard> first;
  if (command.keys.is_first_only()) {
    first = shard_of(request.key_hash);
  } else {
    command.keys.for_each(request.argv, [&](size_t position) {
      const Shard shard = shard_of(keyspace_.hash(request.argv[position]));
      first ? void(slice.links.emplace_back(*first, shard)) : void(first = shard);
    });
  }
  slice.needs_everything |=
      !first || command.is(kWholeKeyspace | kWalks) ||
      (command.keys.reaches_any != nullptr && command.keys.reaches_any(request.argv));
  ++slice.steps_by_shard[slice.shards.emplace_back(first.value_or(0))];
}

// Lines the groups up, and cuts the line into stretches of about as many steps.
void Replayer::deal_shards() {
  owners_ = {};
  ShardGroups groups;
  size_t total = 0;
  for (const Worker& worker : workers_) {
    if (worker.slice.needs_everything) return;
    for (const auto& [first, second] : worker.slice.links) groups.join(first, second);
    total += worker.slice.shards.size();
  }
  std::array<size_t, kShards> steps_by_group = {};
  for (size_t shard = 0; shard < kShards; ++shard) {
    size_t& steps = steps_by_group[groups.of(shard)];
    for (const Worker& worker : workers_) steps += worker.slice.steps_by_shard[shard];
  }
  for (size_t group = 0, before = 0; before < total; before += steps_by_group[group++])
    owners_[group] = (before + steps_by_group[group] / 2) * workers_.size() / total;
  for (size_t shard = 0; shard < kShards; ++shard) owners_[shard] = owners_[groups.of(shard)];
}

void Replayer::run_shards_of(size_t owner) {
  Worker& worker = workers_[owner];
  std::array<const Step*, kPrefetchedAtOnce> steps;
  size_t count = 0;
  for (const Worker& decoder : workers_) {
    const Slice& slice = decoder.slice;
    for (size_t i = 0; i < slice.shards.size(); ++i) {
      steps[count] = &slice.steps[i];
      count += owners_[slice.shards[i]] == owner;  // A branch here could not be predicted.
      if (count == steps.size() && !run(worker, {steps.data(), std::exchange(count, 0)})) return;
    }
  }
  run(worker, {steps.data(), count});
}

bool Replayer::run(Worker& worker, std::span<const Step* const> steps) {
  if (steps.empty()) return true;
  std::array<uint64_t, kPrefetchedAtOnce> hashes;
  for (size_t count = 0; const Step* step : steps) {
    hashes[count++] = step->decided.request.key_hash;
    prefetch(&step->decided.request.argv.back());  // Another core may have decoded it.
  }
  worker.applier.prefetch(steps.front()->decided.database, {hashes.data(), steps.size()});
  for (const Step* step : steps) prefetch(step->decided.request.argv.back().data());
  for (const Step* step : steps) {
    if (Status status = worker.applier.replay(step->decided); !status.ok())
      return worker.note_failure(step->record, std::move(status)), false;
  }
  return true;
}

}  // namespace roarkv
