#pragma once

#include "core/keyspace/db_driver.h"
#include "core/keyspace/locks.h"

namespace roarkv {

// Lets a background thread find sealable values, and put their sealed parts in place, while clients
// go on. That changes no value as a client sees it, so no observer hears of it. The caller holds no
// lock, and each is taken for a moment only.
class SealingWalk final : private Observer, private Clock {
 public:
  // Is given a clone, with no lock held. Returns whether to go on.
  using Visitor = FunctionRef<bool(int database, Entry::Ptr clone)>;

  explicit SealingWalk(Keyspace& keyspace);
  ~SealingWalk() override;

  // A value that moves to another key meanwhile may be missed.
  void visit_all(Visitor visit);

  // Only the values that have grown since this was last called, and a few others.
  void visit_grown(Visitor visit);

  // Has the next visit_grown() come to a value again.
  void note_unsealed(int database, const Entry& entry);

  // The second stage of sealing, as the concept Sealable has it.
  void take_sealed(int database, const Entry& before, const Entry& after);

 private:
  bool visit_table(size_t shard, uint64_t classes, Visitor visit);

  void on_change(const Change& /*change*/) override {}
  void on_replace(int /*database*/) override {}
  Time now() const override { return 0; }

  Keyspace& keyspace_;
  Locks locks_;
  LookupCounts lookups_;
  DbDriver db_;

  // As visit_grown() found them.
  uint64_t swaps_ = 0;
  int64_t growth_ = 0;
};

}  // namespace roarkv
