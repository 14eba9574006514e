#include "server/access/selector.h"

#include <algorithm>

#include <fmt/format.h>

#include "server/command/absent_commands.h"
#include "server/command/categories.h"

namespace roarkv {
namespace {

constexpr Error kBadRule{"Syntax error"};
constexpr Error kUnknownName{"Unknown command or category name in ACL"};

Status check_pattern(std::string_view pattern) {
  return is_one_word(pattern) ? Status() : kBadRule;
}

Status after_everything(std::string_view flag, std::string_view reset) {
  return fail(
      "Adding a pattern after the * pattern (or the '{}' flag) is not valid and does not have any "
      "effect. Try '{}' to start with an empty list of patterns",
      flag, reset);
}

// A rule about what Redis has and we lack decides nothing here. It is kept for a move back.
bool names_absent_commands(std::string_view name) {
  constexpr std::string_view kAbsentCategories[] = {"@array",   "@bloom",      "@cms",
                                                    "@cuckoo",  "@json",       "@search",
                                                    "@tdigest", "@timeseries", "@topk"};
  return is_one_word(name) && (has_word(kAbsentCategories, name) || !why_absent(name).empty() ||
                               !why_absent(name.substr(0, name.find('|'))).empty());
}

// The channels that a command publishes or subscribes to.
Argv channels_of(const KnownCommand& command, Argv argv) {
  if (command.name == "publish" || command.name == "spublish") return argv.subspan(1, 1);
  const bool subscribes =
      command.name.ends_with("subscribe") && !command.name.ends_with("unsubscribe");
  return subscribes ? argv.subspan(1) : Argv();
}

}  // namespace

std::string Denial::explain(std::string_view user, bool in_full) const {
  if (reason == kCommand)
    return fmt::format("User {} has no permissions to run the '{}' command", user, object);
  const std::string_view noun = reason == kKey ? "key" : "channel";
  return in_full
             ? fmt::format("User {} has no permissions to access the '{}' {}", user, object, noun)
             : fmt::format("No permissions to access a {}", noun);
}

Status Selector::apply(std::string_view rule, const CommandTable& table) {
  constexpr std::pair<std::string_view, std::string_view> kSynonyms[] = {
      {"allkeys", "~*"}, {"allchannels", "&*"}, {"allcommands", "+@all"}, {"nocommands", "-@all"}};
  for (const auto& [word, meaning] : kSynonyms) {
    if (equals_ignoring_case(rule, word)) rule = meaning;
  }
  if (rule.starts_with('+') || rule.starts_with('-'))
    return apply_to_commands(to_lower(rule), table);
  if (rule.starts_with('~') || rule.starts_with('%')) return add_keys(rule);
  if (rule.starts_with('&')) return add_channels(rule.substr(1));
  if (equals_ignoring_case(rule, "resetkeys")) {
    keys_.clear();
  } else if (equals_ignoring_case(rule, "resetchannels")) {
    channels_.clear();
  } else if (equals_ignoring_case(rule, "resetdbs") || to_lower(rule).starts_with("db=")) {
    return Error{"A user cannot be limited to some databases"};
  } else if (!equals_ignoring_case(rule, "alldbs")) {  // Valkey writes this for every user.
    return kBadRule;
  }
  return {};
}

Status Selector::apply_to_commands(std::string_view rule, const CommandTable& table) {
  const bool allow = rule.front() == '+';
  const std::string_view name = rule.substr(1);
  const size_t bar = name.find('|');
  const KnownCommand* named = table.find(name);
  const KnownCommand* parent = table.find(name.substr(0, bar));
  if (named != nullptr ||
      (name.starts_with('@') && (name == "@all" || is_category(name.substr(1))))) {
    for (const KnownCommand& command : table.all()) {
      const bool meant = named != nullptr ? &command == named || command.parent == named
                                          : name == "@all" || in_category(command, name.substr(1));
      if (!meant) continue;
      commands_[command.id] = allow;
      std::erase_if(first_arguments_,
                    [&](const auto& allowed) { return allowed.first == command.id; });
    }
  } else if (allow && parent != nullptr && parent->subcommands.empty()) {
    if (name.ends_with('|') || !is_one_word(name)) return kBadRule;
    first_arguments_.emplace_back(parent->id, name.substr(bar + 1));
  } else if (!names_absent_commands(name)) {
    return kUnknownName;
  }
  std::erase_if(command_rules_, [name](std::string_view earlier) {
    return name == "@all" || earlier.substr(1) == name ||
           earlier.substr(1, earlier.find('|') - 1) == name;
  });
  command_rules_.emplace_back(rule);
  return {};
}

Status Selector::add_keys(std::string_view rule) {
  const size_t tilde = rule.find('~');
  const std::string letters = tilde == 0 ? "rw" : to_lower(rule.substr(1, tilde - 1));
  if (tilde == std::string_view::npos || letters.empty() ||
      letters.find_first_not_of("rw") != std::string::npos)
    return kBadRule;
  KeyPattern added{
      std::string(rule.substr(tilde + 1)),
      {letters.find('r') != std::string::npos, letters.find('w') != std::string::npos}};
  TRY(check_pattern(added.pattern));
  if (rule == "~*") keys_.clear();
  if (allows_every_key({true, true})) return after_everything("allkeys", "resetkeys");
  const auto known = std::ranges::find(keys_, added.pattern, &KeyPattern::pattern);
  if (known == keys_.end()) {
    keys_.push_back(std::move(added));
  } else {
    known->access = {known->access.reads || added.access.reads,
                     known->access.writes || added.access.writes};
  }
  return {};
}

Status Selector::add_channels(std::string_view pattern) {
  TRY(check_pattern(pattern));
  if (pattern == "*") channels_.clear();
  if (allows_channel("*", true)) return after_everything("allchannels", "resetchannels");
  if (!allows_channel(pattern, true)) channels_.emplace_back(pattern);
  return {};
}

std::optional<Denial> Selector::check(const KnownCommand& command, Argv argv) const {
  if (!allows_command(command, argv)) return Denial{Denial::kCommand, std::string(command.name)};
  if (command.keys.reaches_any != nullptr && command.keys.reaches_any(argv) &&
      !allows_every_key({.reads = true})) {
    return Denial{Denial::kKey, "*"};
  }
  std::optional<Denial> denial;
  command.for_each_key(argv, [&](std::string_view key, KeyAccess access) {
    if (!denial && !allows_key(key, access)) denial = {Denial::kKey, std::string(key)};
  });
  for (const std::string_view channel : channels_of(command, argv)) {
    if (!allows_channel(channel, command.name == "psubscribe"))
      return Denial{Denial::kChannel, std::string(channel)};
  }
  return denial;
}

bool Selector::allows_command(const KnownCommand& command, Argv argv) const {
  return commands_[command.id] || command.is(kBeforeAuth) ||
         std::ranges::any_of(first_arguments_, [&](const auto& allowed) {
           return allowed.first == command.id && argv.size() > 1 &&
                  equals_ignoring_case(allowed.second, argv[1]);
         });
}

bool Selector::allows_key(std::string_view key, KeyAccess wanted) const {
  return std::ranges::any_of(keys_, [&](const KeyPattern& rule) {
    return rule.access.covers(wanted) && (rule.pattern == "*" || glob_matches(rule.pattern, key));
  });
}

bool Selector::allows_every_key(KeyAccess wanted) const {
  return std::ranges::any_of(keys_, [&](const KeyPattern& rule) {
    return rule.access.covers(wanted) && rule.pattern == "*";
  });
}

// A subscription pattern could match more channels than a rule allows, so it must equal the rule.
bool Selector::allows_channel(std::string_view channel, bool is_pattern) const {
  return std::ranges::any_of(channels_, [&](const std::string& rule) {
    return rule == "*" || (is_pattern ? rule == channel : glob_matches(rule, channel));
  });
}

bool Selector::allows_everything() const {
  return command_rules() == "+@all" && allows_every_key({true, true}) && allows_channel("*", true);
}

std::string Selector::command_rules() const {
  return fmt::to_string(fmt::join(command_rules_, " "));
}

std::string Selector::key_rules() const {
  std::vector<std::string> rules;
  for (const auto& [pattern, access] : keys_) {
    const std::string_view letter = access.reads ? "%R" : "%W";
    rules.push_back(fmt::format("{}~{}", access.reads && access.writes ? "" : letter, pattern));
  }
  return fmt::to_string(fmt::join(rules, " "));
}

std::string Selector::channel_rules() const {
  return channels_.empty() ? "" : fmt::format("&{}", fmt::join(channels_, " &"));
}

std::string Selector::rules() const {
  std::vector<std::string> parts = {key_rules(), allows_channel("*", true) ? "" : "resetchannels",
                                    channel_rules(), command_rules()};
  std::erase(parts, "");
  return fmt::to_string(fmt::join(parts, " "));
}

}  // namespace roarkv
