// Executor's work on several requests of a pipeline at once.
#include "server/execution/executor.h"

namespace roarkv {
namespace {

bool can_group(const Client& client) {
  return !client.multi && client.silenced_replies == 0 && client.caching == nullptr &&
         !client.asking && client.offload == nullptr;
}

// The hashes of some requests' first keys, without those that repeat the one before.
class KeyHashes {
 public:
  explicit KeyHashes(std::span<const Request> requests) {
    uint64_t before = 0;
    for (const Request& request : requests) {
      if (request.key_hash != 0 && request.key_hash != before)
        hashes_[count_++] = before = request.key_hash;
    }
  }

  std::span<const uint64_t> all() const { return {hashes_, count_}; }

 private:
  uint64_t hashes_[Executor::kMostTogether];
  size_t count_ = 0;
};

}  // namespace

void Executor::prefetch(const Client& client, std::span<const Request> requests) {
  constexpr size_t kFewestThatOverlap = 8;  // A smaller group would mostly wait for its loads.
  has_prefetched_ =
      requests.size() > 1 && (group_size_ < kFewestThatOverlap || !can_group(client) ||
                              !std::ranges::all_of(requests, &Request::is_plain));
  if (!has_prefetched_) return;
  const std::unique_lock inside_gate = locks().lock_unless_stalled();
  if (!inside_gate) return;
  db().select(client.database);
  if (const KeyHashes hashes(requests); hashes.all().size() > 1) db().prefetch(hashes.all());
  prefetch_members(requests);
}

// Returns whether it has prefetched an entry for each request.
bool Executor::prefetch_held(std::span<const Request> requests) {
  const KeyHashes hashes(requests);
  if (hashes.all().size() > 1) db().prefetch_held(hashes.all());
  prefetch_members(requests);
  return hashes.all().size() > 1 && hashes.all().size() == requests.size();
}

// Calls a row's own function for each run of requests that share it and their key.
void Executor::prefetch_members(std::span<const Request> requests) {
  for (size_t begin = 0, end = 1; end < requests.size(); begin = end++) {
    const Request& first = requests[begin];
    const auto continues = [&](const Request& request) {
      return request.key_hash == first.key_hash &&
             request.command->prefetch == first.command->prefetch;
    };
    if (first.key_hash == 0 || first.command->prefetch == nullptr) continue;
    while (end < requests.size() && continues(requests[end])) ++end;
    if (end - begin < 2 || !locks().try_add(shard_of(first.key_hash))) continue;
    Argv run[kMostTogether];
    std::ranges::transform(requests.subspan(begin, end - begin), run, &Request::argv);
    if (const Entry* entry = db().peek(first.argv[1]))
      first.command->prefetch(*entry, {run, end - begin});
  }
}

// Such a write may have to wait, evict or lock more, all of which is left to execute().
inline bool Executor::must_run_alone(const Request& request) const {
  return request.command->is(kWrite) &&
         (upkeep_.is_over_maxmemory() || !context_.saver.has_room() ||
          context_.blocked.moves_from(request.argv[1]));
}

size_t Executor::execute_together(Client& client, std::span<const Request> requests) {
  constexpr size_t kGrowth = 4;
  size_t wanted = 0;
  while (wanted < std::min(requests.size(), group_size_) && requests[wanted].is_plain) ++wanted;
  if (wanted < 2 || !can_group(client)) return 0;

  // Only the first shard is waited for. A later one that is busy ends the group.
  locks().want_shard(shard_of(requests[0].key_hash));
  const std::unique_lock held = locks().lock_unless_stalled();
  if (!held || context_.pause.scope() != Pause::kNothing) return 0;
  size_t locked = 1;
  while (locked < wanted && locks().try_add(shard_of(requests[locked].key_hash))) ++locked;

  db().select(client.database);
  db().thaw();
  const bool has_entries = !has_prefetched_ && prefetch_held(requests.first(locked));
  start_timing();
  const size_t ended = run_group(client, requests.first(locked), has_entries);
  commit_group(client);
  // Locks that go unused cost time, and keep other threads waiting.
  group_size_ = ended == wanted ? std::min(group_size_ + kGrowth, kMostTogether)
                                : std::max<size_t>((group_size_ + ended) / 2, 2);
  return ended;
}

// A replica may have the value on disk, and can let go of its locks to wait for that only at the
// start of a record.
void Executor::begin_record_if_sealable(const Request& request) {
  if (transaction_.recorded_bytes() == 0) return;
  db().remember_hash(request.argv[1], request.key_hash);
  const Entry* entry = db().peek(request.argv[1]);
  if (entry != nullptr && !entry->is_short() && entry->is_sealable()) transaction_.commit();
}

size_t Executor::run_group(Client& client, std::span<const Request> requests, bool has_entries) {
  constexpr size_t kMostReplied = 64 << 10;
  constexpr int64_t kLongestNanoseconds = 100'000;
  const size_t last_position = client.output.size() + kMostReplied;
  const int64_t deadline = busy_nanoseconds_ + kLongestNanoseconds;
  admission_.set_out_of_memory(false);
  // Inside the gate, only routes and a user's rules can tell two requests of one command apart.
  const bool admits_by_command =
      router_ == nullptr && client.user->unchecked.load(std::memory_order_relaxed);
  const KnownCommand* admitted = nullptr;

  size_t ended = 0;
  for (const Request& request : requests) {
    const size_t shard = shard_of(request.key_hash);
    const size_t position = client.output.size();
    // A query may have released the locks.
    if (!locks().holds(shard) || locks().may_meet_obstacle(shard) || must_run_alone(request) ||
        transaction_.unblocks_clients() || position > last_position ||
        busy_nanoseconds_ > deadline || client.closing) {
      break;
    }
    if (request.command != admitted) {
      client.last_command = request.command;
      if (const Status refusal = admission_.admit(client, request); !refusal.ok())
        return refuse(client, request, refusal), ended + 1;
      if (router_ != nullptr && router_->needs_recheck()) break;
      if (admits_by_command) admitted = request.command;
    }
    const bool writes = request.command->is(kWrite);
    if (writes && context_.journal.feed.active()) begin_record_if_sealable(request);
    const size_t recorded_before = transaction_.recorded_bytes();
    const std::optional<bool> succeeded =
        run_request(client, request, has_entries ? db().prefetched(ended) : nullptr);
    const bool recorded = transaction_.recorded_bytes() > recorded_before;
    if ((writes || recorded) && locks().holds(shard)) locks().keep(shard);
    if (!succeeded) break;
    if (writes && *succeeded && (recorded || context_.journal.feed.active()))
      client.write_replies.emplace_back(position, client.output.size());
    ++ended;
  }
  return ended;
}

// The record stamps the shards that are still held, and their next readers wait for the log. So
// those that were only read are released first.
void Executor::commit_group(Client& client) {
  client.log_offset = std::max(client.log_offset, locks().version());
  if (transaction_.recorded_bytes() != 0) locks().release_unkept();
  if (transaction_.commit()) client.log_offset = std::max(client.log_offset, locks().version());
}

}  // namespace roarkv
