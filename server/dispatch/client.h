#pragma once

#include <array>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/types/value.h"
#include "protocol/buffer.h"
#include "protocol/reply.h"
#include "protocol/request_parser.h"
#include "server/dispatch/mailbox.h"
#include "server/dispatch/registry.h"
#include "server/dispatch/stored_command.h"
#include "server/dispatch/suspension.h"

namespace roarkv {

enum class ChannelKind : uint8_t { kChannel, kPattern, kShard };

// What MULTI has queued.
struct Transaction {
  std::vector<StoredCommand> commands;
  size_t bytes = 0;
  bool refused = false;  // A command could not be queued, so EXEC will fail.
};

// A connection's state, without its socket. It belongs to one thread; others use the mailbox.
struct Client {
  Client() = default;
  Client(const Client&) = delete;
  ~Client();

  // Moves any mail to the output. An answer ends the suspension.
  void collect_mail() {
    if (mailbox->has_mail()) [[unlikely]]
      open_mail();
  }

  // Ends a blocking command whose timeout has run out.
  void time_out();

  // Forgets the watched keys.
  void unwatch();

  // Turns the replies of writes into errors, because the log could not take them.
  void disown_writes(std::string_view reason);

  size_t subscription_count() const;
  void unsubscribe_all();
  void set_protocol(Protocol version);

  // The replies so far, which may be sent once the log has committed `log_offset`.
  Buffer output;
  uint64_t log_offset = 0;
  std::vector<std::pair<size_t, size_t>> write_replies;  // Where the output reports logged writes.

  RequestParser parser;
  Protocol protocol = Protocol::kResp2;
  bool authenticated = true;
  bool subscribed = false;
  bool closing = false;  // The output is sent, and nothing more is run.
  int database = 0;

  // While this is set, the client's later requests wait.
  std::shared_ptr<Suspension> suspension;
  Time timeout = 0;  // Of a blocking command, for the connection to take and time.
  std::vector<Ticket> waits;

  std::optional<Transaction> transaction;
  std::shared_ptr<std::atomic<bool>> watch_broken;
  std::map<std::pair<int, std::string>, Ticket> watches;

  const std::shared_ptr<Mailbox> mailbox = std::make_shared<Mailbox>();
  std::array<std::map<std::string, Ticket, std::less<>>, 3> subscriptions;  // By ChannelKind.

  uint64_t id = 0;
  std::string name;
  std::string library_name;
  std::string library_version;

 private:
  void open_mail();
};

}  // namespace roarkv
