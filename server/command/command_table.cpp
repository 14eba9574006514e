#include "server/command/command_table.h"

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
  for (const KnownCommand* command : slots_) {
    if (command == nullptr || command->subcommands.empty()) continue;
    add({.name = help_names_.emplace_back(fmt::format("{}|help", command->name)),
         .arity = 2,
         .flags = kWhileLoading,
         .run = help,
         .summary = "Lists the subcommands."},
        command->group);
  }
}

void CommandTable::add(const Command& row, std::string_view group) {
  CHECK(find(row.name) == nullptr && commands_.size() < kMaxCommands);
  KnownCommand& command = commands_.emplace_back(KnownCommand{row, group, commands_.size()});
  if (const size_t bar = row.name.find('|'); bar != std::string_view::npos) {
    command.parent = find_top(row.name.substr(0, bar));
    CHECK(command.parent != nullptr);
    commands_[command.parent->id].subcommands.push_back(&command);
    command.first_argument = row.keys.first == 2 ? 3 : 2;
  } else {
    size_t slot = first_slot(row.name);
    while (slots_[slot] != nullptr) slot = (slot + 1) % kPlaces;
    slots_[slot] = &command;
    command.first_argument = row.keys.first == 1 && row.keys.last == 1 ? 2 : 1;
  }
}

const KnownCommand* CommandTable::find_top(std::string_view name) const {
  size_t slot = first_slot(name);
  while (slots_[slot] != nullptr && !equals_ignoring_case(slots_[slot]->name, name))
    slot = (slot + 1) % kPlaces;
  return slots_[slot];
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
