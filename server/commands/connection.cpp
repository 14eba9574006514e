#include <algorithm>

#include "server/commands/shared/database.h"
#include "server/dispatch/client.h"
#include "server/dispatch/executor.h"
#include "server/version.h"

namespace roarkv {
namespace {

// Takes as long for a guess that is nearly right as for any other of its length.
bool is_password(std::string_view guess, std::string_view password) {
  size_t difference = guess.size() ^ password.size();
  for (size_t i = 0; i < guess.size(); ++i)
    difference |= static_cast<uint8_t>(guess[i] ^ password[i % password.size()]);
  return difference == 0;
}

Status log_in(Call& call, std::string_view user, std::string_view guess) {
  const std::string& password = call.executor.settings().requirepass;
  if (user != "default" || !(password.empty() || is_password(guess, password))) {
    return Error{"invalid username-password pair or user is disabled.", "WRONGPASS"};
  }
  call.client.authenticated = true;
  return {};
}

Status check_label(std::string_view text, std::string_view subject) {
  if (std::ranges::all_of(text, [](char c) { return c >= '!' && c <= '~'; })) return {};
  return fail("{} cannot contain spaces, newlines or special characters.", subject);
}

Status ping(Call& call) {
  if (call.args.left() > 1) return wrong_arity("ping");
  if (call.client.subscribed && !call.reply.resp3()) {
    return call.reply.bulks(
        std::array<std::string_view, 2>{"pong", call.args.done() ? "" : call.args[1]});
  }
  return call.args.done() ? call.reply.status("PONG") : call.reply.bulk(call.args[1]);
}

Status echo(Call& call) { return call.reply.bulk(call.args[1]); }

Status auth(Call& call) {
  if (call.args.left() > 2) return kSyntaxError;
  if (call.args.left() == 1 && call.executor.settings().requirepass.empty()) {
    return Error{
        "AUTH <password> called without any password configured for the default user. Are you sure "
        "your configuration is correct?"};
  }
  const std::string_view user = call.args.left() == 2 ? call.args.take() : "default";
  TRY(log_in(call, user, call.args.take()));
  return call.reply.ok();
}

Status describe_server(Call& call) {
  Reply& reply = call.reply;
  const auto text = [&](std::string_view name, std::string_view value) {
    reply.bulk(name);
    reply.bulk(value);
  };
  reply.map(7);
  text("server", "redis");
  text("version", kRedisVersion);
  reply.bulk("proto");
  reply.integer(static_cast<int64_t>(reply.protocol()));
  reply.bulk("id");
  reply.integer(call.client.id);
  text("mode", "standalone");
  text("role", "master");
  reply.bulk("modules");
  return reply.array(0);
}

Status hello(Call& call) {
  Args& args = call.args;
  Protocol protocol = call.client.protocol;
  if (!args.done()) {
    const int64_t version =
        TRY(args.next_integer({"Protocol version is not an integer or out of range"}));
    if (version != 2 && version != 3) return Error{"unsupported protocol version", "NOPROTO"};
    protocol = static_cast<Protocol>(version);
  }
  Argv credentials;
  std::optional<std::string_view> name;
  while (!args.done()) {
    if (args.left() > 2 && args.accept("AUTH")) {
      credentials = args.take(2);
    } else if (args.left() > 1 && args.accept("SETNAME")) {
      name = args.take();
      TRY(check_label(*name, "Client names"));
    } else {
      return fail("Syntax error in HELLO option '{}'", args.take());
    }
  }
  if (!credentials.empty()) TRY(log_in(call, credentials[0], credentials[1]));
  if (!call.client.authenticated) {
    return Error{
        "HELLO must be called with the client already authenticated, otherwise the HELLO <proto> "
        "AUTH <user> <pass> option can be used to authenticate the client and select the RESP "
        "protocol version at the same time",
        "NOAUTH"};
  }
  if (name) call.client.name = *name;
  call.client.set_protocol(protocol);
  call.reply.switch_to(protocol);
  return describe_server(call);
}

Status select(Call& call) {
  call.client.database = TRY(next_database(call));
  call.db.select(call.client.database);
  return call.reply.ok();
}

Status quit(Call& call) {
  call.client.closing = true;
  return call.reply.ok();
}

Status reset(Call& call) {
  Client& client = call.client;
  client.transaction.reset();
  client.unwatch();
  client.unsubscribe_all();
  client.collect_mail();
  client.set_protocol(Protocol::kResp2);
  client.database = 0;
  client.name.clear();
  client.authenticated = call.executor.settings().requirepass.empty();
  return call.reply.status("RESET");
}

Status client_id(Call& call) { return call.reply.integer(call.client.id); }

Status client_getname(Call& call) {
  return call.client.name.empty() ? call.reply.null() : call.reply.bulk(call.client.name);
}

Status client_setname(Call& call) {
  TRY(check_label(call.args[2], "Client names"));
  call.client.name = call.args[2];
  return call.reply.ok();
}

Status client_setinfo(Call& call) {
  const bool is_name = call.args.accept("LIB-NAME");
  if (!is_name && !call.args.accept("LIB-VER"))
    return fail("Unrecognized option '{}'", call.args[2]);
  TRY(check_label(call.args[3], call.args[2]));
  (is_name ? call.client.library_name : call.client.library_version) = call.args[3];
  return call.reply.ok();
}

constexpr uint32_t kHandshake = kFast | kBeforeAuth | kWhileLoading | kNotInScript;
constexpr uint32_t kAboutClient = kWhileLoading | kNotInScript;

constexpr Command kCommands[] = {
    {.name = "ping",
     .arity = -1,
     .flags = kFast | kWhileSubscribed,
     .run = ping,
     .syntax = "[message]",
     .summary = "Answers PONG, or the message."},
    {.name = "echo",
     .arity = 2,
     .flags = kFast | kWhileLoading,
     .run = echo,
     .syntax = "message",
     .summary = "Returns the message."},
    {.name = "auth",
     .arity = -2,
     .flags = kHandshake,
     .run = auth,
     .syntax = "[username] password",
     .summary = "Logs the connection in."},
    {.name = "hello",
     .arity = -1,
     .flags = kHandshake,
     .run = hello,
     .syntax = "[protover [AUTH username password] [SETNAME name]]",
     .summary = "Chooses the protocol version, and describes the server."},
    {.name = "select",
     .arity = 2,
     .flags = kFast | kWhileLoading,
     .run = select,
     .syntax = "index",
     .summary = "Chooses the database."},
    {.name = "quit",
     .arity = -1,
     .flags = kHandshake | kWhileSubscribed | kNotQueued,
     .run = quit,
     .summary = "Closes the connection."},
    {.name = "reset",
     .arity = 1,
     .flags = kHandshake | kWhileSubscribed | kNotQueued,
     .run = reset,
     .summary = "Makes the connection as it was when new."},
    {.name = "client", .arity = -2, .summary = "Inspects and changes connections."},
    {.name = "client|id",
     .arity = 2,
     .flags = kAboutClient,
     .run = client_id,
     .summary = "Returns the connection's number."},
    {.name = "client|getname",
     .arity = 2,
     .flags = kAboutClient,
     .run = client_getname,
     .summary = "Returns the connection's name."},
    {.name = "client|setname",
     .arity = 3,
     .flags = kAboutClient,
     .run = client_setname,
     .syntax = "name",
     .summary = "Names the connection."},
    {.name = "client|setinfo",
     .arity = 4,
     .flags = kAboutClient,
     .run = client_setinfo,
     .syntax = "<LIB-NAME name | LIB-VER version>",
     .summary = "Records which library the client uses."},
};

}  // namespace

Family connection_commands() { return {"connection", kCommands}; }

}  // namespace roarkv
