// The scripts that complete a program's subcommands, options and values in bash and zsh.
#include <algorithm>
#include <set>

#include <fmt/format.h>

#include "server/config/usage.h"

namespace roarkv {
namespace {

using Parameter = Usage::Parameter;
using Value = Parameter::Value;

std::string shell_word(std::string_view text) {
  std::string word = "'";
  for (const char c : text) word += c == '\'' ? "'\\''" : std::string(1, c);
  return word + "'";
}

std::string function_of(const Usage& command) {
  std::string name = "_" + command.full_name;
  std::ranges::replace(name, ' ', '_');
  return name;
}

std::string bash_offer(const std::vector<std::string>& words) {
  return fmt::format("COMPREPLY+=($(compgen -W '{}' -- \"$cur\"))", fmt::join(words, " "));
}

std::string bash_action(const Parameter& parameter) {
  if (parameter.value == Value::kChoice) return bash_offer(parameter.choices);
  if (parameter.value == Value::kFolder) return "_filedir -d";
  return parameter.value == Value::kFile ? "_filedir" : ":";
}

// The function takes the index of its command's first argument, and hands over to a subcommand's
// function if that has been typed.
std::string bash_function(const Usage& command) {
  std::vector<std::string> flags;
  std::vector<std::string> names;
  std::string skip_or_descend;
  std::string values;
  for (const Parameter& option : command.options) {
    flags.push_back(option.flags.back());
    if (option.value == Value::kNone) continue;
    values += fmt::format("    {}) {} ;;\n", fmt::join(option.flags, "|"), bash_action(option));
    skip_or_descend += fmt::format("      {}) ((++at)) ;;\n", fmt::join(option.flags, "|"));
  }
  for (const Usage& subcommand : command.subcommands) {
    names.push_back(subcommand.name);
    skip_or_descend += fmt::format("      {}) {}_arguments $((at + 1)); return ;;\n",
                                   subcommand.name, function_of(subcommand));
  }
  std::set<std::string> arguments = {names.empty() ? ":" : bash_offer(names)};
  for (const Parameter& argument : command.arguments) arguments.insert(bash_action(argument));

  std::string body;
  if (!names.empty()) {
    body = fmt::format(
        "  local at\n"
        "  for ((at = $1; at < cword; ++at)); do\n"
        "    case ${{words[at]}} in\n{}    esac\n"
        "  done\n",
        skip_or_descend);
  }
  return fmt::format(
      "{}_arguments() {{\n{}"
      "  case $prev in\n{}"
      "    *) if [[ $cur == -* ]]; then {}; else {}; fi ;;\n"
      "  esac\n"
      "}}\n\n",
      function_of(command), body, values, bash_offer(flags), fmt::join(arguments, "; "));
}

// Text within a specification that zsh's _arguments reads.
std::string zsh_text(std::string_view text) {
  std::string escaped;
  for (const char c : text) {
    if (c == '\\' || c == '[' || c == ']' || c == ':') escaped += '\\';
    if (c != '`') escaped += c == '\n' ? ' ' : c;
  }
  return escaped;
}

std::string zsh_value(const Parameter& parameter) {
  const std::string prompt = fmt::format(":{}:", zsh_text(parameter.value_name));
  if (parameter.value == Value::kChoice)
    return fmt::format("{}({})", prompt, fmt::join(parameter.choices, " "));
  if (parameter.value == Value::kFolder) return prompt + "_files -/";
  return prompt + (parameter.value == Value::kFile ? "_files" : " ");
}

std::string zsh_function(const Usage& command) {
  std::string call = "  _arguments";
  const auto add = [&](const std::string& spec) { call += " \\\n    " + shell_word(spec); };
  for (const Parameter& option : command.options) {
    const bool has_value = option.value != Value::kNone;
    for (const std::string& flag : option.flags) {
      add(fmt::format("*{}{}[{}]{}", flag, has_value && flag.starts_with("--") ? "=" : "",
                      zsh_text(option.summary), has_value ? zsh_value(option) : ""));
    }
  }
  if (command.subcommands.empty()) {
    for (const Parameter& argument : command.arguments)
      add((argument.takes_several ? "*" : "") + zsh_value(argument));
    return fmt::format("{}() {{\n{}\n}}\n\n", function_of(command), call);
  }

  add(":command:{_describe command commands}");
  add("*::argument:->subcommand");
  std::string commands;
  for (const Usage& subcommand : command.subcommands)
    commands += fmt::format("    {}\n", shell_word(subcommand.name + ":" + subcommand.summary));
  return fmt::format(
      "{0}() {{\n"
      "  local context state state_descr line\n"
      "  local -A opt_args\n"
      "  local commands=(\n{1}  )\n"
      "{2} && return\n"
      "  [[ $state == subcommand ]] && (( $+functions[{0}_$line[1]] )) && {0}_$line[1]\n"
      "}}\n\n",
      function_of(command), commands, call);
}

}  // namespace

std::string bash_completion(const Usage& program) {
  std::string script;
  for (const Usage* command : program.all_commands()) script += bash_function(*command);
  return script + fmt::format(
                      "{0}() {{\n"
                      "  local cur prev words cword split\n"
                      "  _init_completion -s && {0}_arguments 1\n"
                      "}}\n"
                      "complete -F {0} {1}\n",
                      function_of(program), program.name);
}

std::string zsh_completion(const Usage& program) {
  std::string script = fmt::format("#compdef {}\n\n", program.name);
  for (const Usage* command : program.all_commands()) script += zsh_function(*command);
  return script + function_of(program) + " \"$@\"\n";
}

}  // namespace roarkv
