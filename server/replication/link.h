#pragma once

#include <deque>

#include "server/durability/redis_stream.h"
#include "server/peer/peer_client.h"
#include "server/replication/follower.h"
#include "server/replication/full_sync.h"

namespace roarkv {

// Follows one primary, which may be roarkv, Redis or Valkey, on the follower's thread.
class Link {
 public:
  Link(Follower& follower, Applier& applier, uint64_t generation);

  uint64_t generation() const { return generation_; }

  // Connects, catches up and applies changes, until something fails.
  Status run();

 private:
  bool wanted() const { return follower_.generation_ == generation_; }

  Status introduce(const Settings& settings, std::string_view shard);
  Status learn_lineage();
  Status negotiate(bool may_discard_data);
  Status resume(const std::string& id, uint64_t offset);
  Status copy_everything(Position position, bool may_discard_data, bool has_local_writes);

  Status stream(Time timeout);
  Result<size_t> apply_frames(std::string_view bytes);
  Status apply(std::span<const LoggedCommand> commands, std::string_view frame = {});
  void note_mark(uint64_t log_offset, bool in_sync);
  Result<bool> acknowledge();

  Follower& follower_;
  const ExecutionContext& context_;
  Journal& journal_;
  Applier& applier_;
  const uint64_t generation_;
  std::optional<PeerClient> peer_;

  // Empty if the primary is Redis or release 0.1.0, which send neither a lineage nor heartbeat
  // marks.
  std::optional<Lineage> lineage_;
  Time in_sync_at_ = 0;

  // The primary is Redis, whose offsets differ from those that this node gives its own replicas.
  bool is_foreign_ = false;
  Position foreign_;
  RedisStream redis_stream_;

  // Pairs of a local log offset that is not yet synced to disk, and the matching offset of the
  // primary.
  std::deque<std::pair<uint64_t, uint64_t>> unsynced_;
  uint64_t synced_ = 0;
};

}  // namespace roarkv
