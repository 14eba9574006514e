#pragma once

#include <bitset>
#include <mutex>

#include "core/keyspace/locks.h"
#include "server/clients/blocked_clients.h"

namespace roarkv {

// A write serves the clients that are blocked on its keys before it unlocks, and serving a BLMOVE
// writes to a key that the write never named. This locks such destinations, and those of any moves
// that wait on them in turn, before anything is changed.
//
// A move is added under the lock of its source, so the moves from a held key can only get fewer.
class MoveLocks {
 public:
  using CommandVisitor = FunctionRef<void(const KnownCommand&, Argv)>;

  MoveLocks(BlockedClients& blocked, const Keyspace& keyspace, Locks& locks)
      : blocked_(blocked), keyspace_(keyspace), locks_(locks) {}

  // Adds to the locks that are `held` for a transaction's commands. To keep the order of locking it
  // may release them all, and have `lock_again` name and take the commands' own.
  void widen(std::unique_lock<Locks>& held, int database,
             FunctionRef<void(CommandVisitor)> for_each_command,
             FunctionRef<std::unique_lock<Locks>()> lock_again);

  // Whether a waiter can be served now. widen() stops short of a move only if several ahead of it
  // take nothing after all, or pass an element round in a circle. If its destination is busy as
  // well, an alarm has it served shortly.
  bool cover(const Waiter& waiter, int database, std::string_view key);

 private:
  void find_destinations(int database, FunctionRef<void(CommandVisitor)> for_each_command);
  size_t destination_shard(const Waiter& waiter) const;

  BlockedClients& blocked_;
  const Keyspace& keyspace_;
  Locks& locks_;
  std::vector<size_t> shards_;
  std::bitset<kShards> is_listed_;
};

}  // namespace roarkv
