#pragma once

#include <memory>
#include <vector>

#include "core/keyspace/locks.h"

namespace roarkv {

// Receives each entry of a snapshot exactly once, as it was at the cut: from the walk, or from a
// writer that got there first. It is called on any thread, under that entry's shard lock.
class SnapshotSink {
 public:
  virtual ~SnapshotSink() = default;

  virtual void copy(int database, const Entry& entry) = 0;
  virtual void adopt(int database, Entry::Ptr entry) = 0;  // It has left the keyspace.
};

// Gives a sink the keyspace as it was at one instant, while writers go on. Only one may exist at
// a time, and it must be stepped to its end.
class SnapshotWalk {
 public:
  // Makes the cut. The gate must be closed.
  SnapshotWalk(Keyspace& keyspace, SnapshotSink& sink);

  // How many keys each database held at the cut.
  const std::vector<uint64_t>& key_counts() const { return key_counts_; }

  // Locks one shard and hands over a few entries. False when the sink has had them all.
  bool step(Locks& locks);

 private:
  SnapshotSink& sink_;
  std::vector<std::shared_ptr<Database>> unwalked_;  // Kept alive through any FLUSHALL.
  std::vector<uint64_t> key_counts_;
  size_t shard_ = 0;
  uint64_t cursor_ = 0;
};

}  // namespace roarkv
