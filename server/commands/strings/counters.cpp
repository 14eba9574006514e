// Strings as numbers.
#include <cmath>

#include "server/command/call.h"
#include "server/commands/shared/deadline.h"

namespace roarkv {
namespace {

// A missing key counts as 0. A string that is not flat is too long to be a number.
Result<std::string_view> find_digits(Call& call) {
  const StringRef string = TRY(call.db.find_string(call.key())).value_or("0");
  return string.is_flat() ? string.base() : "";
}

Status add(Call& call, int64_t increment) {
  int64_t value = TRY(to_integer(TRY(find_digits(call))));
  if (__builtin_add_overflow(value, increment, &value)) {
    return Error{"increment or decrement would overflow"};
  }
  call.db.store_string(call.key(), IntegerText(value), "incrby", Db::kKeepDeadline);
  return call.reply.integer(value);
}

Status incr(Call& call) { return add(call, 1); }
Status decr(Call& call) { return add(call, -1); }
Status incrby(Call& call) { return add(call, TRY(call.args.next_integer())); }

Status decrby(Call& call) {
  const int64_t decrement = TRY(call.args.next_integer());
  if (decrement == INT64_MIN) return Error{"decrement would overflow"};
  return add(call, -decrement);
}

Status incrbyfloat(Call& call) {
  const auto value = parse_long_double(TRY(find_digits(call)));
  const auto increment = parse_long_double(call.args.take());
  if (!value || !increment) return kNotAFloat;
  const long double sum = *value + *increment;
  if (!std::isfinite(sum)) return Error{"increment would produce NaN or Infinity"};
  const std::string text = format_long_double(sum);
  call.db.store_string(call.key(), text, "incrbyfloat", Db::kKeepDeadline);
  // Log the result, since a replay on another processor could round a long double differently.
  call.log_as({"SET", call.key(), text, "KEEPTTL"});
  return call.reply.bulk(text);
}

// --- INCREX.

// The two kinds of number that it counts in. A Wide holds the sum of any two, or else an infinity.
struct Integers {
  using Number = int64_t;
  using Wide = __int128_t;
  static constexpr std::string_view kEvent = "incrby";

  static Result<Number> parse(std::string_view text, std::string_view name) {
    if (const std::optional<Number> number = parse_integer(text)) return *number;
    return fail("{} is not an integer or out of range", name);
  }
  static Status check_finite(Number /*number*/, const Error& /*error*/) { return {}; }
  static Result<Number> to_increment(Wide difference) {
    if (difference < INT64_MIN || difference > INT64_MAX)
      return Error{"applied increment would overflow"};
    return static_cast<Number>(difference);
  }
  static IntegerText format(Number number) { return IntegerText(number); }
  static void reply(Reply& reply, Number number) { reply.integer(number); }
};

struct Floats {
  using Number = long double;
  using Wide = long double;
  static constexpr std::string_view kEvent = "incrbyfloat";

