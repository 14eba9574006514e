#pragma once

#include <string>
#include <vector>

#include "core/keyspace/db.h"
#include "core/keyspace/eviction_policy.h"

namespace roarkv {

// Evicts keys for one thread. It samples shard after shard, and keeps the coldest keys that it has
// seen as candidates, so that each choice is the best of many more than one sample.
class Evictor {
 public:
  Evictor(Db& db, Locks& locks) : db_(db), locks_(locks) {}

  // About how much memory the sealable keys take that the policy may evict. It samples each shard.
  int64_t estimate_sealable_memory(EvictionPolicy policy);

  // The caller holds no lock, and `commit` runs under the victim's. False if nothing can go.
  bool evict_one(EvictionPolicy policy, size_t samples, bool spares_sealable,
                 FunctionRef<void()> commit);

 private:
  struct Candidate {
    uint64_t coldness;
    int database;
    std::string key;
  };

  bool gather(size_t samples);
  void consider(const Entry& entry);
  bool qualifies(const Entry& entry) const;
  uint64_t coldness(const Entry& entry);

  Db& db_;
  Locks& locks_;
  Random random_ = Random::from_entropy();
  EvictionPolicy policy_ = EvictionPolicy::kNone;
  bool spares_sealable_ = false;
  size_t next_shard_ = 0;
  std::vector<Candidate> candidates_;  // The coldest last.
};

}  // namespace roarkv
