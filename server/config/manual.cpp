#include "server/config/manual.h"

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>

#include "core/base/text.h"
#include "server/config/usage.h"

namespace roarkv {
namespace {

using Parameter = Usage::Parameter;

std::vector<std::string> words_of(const std::string& text, char separator) {
  std::vector<std::string> words;
  std::istringstream stream(text);
  for (std::string word; std::getline(stream, word, separator);) words.push_back(word);
  return words;
}

// CLI11 names a type and then each of its checks, as in "TEXT:DIR" or "TEXT:{man,bash,zsh}".
void describe_value(const std::string& type, Parameter& parameter) {
  const std::vector<std::string> parts = words_of(type, ':');
  parameter.value = Parameter::Value::kText;
  parameter.value_name = parts.empty() || parts[0] == "TEXT" ? "value" : to_lower(parts[0]);
  for (const std::string& part : parts) {
    if (part == "FILE" || part.starts_with("PATH")) {
      parameter.value = Parameter::Value::kFile;
      parameter.value_name = "path";
    } else if (part == "DIR") {
      parameter.value = Parameter::Value::kFolder;
      parameter.value_name = "folder";
    } else if (part == "INT" || part == "UINT" || part == "FLOAT") {
      parameter.value_name = "number";
    } else if (part.starts_with('{')) {
      parameter.value = Parameter::Value::kChoice;
      parameter.choices = words_of(part.substr(1, part.size() - 2), ',');
    } else if (part.find('|') != std::string::npos) {
      parameter.value = Parameter::Value::kChoice;
      parameter.choices = words_of(part, '|');
    }
  }
}

Parameter parameter_of(const CLI::Option& option) {
  Parameter parameter = {.summary = option.get_description(),
                         .group = option.get_group(),
                         .variable = option.get_envname(),
                         .required = option.get_required(),
                         .takes_several = option.get_expected_max() > 1};
  for (const std::string& name : option.get_snames()) parameter.flags.push_back("-" + name);
  for (const std::string& name : option.get_lnames()) parameter.flags.push_back("--" + name);
  if (option.get_items_expected_max() > 0) {
    describe_value(option.get_type_name(), parameter);
    parameter.default_value = option.get_default_str();
  }
  if (parameter.flags.empty()) parameter.value_name = option.get_name(true);
  return parameter;
}

// CLI11 hides whatever is in the group with no name.
Usage usage_of(const CLI::App& app, const std::string& full_name) {
  Usage usage = {.name = app.get_name(),
                 .full_name = full_name,
                 .summary = app.get_description(),
                 .footer = app.get_footer(),
                 .needs_subcommand = app.get_require_subcommand_min() > 0};
  for (const CLI::Option* option : app.get_options()) {
    if (option->get_group().empty()) continue;
    (option->nonpositional() ? usage.options : usage.arguments).push_back(parameter_of(*option));
  }
  if (app.get_prefix_command()) {
    usage.arguments.push_back({.value_name = "command",
                               .value = Parameter::Value::kText,
                               .summary = "A command, and then its arguments.",
                               .required = true,
                               .takes_several = true});
  }
  for (const CLI::App* subcommand : app.get_subcommands({})) {
    if (subcommand->get_group().empty()) continue;
    usage.subcommands.push_back(usage_of(*subcommand, full_name + " " + subcommand->get_name()));
  }
  return usage;
}

}  // namespace

void add_manual_option(CLI::App& app) {
  const auto generate = [&app](const std::string& format) {
    const Usage usage = usage_of(app, app.get_name());
    std::cout << (format == "man"    ? man_page(usage)
                  : format == "bash" ? bash_completion(usage)
                                     : zsh_completion(usage));
    throw CLI::Success();
  };
  app.add_option_function<std::string>("--generate", generate,
                                       "Print the man page, or a shell's completion, and exit.")
      ->check(CLI::IsMember({"man", "bash", "zsh"}))
      ->group("Options");
}

}  // namespace roarkv
