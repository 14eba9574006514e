#include "server/commands/shared/argument_docs.h"

#include <algorithm>
#include <string>
#include <vector>

#include "core/base/text.h"

namespace roarkv {
namespace {

struct Argument {
  bool operator==(const Argument&) const = default;

  std::string_view word;  // Empty for a block or a choice.
  std::vector<Argument> parts;
  bool choice = false;
  bool optional = false;
  bool multiple = false;
};

Argument block_of(std::vector<Argument> parts) {
  return parts.size() == 1 ? std::move(parts.front()) : Argument{.parts = std::move(parts)};
}

// `a b [a b ...]` is one block that repeats.
void append(std::vector<Argument>& sequence, Argument next) {
  Argument once = next;
  once.optional = once.multiple = false;
  const std::vector<Argument> repeated =
      once.word.empty() && !once.choice ? once.parts : std::vector{once};
  if (next.multiple && sequence.size() >= repeated.size() &&
      std::equal(repeated.rbegin(), repeated.rend(), sequence.rbegin())) {
    sequence.resize(sequence.size() - repeated.size());
    next.optional = false;
  }
  sequence.push_back(std::move(next));
}

// Reads up to and including a closing bracket, or to the end.
Argument parse_group(std::string_view& rest) {
  std::vector<Argument> choices;
  std::vector<Argument> sequence;
  bool multiple = false;
  while (!rest.empty()) {
    const size_t length = std::clamp<size_t>(rest.find_first_of(" []<>|"), 1, rest.size());
    const std::string_view word = rest.substr(0, length);
    rest.remove_prefix(length);
    if (word == "]" || word == ">") break;
    if (word == "[" || word == "<") {
      Argument inner = parse_group(rest);
      inner.optional |= word == "[";
      append(sequence, std::move(inner));
    } else if (word == "|") {
      choices.push_back(block_of(std::exchange(sequence, {})));
    } else if (word == "...") {
      multiple = true;
    } else if (word != " ") {
      sequence.push_back({.word = word});
    }
  }
  choices.push_back(block_of(std::move(sequence)));
  Argument group = choices.size() == 1 ? std::move(choices.front())
                                       : Argument{.parts = std::move(choices), .choice = true};
  group.multiple |= multiple;
  return group;
}

void describe(const std::vector<Argument>& arguments, Reply& reply) {
  const auto text = [&](std::string_view name, std::string_view value) {
    reply.bulk(name);
    reply.bulk(value);
  };
  reply.array(arguments.size());
  for (const Argument& argument : arguments) {
    const bool nested = argument.word.empty();
    const bool literal = !nested && argument.word == to_upper(argument.word);
    reply.map(3 + (nested || literal));
    if (nested) {
      text("name", argument.choice ? "choice" : "block");
      text("type", argument.choice ? "oneof" : "block");
    } else {
      text("name", literal ? to_lower(argument.word) : std::string(argument.word));
      text("type", literal ? "pure-token" : "string");
    }
    if (literal) text("token", argument.word);
    reply.bulk("flags");
    reply.set(argument.optional + argument.multiple);
    if (argument.optional) reply.status("optional");
    if (argument.multiple) reply.status("multiple");
    if (!nested) continue;
    reply.bulk("arguments");
    describe(argument.parts, reply);
  }
}

}  // namespace

void describe_arguments(std::string_view syntax, Reply& reply) {
  const Argument all = parse_group(syntax);
  const bool plain_sequence = all.word.empty() && !all.choice && !all.optional && !all.multiple;
  describe(plain_sequence ? all.parts : std::vector{all}, reply);
}

}  // namespace roarkv
