// COMMAND, which describes the command table.
#include <algorithm>
#include <ranges>

#include "server/command/categories.h"
#include "server/command/releases.h"
#include "server/commands/shared/argument_docs.h"
#include "server/services/services.h"

namespace roarkv {
namespace {

using Commands = std::vector<const KnownCommand*>;

Commands top_level(const ServerCall& call) {
  Commands commands;
  for (const KnownCommand& command : call.server.client_commands.all()) {
    if (command.parent == nullptr && !call.server.client_commands.is_disabled(command))
      commands.push_back(&command);
  }
  return commands;
}

// Those that the arguments name, with null for an unknown name, or else all.
Commands requested(const ServerCall& call) {
  if (call.args.done()) return top_level(call);
  Commands commands;
  for (const std::string_view name : call.args.rest())
    commands.push_back(call.server.client_commands.find(name));
  return commands;
}

void reply_flags(const KnownCommand& command, Reply& reply) {
  constexpr std::pair<uint32_t, std::string_view> kNames[] = {
      {kWrite, "write"},          {kRead, "readonly"},
      {kGrows, "denyoom"},        {kAdmin, "admin"},
      {kNotInScript, "noscript"}, {kBlocking, "blocking"},
      {kWhileLoading, "loading"}, {kFast, "fast"},
      {kBeforeAuth, "no_auth"},   {kNotInMulti, "no_multi"},
      {kWhileBusy, "allow_busy"}};
  std::vector<std::string_view> names;
  for (const auto& [flag, name] : kNames) {
    if (command.is(flag)) names.push_back(name);
  }
  if (command.group == "pubsub" && command.run) names.emplace_back("pubsub");
  if (command.keys.count_at != 0 || command.keys.find != nullptr) names.emplace_back("movablekeys");
  reply.set(names.size());
  for (const std::string_view name : names) reply.status(name);
}

void reply_key_flags(uint8_t flags, bool may_vary, Reply& reply) {
  constexpr std::pair<uint8_t, std::string_view> kNames[] = {
      {kAccess, "access"}, {kUpdate, "update"}, {kInsert, "insert"}, {kDelete, "delete"}};
  reply.set(1 + std::popcount(static_cast<unsigned>(flags & (kAccess | kChanges))) + may_vary);
  if ((flags & kAsWhole) != 0) {
    reply.status(flags == kRemove ? "RM" : "OW");
  } else {
    reply.status((flags & kChanges) != 0 ? "RW" : "RO");
  }
  for (const auto& [flag, name] : kNames) {
    if ((flags & flag) != 0) reply.status(name);
  }
  if (may_vary) reply.status("variable_flags");
}

using Numbers = std::initializer_list<std::pair<std::string_view, int>>;

void reply_search(Reply& reply, std::string_view name, std::string_view type, Numbers numbers) {
  reply.bulk(name);
  reply.map(2);
  reply.bulk("type");
  reply.bulk(type);
  reply.bulk("spec");
  reply.map(numbers.size());
  for (const auto& [label, number] : numbers) {
    reply.bulk(label);
    reply.integer(number);
  }
}

void reply_key_specs(const KnownCommand& command, Reply& reply) {
  const Keys& keys = command.keys;
  const size_t position = reply.position();
  size_t count = 0;
  const auto spec = [&](int start, std::string_view type, Numbers numbers) {
    reply.map(3);
    reply_key_flags(command.key_flags(count++ == 0), command.use.of_request != nullptr,
                    reply.field("flags"));
    reply_search(reply, "begin_search", start != 0 ? "index" : "unknown",
                 start != 0 ? Numbers{{"index", start}} : Numbers());
    reply_search(reply, "find_keys", type, numbers);
  };
  const auto range = [&](int first, int last) {
    spec(first, "range",
         {{"lastkey", last < 0 ? last : last - first}, {"keystep", keys.step}, {"limit", 0}});
  };
  const bool first_differs = keys.last != keys.first && command.use.first != command.use.others;
  if (first_differs) range(keys.first, keys.first);
  if (keys.first != 0) range(keys.first + (first_differs ? keys.step : 0), keys.last);
  if (keys.count_at != 0)
    spec(keys.count_at, "keynum", {{"keynumidx", 0}, {"firstkey", 1}, {"keystep", keys.step}});
  if (keys.find != nullptr) spec(0, "unknown", {});
  reply.insert(position, &Reply::set, count);
}

// Where a cluster client or a proxy should send a command that no one key places, and how it should
// merge the replies.
void reply_routing_tips(const KnownCommand& command, Reply& reply) {
  struct Routing {
    std::string_view request;
    std::string_view response;
    std::string_view commands;
  };
  constexpr Routing kRoutings[] = {
      {"multi_shard", "", "mget"},
      {"multi_shard", "agg_sum", "del exists touch unlink"},
      {"multi_shard", "all_succeeded", "mset msetex"},
      {"all_shards", "", "cluster|slot-stats keys"},
      {"all_shards", "agg_logical_and", "script|exists"},
      {"all_shards", "agg_min", "wait waitaof"},
      {"all_shards", "agg_sum", "dbsize"},
      {"all_shards", "all_succeeded",
       "flushall flushdb function|delete function|flush function|load function|restore "
       "memory|purge ping"},
      {"all_shards", "one_succeeded", "function|kill script|kill"},
      {"all_shards", "special",
       "function|stats info memory|doctor memory|malloc-stats memory|stats randomkey"},
      {"all_nodes", "", "slowlog|get"},
      {"all_nodes", "agg_sum", "latency|reset slowlog|len"},
      {"all_nodes", "all_succeeded",
       "acl|deluser acl|save acl|setuser client|setinfo client|setname config|resetstat "
       "config|rewrite config|set script|flush script|load slowlog|reset"},
      {"all_nodes", "special",
       "latency|doctor latency|graph latency|histogram latency|history latency|latest"},
      {"special", "", "hotkeys|reset hotkeys|start hotkeys|stop"},
      {"special", "special", "hotkeys|get scan"}};
  const auto is_command = [&](auto name) { return std::ranges::equal(name, command.name); };
  for (const auto& [request, response, commands] : kRoutings) {
    if (std::ranges::none_of(std::views::split(commands, ' '), is_command)) continue;
    reply.set(response.empty() ? 1 : 2);
    reply.bulk(fmt::format("request_policy:{}", request));
    if (!response.empty()) reply.bulk(fmt::format("response_policy:{}", response));
    return;
  }
  reply.set(0);
}

void reply_info(const Commands& commands, Reply& reply) {
  reply.array(commands.size());
  for (const KnownCommand* command : commands) {
    if (command == nullptr) {
      reply.null();
      continue;
    }
    reply.array(10);
    reply.bulk(command->name);
    reply.integer(command->arity);
    reply_flags(*command, reply);
    reply.integer(command->keys.first);
    reply.integer(command->keys.last);
    reply.integer(command->keys.first != 0 ? command->keys.step : 0);
    const std::vector<std::string_view> categories = categories_of(*command);
    reply.set(categories.size());
    for (const std::string_view category : categories) reply.status(fmt::format("@{}", category));
    reply_routing_tips(*command, reply);
    reply_key_specs(*command, reply);
    reply_info(command->subcommands, reply);
  }
}

void reply_docs(Commands commands, Reply& reply) {
  std::erase(commands, nullptr);
  reply.map(commands.size());
  for (const KnownCommand* command : commands) {
    reply.bulk(command->name);
    const std::string_view since = first_release(command->name);
    reply.map(2 + !since.empty() + !command->syntax.empty() + !command->subcommands.empty());
    reply.field("summary").bulk(command->summary);
    if (!since.empty()) reply.field("since").bulk(since);
    reply.field("group").bulk(command->group);
    if (!command->syntax.empty()) {
      reply.bulk("arguments");
      describe_arguments(command->syntax, reply);
    }
    if (!command->subcommands.empty()) {
      reply.bulk("subcommands");
      reply_docs(command->subcommands, reply);
    }
  }
}

Status command_info(ServerCall& call) {
  reply_info(requested(call), call.reply);
  return {};
}

Status command_docs(ServerCall& call) {
  reply_docs(requested(call), call.reply);
  return {};
}

Status command_count(ServerCall& call) { return call.reply.integer(top_level(call).size()); }

Status command_list(ServerCall& call) {
  std::function<bool(const KnownCommand&)> wanted = [](const KnownCommand&) { return true; };
  if (call.args.left() == 3 && call.args.accept("FILTERBY")) {
    const std::string value = to_lower(call.args[4]);
    if (call.args.accept("PATTERN")) {
      wanted = [value](const KnownCommand& command) { return glob_matches(value, command.name); };
    } else if (call.args.accept("ACLCAT")) {
      wanted = [value](const KnownCommand& command) { return in_category(command, value); };
    } else if (call.args.accept("MODULE")) {
      wanted = [value](const KnownCommand& command) {
        return value == "roaring" && command.group == value;
      };
    }
    call.args.take();
  }
  TRY(call.args.expect_done());
  std::vector<std::string_view> names;
  for (const KnownCommand& command : call.server.client_commands.all()) {
    if (wanted(command) && !call.server.client_commands.is_disabled(command))
      names.push_back(command.name);
  }
  return call.reply.bulks(names);
}

template <bool kWithFlags>
Status command_getkeys(ServerCall& call) {
  const Argv argv = call.args.rest();
  const CommandTable& table = call.server.client_commands;
  if (table.find(argv[0]) == nullptr) return Error{"Invalid command specified"};
  const KnownCommand* command = table.resolve(argv);
  if (command == nullptr) return Error{"Invalid number of arguments specified for command"};
  const Keys& keys = command->keys;
  if (keys.first == 0 && keys.count_at == 0 && keys.find == nullptr)
    return Error{"The command has no key arguments"};
  const size_t start = call.reply.position();
  size_t count = 0;
  keys.for_each(argv, [&](size_t position) {
    if (kWithFlags) call.reply.array(2);
    call.reply.bulk(argv[position]);
    if (kWithFlags) reply_key_flags(command->key_flags(count == 0, argv), false, call.reply);
    ++count;
  });
  if (count == 0 && command->group != "scripting")
    return Error{"Invalid arguments specified for command"};
  return call.reply.insert(start, &Reply::array, count);
}

constexpr Command kCommands[] = {
    {.name = "command",
     .arity = -1,
     .flags = kWhileLoading,
     .run = command_info,
     .summary = "Describes every command."},
    {.name = "command|count",
     .arity = 2,
     .flags = kWhileLoading,
     .run = command_count,
     .summary = "Counts the commands."},
    {.name = "command|info",
     .arity = -2,
     .flags = kWhileLoading,
     .run = command_info,
     .syntax = "[name ...]",
     .summary = "Returns the arity, flags and key positions of commands."},
    {.name = "command|docs",
     .arity = -2,
     .flags = kWhileLoading,
     .run = command_docs,
     .syntax = "[name ...]",
     .summary = "Returns the summaries and arguments of commands."},
    {.name = "command|list",
     .arity = -2,
     .flags = kWhileLoading,
     .run = command_list,
     .syntax = "[FILTERBY <MODULE name | ACLCAT category | PATTERN pattern>]",
     .summary = "Lists the names of commands."},
    {.name = "command|getkeys",
     .arity = -3,
     .flags = kWhileLoading,
     .run = command_getkeys<false>,
     .syntax = "command [argument ...]",
     .summary = "Picks the keys out of a command's arguments."},
    {.name = "command|getkeysandflags",
     .arity = -3,
     .flags = kWhileLoading,
     .run = command_getkeys<true>,
     .syntax = "command [argument ...]",
     .summary = "Picks the keys out, and says what the command does to each."},
};

}  // namespace

Family command_commands() { return {"server", kCommands}; }

}  // namespace roarkv
