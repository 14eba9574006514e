#include "server/execution/move_locks.h"

#include <set>

namespace roarkv {

// Each further round holds more shards than the one before, so there is a last.
void MoveLocks::widen(std::unique_lock<Locks>& held, int database,
                      FunctionRef<void(CommandVisitor)> for_each_command,
                      FunctionRef<std::unique_lock<Locks>()> lock_again) {
  shards_.clear();
  is_listed_.reset();
  while (held && !locks_.holds_everything()) {
    find_destinations(database, for_each_command);
    if (std::ranges::all_of(shards_, [&](size_t shard) { return locks_.try_add(shard); })) return;
    held.unlock();
    for (const size_t shard : shards_) locks_.want_shard(shard);
    held = lock_again();
  }
}

// A list command adds fewer elements than it has words, so a push locks for the first few of a
// thousand waiting workers. Other commands, such as RENAME, may bring any number.
void MoveLocks::find_destinations(int database,
                                  FunctionRef<void(CommandVisitor)> for_each_command) {
  constexpr size_t kAnyNumber = UINT32_MAX;
  std::set<std::string, std::less<>> sources;
  std::vector<std::string_view> unvisited;
  const auto add_source = [&](std::string_view key) {
    if (!blocked_.moves_from(key)) return false;
    if (const auto [source, is_new] = sources.emplace(key); is_new) unvisited.emplace_back(*source);
    return true;
  };
  size_t most_served = 0;
  for_each_command([&](const KnownCommand& command, Argv argv) {
    if (!command.is(kWrite)) return;
    command.keys.for_each(argv, [&](size_t position) {
      if (add_source(argv[position]))
        most_served += command.group == "list" ? argv.size() : kAnyNumber;
    });
  });

  while (!unvisited.empty()) {
    const std::string_view source = unvisited.back();
    unvisited.pop_back();
    uint64_t cursor = 0;
    for (size_t served = 0; served < most_served;) {
      const std::shared_ptr<Waiter> waiter = blocked_.next_move(source, cursor);
      if (waiter == nullptr) break;
      if (waiter->suspension->ended()) continue;
      served += waiter->database == database;
      add_source(*waiter->destination);
      const size_t shard = destination_shard(*waiter);
      if (!is_listed_[shard]) shards_.push_back(shard);
      is_listed_[shard] = true;
    }
  }
}

bool MoveLocks::cover(const Waiter& waiter, int database, std::string_view key) {
  if (!waiter.destination || waiter.suspension->ended() || locks_.holds_everything() ||
      locks_.try_add(destination_shard(waiter))) {
    return true;
  }
  blocked_.set_alarm({database, std::string(key)}, 0);
  return false;
}

size_t MoveLocks::destination_shard(const Waiter& waiter) const {
  return shard_of(keyspace_.hash(*waiter.destination));
}

}  // namespace roarkv
