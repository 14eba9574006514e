#include "server/replication/waits.h"

#include "persistence/log.h"
#include "server/dispatch/waiters.h"

namespace roarkv {

ReplicaWait::Progress ReplicaWait::progress(const Feed& feed, const Log& log) const {
  // A replica with no log says 0, which must not pass for the start of the feed.
  const size_t replicas = for_disk
                              ? feed.count_at(&Replica::synced, std::max<uint64_t>(feed_offset, 1))
                              : feed.count_at(&Replica::held, feed_offset);
  return {log.enabled() && log.synced() >= log_offset, static_cast<int64_t>(replicas)};
}

Reply::Done ReplicaWait::answer(Progress progress, Reply& reply) const {
  if (for_disk) {
    reply.array(2);
    reply.integer(progress.local);
  }
  return reply.integer(progress.replicas);
}

void ReplicaWaits::add(ReplicaWait wait) {
  const std::lock_guard lock(mutex_);
  waits_.push_back(std::move(wait));
}

void ReplicaWaits::check(Time now) {
  const std::lock_guard lock(mutex_);
  waits_.remove_if([&](const ReplicaWait& wait) {
    const ReplicaWait::Progress progress = wait.progress(feed_, log_);
    if (wait.is_met(progress) || now >= wait.deadline)
      wait.suspension->finish([&](Reply& reply) { return wait.answer(progress, reply); });
    return wait.suspension->ended().load();
  });
}

void ReplicaWaits::release_all() {
  const std::lock_guard lock(mutex_);
  for (const ReplicaWait& wait : std::exchange(waits_, {}))
    wait.suspension->finish([](Reply&) { return kRoleChanged; });
}

}  // namespace roarkv
