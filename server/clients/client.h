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
#include "server/base/registry.h"
#include "server/clients/clients.h"
#include "server/clients/mailbox.h"
#include "server/clients/peer_session.h"
#include "server/clients/suspension.h"
#include "server/command/stored_command.h"
#include "server/query/memory_budget.h"

namespace roarkv {

class Users;
struct Account;
struct Offload;
struct Tracker;

enum class ChannelKind : uint8_t { kChannel, kPattern, kShard };

// What MULTI has queued.
struct Multi {
  std::vector<StoredCommand> commands;
  size_t bytes = 0;
  bool refused = false;  // A command could not be queued, so EXEC will fail.
};

// What CLIENT TRACKING has turned on.
struct Caching {
  bool wants_keys() const;

  std::shared_ptr<Tracker> tracker;
  std::vector<std::string> prefixes;
  std::vector<Ticket> tickets;
  bool exception = false;  // CLIENT CACHING applies to the next command.
};

// A connection's state, without its socket. It belongs to one thread; others use the mailbox.
struct Client {
  Client();
  Client(const Client&) = delete;
  ~Client();

  // Registers the client so that others can see it, until it leaves or is destroyed.
  void join(Clients& clients, const Users& users, Time now);
  void leave();

  // Makes this the internal client that runs a script's commands on behalf of `caller`.
  void act_for(const Client& caller);
  void act_for_nobody();
  const Client& sender() const { return principal != nullptr ? *principal : *this; }

  // Returns the client to the state of a new connection.
  void reset(const Users& users);

  // Applies any change to its user's ACL rules. Marks the client as closing if the user is gone, or
  // a subscription is no longer allowed.
  bool refresh_user(const Users& users);

  // Visits the command, or for EXEC the queued commands.
  void for_each_part(const KnownCommand& command, Argv argv, const auto& visit) const {
    if (!command.is(kRunsQueue) || !multi) return visit(command, argv);
    for (const StoredCommand& queued : multi->commands) visit(queued.command(), queued.argv());
  }

  // Applies CLIENT REPLY, CLIENT CACHING and ASKING to a request whose reply starts at `position`.
  void end_request(size_t position);

  // Update the profile, which other threads read.
  void publish(Time now, size_t input_bytes = 0);
  void set_label(std::string Profile::* label, std::string_view text);

  // Moves the mailbox's messages to the output. A reply among them ends the suspension.
  void collect_mail() {
    if (mailbox->has_mail()) [[unlikely]]
      open_mail();
  }

  // Makes its later requests wait, until somebody ends the suspension.
  std::shared_ptr<Suspension> suspend() {
    return suspension = std::make_shared<Suspension>(mailbox, protocol);
  }

  // For a request that cannot run yet, and stays in the input.
  void retry_after(Time milliseconds);

  // Ends a suspension whose timeout has run out.
  void time_out();

  bool is_replica() const { return peer != nullptr && peer->is_replica(); }
  bool carries_data() const { return peer != nullptr && peer->carries_data(); }
  bool brings_slots() const { return peer != nullptr && peer->brings_slots(); }

  // Forgets the watched keys.
  void unwatch();

  // Replaces the unsent replies of writes with an error, when the writes could not be made durable.
  void fail_write_replies(std::string_view code, std::string_view reason);

  bool gets_pushes() const { return subscribed || monitoring || caching != nullptr; }
  int64_t redirect() const;
  size_t subscription_count() const;
  void unsubscribe_all();
  void set_protocol(Protocol version);

  // The replies so far, which may be sent once the log has committed `log_offset`.
  Buffer output;
  uint64_t log_offset = 0;
  uint64_t awaited_snapshot = 0;  // The number of a snapshot that the replies also wait for, or 0.
  std::vector<std::pair<size_t, size_t>> write_replies;  // Where the output reports logged writes.

  std::unique_ptr<MemoryBudget::Reservation> reply_reservation;  // Until the output is sent.

  RequestParser parser;
  Protocol protocol = Protocol::kResp2;
  bool authenticated = true;
  bool subscribed = false;
  bool closing = false;  // The output is sent, and nothing more is run.
  bool no_touch = false;
  bool no_evict = false;
  bool asking = false;
  bool reads_replica = false;      // READONLY.
  bool follows_redirects = false;  // CLIENT CAPA REDIRECT.
  // Set by SCRIPT DEBUG. The client expects its scripts' writes to be discarded, so none may run.
  bool expects_debugger = false;
  int database = 0;
  int64_t silenced_replies = 0;
  std::shared_ptr<const Account> user;
  const KnownCommand* last_command = nullptr;
  const Client* principal = nullptr;

  // While this is set, the client's later requests wait.
  std::shared_ptr<Suspension> suspension;
  Time timeout = 0;  // The suspension's timeout. The connection takes it and sets a timer.
  std::unique_ptr<Offload> offload;
  uint8_t disk_waits = 0;  // How often the request at hand has waited for sealed data.
  std::vector<Ticket> waits;

  std::optional<Multi> multi;
  std::shared_ptr<std::atomic<bool>> watch_broken;
  std::map<std::pair<int, std::string>, Ticket> watches;

  const std::shared_ptr<Mailbox> mailbox = std::make_shared<Mailbox>();
  std::array<std::map<std::string, Ticket, std::less<>>, 3> subscriptions;  // By ChannelKind.

  std::optional<Ticket> monitoring;
  std::unique_ptr<Caching> caching;
  std::unique_ptr<PeerSession> peer;
  SharedProfile profile;

 private:
  void open_mail();

  Clients* joined_ = nullptr;
  bool answer_silenced_ = false;
  bool timeout_retries_ = false;
};

}  // namespace roarkv
