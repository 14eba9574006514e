#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <optional>

#include "server/base/registry.h"
#include "server/clients/suspension.h"
#include "server/command/call.h"
#include "server/command/stored_command.h"

namespace roarkv {

struct Client;

constexpr Error kRoleChanged{
    "force unblock from blocking operation, instance state changed (master -> replica?)",
    "UNBLOCKED"};

// A blocked client's place in the line for one key.
struct Waiter {
  std::shared_ptr<Suspension> suspension;
  StoredCommand retry;
  Type type;
  bool even_if_gone;
  int database;
  std::optional<std::string_view> destination;  // A second key among the words of `retry`.
};

// Every blocked client. One is added under the locks of its keys, so a writer that holds a key
// sees all who wait for it.
class BlockedClients {
 public:
  explicit BlockedClients(const CommandTable& commands) : commands_(commands) {}

  // The client is suspended already.
  void add(Client& client, int database, Wait wait);

  void release_all();

  // Has a key's waiters retried at that time, or at an earlier one that is set already. Those that
  // go on waiting set the next.
  using Key = std::pair<int, std::string>;
  void set_alarm(Key key, Time time);
  std::vector<Key> take_due_alarms(Time now);

  // A suspended client that is to write the key once long commands have let go of its keys. No
  // further one should pin the key meanwhile, or the client could wait for ever.
  void add_writer(Client& client, int database, std::string_view key);
  bool has_writer(int database, std::string_view key) const;

  const Registry<Waiter>& by_key() const { return by_key_; }
  const Registry<Waiter>& for_removal() const { return for_removal_; }
  size_t client_count() const { return clients_.size(); }
  std::shared_ptr<Suspension> find(uint64_t client_id) const;  // Null unless it is blocked.

  // Whether any of a key's waiters is to be served when the key has gone.
  bool any_wait_for_removal(int database, std::string_view key) const {
    return for_removal_.count(database, key) != 0;
  }

  // Whether any waiter of this key, in any database, writes to a second key when served, as BLMOVE
  // does.
  bool any_blocked_move() const { return !movers_.empty(); }
  bool moves_from(std::string_view key) const {
    return any_blocked_move() && movers_.count(0, key) != 0;
  }
  std::shared_ptr<Waiter> next_move(std::string_view key, uint64_t& cursor) const {
    return movers_.next(0, key, cursor);
  }

 private:
  const CommandTable& commands_;
  Registry<Waiter> by_key_;
  Registry<Waiter> for_removal_;
  Registry<Waiter> movers_;
  Registry<Suspension> clients_;
  Registry<Suspension> writers_;
  std::mutex alarms_mutex_;
  std::map<Key, Time> alarms_;
};

}  // namespace roarkv
