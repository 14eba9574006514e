#include <algorithm>

#include <fmt/format.h>

#include "core/base/text.h"
#include "server/base/version.h"
#include "server/config/usage.h"

namespace roarkv {
namespace {

using Parameter = Usage::Parameter;

// Text as roff prints it literally, with what stands between backticks in bold.
std::string roff(std::string_view text) {
  std::string out;
  bool is_bold = false;
  for (const char c : text) {
    if (c == '.' && (out.empty() || out.back() == '\n')) out += "\\&";
    if (c == '`') {
      is_bold = !is_bold;
      out += is_bold ? "\\fB" : "\\fR";
    } else {
      out += c == '\\' ? "\\e" : c == '-' ? "\\-" : c == '\'' ? "\\(aq" : std::string(1, c);
    }
  }
  return out;
}

std::string bold(std::string_view text) { return fmt::format("\\fB{}\\fR", roff(text)); }

std::string value_of(const Parameter& parameter) {
  // `\:` lets a long list of choices break.
  std::string choices;
  for (const std::string& choice : parameter.choices)
    choices += (choices.empty() ? "" : "|\\:") + bold(choice);
  return fmt::format(
      "{}{}", choices.empty() ? fmt::format("\\fI{}\\fR", roff(parameter.value_name)) : choices,
      parameter.takes_several ? " ..." : "");
}

std::string synopsis_of(const Usage& command) {
  std::string line = bold(command.full_name) + " [\\fIoptions\\fR]";
  for (const Parameter& argument : command.arguments)
    line += argument.required ? " " + value_of(argument) : " [" + value_of(argument) + "]";
  return line;
}

std::string entry_of(const Parameter& parameter) {
  std::string tag;
  for (const std::string& flag : parameter.flags) tag += (tag.empty() ? "" : ", ") + bold(flag);
  if (parameter.value != Parameter::Value::kNone)
    tag += (tag.empty() ? "" : " ") + value_of(parameter);

  std::string text = roff(parameter.summary);
  if (parameter.required && !parameter.flags.empty()) text += " Required.";
  if (!parameter.default_value.empty()) text += " Default: " + bold(parameter.default_value) + ".";
  if (!parameter.variable.empty()) text += " Also read from " + bold(parameter.variable) + ".";
  return fmt::format(".TP\n{}\n{}\n", tag, text);
}

// A footer's lines may be examples, so they stay apart.
std::string footer_of(const Usage& command) {
  std::string text = command.footer.empty() ? "" : ".PP\n";
  for (const char c : roff(command.footer)) text += c == '\n' ? "\n.br\n" : std::string(1, c);
  return text.empty() ? "" : text + "\n";
}

std::string options_in_groups(const Usage& program) {
  std::vector<std::string_view> groups;
  for (const Parameter& option : program.options) {
    if (std::ranges::count(groups, option.group) == 0) groups.emplace_back(option.group);
  }
  std::string text;
  for (const std::string_view group : groups) {
    if (group != "Options") text += fmt::format(".SS {}\n", roff(group));
    for (const Parameter& option : program.options) {
      if (option.group == group) text += entry_of(option);
    }
  }
  return text;
}

std::string section_of(const Usage& command) {
  std::string text = fmt::format(".SS {}\n", roff(command.full_name));
  if (!command.needs_subcommand) text += synopsis_of(command) + "\n.PP\n";
  text += roff(command.summary) + "\n";
  for (const Parameter& argument : command.arguments) text += entry_of(argument);
  for (const Parameter& option : command.options) {
    if (option.flags.back() != "--help") text += entry_of(option);
  }
  return text + footer_of(command);
}

}  // namespace

std::string man_page(const Usage& program) {
  std::string page = fmt::format(
      ".TH {} 1 \"\" \"roarkv {}\" \"roarkv manual\"\n.nh\n.ad l\n.SH NAME\n{} \\- {}\n",
      roff(to_upper(program.name)), version(), roff(program.name), roff(program.summary));

  page += ".SH SYNOPSIS\n";
  const std::vector<const Usage*> commands = program.all_commands();
  for (const Usage* command : commands) {
    if (!command->needs_subcommand) page += synopsis_of(*command) + "\n.br\n";
  }
  page += fmt::format(".SH DESCRIPTION\n{}\n", roff(program.summary));
  for (const Parameter& argument : program.arguments) page += entry_of(argument);
  page += footer_of(program) + ".SH OPTIONS\n" + options_in_groups(program);

  if (!program.subcommands.empty()) page += ".SH COMMANDS\n";
  for (const Usage* command : commands) {
    if (command != &program) page += section_of(*command);
  }

  page += ".SH SEE ALSO\n";
  for (const std::string_view other : {"roarkv", "roarkv-admin", "roarkv-server"}) {
    if (other != program.name) page += bold(other) + "(1), ";
  }
  return page + "and the manual in \\fIshare/doc/roarkv\\fR.\n";
}

}  // namespace roarkv
