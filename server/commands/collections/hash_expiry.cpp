// The deadlines of a hash's fields, and the other commands that list fields after FIELDS.
#include "core/types/hash.h"
#include "server/commands/shared/collection.h"
#include "server/commands/shared/deadline.h"

namespace roarkv {
namespace {

// What a reply says of each field.
constexpr int kNoSuchField = -2;
constexpr int kNoDeadline = -1;
constexpr int kRefused = 0;
constexpr int kChanged = 1;
constexpr int kDeleted = 2;

// `FIELDS count field...`, to the end of the arguments.
Result<Argv> parse_fields(Args& args) {
  if (!args.accept("FIELDS"))
    return Error{"Mandatory argument FIELDS is missing or not at the right position"};
  const size_t count =
      TRY(args.next_integer(1, INT64_MAX, {"Number of fields must be a positive integer"}));
  if (count != args.left())
    return Error{"The `numfields` parameter must match the number of arguments"};
  return args.rest();
}

struct Request {
  Time deadline = 0;
  DeadlineConditions conditions;
  Argv fields;
};

Result<Time> next_deadline(Call& call, TimeForm form) {
  const int64_t amount = TRY(call.args.next_integer());
  if (amount < 0) return Error{"invalid expire time, must be >= 0"};
  const Time deadline = TRY(to_deadline(call, amount, form));
  if (call.db.is_replaying()) return std::min(deadline, Hash::kLatestHeldDeadline);
  if (deadline > Hash::kLatestDeadline) return invalid_expire_time(call);
  return deadline;
}

// The condition may stand before the fields or after them.
Result<Request> parse_request(Call& call, TimeForm form) {
  Args& args = call.args;
  Request request{TRY(next_deadline(call, form))};
  while (!args.done()) {
    if (request.conditions.accept(args)) {
      const auto [none, any, later, earlier] = request.conditions;
      if (none + any + later + earlier > 1) return Error{"Multiple condition flags specified"};
    } else if (args.accept("FIELDS")) {
      if (!request.fields.empty()) return Error{"FIELDS keyword specified multiple times"};
      if (args.left() < 2)
        return Error{"FIELDS requires at least numfields and one field argument"};
      const size_t count =
          TRY(args.next_integer(1, INT32_MAX, {"Parameter `numFields` should be greater than 0"}));
      if (count > args.left()) return Error{"wrong number of arguments"};
      request.fields = args.take(count);
    } else {
      return fail("unknown argument: {}", args.take());
    }
  }
  if (request.fields.empty()) return Error{"missing FIELDS argument"};
  return request;
}

// Logs that these fields have been given a deadline, or deleted because it has passed.
void log_deadline(Call& call, Time deadline, Argv fields) {
  if (call.db.has_passed(deadline)) return call.log_as({"HDEL", call.key()}, fields);
  call.log_as(
      {"HPEXPIREAT", call.key(), IntegerText(deadline), "FIELDS", IntegerText(fields.size())},
      fields);
}

template <TimeForm kForm>
Status expire(Call& call) {
  TRY(call.db.find<Hash>(call.key()));
  const Request request = TRY(parse_request(call, kForm));
  const bool passed = call.db.has_passed(request.deadline);
  Hash* hash = TRY(call.db.edit_or_create<Hash>(call.key(), passed ? "hdel" : "hexpire"));
  std::vector<std::string_view> changed;
  call.reply.array(request.fields.size());
  for (const std::string_view field : request.fields) {
    if (!hash->contains(field)) {
      call.reply.integer(kNoSuchField);
    } else if (!request.conditions.allow(hash->deadline(field), request.deadline)) {
      call.reply.integer(kRefused);
    } else {
      passed ? void(hash->erase(field)) : hash->set_deadline(field, request.deadline);
      call.reply.integer(passed ? kDeleted : kChanged);
      changed.push_back(field);
    }
  }
  changed.empty() ? call.db.unchanged() : log_deadline(call, request.deadline, changed);
  return {};
}

template <TimeForm kForm>
Status show_deadlines(Call& call) {
  const Hash* hash = TRY(find_or_empty<Hash>(call, call.key()));
  const Argv fields = TRY(parse_fields(call.args));
  call.reply.array(fields.size());
  for (const std::string_view field : fields) {
    const Time deadline = hash->deadline(field);
    if (deadline == kNever) {
      call.reply.integer(hash->contains(field) ? kNoDeadline : kNoSuchField);
    } else {
      call.reply.integer((deadline - (kForm.relative ? call.db.now() : 0) + kForm.unit - 1) /
                         kForm.unit);
    }
  }
  return {};
}

Status persist(Call& call) {
  Hash* hash = TRY(call.db.edit_or_create<Hash>(call.key(), "hpersist"));
  const Argv fields = TRY(parse_fields(call.args));
  bool changed = false;
  call.reply.array(fields.size());
  for (const std::string_view field : fields) {
    if (hash->persist(field)) {
      changed = true;
      call.reply.integer(kChanged);
    } else {
      call.reply.integer(hash->contains(field) ? kNoDeadline : kNoSuchField);
    }
  }
  if (!changed) call.db.unchanged();
  return {};
}

// The options of HGETEX and HSETEX, which may stand before the fields or after them.
struct Options {
  // `untimed` is the one word that can take a deadline's place. `stride` counts a field's words.
  Status parse(Call& call, std::string_view untimed, size_t stride,
               FunctionRef<Result<bool>()> other) {
    Args& args = call.args;
    while (!args.done()) {
      if (TRY(other())) continue;
      if (args.accept("FIELDS")) {
        TRY(read_fields(args, stride));
        continue;
      }
      const std::optional<TimeForm> form = accept_time_form(args);
      if (!form && !args.accept(untimed)) return fail("unknown argument: {}", args.take());
      if (deadline || is_untimed)
        return fail("Only one of EX, PX, EXAT, PXAT or {} arguments can be specified", untimed);
      if (form && args.done()) return Error{"missing expire time"};
      if (form) deadline = TRY(next_deadline(call, *form));
      is_untimed = !form;
    }
    return fields.empty() ? Error{"missing FIELDS argument"} : Status();
  }

