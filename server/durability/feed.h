#pragma once

#include <atomic>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "core/base/function_ref.h"
#include "core/base/spin_lock.h"
#include "core/types/value.h"
#include "persistence/append_queue.h"
#include "server/clients/mailbox.h"

namespace roarkv {

class Contents;

// A replication id and offset. Two nodes at the same position hold the same data.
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
  std::string name;  // In a cluster its node id, and otherwise its run id.
  bool reads_marks = false;

  uint64_t sent = 0;
  uint64_t held = 0;    // The offset that it has acknowledged: in its log, if it keeps one.
  uint64_t synced = 0;  // The offset that it has synced to disk.
  bool online = false;  // It has finished its full sync, and acknowledged that.
  bool in_sync = false;
  bool told_in_sync = false;
  Time heard = 0;
  Time spoken = 0;

  // Extra bytes of lag allowed, on disk, from the start of a full sync until it has caught up.
  std::optional<uint64_t> allowance;
};

// The changes as replicas get them, and the replicas. Each frame is a varint size and the payload
// of a log record; an offset counts their bytes. A zero byte in place of a size is a heartbeat, and
// does not count. For a replica that reads marks, it is followed by how far the primary's log has
// come, as a varint, and by a byte that says whether the replica is in sync.
//
// It keeps what any replica still needs and a backlog for those that return, and drops a replica
// that falls too far behind. Thread-safe. Appending takes the feed's lock only once for each block,
// and to wake replicas.
class Feed {
 public:
  struct Limits {
    uint64_t backlog = 0;
    uint64_t lag = 0;  // 0 for none.
  };

  struct Report {
    bool is_caught_up(const Replica& replica) const {
      return replica.online && replica.held == end.offset;
    }

    Position end;
    Position previous;  // The history that this one continues, and where it left that.
    uint64_t start;
    std::vector<Replica> replicas;
  };

  // One thread's way in.
  class Appender {
   public:
    explicit Appender(Feed& feed) : feed_(feed), frames_(feed.frames_) {}

    // Under the locks of the change, whose payload is in two parts.
    void append(std::string_view head, std::string_view tail = {});

   private:
    Feed& feed_;
    AppendQueue::Appender frames_;
  };

  static constexpr size_t kBlockSize = AppendQueue::kBlockSize;
  using Block = AppendQueue::Block;

  // Consecutive full blocks.
  struct Stretch {
    uint64_t era;
    uint64_t offset;
    std::vector<Block> blocks;
  };

  Feed();

  // Until the first replica or primary, nothing is recorded. These four need the gate closed.
  bool active() const { return active_.load(std::memory_order_relaxed); }
  void activate() { active_ = true; }
  void restart_at(Position position);  // For new data: drops the backlog and the previous id.
  void continue_as(std::string id);    // For the same data under a new replication id.
  void set_limits(Limits limits);

  uint64_t offset() const { return frames_.end(); }
  Position position() const;
  Report report() const;

  // Adds a replica that is at `position`, if the feed can go on from there.
  bool resume(const std::shared_ptr<Replica>& replica, const Position& position, Time now);

  // reserve() adds a replica that waits for a snapshot. skip_to() gives the snapshot's offset, once
  // that is known.
  void reserve(const std::shared_ptr<Replica>& replica, uint64_t allowance);
  void skip_to(Replica& replica, uint64_t offset);
  void remove(const Replica& replica);

  // Adds about `bytes` to the replica's output. A replica that has been sent everything is woken
  // when there is more. `log_offset` goes in the heartbeat's mark, and is empty on a node that only
  // relays its primary's changes.
  bool send(Replica& replica, Buffer& output, size_t bytes, Time now,
            std::optional<uint64_t> log_offset);

  // False if the replica has been dropped.
  bool acknowledge(Replica& replica, uint64_t held, uint64_t synced, Time now);
  void mark_in_sync(const std::set<std::string>& names);

  // For Spill: these find blocks that only replicas in a full sync still need, once there are
  // enough, and replace them with a file.
  bool any_copying() const;
  Stretch stretch_to_spill() const;
  void replace(const Stretch& stretch, const std::shared_ptr<const Contents>& file);

  // Each second: has heartbeats sent, and drops the replicas that have been silent for `timeout`.
  void keep_alive(Time now, Time timeout);

  uint64_t lag_of(const Replica& replica) const;  // 0 until it has caught up with its copy.
  size_t online_count() const { return online_count_.load(std::memory_order_relaxed); }
  size_t count_heard_since(Time moment) const;
  size_t count_at(uint64_t Replica::* progress, uint64_t offset) const;

 private:
  // These need the lock.
  bool knows(const Replica& replica) const;
  bool is_too_far_behind(const Replica& replica) const;
  void trim();
  void drop_if(FunctionRef<bool(const Replica&)> condition);

  std::atomic<bool> active_ = false;
  std::atomic<size_t> online_count_ = 0;

  // A sender sets this before it reads offset(), and an appender reads it after raising that. So
  // each frame is either sent or followed by a wake-up.
  alignas(64) std::atomic<bool> awaited_ = false;

  AppendQueue frames_;  // Blocks leave it only under the lock.

  mutable SpinLock lock_;  // Guards all that follows.
  uint64_t era_ = 0;       // Changes when offsets start anew.
  uint64_t spilled_ = 0;   // The end of the last stretch that was moved to disk.
  std::string id_;
  Position previous_;
  Limits limits_;
  std::vector<std::shared_ptr<Replica>> replicas_;
};

std::string new_history_id();

}  // namespace roarkv
