#pragma once

#include <atomic>
#include <list>
#include <mutex>

#include "server/dispatch/suspension.h"
#include "server/replication/feed.h"

namespace roarkv {

class Log;

// A WAIT, or a WAITAOF, for all that had been written when it began.
struct ReplicaWait {
  struct Progress {
    bool local;  // The log is synced.
    int64_t replicas;
  };

  Progress progress(const Feed& feed, const Log& log) const;
  bool is_met(Progress progress) const {
    return progress.local >= wanted.local && progress.replicas >= wanted.replicas;
  }
  Reply::Done answer(Progress progress, Reply& reply) const;

  bool for_disk;
  Progress wanted;
  uint64_t feed_offset;
  uint64_t log_offset;
  Time deadline;
  std::shared_ptr<Suspension> suspension;
};

// Thread-safe.
class ReplicaWaits {
 public:
  ReplicaWaits(const Feed& feed, const Log& log) : feed_(feed), log_(log) {}

  void add(ReplicaWait wait);
  void check(Time now);  // Answers those that are met, or out of time.
  void release_all();

 private:
  const Feed& feed_;
  const Log& log_;
  std::mutex mutex_;
  std::list<ReplicaWait> waits_;
};

}  // namespace roarkv
