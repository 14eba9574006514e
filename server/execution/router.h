#pragma once

#include "server/clients/client.h"
#include "server/command/command_table.h"

namespace roarkv {

class Transaction;

struct Request {
  Argv argv;
  const KnownCommand* command = nullptr;  // Null if the words fit no command.
  uint64_t key_hash = 0;                  // Of argv[1], if the command's keys start there.
  bool is_plain = false;                  // It reads or writes that key, and uses nothing else.
};

// Tells one thread of a cluster's node whether a request belongs on this node.
class Router {
 public:
  virtual ~Router() = default;

  // Takes in the latest slot map, and checks the node's lease.
  virtual void refresh() = 0;
  virtual bool holds_lease() const = 0;
  virtual bool follows_a_primary() const = 0;

  // Before the locks. A failure is a redirect.
  virtual Status route(const Client& client, const Request& request) = 0;

  // Whether a request that route() has let through must run even over maxmemory.
  virtual bool must_take(const Request& request) const = 0;

  // Under the locks: whether the map has changed since, or the request's slot is moving. If so,
  // recheck() must decide, and may suspend the client.
  virtual bool needs_recheck() const = 0;
  virtual Status recheck(Client& client, const Request& request, Transaction& transaction) = 0;

  virtual Status route_from_script(const KnownCommand& command, Argv argv) const = 0;
  virtual void broadcast(std::string_view channel, std::string_view message) = 0;
};

}  // namespace roarkv
