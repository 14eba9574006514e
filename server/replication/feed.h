#pragma once

#include <atomic>
#include <deque>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/base/function_ref.h"
#include "core/base/spin_lock.h"
#include "core/types/value.h"
#include "server/dispatch/mailbox.h"

namespace roarkv {

// A place in a history of changes. Two nodes at one position hold the same data.
struct Position {
  bool operator==(const Position&) const = default;

  std::string id;
  uint64_t offset = 0;
};

// A replica as its primary knows it. The feed's lock guards it.
struct Replica {
  std::shared_ptr<Mailbox> mailbox;
  std::string address;
  int64_t port = 0;
  std::string node;  // In a cluster.

  uint64_t sent = 0;
  uint64_t held = 0;    // As it has acknowledged.
  uint64_t synced = 0;  // To its disk.
  bool online = false;  // It has its copy, and has acknowledged that.
  Time heard = 0;
  Time spoken = 0;
};

// The changes as replicas get them, and the replicas. Each frame is a varint size and the payload
// of a log record; an offset counts their bytes. A lone zero byte is a heartbeat, and does not
// count.
//
// It keeps what any replica still needs and a backlog for those that return, and drops a replica
// that falls too far behind. Thread-safe.
class Feed {
 public:
  struct Limits {
    uint64_t backlog = 0;
    uint64_t lag = 0;  // 0 for none.
  };

  struct Report {
    Position end;
    Position previous;  // The history that this one continues, and where it left that.
    uint64_t start;
    std::vector<Replica> replicas;
  };

  Feed();

  // Until the first replica or primary, nothing is recorded. These four need the gate closed.
  bool active() const { return active_.load(std::memory_order_relaxed); }
  void activate() { active_ = true; }
  void restart_at(Position position);  // With other data, and so with no past.
  void continue_as(std::string id);    // With the same data, under a new name.
  void set_limits(Limits limits);

  // Under the locks of the change, whose payload is in two parts.
  void append(std::string_view head, std::string_view tail = {});

  uint64_t offset() const { return end_.load(std::memory_order_relaxed); }
  Position position() const;
  uint64_t era() const { return era_; }  // Changes with the id.
  Report report() const;

  // Adds a replica that is at `position`, if the feed can go on from there.
  bool resume(const std::shared_ptr<Replica>& replica, const Position& position, Time now);

  // Adds one that waits for a snapshot, and later says where that was cut.
  void reserve(const std::shared_ptr<Replica>& replica);
  void skip_to(Replica& replica, uint64_t offset);
  void remove(const Replica& replica);

  // Adds about `bytes` to the replica's output. If there are no more, it is nudged when there are.
  bool send(Replica& replica, Buffer& output, size_t bytes, Time now);
  void acknowledge(Replica& replica, uint64_t held, uint64_t synced, Time now);

  // Each second: has heartbeats sent, and drops the replicas that have been silent for `timeout`.
  void keep_alive(Time now, Time timeout);

  uint64_t lag_of(const Replica& replica) const;
  size_t online_count() const { return online_count_.load(std::memory_order_relaxed); }
  size_t count_heard_since(Time moment) const;
  size_t count_at(uint64_t Replica::* progress, uint64_t offset) const;

 private:
  static constexpr size_t kBlockSize = 64 << 10;

  // These need the lock.
  void put(std::string_view bytes);
  void trim();
  void drop_if(FunctionRef<bool(const Replica&)> condition);

  std::atomic<bool> active_ = false;
  std::atomic<uint64_t> era_ = 0;
  std::atomic<size_t> online_count_ = 0;

  alignas(64) mutable SpinLock lock_;  // Guards all that follows.
  std::atomic<uint64_t> end_ = 0;
  uint64_t start_ = 0;
  std::deque<std::string> blocks_;  // All full but the last.
  bool awaited_ = false;
  std::string id_;
  Position previous_;
  Limits limits_;
  std::vector<std::shared_ptr<Replica>> replicas_;
};

std::string new_history_id();

}  // namespace roarkv