  Status read_fields(Args& args, size_t stride) {
    if (!fields.empty()) return Error{"FIELDS keyword specified multiple times"};
    if (args.left() < 2) return Error{"wrong number of arguments"};
    const size_t count = TRY(args.next_integer(1, INT32_MAX, {"invalid number of fields"}));
    if (stride * count > args.left()) return Error{"wrong number of arguments"};
    fields = args.take(stride * count);
    return {};
  }

  Argv fields;
  std::optional<Time> deadline;
  bool is_untimed = false;
};

// Replies with each field's value. `change` then gets those that exist, and says if it changed
// them. A value is lost to `change`, so a reply that would be too large is refused before any has
// run.
Result<std::vector<std::string_view>> reply_and_change(Call& call, Hash& hash, Argv fields,
                                                       FunctionRef<bool(std::string_view)> change) {
  size_t bytes = 0;
  for (const std::string_view field : fields)
    hash.find(field, [&](std::string_view value) { bytes += value.size(); });
  TRY(call.check_reply_size(bytes));
  std::vector<std::string_view> changed;
  call.reply.array(fields.size());
  for (const std::string_view field : fields) {
    if (!hash.find(field, [&](std::string_view value) { call.reply.bulk(value); })) {
      call.reply.null();
    } else if (change(field)) {
      changed.push_back(field);
    }
  }
  if (changed.empty()) call.db.unchanged();
  return changed;
}

Status hgetdel(Call& call) {
  Hash* hash = TRY(call.db.edit_or_create<Hash>(call.key(), "hdel"));
  const std::vector<std::string_view> deleted =
      TRY(reply_and_change(call, *hash, TRY(parse_fields(call.args)),
                           [&](std::string_view field) { return hash->erase(field); }));
  if (!deleted.empty()) call.log_as({"HDEL", call.key()}, deleted);
  return {};
}

Status hgetex(Call& call) {
  TRY(call.db.find<Hash>(call.key()));
  Options options;
  TRY(options.parse(call, "PERSIST", 1, [] { return false; }));
  const std::optional<Time> deadline = options.deadline;
  const bool passed = deadline && call.db.has_passed(*deadline);
  const std::string_view event = passed ? "hdel" : "hexpire";
  Hash* hash = TRY(call.db.edit_or_create<Hash>(call.key(), deadline ? event : "hpersist"));
  const std::vector<std::string_view> changed =
      TRY(reply_and_change(call, *hash, options.fields, [&](std::string_view field) {
        if (!deadline) return options.is_untimed && hash->persist(field);
        passed ? void(hash->erase(field)) : hash->set_deadline(field, *deadline);
        return true;
      }));
  if (deadline && !changed.empty()) log_deadline(call, *deadline, changed);
  return {};
}

Status hsetex(Call& call) {
  Args& args = call.args;
  std::optional<bool> key_must_exist;
  std::optional<bool> fields_must_exist;
  Options options;
  TRY(options.parse(call, "KEEPTTL", 2, [&]() -> Result<bool> {
    if (const bool any = args.accept("FXX"); any || args.accept("FNX")) {
      if (std::exchange(fields_must_exist, any))
        return Error{"Only one of FXX or FNX arguments can be specified"};
    } else if (const bool exists = args.accept("XX"); exists || args.accept("NX")) {
      if (std::exchange(key_must_exist, exists) == !exists) return kSyntaxError;
    } else {
      return false;
    }
    return true;
  }));
  const auto& [pairs, deadline, keeps_deadline] = options;

  const Hash* before = TRY(find_or_empty<Hash>(call, call.key()));
  if (key_must_exist == before->empty()) return call.reply.integer(0);
  for (size_t at = 0; at < pairs.size() && fields_must_exist; at += 2) {
    if (before->contains(pairs[at]) != fields_must_exist) return call.reply.integer(0);
  }
  const bool passed = deadline && call.db.has_passed(*deadline);
  const bool is_new = before->empty();
  Hash* hash = TRY(call.db.edit_or_create<Hash>(call.key(), "hset"));
  for (size_t at = 0; at < pairs.size(); at += 2) {
    hash->put(pairs[at], pairs[at + 1], call.limits());
    if (!deadline && !keeps_deadline) hash->persist(pairs[at]);
    if (deadline && !passed) hash->set_deadline(pairs[at], *deadline);
    if (!passed) continue;
    if (!is_new) hash->erase(pairs[at]);
    call.log_as({"HDEL", call.key(), pairs[at]});
  }
  if (deadline) call.db.announce(passed ? "hdel" : "hexpire");
  // A new hash that its own edit left empty would have no events.
  if (passed && is_new) call.db.erase(call.key());
  if (deadline && !passed) {
    call.log_as({"HSETEX", call.key(), "PXAT", IntegerText(*deadline), "FIELDS",
                 IntegerText(pairs.size() / 2)},
                pairs);
  }
  return call.reply.integer(1);
}

constexpr std::string_view kFields = "key FIELDS numfields field [field ...]";

constexpr Command kCommands[] = {
    {.name = "hexpire",
     .arity = -6,
     .flags = kWrite | kFast,
     .keys = kFirstKey,
     .use = {kUpdate},
     .run = expire<kSeconds>,
     .syntax = "key seconds [NX | XX | GT | LT] FIELDS numfields field [field ...]",
     .summary = "Makes fields expire after some seconds."},
    {.name = "hpexpire",
     .arity = -6,
     .flags = kWrite | kFast,
     .keys = kFirstKey,
     .use = {kUpdate},
     .run = expire<kMilliseconds>,
     .syntax = "key milliseconds [NX | XX | GT | LT] FIELDS numfields field [field ...]",
     .summary = "Makes fields expire after some milliseconds."},
    {.name = "hexpireat",
     .arity = -6,
     .flags = kWrite | kFast,
     .keys = kFirstKey,
     .use = {kUpdate},
     .run = expire<kUnixSeconds>,
     .syntax = "key unix-time-seconds [NX | XX | GT | LT] FIELDS numfields field [field ...]",
     .summary = "Makes fields expire at a Unix time in seconds."},
    {.name = "hpexpireat",
     .arity = -6,
     .flags = kWrite | kFast,
     .keys = kFirstKey,
     .use = {kUpdate},
     .run = expire<kUnixMilliseconds>,
     .syntax = "key unix-time-milliseconds [NX | XX | GT | LT] FIELDS numfields field [field ...]",
     .summary = "Makes fields expire at a Unix time in milliseconds."},
    {.name = "hsetex",
     .arity = -6,
     .flags = kWrite | kGrows | kFast,
     .keys = kFirstKey,
     .use = {kUpdate},
     .run = hsetex,
     .syntax = "key [NX | XX] [FNX | FXX] [EX seconds | PX milliseconds | EXAT unix-time-seconds | "
               "PXAT unix-time-milliseconds | KEEPTTL] FIELDS numfields field value "
               "[field value ...]",
     .summary = "Sets fields, and their deadline. NX and XX ask about the key, FNX and FXX about "
                "the fields."},
    {.name = "hgetex",
     .arity = -5,
     .flags = kWrite | kFast,
     .keys = kFirstKey,
     .run = hgetex,
     .syntax = "key [EX seconds | PX milliseconds | EXAT unix-time-seconds | PXAT "
               "unix-time-milliseconds | PERSIST] FIELDS numfields field [field ...]",
     .summary = "Returns the values of fields, and sets or removes their deadline."},
    {.name = "hgetdel",
     .arity = -5,
     .flags = kWrite | kFast,
     .keys = kFirstKey,
     .use = {kAccess | kDelete},
     .run = hgetdel,
     .syntax = kFields,
     .summary = "Returns the values of fields, and deletes them."},
    {.name = "httl",
     .arity = -5,
     .flags = kRead | kFast,
     .keys = kFirstKey,
     .run = show_deadlines<kSeconds>,
     .syntax = kFields,
     .summary = "Returns the seconds that fields have left."},
    {.name = "hpttl",
     .arity = -5,
     .flags = kRead | kFast,
     .keys = kFirstKey,
     .run = show_deadlines<kMilliseconds>,
     .syntax = kFields,
     .summary = "Returns the milliseconds that fields have left."},
    {.name = "hexpiretime",
     .arity = -5,
     .flags = kRead | kFast,
     .keys = kFirstKey,
     .run = show_deadlines<kUnixSeconds>,
     .syntax = kFields,
     .summary = "Returns the deadlines of fields as Unix times in seconds."},
    {.name = "hpexpiretime",
     .arity = -5,
     .flags = kRead | kFast,
     .keys = kFirstKey,
     .run = show_deadlines<kUnixMilliseconds>,
     .syntax = kFields,
     .summary = "Returns the deadlines of fields as Unix times in milliseconds."},
    {.name = "hpersist",
     .arity = -5,
     .flags = kWrite | kFast,
     .keys = kFirstKey,
     .use = {kUpdate},
     .run = persist,
     .syntax = kFields,
     .summary = "Removes the deadlines of fields."},
};

}  // namespace

Family hash_expiry_commands() { return {"hash", kCommands}; }

}  // namespace roarkv
