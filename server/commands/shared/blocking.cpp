#include "server/commands/shared/blocking.h"

#include <algorithm>
#include <cmath>

namespace roarkv {
namespace {

constexpr Error kTimeoutOutOfRange{"timeout is out of range"};

Result<Time> check_timeout(Time timeout, Time now) {
  if (timeout < 0) return Error{"timeout is negative"};
  if (timeout > kNever - now) return kTimeoutOutOfRange;
  return timeout;
}

Result<const std::string_view*> first_existing(Call& call, Argv keys, Type type) {
  for (const std::string_view& key : keys) {
    const Entry* entry = call.db.find(key);
    if (entry == nullptr) continue;
    if (entry->type() != type) return kWrongType;
    return &key;
  }
  return nullptr;
}

}  // namespace

Result<Time> parse_timeout_seconds(std::string_view text, Time now) {
  const auto seconds = parse_long_double(text);
  if (!seconds) return Error{"timeout is not a float or out of range"};
  const long double milliseconds = std::ceil(*seconds * 1000);
  if (milliseconds >= static_cast<long double>(kNever)) return kTimeoutOutOfRange;
  return check_timeout(static_cast<Time>(std::max(milliseconds, -1.0L)), now);
}

Result<Time> parse_timeout_milliseconds(std::string_view text, Time now) {
  return check_timeout(TRY(to_integer(text, {"timeout is not an integer or out of range"})), now);
}

Status pop_one_or_wait(Call& call, Type type, FunctionRef<Status(std::string_view)> pop) {
  const Argv keys = call.args.take(call.args.left() - 1);
  const Time timeout = TRY(parse_timeout_seconds(call.args.take(), call.db.now()));
  if (const std::string_view* key = TRY(first_existing(call, keys, type))) return pop(*key);
  if (!call.can_wait()) return call.reply.null_array();
  Wait wait{type, timeout};
  for (const std::string_view key : keys) wait.on(key, {call.command.name, key, "0"});
  return call.wait(std::move(wait));
}

Status pop_many_or_wait(Call& call, Type type, std::string_view front, std::string_view back,
                        FunctionRef<Status(std::string_view, bool, size_t)> pop) {
  Args& args = call.args;
  const bool blocking = call.command.is(kBlocking);
  const std::string_view timeout_text = blocking ? args.take() : "0";
  const size_t key_count =
      TRY(args.next_integer(1, INT64_MAX, {"numkeys should be greater than 0"}));
  if (key_count >= args.left()) return kSyntaxError;
  const Argv keys = args.take(key_count);
  const bool from_front = args.accept(front);
  if (!from_front && !args.accept(back)) return kSyntaxError;
  const bool counted = args.left() > 1 && args.accept("COUNT");
  const size_t count =
      counted ? TRY(args.next_integer(1, INT64_MAX, {"count should be greater than 0"})) : 1;
  TRY(args.expect_done());
  const Time timeout = TRY(parse_timeout_seconds(timeout_text, call.db.now()));

  if (const std::string_view* key = TRY(first_existing(call, keys, type)))
    return pop(*key, from_front, count);
  if (!blocking || !call.can_wait()) return call.reply.null_array();
  Wait wait{type, timeout};
  for (const std::string_view key : keys) {
    wait.on(key, {call.command.name, "0", "1", key, from_front ? front : back, "COUNT",
                  IntegerText(count)});
  }
  return call.wait(std::move(wait));
}

}  // namespace roarkv