  static Result<Number> parse(std::string_view text, std::string_view name) {
    if (const std::optional<Number> number = parse_long_double(text)) return *number;
    return fail("{} is not a valid float", name);
  }
  static Status check_finite(Number number, const Error& error) {
    return std::isfinite(number) ? Status() : error;
  }
  static Result<Number> to_increment(Wide difference) {
    TRY(check_finite(difference, {"applied increment would be Infinity"}));
    return difference;
  }
  static std::string format(Number number) { return format_long_double(number); }
  static void reply(Reply& reply, Number number) { reply.real_text(format(number)); }
};

// Each option may be given once.
struct IncrexOptions {
  std::optional<std::string_view> increment;
  bool by_float = false;
  std::optional<std::string_view> lower;
  std::optional<std::string_view> upper;
  bool saturate = false;
  std::optional<TimeForm> form;
  std::string_view amount;
  bool persist = false;
  bool if_no_deadline = false;
};

Result<IncrexOptions> parse_increx_options(Args& args) {
  IncrexOptions options;
  while (!args.done()) {
    const bool has_deadline_option = options.form || options.persist;
    if (!options.increment && args.accept("byint")) {
      options.increment = TRY(args.next());
      TRY(Integers::parse(*options.increment, "Increment"));
    } else if (!options.increment && args.accept_flag({{"byfloat", &options.by_float}})) {
      options.increment = TRY(args.next());
      TRY(Floats::check_finite(TRY(Floats::parse(*options.increment, "Increment")),
                               {"BYFLOAT increment cannot be Infinity"}));
    } else if (!options.lower && args.accept("lbound")) {
      options.lower = TRY(args.next());
    } else if (!options.upper && args.accept("ubound")) {
      options.upper = TRY(args.next());
    } else if (!options.saturate && args.accept("saturate")) {
      options.saturate = true;
    } else if (!options.if_no_deadline && !options.persist && args.accept("enx")) {
      options.if_no_deadline = true;
    } else if (!has_deadline_option && !options.if_no_deadline && args.accept("persist")) {
      options.persist = true;
    } else {
      options.form = accept_time_form(args);
      if (has_deadline_option || !options.form) return kSyntaxError;
      options.amount = TRY(args.next());
    }
  }
  return options;
}

// Stores a count and logs it, with what the options make of its deadline.
void store_count(Call& call, std::string_view text, std::string_view event,
                 const IncrexOptions& options, Time deadline) {
  const Entry* old = call.db.find(call.key());
  const bool had_deadline = old != nullptr && old->deadline() != kNever;
  const bool expires = options.form && !(options.if_no_deadline && had_deadline);
  if (expires && call.db.has_passed(deadline)) {
    if (call.db.erase(call.key())) call.log_as({"DEL", call.key()});
    return;
  }
  call.db.store_string(call.key(), text, event, expires ? deadline : Db::kKeepDeadline);
  if (expires) {
    call.db.set_deadline(call.key(), deadline, "expire");
    call.log_as({"SET", call.key(), text, "PXAT", IntegerText(deadline)});
  } else if (options.persist && had_deadline) {
    call.db.set_deadline(call.key(), kNever, "persist");
    call.log_as({"SET", call.key(), text});
  } else {
    call.log_as({"SET", call.key(), text, "KEEPTTL"});
  }
}

template <typename Kind>
Status increx_in(Call& call, const IncrexOptions& options) {
  using Number = typename Kind::Number;
  using Wide = typename Kind::Wide;
  const Number increment = TRY(Kind::parse(options.increment.value_or("1"), "Increment"));
  const Number lower = options.lower ? TRY(Kind::parse(*options.lower, "LBOUND"))
                                     : std::numeric_limits<Number>::lowest();
  const Number upper = options.upper ? TRY(Kind::parse(*options.upper, "UBOUND"))
                                     : std::numeric_limits<Number>::max();
  if (lower > upper) return Error{"LBOUND can't be greater than UBOUND"};
  if (options.if_no_deadline && !options.form) return Error{"ENX flag requires an expiration"};
  const Time deadline =
      options.form ? TRY(parse_positive_deadline(call, options.amount, *options.form)) : kNever;

  const Number old = TRY(Kind::parse(TRY(find_digits(call)), "value"));
  TRY(Kind::check_finite(old, {"value cannot be Infinity"}));
  const Wide sum = Wide{old} + increment;
  const bool fits = sum >= std::max(lower, std::numeric_limits<Number>::lowest()) &&
                    sum <= std::min(upper, std::numeric_limits<Number>::max());
  const bool changes = fits || options.saturate;
  const Number result = changes ? static_cast<Number>(std::clamp<Wide>(sum, lower, upper)) : old;
  const Number applied = TRY(Kind::to_increment(Wide{result} - old));
  if (changes) store_count(call, Kind::format(result), Kind::kEvent, options, deadline);
  call.reply.array(2);
  Kind::reply(call.reply, result);
  Kind::reply(call.reply, applied);
  return {};
}

Status increx(Call& call) {
  const IncrexOptions options = TRY(parse_increx_options(call.args));
  return options.by_float ? increx_in<Floats>(call, options) : increx_in<Integers>(call, options);
}

constexpr Command kCommands[] = {
    {.name = "incr",
     .arity = 2,
     .flags = kWrite | kGrows | kFast,
     .keys = kFirstKey,
     .run = incr,
     .syntax = "key",
     .summary = "Adds one to an integer."},
    {.name = "decr",
     .arity = 2,
     .flags = kWrite | kGrows | kFast,
     .keys = kFirstKey,
     .run = decr,
     .syntax = "key",
     .summary = "Takes one from an integer."},
    {.name = "incrby",
     .arity = 3,
     .flags = kWrite | kGrows | kFast,
     .keys = kFirstKey,
     .run = incrby,
     .syntax = "key increment",
     .summary = "Adds to an integer."},
    {.name = "decrby",
     .arity = 3,
     .flags = kWrite | kGrows | kFast,
     .keys = kFirstKey,
     .run = decrby,
     .syntax = "key decrement",
     .summary = "Subtracts from an integer."},
    {.name = "incrbyfloat",
     .arity = 3,
     .flags = kWrite | kGrows | kFast,
     .keys = kFirstKey,
     .run = incrbyfloat,
     .syntax = "key increment",
     .summary = "Adds to a floating-point number."},
    {.name = "increx",
     .arity = -2,
     .flags = kWrite | kGrows | kFast,
     .keys = kFirstKey,
     .run = increx,
     .syntax = "key [BYFLOAT float | BYINT integer] [SATURATE] [LBOUND lowerbound] [UBOUND "
               "upperbound] [EX seconds | PX milliseconds | EXAT unix-time-seconds | PXAT "
               "unix-time-milliseconds | PERSIST] [ENX]",
     .summary =
         "Adds to a number within bounds, sets its deadline, and returns it and what was added."},
};

}  // namespace

Family counters_commands() { return {"string", kCommands}; }

}  // namespace roarkv
