#include "server/command/call.h"
#include "server/commands/shared/deadline.h"

namespace roarkv {
namespace {

Result<DeadlineConditions> parse_conditions(Args& args) {
  DeadlineConditions conditions;
  while (!args.done()) {
    if (!conditions.accept(args)) return fail("Unsupported option {}", args.take());
  }
  if (conditions.if_none && (conditions.if_any || conditions.if_later || conditions.if_earlier)) {
    return Error{"NX and XX, GT or LT options at the same time are not compatible"};
  }
  if (conditions.if_later && conditions.if_earlier) {
    return Error{"GT and LT options at the same time are not compatible"};
  }
  return conditions;
}

template <TimeForm kForm>
Status expire(Call& call) {
  const std::string_view amount = call.args.take();
  const DeadlineConditions conditions = TRY(parse_conditions(call.args));
  const Time deadline = TRY(to_deadline(call, TRY(to_integer(amount)), kForm));
  const Entry* entry = call.db.find(call.key());
  const bool allowed = entry != nullptr && conditions.allow(entry->deadline(), deadline);
  if (allowed) expire_key_at(call, deadline);
  return call.reply.integer(allowed);
}

template <TimeForm kForm>
Status show_deadline(Call& call) {
  const Entry* entry = call.db.find(call.key());
  if (entry == nullptr) return call.reply.integer(-2);
  if (entry->deadline() == kNever) return call.reply.integer(-1);
  const Time deadline = entry->deadline() == kLatestDeadline ? kNever : entry->deadline();
  const uint64_t milliseconds = deadline - (kForm.relative ? call.db.now() : 0);
  return call.reply.integer((milliseconds + kForm.unit / 2) / kForm.unit);
}

Status persist(Call& call) {
  const Entry* entry = call.db.find(call.key());
  const bool had_deadline = entry != nullptr && entry->deadline() != kNever;
  if (had_deadline) call.db.set_deadline(call.key(), kNever, "persist");
  return call.reply.integer(had_deadline);
}

constexpr Command kCommands[] = {
    {.name = "expire",
     .arity = -3,
     .flags = kWrite | kFast,
     .keys = kFirstKey,
     .use = {kUpdate},
     .run = expire<kSeconds>,
     .syntax = "key seconds [NX | XX | GT | LT]",
     .summary = "Makes a key expire after some seconds."},
    {.name = "pexpire",
     .arity = -3,
     .flags = kWrite | kFast,
     .keys = kFirstKey,
     .use = {kUpdate},
     .run = expire<kMilliseconds>,
     .syntax = "key milliseconds [NX | XX | GT | LT]",
     .summary = "Makes a key expire after some milliseconds."},
    {.name = "expireat",
     .arity = -3,
     .flags = kWrite | kFast,
     .keys = kFirstKey,
     .use = {kUpdate},
     .run = expire<kUnixSeconds>,
     .syntax = "key unix-time-seconds [NX | XX | GT | LT]",
     .summary = "Makes a key expire at a Unix time in seconds."},
    {.name = "pexpireat",
     .arity = -3,
     .flags = kWrite | kFast,
     .keys = kFirstKey,
     .use = {kUpdate},
     .run = expire<kUnixMilliseconds>,
     .syntax = "key unix-time-milliseconds [NX | XX | GT | LT]",
     .summary = "Makes a key expire at a Unix time in milliseconds."},
    {.name = "ttl",
     .arity = 2,
     .flags = kRead | kFast | kLeavesIdle,
     .keys = kFirstKey,
     .run = show_deadline<kSeconds>,
     .syntax = "key",
     .summary = "Returns the seconds that a key has left."},
    {.name = "pttl",
     .arity = 2,
     .flags = kRead | kFast | kLeavesIdle,
     .keys = kFirstKey,
     .run = show_deadline<kMilliseconds>,
     .syntax = "key",
     .summary = "Returns the milliseconds that a key has left."},
    {.name = "expiretime",
     .arity = 2,
     .flags = kRead | kFast | kLeavesIdle,
     .keys = kFirstKey,
     .run = show_deadline<kUnixSeconds>,
     .syntax = "key",
     .summary = "Returns a key's deadline as a Unix time in seconds."},
    {.name = "pexpiretime",
     .arity = 2,
     .flags = kRead | kFast | kLeavesIdle,
     .keys = kFirstKey,
     .run = show_deadline<kUnixMilliseconds>,
     .syntax = "key",
     .summary = "Returns a key's deadline as a Unix time in milliseconds."},
    {.name = "persist",
     .arity = 2,
     .flags = kWrite | kFast,
     .keys = kFirstKey,
     .use = {kUpdate},
     .run = persist,
     .syntax = "key",
     .summary = "Removes a key's deadline."},
};

}  // namespace

Family expiry_commands() { return {"generic", kCommands}; }

}  // namespace roarkv
