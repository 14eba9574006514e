#pragma once

#include <string>
#include <vector>

namespace roarkv {

// What --help says of a program or of one of its subcommands.
struct Usage {
  // An option, or a positional argument.
  struct Parameter {
    enum class Value : char { kNone, kText, kFile, kFolder, kChoice };

    std::vector<std::string> flags;  // With their dashes. A positional argument has none.
    std::string value_name;
    Value value = Value::kNone;
    std::vector<std::string> choices;
    std::string summary;
    std::string group;
    std::string default_value;
    std::string variable;  // Of the environment, which can give the value instead.
    bool required = false;
    bool takes_several = false;
  };

  // This one, and then each subcommand followed by its own.
  std::vector<const Usage*> all_commands() const {
    std::vector<const Usage*> commands = {this};
    for (const Usage& subcommand : subcommands) {
      for (const Usage* command : subcommand.all_commands()) commands.push_back(command);
    }
    return commands;
  }

  std::string name;       // "create"
  std::string full_name;  // "roarkv-admin cluster create"
  std::string summary;
  std::string footer;
  std::vector<Parameter> arguments;
  std::vector<Parameter> options;
  std::vector<Usage> subcommands;
  bool needs_subcommand = false;
};

std::string man_page(const Usage& program);
std::string bash_completion(const Usage& program);
std::string zsh_completion(const Usage& program);

}  // namespace roarkv
