// CLIENT, apart from tracking.

#include "server/commands/shared/client_filter.h"
#include "server/commands/shared/label.h"
#include "server/services/services.h"

namespace roarkv {
namespace {

using Listing = Clients::Listing;

Status client_id(ServerCall& call) { return call.reply.integer(call.client.profile.id); }

Status client_getname(ServerCall& call) {
  const std::string& name = call.client.profile.name;
  return name.empty() ? call.reply.null() : call.reply.bulk(name);
}

Status client_setname(ServerCall& call) {
  TRY(check_label(call.args[2], "Client names"));
  call.client.set_label(&Profile::name, call.args[2]);
  return call.reply.ok();
}

Status client_setinfo(ServerCall& call) {
  const bool is_name = call.args.accept("LIB-NAME");
  if (!is_name && !call.args.accept("LIB-VER"))
    return fail("Unrecognized option '{}'", call.args[2]);
  TRY(check_label(call.args[3], call.args[2]));
  call.client.set_label(is_name ? &Profile::library_name : &Profile::library_version, call.args[3]);
  return call.reply.ok();
}

std::vector<Listing> list_clients(ServerCall& call) {
  call.client.publish(call.db.now());
  return call.server.clients.list();
}

Status client_info(ServerCall& call) {
  call.client.publish(call.db.now());
  return call.reply.verbatim(call.client.profile.line(call.db.now()) + '\n');
}

Status client_list(ServerCall& call) {
  const ClientFilter filter = TRY(ClientFilter::parse(call, false));
  std::string lines;
  for (const Listing& client : list_clients(call)) {
    if (filter.matches(client.profile)) lines += client.profile.line(call.db.now()) + '\n';
  }
  return call.reply.verbatim(lines);
}

Status client_kill(ServerCall& call) {
  const bool by_address = call.args.left() == 1;
  const ClientFilter filter =
      by_address ? ClientFilter::at(call.args.take()) : TRY(ClientFilter::parse(call, true));
  int64_t killed = 0;
  for (const Listing& client : list_clients(call)) {
    if (!filter.matches(client.profile)) continue;
    client.mailbox == call.client.mailbox ? void(call.client.closing = true)
                                          : client.mailbox->hang_up();
    ++killed;
  }
  if (!by_address) return call.reply.integer(killed);
  return killed != 0 ? Status(call.reply.ok()) : Error{"No such client"};
}

// As in Valkey, a capability that is not known is passed over, so that any client can offer its
// own.
Status client_capa(ServerCall& call) {
  call.client.follows_redirects |= has_word(call.args.rest(), "REDIRECT");
  call.client.set_label(&Profile::capabilities, call.client.follows_redirects ? "r" : "");
  return call.reply.ok();
}

Status client_unblock(ServerCall& call) {
  const int64_t id = TRY(call.args.next_integer());
  const bool with_error = call.args.accept("ERROR");
  if (!with_error) call.args.accept("TIMEOUT");
  if (!call.args.done()) return Error{"CLIENT UNBLOCK reason should be TIMEOUT or ERROR"};
  const std::shared_ptr<Suspension> suspension = call.server.blocked.find(id);
  return call.reply.integer(suspension != nullptr && suspension->finish([&](Reply& reply) {
    return with_error ? Error{"client unblocked via CLIENT UNBLOCK", "UNBLOCKED"}
                      : Status(reply.null_array());
  }));
}

Status client_pause(ServerCall& call) {
  const Time timeout = TRY(call.args.next_integer({"timeout is not an integer or out of range"}));
  if (timeout < 0) return Error{"timeout is negative"};
  if (timeout >= kNever - call.db.now()) return Error{"timeout is out of range"};
  const bool only_writes = call.args.accept("WRITE");
  if (!only_writes) call.args.accept("ALL");
  if (!call.args.done()) return Error{"CLIENT PAUSE mode must be WRITE or ALL"};
  call.server.pause.extend(only_writes ? Pause::kWrites : Pause::kEverything,
                           call.db.now() + timeout);
  return call.reply.ok();
}

Status client_unpause(ServerCall& call) {
  call.server.pause.end_if_due(kNever);
  return call.reply.ok();
}

Status client_reply(ServerCall& call) {
  constexpr int kThisAndNext = 2;
  int64_t& silenced = call.client.silenced_replies;
  if (call.args.accept("ON")) {
    silenced = 0;
  } else if (call.args.accept("OFF")) {
    silenced = INT64_MAX;
  } else if (call.args.accept("SKIP")) {
    silenced = std::max<int64_t>(silenced, kThisAndNext);
  } else {
    return kSyntaxError;
  }
  return call.reply.ok();
}

template <bool Client::* kFlag>
Status client_switch(ServerCall& call) {
  const bool on = call.args.accept("ON");
  if (!on && !call.args.accept("OFF")) return kSyntaxError;
  call.client.*kFlag = on;
  return call.reply.ok();
}

constexpr uint32_t kAboutSelf = kWhileLoading | kNotInScript;
constexpr uint32_t kAboutOthers = kAboutSelf | kAdmin;

constexpr std::string_view kAddressOrFilters =
    "[address] [ID id [id ...]] [TYPE <NORMAL | MASTER | PRIMARY | SLAVE | REPLICA | PUBSUB>] "
    "[USER username] [ADDR address] [LADDR address] [IP ip] [NAME name] [FLAGS flags] [LIB-NAME "
    "name] [LIB-VER version] [DB index] [CAPA capabilities] [MAXAGE seconds] [IDLE seconds] "
    "[SKIPME <YES | NO>] [NOT-ID id [id ...]] [NOT-TYPE type] [NOT-USER username] [NOT-ADDR "
    "address] [NOT-LADDR address] [NOT-IP ip] [NOT-NAME name] [NOT-FLAGS flags] [NOT-LIB-NAME "
    "name] [NOT-LIB-VER version] [NOT-DB index] [NOT-CAPA capabilities]";
constexpr std::string_view kFilters = kAddressOrFilters.substr(kAddressOrFilters.find("[ID"));

constexpr Command kCommands[] = {
    {.name = "client", .arity = -2, .summary = "Inspects and changes connections."},
    {.name = "client|id",
     .arity = 2,
     .flags = kAboutSelf,
     .run = client_id,
     .summary = "Returns the connection's number."},
    {.name = "client|getname",
     .arity = 2,
     .flags = kAboutSelf,
     .run = client_getname,
     .summary = "Returns the connection's name."},
    {.name = "client|setname",
     .arity = 3,
     .flags = kAboutSelf,
     .run = client_setname,
     .syntax = "name",
     .summary = "Names the connection."},
    {.name = "client|setinfo",
     .arity = 4,
     .flags = kAboutSelf,
     .run = client_setinfo,
     .syntax = "<LIB-NAME name | LIB-VER version>",
     .summary = "Records which library the client uses."},
    {.name = "client|capa",
     .arity = -3,
     .flags = kAboutSelf,
     .run = client_capa,
     .syntax = "capability [capability ...]",
     .summary = "With `redirect`, makes a replica send this connection to its primary, or after "
                "READONLY only its writes."},
    {.name = "client|info",
     .arity = 2,
     .flags = kAboutSelf,
     .run = client_info,
     .summary = "Describes the connection."},
    {.name = "client|reply",
     .arity = 3,
     .flags = kAboutSelf | kNotInMulti,
     .run = client_reply,
     .syntax = "<ON | OFF | SKIP>",
     .summary = "Turns replies on or off, or off for the next command."},
    {.name = "client|no-touch",
     .arity = 3,
     .flags = kAboutSelf,
     .run = client_switch<&Client::no_touch>,
     .syntax = "<ON | OFF>",
     .summary = "Keeps the connection's commands from counting as uses of keys."},
    {.name = "client|no-evict",
     .arity = 3,
     .flags = kAboutOthers,
     .run = client_switch<&Client::no_evict>,
     .syntax = "<ON | OFF>",
     .summary = "Exempts the connection from maxmemory-clients."},
    {.name = "client|list",
     .arity = -2,
     .flags = kAboutOthers,
     .run = client_list,
     .syntax = kFilters,
     .summary = "Describes the connections that match every filter."},
    {.name = "client|kill",
     .arity = -3,
     .flags = kAboutOthers,
     .run = client_kill,
     .syntax = kAddressOrFilters,
     .summary = "Closes the connections that match every filter."},
    {.name = "client|unblock",
     .arity = -3,
     .flags = kAboutOthers,
     .run = client_unblock,
     .syntax = "id [TIMEOUT | ERROR]",
     .summary = "Ends a client's blocking command."},
    {.name = "client|pause",
     .arity = -3,
     .flags = kAboutOthers | kWholeKeyspace,
     .run = client_pause,
     .syntax = "milliseconds [WRITE | ALL]",
     .summary = "Holds writes, or all commands, for a time."},
    {.name = "client|unpause",
     .arity = 2,
     .flags = kAboutOthers,
     .run = client_unpause,
     .summary = "Ends a pause of writes."},
};

}  // namespace

Family client_commands() { return {"connection", kCommands}; }

}  // namespace roarkv
