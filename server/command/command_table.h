#pragma once

#include <deque>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "server/command/command.h"

namespace roarkv {

// A row, with what the table has worked out about it.
struct KnownCommand : Command {
  std::string_view group;
  size_t id = 0;              // Its index in CommandTable::all().
  size_t first_argument = 1;  // After the name, any subcommand, and a sole leading key.
  const KnownCommand* parent = nullptr;
  std::vector<const KnownCommand*> subcommands;

  // "id" for "client|id".
  std::string_view last_name() const { return name.substr(name.find('|') + 1); }
  // The first word of a request, unless the command has been renamed: "client" for "client|id".
  std::string_view first_name() const { return name.substr(0, name.find('|')); }

  bool takes(size_t words) const {
    return arity < 0 ? words >= size_t(-arity) : words == size_t(arity);
  }
};

// Finds commands by name. A command with subcommands gets a HELP made from their rows. A copy
// shares the rows, and can give them other names. Never changes once it is in use.
class CommandTable {
 public:
  static constexpr size_t kMaxCommands = 1024;

  explicit CommandTable(std::span<const Family> families);

  // Subcommands too, each after its parent.
  const std::deque<KnownCommand>& all() const { return rows_->commands; }

  // Makes find() and resolve() know a command only as `to`, or not at all if that is empty.
  Status rename(std::string_view from, std::string_view to);
  bool has_new_names() const { return !new_names_.empty(); }
  bool is_disabled(const KnownCommand& command) const;

  // By a name such as "GET" or "client|id". Null if there is none.
  const KnownCommand* find(std::string_view name) const;

  // The command that a request can run, or null; and in that case, why not.
  const KnownCommand* resolve(Argv argv) const;
  Status explain(Argv argv) const;

 private:
  struct Rows {
    std::deque<KnownCommand> commands;
    std::deque<std::string> help_names;
  };

  struct Slot {
    std::string_view name;
    const KnownCommand* command = nullptr;  // Null under a name that has been taken away.
  };

  void add(const Command& row, std::string_view group);
  size_t place_of(std::string_view name) const;  // Or of the free slot that the name would take.
  const KnownCommand* find_top(std::string_view name) const {
    return slots_[place_of(name)].command;
  }

  std::shared_ptr<Rows> rows_ = std::make_shared<Rows>();
  std::vector<std::shared_ptr<const std::string>> new_names_;
  std::vector<Slot> slots_;  // Open addressing, for the commands with no parent.
};

}  // namespace roarkv
