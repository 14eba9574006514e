#include "server/command/command_table.h"

#include <algorithm>

#include "core/base/check.h"
#include "server/command/absent_commands.h"
#include "server/command/call.h"

namespace roarkv {
namespace {

constexpr size_t kPlaces = 2 * CommandTable::kMaxCommands;

size_t first_slot(std::string_view name) {
  size_t hash = 0;
  for (const char c : name.substr(0, 32)) hash = hash * 31 + (c | 0x20);
  return hash % kPlaces;
}

const KnownCommand* find_subcommand(const KnownCommand& parent, std::string_view name) {
  for (const KnownCommand* subcommand : parent.subcommands) {
    if (equals_ignoring_case(subcommand->last_name(), name)) return subcommand;
  }
  return nullptr;
}

Status help(Call& call) {
  const KnownCommand& parent = *call.command.parent;
  call.reply.array(1 + 2 * parent.subcommands.size());
  call.reply.status(to_upper(parent.name) +
                    " <subcommand> [<arg> [value] [opt] ...]. Subcommands are:");
  for (const KnownCommand* subcommand : parent.subcommands) {
    const std::string_view gap = subcommand->syntax.empty() ? "" : " ";
    call.reply.status(
        fmt::format("{}{}{}", to_upper(subcommand->last_name()), gap, subcommand->syntax));
    call.reply.status(fmt::format("    {}", subcommand->summary));
  }
  return {};
}

}  // namespace

CommandTable::CommandTable(std::span<const Family> families) : slots_(kPlaces) {
  // A subcommand may be in another family than its parent.
  for (const bool subcommands : {false, true}) {
    for (const Family& family : families) {
      for (const Command& row : family.commands) {
        if ((row.name.find('|') != std::string_view::npos) == subcommands) add(row, family.group);
      }
    }
  }
  for (const auto& [name, command] : slots_) {
    if (command == nullptr || command->subcommands.empty()) continue;
    add({.name = rows_->help_names.emplace_back(fmt::format("{}|help", name)),
         .arity = 2,
         .flags = kWhileLoading,
         .run = help,
         .summary = "Lists the subcommands."},
        command->group);
  }
}

void CommandTable::add(const Command& row, std::string_view group) {
  std::deque<KnownCommand>& commands = rows_->commands;
  CHECK(find(row.name) == nullptr && commands.size() < kMaxCommands);
  KnownCommand& command = commands.emplace_back(KnownCommand{row, group, commands.size()});
  if (const size_t bar = row.name.find('|'); bar != std::string_view::npos) {
    command.parent = find_top(row.name.substr(0, bar));
    CHECK(command.parent != nullptr);
    commands[command.parent->id].subcommands.push_back(&command);
    command.first_argument = row.keys.first == 2 ? 3 : 2;
  } else {
    slots_[place_of(row.name)] = {row.name, &command};
    command.first_argument = row.keys.first == 1 && row.keys.last == 1 ? 2 : 1;
  }
}

size_t CommandTable::place_of(std::string_view name) const {
  size_t place = first_slot(name);
  while (!slots_[place].name.empty() && !equals_ignoring_case(slots_[place].name, name))
    place = (place + 1) % kPlaces;
  return place;
}

// Logs and primaries use commands' own names, so no command may take the name of another.
Status CommandTable::rename(std::string_view from, std::string_view to) {
  const KnownCommand* command = find_top(from);
  if (command == nullptr)
    return why_absent(from).empty() ? Error{"there is no such command"} : Status();
  const Slot& target = slots_[place_of(to)];
  if (target.command == command) return {};
  if (!target.name.empty()) return Error{"the new name is or was that of a command"};
  if (new_names_.size() + all().size() + 1 >= kPlaces) return Error{"there are too many new names"};
  slots_[place_of(from)].command = nullptr;
  if (!to.empty())
    slots_[place_of(to)] = {*new_names_.emplace_back(std::make_shared<std::string>(to)), command};
  return {};
}

bool CommandTable::is_disabled(const KnownCommand& command) const {
  const KnownCommand* top = command.parent != nullptr ? command.parent : &command;
  return find_top(top->name) != top && std::ranges::count(slots_, top, &Slot::command) == 0;
}

const KnownCommand* CommandTable::find(std::string_view name) const {
  const size_t bar = name.find('|');
  const KnownCommand* top = find_top(name.substr(0, bar));
  return top == nullptr || bar == std::string_view::npos
             ? top
             : find_subcommand(*top, name.substr(bar + 1));
}

const KnownCommand* CommandTable::resolve(Argv argv) const {
  const KnownCommand* command = find_top(argv[0]);
  if (command != nullptr && !command->subcommands.empty() && argv.size() > 1) {
    command = find_subcommand(*command, argv[1]);
  }
  return command != nullptr && command->takes(argv.size()) ? command : nullptr;
}

Status CommandTable::explain(Argv argv) const {
  constexpr size_t kShown = 128;
  const KnownCommand* command = find_top(argv[0]);
  if (command == nullptr) {
    if (const std::string_view reason = why_absent(argv[0]); !reason.empty())
      return fail("unknown command '{}': {}", argv[0], reason);
    std::string shown;
    for (size_t i = 1; i < argv.size() && shown.size() < kShown; ++i) {
      shown += fmt::format("'{}' ", argv[i].substr(0, kShown - shown.size()));
    }
    return fail("unknown command '{}', with args beginning with: {}", argv[0].substr(0, kShown),
                shown);
  }
  if (command->subcommands.empty() || argv.size() == 1) return wrong_arity(command->name);
  if (const KnownCommand* subcommand = find_subcommand(*command, argv[1]))
    return wrong_arity(subcommand->name);
  const std::string name = fmt::format("{}|{}", command->name, argv[1].substr(0, kShown));
  if (const std::string_view reason = why_absent(name); !reason.empty())
    return fail("unknown subcommand '{}': {}", argv[1], reason);
  return fail("unknown subcommand '{}'. Try {} HELP.", argv[1].substr(0, kShown),
              to_upper(command->name));
}

}  // namespace roarkv
