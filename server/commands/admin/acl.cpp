// Users and their rights.
#include <fmt/format.h>

#include "server/base/digest.h"
#include "server/command/categories.h"
#include "server/config/config_file.h"
#include "server/services/services.h"

namespace roarkv {
namespace {

// Wakes all clients, so that idle and blocked ones also lose the rights that were removed.
void announce_change(ServerCall& call) { call.server.clients.wake_all(); }

Status acl_setuser(ServerCall& call) {
  const std::string name(call.args.take());
  const std::vector<std::string> rules(call.args.rest().begin(), call.args.rest().end());
  TRY(call.server.users.change(name, rules, call.settings()));
  announce_change(call);
  return call.reply.ok();
}

Status acl_deluser(ServerCall& call) {
  if (std::ranges::count(call.args.rest(), "default") != 0)
    return Error{"The 'default' user cannot be removed"};
  int64_t erased = 0;
  for (const std::string_view name : call.args.rest()) erased += call.server.users.erase(name);
  announce_change(call);
  return call.reply.integer(erased);
}

void describe(const Selector& selector, Reply& reply) {
  reply.field("commands").bulk(selector.command_rules());
  reply.field("keys").bulk(selector.key_rules());
  reply.field("channels").bulk(selector.channel_rules());
}

Status acl_getuser(ServerCall& call) {
  Reply& reply = call.reply;
  const std::shared_ptr<const Account> user = call.server.users.find(call.args.take());
  if (user == nullptr) return reply.null();
  reply.map(6);
  reply.field("flags").set(user->flags().size());
  for (const std::string_view flag : user->flags()) reply.bulk(flag);
  reply.field("passwords").bulks(user->digests);
  describe(user->selectors.front(), reply);
  reply.field("selectors").array(user->selectors.size() - 1);
  for (const Selector& selector : std::span(user->selectors).subspan(1)) {
    reply.map(3);
    describe(selector, reply);
  }
  return {};
}

Status acl_list(ServerCall& call) { return call.reply.bulks(call.server.users.lines()); }

Status acl_users(ServerCall& call) {
  const Users::Accounts accounts = call.server.users.all();
  call.reply.array(accounts.size());
  for (const auto& [name, account] : accounts) call.reply.bulk(name);
  return {};
}

Status acl_whoami(ServerCall& call) { return call.reply.bulk(call.client.user->name); }

Status acl_cat(ServerCall& call) {
  if (call.args.done()) return call.reply.bulks(kCategories);
  const std::string category = to_lower(call.args.take());
  TRY(call.args.expect_done());
  if (!is_category(category)) return fail("Unknown category '{}'", call.args[2].substr(0, 128));
  std::vector<std::string_view> names;
  for (const KnownCommand& command : call.server.commands.all()) {
    if (in_category(command, category)) names.push_back(command.name);
  }
  return call.reply.bulks(names);
}

Status acl_dryrun(ServerCall& call) {
  const std::shared_ptr<const Account> user = call.server.users.find(call.args.take());
  if (user == nullptr) return fail("User '{}' not found", call.args[2]);
  const Argv argv = call.args.rest();
  const CommandTable& commands = call.server.client_commands;
  if (commands.find(argv[0]) == nullptr) return fail("Command '{}' not found", argv[0]);
  const KnownCommand* command = commands.resolve(argv);
  if (command == nullptr) return commands.explain(argv);
  const std::optional<Denial> denial = user->check(*command, argv);
  return denial ? call.reply.bulk(denial->explain(user->name, true)) : call.reply.ok();
}

Status acl_genpass(ServerCall& call) {
  const int64_t bits = call.args.done() ? 256 : TRY(call.args.next_integer());
  TRY(call.args.expect_done());
  if (bits <= 0 || bits > 4096)
    return Error{
        "ACL GENPASS argument must be the number of bits for the output password, a positive "
        "number up to 4096"};
  return call.reply.bulk(random_hex((bits + 3) / 4));
}

Status acl_log(ServerCall& call) {
  History<Denials::Event>& history = call.server.denials.history;
  Reply& reply = call.reply;
  if (call.args.left() == 1 && call.args.accept("RESET")) {
    history.clear();
    return reply.ok();
  }
  const int64_t count = call.args.done() ? 10 : TRY(call.args.next_integer());
  TRY(call.args.expect_done());
  const std::vector<Denials::Event> events = history.latest(std::max<int64_t>(count, 0));
  reply.array(events.size());
  for (const Denials::Event& event : events) {
    reply.map(10);
    reply.field("count").integer(event.count);
    reply.field("reason").bulk(kDenialReasons[event.denial.reason]);
    reply.field("context").bulk(event.context);
    reply.field("object").bulk(event.denial.object);
    reply.field("username").bulk(event.user);
    reply.field("age-seconds").real(static_cast<double>(call.db.now() - event.last) / 1000);
    reply.field("client-info").bulk(event.client);
    reply.field("entry-id").integer(event.id);
    reply.field("timestamp-created").integer(event.first);
    reply.field("timestamp-last-updated").integer(event.last);
  }
  return {};
}

constexpr Error kNoFile{
    "This Redis instance is not configured to use an ACL file. You may want to specify users via "
    "the ACL SETUSER command and then issue a CONFIG REWRITE (assuming you have a Redis "
    "configuration file set) in order to store users in the Redis configuration."};

Status acl_load(ServerCall& call) {
  if (call.settings().aclfile.empty()) return kNoFile;
  TRY(call.server.users.load(call.settings()));
  announce_change(call);
  return call.reply.ok();
}

Status acl_save(ServerCall& call) {
  const std::string& path = call.settings().aclfile;
  if (path.empty()) return kNoFile;
  TRY(replace_text_file(path, fmt::format("{}\n", fmt::join(call.server.users.lines(), "\n")),
                        Secrecy::kSecret));
  return call.reply.ok();
}

constexpr uint32_t kAboutUsers = kWhileLoading | kNotInScript;
constexpr uint32_t kInspects = kAboutUsers | kAdmin;
constexpr uint32_t kEditsUsers = kInspects | kWholeKeyspace;

constexpr Command kCommands[] = {
    {.name = "acl", .arity = -2, .summary = "Manages users and their rights."},
    {.name = "acl|setuser",
     .arity = -3,
     .flags = kEditsUsers | kSecret,
     .run = acl_setuser,
     .syntax = "username [rule ...]",
     .summary = "Makes or changes a user."},
    {.name = "acl|deluser",
     .arity = -3,
     .flags = kEditsUsers,
     .run = acl_deluser,
     .syntax = "username [username ...]",
     .summary = "Removes users, and disconnects their clients."},
    {.name = "acl|getuser",
     .arity = 3,
     .flags = kInspects,
     .run = acl_getuser,
     .syntax = "username",
     .summary = "Describes a user."},
    {.name = "acl|list",
     .arity = 2,
     .flags = kInspects,
     .run = acl_list,
     .summary = "Returns each user's rules."},
    {.name = "acl|users",
     .arity = 2,
     .flags = kInspects,
     .run = acl_users,
     .summary = "Returns the names of the users."},
    {.name = "acl|whoami",
     .arity = 2,
     .flags = kAboutUsers,
     .run = acl_whoami,
     .summary = "Returns the connection's user."},
    {.name = "acl|cat",
     .arity = -2,
     .flags = kAboutUsers,
     .run = acl_cat,
     .syntax = "[category]",
     .summary = "Lists the categories, or the commands of one."},
    {.name = "acl|dryrun",
     .arity = -4,
     .flags = kInspects,
     .run = acl_dryrun,
     .syntax = "username command [argument ...]",
     .summary = "Says whether a user may run a command."},
    {.name = "acl|genpass",
     .arity = -2,
     .flags = kAboutUsers,
     .run = acl_genpass,
     .syntax = "[bits]",
     .summary = "Returns a random password."},
    {.name = "acl|log",
     .arity = -2,
     .flags = kInspects,
     .run = acl_log,
     .syntax = "[count | RESET]",
     .summary = "Returns or forgets the latest denials."},
    {.name = "acl|load",
     .arity = 2,
     .flags = kEditsUsers,
     .run = acl_load,
     .summary = "Replaces the users by those of the ACL file, if it is all valid."},
    {.name = "acl|save",
     .arity = 2,
     .flags = kEditsUsers,
     .run = acl_save,
     .summary = "Writes the users to the ACL file."},
};

}  // namespace

Family acl_commands() { return {"server", kCommands}; }

}  // namespace roarkv
