#include <algorithm>
#include <cmath>
#include <ranges>

#include "core/types/common_subsequence.h"
#include "server/command/call.h"
#include "server/commands/shared/deadline.h"

namespace roarkv {
namespace {

constexpr Error kTooLong{"string exceeds maximum allowed size (proto-max-bulk-len)"};

// The option of SET or GETEX that decides the key's deadline. It may be repeated but not mixed.
struct DeadlineOption {
  std::optional<TimeForm> form;
  std::string_view amount;
  bool word_given = false;  // KEEPTTL or PERSIST.

  // Reads one such option, where `word` is the one that takes no number.
  Status read(Args& args, std::string_view word) {
    if (!form && args.accept(word)) {
      word_given = true;
      return {};
    }
    const std::optional<TimeForm> next = accept_time_form(args);
    if (!next || word_given || (form && form != next)) return kSyntaxError;
    form = next;
    amount = TRY(args.next());
    return {};
  }
};

void store_until(Call& call, std::string_view value, Time deadline) {
  if (call.db.has_passed(deadline)) {
    if (call.db.erase(call.key())) call.log_as({"DEL", call.key()});
    return;
  }
  // Storing the deadline with the value spares reallocating the entry to add it afterwards.
  call.db.store_string(call.key(), value, "set", deadline);
  call.db.set_deadline(call.key(), deadline, "expire");
  call.log_as({"SET", call.key(), value, "PXAT", IntegerText(deadline)});
}

Status reply_string(Call& call, std::string_view text) {
  TRY(offload_if_long(call, 1, text.size()));
  return call.reply.bulk(text);
}

Status get(Call& call) {
  const std::optional<std::string_view> text = TRY(call.db.find_string(call.key()));
  return text ? reply_string(call, *text) : call.reply.null();
}

Status reply_old_value(Call& call) {
  return call.reply.bulk_or_null(TRY(call.db.find_string(call.key())));
}

Status set_with_options(Call& call, std::string_view value) {
  bool if_missing = false;
  bool if_present = false;
  bool return_old = false;
  DeadlineOption option;
  while (!call.args.done()) {
    if (!if_present && call.args.accept("nx")) {
      if_missing = true;
    } else if (!if_missing && call.args.accept("xx")) {
      if_present = true;
    } else if (call.args.accept("get")) {
      return_old = true;
    } else {
      TRY(option.read(call.args, "keepttl"));
    }
  }
  Time deadline = option.word_given ? Db::kKeepDeadline : kNever;
  if (option.form) deadline = TRY(parse_positive_deadline(call, option.amount, *option.form));

  if (return_old) TRY(reply_old_value(call));
  if ((if_missing || if_present) && (call.db.find(call.key()) != nullptr) != if_present) {
    return return_old ? Status() : call.reply.null();
  }
  if (option.form) {
    store_until(call, value, deadline);
  } else {
    call.db.store_string(call.key(), value, "set", deadline);
  }
  return return_old ? Status() : call.reply.ok();
}

Status set(Call& call) {
  const std::string_view value = call.args.take();
  if (!call.args.done()) return set_with_options(call, value);
  call.db.store_string(call.key(), value, "set");
  return call.reply.ok();
}

Status setnx(Call& call) {
  const bool missing = call.db.find(call.key()) == nullptr;
  if (missing) call.db.store_string(call.key(), call.args.take(), "set");
  return call.reply.integer(missing);
}

template <TimeForm kForm>
Status setex(Call& call) {
  const Time deadline = TRY(parse_positive_deadline(call, call.args.take(), kForm));
  store_until(call, call.args.take(), deadline);
  return call.reply.ok();
}

Status getset(Call& call) {
  TRY(reply_old_value(call));
  call.db.store_string(call.key(), call.args.take(), "set");
  return {};
}

Status getdel(Call& call) {
  TRY(reply_old_value(call));
  call.db.erase(call.key());
  return {};
}

Status getex(Call& call) {
  DeadlineOption option;
  while (!call.args.done()) TRY(option.read(call.args, "persist"));
  const auto value = TRY(call.db.find_string(call.key()));
  if (!value) return call.reply.null();
  call.reply.bulk(*value);
  if (option.form) {
    expire_key_at(call, TRY(parse_positive_deadline(call, option.amount, *option.form)));
  } else if (option.word_given && call.db.find(call.key())->deadline() != kNever) {
    call.db.set_deadline(call.key(), kNever, "persist");
  }
  return {};
}

Status mget(Call& call) {
  std::vector<std::optional<std::string_view>> values;
  values.reserve(call.args.left());
  size_t total = 0;
  for (const std::string_view key : call.args.rest()) {
    const Entry* entry = call.db.find(key);
    const bool is_string = entry != nullptr && entry->type() == Type::kString;
    total += values.emplace_back(is_string ? std::optional(entry->string()) : std::nullopt)
                 .value_or("")
                 .size();
  }
  TRY(call.check_reply_size(total));
  TRY(offload_if_long(call, 1, total));
  call.reply.array(values.size());
  for (const auto& value : values) call.reply.bulk_or_null(value);
  return {};
}

Status check_pairs(const Call& call) {
  return call.args.left() % 2 == 0 ? Status() : wrong_arity(call.command.name);
}

void store_pairs(Call& call) {
  while (!call.args.done()) {
    const Argv pair = call.args.take(2);
    call.db.store_string(pair[0], pair[1], "set");
  }
}

Status mset(Call& call) {
  TRY(check_pairs(call));
  store_pairs(call);
  return call.reply.ok();
}

Status msetnx(Call& call) {
  TRY(check_pairs(call));
  for (size_t position = 1; position < call.args.size(); position += 2) {
    if (call.db.find(call.args[position]) != nullptr) return call.reply.integer(0);
  }
  store_pairs(call);
  return call.reply.integer(1);
}

// --- Parts of a string.

// A missing key reads as empty.
Result<std::string_view> find_text(Call& call, std::string_view key) {
  return TRY(call.db.find_string(key)).value_or("");
}

Status length(Call& call) { return call.reply.integer(TRY(find_text(call, call.key())).size()); }

Status getrange(Call& call) {
  int64_t start = TRY(call.args.next_integer());
  int64_t end = TRY(call.args.next_integer());
  const std::string_view text = TRY(find_text(call, call.key()));
  if (start < 0 && end < start) return call.reply.bulk("");
  // Unlike a list's range, one that ends before the string still takes in its first byte.
  const int64_t size = std::ssize(text);
  if (start < 0) start = std::max<int64_t>(start + size, 0);
  if (end < 0) end = std::max<int64_t>(end + size, 0);
  end = std::min(end, size - 1);
  return reply_string(call, start > end ? "" : text.substr(start, end - start + 1));
}

Status write_at(Call& call, size_t offset, std::string_view bytes, std::string_view event) {
  const size_t end = offset + bytes.size();
  if (end > call.max_string_size()) return kTooLong;
  const std::span<char> text = TRY(call.db.edit_string(call.key(), end, event));
  std::ranges::copy(bytes, text.begin() + offset);
  return call.reply.integer(text.size());
}

Status setrange(Call& call) {
  const int64_t offset = TRY(call.args.next_integer());
  if (offset < 0) return Error{"offset is out of range"};
  const std::string_view bytes = call.args.take();
  const size_t size = TRY(find_text(call, call.key())).size();
  if (bytes.empty()) return call.reply.integer(size);
  return write_at(call, offset, bytes, "setrange");
}

Status append(Call& call) {
  const std::string_view bytes = call.args.take();
  if (const auto text = TRY(call.db.find_string(call.key()))) {
    return write_at(call, text->size(), bytes, "append");
  }
  call.db.store_string(call.key(), bytes, "append");
  return call.reply.integer(bytes.size());
}

// --- Counters.

Status add(Call& call, int64_t increment) {
  int64_t value = TRY(to_integer(TRY(call.db.find_string(call.key())).value_or("0")));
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
  const auto value = parse_long_double(TRY(call.db.find_string(call.key())).value_or("0"));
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

// --- LCS.

struct LcsOptions {
  bool length_only = false;
  bool positions = false;
  bool with_sizes = false;
  int64_t min_size = 0;
};

Result<LcsOptions> parse_lcs_options(Args& args) {
  LcsOptions options;
  while (!args.done()) {
    if (args.accept("len")) {
      options.length_only = true;
    } else if (args.accept("idx")) {
      options.positions = true;
    } else if (args.accept("withmatchlen")) {
      options.with_sizes = true;
    } else if (args.accept("minmatchlen")) {
      options.min_size = TRY(args.next_integer());
    } else {
      return kSyntaxError;
    }
  }
  if (options.length_only && options.positions) {
    return Error{"If you want both the length and indexes, please just use IDX."};
  }
  return options;
}

void reply_runs(Reply& reply, std::vector<CommonRun> runs, const LcsOptions& options) {
  std::erase_if(runs,
                [&](const CommonRun& run) { return std::cmp_less(run.size, options.min_size); });
  reply.array(runs.size());
  for (const CommonRun& run : runs) {
    reply.array(options.with_sizes ? 3 : 2);
    for (const size_t start : {run.in_first, run.in_second}) {
      reply.array(2);
      reply.integer(start);
      reply.integer(start + run.size - 1);
    }
    if (options.with_sizes) reply.integer(run.size);
  }
}

Status lcs(Call& call) {
  const auto first = find_text(call, call.args.take());
  const auto second = find_text(call, call.args.take());
  if (!first.ok() || !second.ok()) return Error{"The specified keys must contain string values"};
  const LcsOptions options = TRY(parse_lcs_options(call.args));
  // Redis's limit, which is on a table of four bytes a cell.
  if (first->size() + 1 > call.max_string_size() / 4 / (second->size() + 1)) {
    return Error{"Insufficient memory, transient memory for LCS exceeds proto-max-bulk-len"};
  }
  const size_t table_bytes = first->size() * second->size() / 8;
  TRY(offload_if_long(call, table_bytes / 64, table_bytes));

  std::vector<CommonRun> runs = longest_common_subsequence(*first, *second);
  std::string common;
  for (const CommonRun& run : std::views::reverse(runs))
    common += first->substr(run.in_first, run.size);
  if (options.length_only) return call.reply.integer(common.size());
  if (!options.positions) return call.reply.bulk(common);
  call.reply.map(2);
  call.reply.bulk("matches");
  reply_runs(call.reply, std::move(runs), options);
  call.reply.bulk("len");
  return call.reply.integer(common.size());
}

uint8_t use_of_set(Argv argv) {
  return has_word(argv.subspan(3), "GET") ? kAccess | kUpdate : kOverwrite;
}

constexpr Keys kKeysOfPairs{.first = 1, .last = -1, .step = 2};

constexpr Command kCommands[] = {
    {.name = "get",
     .arity = 2,
     .flags = kRead | kFast,
     .keys = kFirstKey,
     .run = get,
     .syntax = "key",
     .summary = "Returns a string."},
    {.name = "set",
     .arity = -3,
     .flags = kWrite | kGrows,
     .keys = kFirstKey,
     .use = {.first = kAccess | kUpdate, .of_request = use_of_set},
     .run = set,
     .syntax = "key value [NX | XX] [GET] [EX seconds | PX milliseconds | EXAT unix-time-seconds | "
               "PXAT unix-time-milliseconds | KEEPTTL]",
     .summary = "Stores a string in place of whatever the key holds."},
    {.name = "setnx",
     .arity = 3,
     .flags = kWrite | kGrows | kFast,
     .keys = kFirstKey,
     .use = {kCreate},
     .run = setnx,
     .syntax = "key value",
     .summary = "Stores a string unless the key exists."},
    {.name = "setex",
     .arity = 4,
     .flags = kWrite | kGrows,
     .keys = kFirstKey,
     .use = {kOverwrite},
     .run = setex<kSeconds>,
     .syntax = "key seconds value",
     .summary = "Stores a string that expires after some seconds."},
    {.name = "psetex",
     .arity = 4,
     .flags = kWrite | kGrows,
     .keys = kFirstKey,
     .use = {kOverwrite},
     .run = setex<kMilliseconds>,
     .syntax = "key milliseconds value",
     .summary = "Stores a string that expires after some milliseconds."},
    {.name = "getset",
     .arity = 3,
     .flags = kWrite | kGrows | kFast,
     .keys = kFirstKey,
     .run = getset,
     .syntax = "key value",
     .summary = "Stores a string and returns the one that it replaces."},
    {.name = "getdel",
     .arity = 2,
     .flags = kWrite | kFast,
     .keys = kFirstKey,
     .use = {kAccess | kDelete},
     .run = getdel,
     .syntax = "key",
     .summary = "Returns a string and deletes its key."},
    {.name = "getex",
     .arity = -2,
     .flags = kWrite | kFast,
     .keys = kFirstKey,
     .run = getex,
     .syntax = "key [EX seconds | PX milliseconds | EXAT unix-time-seconds | PXAT "
               "unix-time-milliseconds | PERSIST]",
     .summary = "Returns a string and sets or removes its deadline."},
    {.name = "mget",
     .arity = -2,
     .flags = kRead | kFast,
     .keys = kAllKeys,
     .run = mget,
     .syntax = "key [key ...]",
     .summary = "Returns several strings, with null for a key that holds none."},
    {.name = "mset",
     .arity = -3,
     .flags = kWrite | kGrows,
     .keys = kKeysOfPairs,
     .use = {kOverwrite},
     .run = mset,
     .syntax = "key value [key value ...]",
     .summary = "Stores several strings at once."},
    {.name = "msetnx",
     .arity = -3,
     .flags = kWrite | kGrows,
     .keys = kKeysOfPairs,
     .use = {kCreate},
     .run = msetnx,
     .syntax = "key value [key value ...]",
     .summary = "Stores several strings at once unless any of the keys exists."},
    {.name = "strlen",
     .arity = 2,
     .flags = kRead | kFast,
     .keys = kFirstKey,
     .use = {kInspect},
     .run = length,
     .syntax = "key",
     .summary = "Returns the length of a string in bytes."},
    {.name = "getrange",
     .arity = 4,
     .flags = kRead,
     .keys = kFirstKey,
     .run = getrange,
     .syntax = "key start end",
     .summary = "Returns the bytes of a string between two inclusive offsets."},
    {.name = "substr",
     .arity = 4,
     .flags = kRead,
     .keys = kFirstKey,
     .run = getrange,
     .syntax = "key start end",
     .summary = "An older name for GETRANGE."},
    {.name = "setrange",
     .arity = 4,
     .flags = kWrite | kGrows,
     .keys = kFirstKey,
     .use = {kUpdate},
     .run = setrange,
     .syntax = "key offset value",
     .summary = "Overwrites part of a string, padding it with zeros if need be."},
    {.name = "append",
     .arity = 3,
     .flags = kWrite | kGrows | kFast,
     .keys = kFirstKey,
     .use = {kInsert},
     .run = append,
     .syntax = "key value",
     .summary = "Adds bytes to the end of a string."},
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
    {.name = "lcs",
     .arity = -3,
     .flags = kRead,
     .keys = kTwoKeys,
     .run = lcs,
     .syntax = "key1 key2 [LEN] [IDX] [MINMATCHLEN min-match-len] [WITHMATCHLEN]",
     .summary = "Finds the longest common subsequence of two strings."},
};

}  // namespace

Family string_commands() { return {"string", kCommands}; }

}  // namespace roarkv
