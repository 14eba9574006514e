#pragma once

#include <deque>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "protocol/buffer.h"
#include "protocol/reply_parser.h"
#include "tools/client/server_options.h"

namespace roarkv {
class PeerClient;
}

namespace roarkv::client {

using Command = std::vector<std::string>;

// A RESP3 reply, with the bytes that its text points into.
struct Response : ParsedReply {
  std::unique_ptr<char[]> bytes;
};

// The value that a map has under a key, or null.
const ParsedReply* find_in_map(const ParsedReply& map, std::string_view key);

// A connection to a server or a cluster, for one thread. It connects when it is first used, follows
// a cluster's redirects, and waits out a slot's move or an election.
//
// An error reply is a failure with the reply's code, and leaves the connection usable. A failure of
// the connection has the code kDisconnected. The commands that were unanswered then may or may not
// have run, and are forgotten. The next command connects again.
class Connection {
 public:
  static constexpr std::string_view kDisconnected = "DISCONNECTED";

  // A reply may take any time, but every wait fails soon after `wanted` turns false.
  explicit Connection(ServerOptions server, std::function<bool()> wanted = [] { return true; });
  ~Connection();

  // Sends a command and waits for its reply. No other may be unanswered.
  Result<Response> ask(const Command& command);

  // A pipeline: each receive() gives the reply to the oldest unanswered send(). The server stops
  // reading while its replies lie unread, so keep those below a few hundred kilobytes. A command
  // that a cluster redirects or defers may run after later ones.
  Status send(const Command& command);
  Status send(Buffer request);  // One command that is RESP already.
  Result<Response> receive();
  size_t unanswered() const { return exchanges_.size(); }

  // How to reach each primary of the cluster, or only this server if it is in none.
  Result<std::vector<ServerOptions>> primaries();

 private:
  struct Exchange {
    Buffer request;
    std::optional<Response> response;
  };

  Result<std::unique_ptr<PeerClient>> open(const ServerOptions& server) const;
  Status write(std::string_view request);
  Result<Response> take_oldest();
  Result<Response> follow(std::string_view request, Response response);
  Status disconnect(const Status& cause);

  const ServerOptions first_;  // The server that the user named.
  ServerOptions current_;      // Where the last MOVED pointed.
  std::function<bool()> wanted_;
  std::unique_ptr<PeerClient> peer_;
  std::deque<Exchange> exchanges_;
};

}  // namespace roarkv::client
