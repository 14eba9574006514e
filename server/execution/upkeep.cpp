#include "server/execution/upkeep.h"

#include "core/base/stopwatch.h"

namespace roarkv {

// A paused write waits, and is judged again once keys can be evicted.
Upkeep::Room Upkeep::make_room() {
  const ExecutionContext& context = transaction_.context;
  if (context.pause.scope() != Pause::kNothing || context.role.is_loading) return Room::kEnough;
  if (const Room room = free_some(); room != Room::kEnough) return room;
  const bool must_go_on =
      is_over_maxmemory() && transaction_.db.memory_usage() > context.eviction_ceiling;
  return must_go_on ? Room::kNotYet : Room::kEnough;
}

bool Upkeep::expire_some(size_t first, size_t stride) {
  constexpr size_t kBudget = 500;
  constexpr int kMostTries = 1000;
  const ExecutionContext& context = transaction_.context;
  if (context.pause.scope() != Pause::kNothing || !context.saver.has_room()) return false;
  Stopwatch stopwatch;
  Sweeper::Progress progress;
  bool finished = true;
  transaction_.db.thaw();
  for (size_t visited = 0; finished && visited < kShards; visited += stride) {
    if (next_shard_ >= kShards || next_shard_ < first) next_shard_ = first;
    // A short closing of the gate is waited out, or a stream of scripts would keep keys from
    // expiring.
    const std::unique_lock inside_gate = transaction_.locks.lock_unless_stalled();
    if (!inside_gate) return false;
    if (transaction_.locks.try_add(next_shard_)) {
      choose_what_expires();
      finished = sweeper_.sweep(next_shard_, kBudget, progress);
      transaction_.commit();
      tries_left_ = finished ? 0 : kMostTries;
    } else if (tries_left_ > 0) {
      --tries_left_;
      return true;  // A thread that waited through the last step is having its turn.
    }
    if (finished) next_shard_ += stride;
  }
  const int64_t nanoseconds = stopwatch.restart();
  transaction_.note_latency("expire-cycle", nanoseconds);
  transaction_.stats.expiry_nanoseconds.add(nanoseconds);
  if (!finished) transaction_.stats.unfinished_expiry_steps.add();
  // Hurrying stops paying once less than a tenth of what is examined has expired.
  return !finished && progress.done * 10 >= progress.examined;
}

// A replica waits for its primary's deletes, but none will come for what its own clients wrote. So
// one that has such writes deletes the keys whose deadlines its primary can no longer put off.
void Upkeep::choose_what_expires() {
  const ExecutionContext& context = transaction_.context;
  const bool expires_itself = context.journal.provenance.has_local_writes();
  transaction_.db.set_writing(expires_itself);
  if (expires_itself) transaction_.db.freeze_at(context.role.settled_until);
}

bool Upkeep::evict_some() {
  const ExecutionContext& context = transaction_.context;
  if (context.pause.scope() != Pause::kNothing || !context.saver.has_room()) return false;
  const bool has_more = is_over_maxmemory() && free_some() == Room::kEnough && is_over_maxmemory();
  if (context.eviction_ceiling != 0 && !context.sealing.is_behind())
    context.eviction_ceiling =
        has_more ? std::min(context.eviction_ceiling.load(), transaction_.db.memory_usage()) : 0;
  return has_more;
}

// Evicting a sealed key frees little and loses much, so it is done only if such keys are what fills
// the memory even after sealing. If sealing fails, as on a full disk, it is not done at all.
Upkeep::Room Upkeep::free_some() {
  const Settings& settings = *transaction_.settings;
  Sealing& sealing = transaction_.context.sealing;
  if (transaction_.context.keyspace.stalled()) return Room::kNone;
  if (sealing.goes(Sealing::Before::kEviction)) return Room::kNotYet;
  if (evict_few(sealing.is_on())) return Room::kEnough;
  if (sealing.goes(Sealing::Before::kLoss)) return Room::kNotYet;
  if (!is_over_maxmemory()) return Room::kEnough;  // Another writer's pass has just ended.
  const bool must_go =
      sealing.is_on() && !sealing.is_failing() &&
      evictor_.estimate_sealable_memory(settings.maxmemory_policy) > settings.maxmemory / 2;
  return must_go && evict_few(false) ? Room::kEnough : Room::kNone;
}

bool Upkeep::evict_few(bool spares_sealable) {
  constexpr int kMostKeys = 128;
  const Settings& settings = *transaction_.settings;
  Stopwatch stopwatch;
  transaction_.db.thaw();
  bool can_evict = true;
  for (int evicted = 0; evicted < kMostKeys && can_evict && is_over_maxmemory(); ++evicted) {
    can_evict = evictor_.evict_one(settings.maxmemory_policy, settings.maxmemory_samples,
                                   spares_sealable, [this] { transaction_.commit(); });
  }
  transaction_.note_latency("eviction-cycle", stopwatch.restart());
  return can_evict;
}

void Upkeep::ring_alarms() {
  const ExecutionContext& context = transaction_.context;
  const Time now = context.clock.now();
  for (const auto& [database, key] : context.blocked.take_due_alarms(now)) {
    // A move that was put off because its destination was busy must not be put off again.
    context.blocked.moves_from(key) ? transaction_.locks.want_everything()
                                    : transaction_.locks.want_key(key);
    const std::unique_lock held = transaction_.locks.lock_unless_stalled();
    if (!held || context.pause.scope() != Pause::kNothing || !context.saver.has_room()) {
      context.blocked.set_alarm({database, key}, now);
      continue;
    }
    transaction_.db.thaw();
    transaction_.wake(database, key);
    transaction_.commit();
  }
}

void Upkeep::age_some(size_t shard) {
  const std::unique_lock inside_gate = transaction_.locks.lock_unless_stalled();
  if (inside_gate && transaction_.locks.try_add(shard)) sweeper_.age_stamps(shard);
}

}  // namespace roarkv
