#include "core/keyspace/evictor.h"

#include "core/keyspace/locks.h"

namespace roarkv {

using enum EvictionPolicy;

bool Evictor::evict_one(EvictionPolicy policy, size_t samples, bool spares_sealable,
                        FunctionRef<void()> commit) {
  spares_sealable_ = spares_sealable;
  if (std::exchange(policy_, policy) != policy) candidates_.clear();
  while (policy != kNone && gather(samples)) {
    const Candidate victim = std::move(candidates_.back());
    candidates_.pop_back();
    locks_.want_key(victim.key);
    const std::unique_lock lock = locks_.lock_unless_stalled();
    if (!lock || db_.keyspace_.hides_expired()) return false;
    db_.select(victim.database);
    const Entry* entry = db_.find(victim.key);
    // A key that has been used since it was sampled is spared.
    const bool by_chance = policy == kVolatileRandom || policy == kAllKeysRandom;
    const bool goes =
        entry != nullptr && qualifies(*entry) && (by_chance || coldness(*entry) >= victim.coldness);
    if (goes) {
      Db::Place place = db_.look_up(victim.key);
      db_.report(Change::Kind::kEvicted, *entry, "evicted");
      db_.unlink(place);
    }
    commit();
    if (goes) return true;
  }
  return false;
}

int64_t Evictor::estimate_sealable_memory(EvictionPolicy policy) {
  int64_t bytes = 0;
  for (size_t shard = 0; shard < kShards && policy != kNone; ++shard) {
    locks_.want_shard(shard);
    const std::unique_lock lock = locks_.lock_unless_stalled();
    if (!lock) return 0;
    const bool only_with_deadline = policy <= kVolatileTtl;
    int database = -1;
    db_.sample(shard, only_with_deadline, [&](const Entry& entry) {
      // The first of each table stands for all.
      if (std::exchange(database, db_.index()) == db_.index() || !entry.is_sealable()) return;
      const Table& table = *db_.look_up(entry.key()).table;
      bytes += static_cast<int64_t>(
          entry.memory_usage() * (only_with_deadline ? table.with_deadline : table.entries.size()));
    });
  }
  return bytes;
}

// Returns whether there is any candidate. A few keys can hide among many that are spared, so it may
// go round the shards several times.
bool Evictor::gather(size_t samples) {
  constexpr size_t kMostRounds = 8;
  size_t seen = 0;
  size_t spared = 0;
  const auto rounds = [&] { return spared > kShards && candidates_.empty() ? kMostRounds : 1; };
  for (size_t visited = 0; visited < rounds() * kShards && seen < samples; ++visited) {
    next_shard_ = (next_shard_ + 1) % kShards;
    locks_.want_shard(next_shard_);
    const std::unique_lock lock = locks_.lock_unless_stalled();
    if (!lock) return false;
    db_.sample(next_shard_, policy_ <= kVolatileTtl, [&](const Entry& entry) {
      if (!qualifies(entry)) return void(++spared);
      consider(entry);
      ++seen;
    });
  }
  return !candidates_.empty();
}

void Evictor::consider(const Entry& entry) {
  constexpr size_t kMostCandidates = 16;
  const uint64_t score = coldness(entry);
  if (candidates_.size() == kMostCandidates) {
    if (score <= candidates_.front().coldness) return;
    candidates_.erase(candidates_.begin());
  }
  candidates_.insert(std::ranges::lower_bound(candidates_, score, {}, &Candidate::coldness),
                     {score, db_.index(), std::string(entry.key())});
}

bool Evictor::qualifies(const Entry& entry) const {
  return (policy_ > kVolatileTtl || entry.deadline() != kNever) &&
         !(spares_sealable_ && entry.is_sealable());
}

uint64_t Evictor::coldness(const Entry& entry) {
  if (policy_ == kVolatileTtl) return kNever - entry.deadline();
  if (policy_ == kVolatileRandom || policy_ == kAllKeysRandom) return random_.next();
  const AccessMeter& meter = db_.access_meter();
  return counts_uses(policy_) ? UINT8_MAX - meter.frequency(entry.access())
                              : meter.idle_time(entry.access());
}

}  // namespace roarkv
