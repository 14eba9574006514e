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

Result<MultiPop> parse_multi_pop(Args& args, std::string_view front, std::string_view back) {
  const size_t key_count =
      TRY(args.next_integer(1, INT64_MAX, {"numkeys should be greater than 0"}));
  if (key_count >= args.left()) return kSyntaxError;
  MultiPop pop{.keys = args.take(key_count), .from_front = args.accept(front)};
  if (!pop.from_front && !args.accept(back)) return kSyntaxError;
  if (args.accept("count"))
    pop.count = TRY(args.next_integer(1, INT64_MAX, {"count should be greater than 0"}));
  TRY(args.expect_done());
  return pop;
}

}  // namespace roarkv
