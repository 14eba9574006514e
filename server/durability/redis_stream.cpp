#include "server/durability/redis_stream.h"

#include <array>

#include "core/base/text.h"
#include "protocol/request_parser.h"

namespace roarkv {

Result<size_t> RedisStream::read(std::string_view bytes, Visitor visit) {
  Arguments request;
  CommandList commands;
  bool in_transaction = false;
  int database = database_;
  size_t visited = 0;
  for (size_t at = 0; at < bytes.size();) {
    const std::string_view rest = bytes.substr(at);
    request.clear();
    RequestParser::Outcome parsed{.error = "no command"};
    if (rest.starts_with('*'))
      parsed = RequestParser().parse(rest, {.argument_size = UINT32_MAX}, request);
    if (rest.starts_with('#') || rest.starts_with('\n')) parsed = {rest.find('\n') + 1};
    if (parsed.error != nullptr) return fail("it is damaged at offset {} of its commands", at);
    if (parsed.consumed == 0) break;
    at += parsed.consumed;

    const std::vector<std::string_view>& words = request.views;
    const auto is = [&](std::string_view name) {
      return !words.empty() && equals_ignoring_case(words[0], name);
    };
    if (is("multi") || is("exec")) {
      in_transaction = is("multi");
    } else if (is("select")) {
      database = parse_decimal<uint16_t>(words.back()).value_or(INT32_MAX);
    } else if (is("bitconvert") && words.size() > 1) {
      // The native bitmaps of Redis 8.12 are strings here, so this can only create its key.
      commands.add(database, std::array<std::string_view, 3>{"APPEND", words[1], ""});
    } else if (!words.empty() && !is("ping") && !is("replconf") && !is("script") && !is("bless")) {
      if (is("bitroarop")) request.views[0] = "BITOP";
      commands.add(database, words);
    }
    if (in_transaction) continue;
    TRY(visit(commands.all(), at - visited));
    visited = at;
    commands.clear();
    database_ = database;
  }
  return visited;
}

Status name_failure(std::span<const std::string_view> command, const Status& failure) {
  return fail("{} on the key {}: {}", quote(command[0].substr(0, 50)),
              quote(command.size() > 1 ? command[1].substr(0, 200) : ""), quote(failure.message()));
}

}  // namespace roarkv
