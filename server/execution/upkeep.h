#pragma once

#include "core/keyspace/evictor.h"
#include "core/keyspace/sweeper.h"
#include "server/execution/transaction.h"

namespace roarkv {

// Expires and evicts keys for one thread, in steps of under a millisecond. It holds no lock between
// calls, and the background steps pass over whatever another thread has locked.
class Upkeep {
 public:
  enum class Room : uint8_t { kEnough, kNotYet, kNone };

  explicit Upkeep(Transaction& transaction) : transaction_(transaction) {}

  // A replica holds whatever its primary does.
  bool is_over_maxmemory() const {
    const int64_t limit = transaction_.settings->maxmemory;
    return limit != 0 && transaction_.db.memory_usage() > limit &&
           !transaction_.context.role.is_replica;
  }

  // Has data sealed, or evicts a few keys, before a write. There is no room only if neither helps.
  Room make_room();

  // These two return true if much is left to do.
  bool expire_some(size_t first, size_t stride);  // In every `stride`th shard from `first`.
  bool evict_some();

  // Keeps idle times from wrapping around. Called ten times a second, with each shard in order,
  // this gets through a billion keys in two days.
  void age_some(size_t shard);

  // Retries the blocked clients whose alarms are due.
  void ring_alarms();

 private:
  void choose_what_expires();
  Room free_some();                      // kEnough if it has evicted keys.
  bool evict_few(bool spares_sealable);  // False if nothing can be evicted.

  Transaction& transaction_;
  Sweeper sweeper_{transaction_.db};
  Evictor evictor_{transaction_.db, transaction_.locks};
  size_t next_shard_ = 0;
  int tries_left_ = 0;  // To lock that shard again, if the last step left work in it.
};

}  // namespace roarkv
