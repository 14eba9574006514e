// The deadlines of a hash's fields.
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
  if (changed.empty()) {
    call.db.unchanged();
  } else if (passed) {
    call.log_as({"HDEL", call.key()}, changed);
  } else {
    call.log_as({"HPEXPIREAT", call.key(), IntegerText(request.deadline), "FIELDS",
                 IntegerText(changed.size())},
                changed);
  }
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

// HSETEX is newer than Redis 7.4, but later servers send it to their replicas for HINCRBYFLOAT.
Status hsetex(Call& call) {
  Args& args = call.args;
  bool if_none = false;
  bool if_all = false;
  std::optional<Time> deadline;
  while (!args.accept("FIELDS")) {
    if (!if_none && !if_all && args.accept_flag({{"FNX", &if_none}, {"FXX", &if_all}})) continue;
    if (deadline) return kSyntaxError;
    const std::optional<TimeForm> form = accept_time_form(args);
    if (!form && !args.accept("KEEPTTL")) return kSyntaxError;
    deadline = form ? TRY(next_deadline(call, *form)) : Db::kKeepDeadline;
  }
  const size_t count = TRY(args.next_integer(1, INT32_MAX, {"invalid number of fields"}));
  if (2 * count != args.left()) return Error{"wrong number of arguments"};
  const Argv pairs = args.rest();

  const Hash* before = TRY(find_or_empty<Hash>(call, call.key()));
  for (size_t at = 0; at < pairs.size() && (if_none || if_all); at += 2) {
    if (before->contains(pairs[at]) != if_all) return call.reply.integer(0);
  }
  const bool timed = deadline && *deadline != Db::kKeepDeadline;
  const bool passed = timed && call.db.has_passed(*deadline);
  Hash* hash = TRY(call.db.edit_or_create<Hash>(call.key(), "hset"));
  for (size_t at = 0; at < pairs.size(); at += 2) {
    hash->put(pairs[at], pairs[at + 1], call.limits());
    if (!deadline) hash->persist(pairs[at]);
    if (timed) hash->set_deadline(pairs[at], *deadline);
    if (!passed) continue;
    hash->erase(pairs[at]);
    call.log_as({"HDEL", call.key(), pairs[at]});
  }
  if (timed) call.db.announce(passed ? "hdel" : "hexpire");
  if (timed && !passed) {
    call.log_as(
        {"HSETEX", call.key(), "PXAT", IntegerText(*deadline), "FIELDS", IntegerText(count)},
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
     .syntax = "key [FNX | FXX] [EX seconds | PX milliseconds | EXAT unix-time-seconds | "
               "PXAT unix-time-milliseconds | KEEPTTL] FIELDS numfields field value "
               "[field value ...]",
     .summary = "Sets fields, and their deadline."},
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
