#include "core/types/hash.h"

#include <cmath>

#include "server/commands/shared/collection.h"

namespace roarkv {
namespace {

Result<int64_t> put_pairs(Call& call) {
  if (call.args.left() % 2 != 0) return wrong_arity(call.command.name);
  Hash* hash = TRY(call.db.edit_or_create<Hash>(call.key(), "hset"));
  int64_t added = 0;
  for_each_named<2>(*hash, call.args.rest(), [&](std::string_view field, std::string_view value) {
    added += hash->put(field, value, call.limits());
    hash->persist(field);
  });
  return added;
}

Status hset(Call& call) { return call.reply.integer(TRY(put_pairs(call))); }

Status hmset(Call& call) {
  TRY(put_pairs(call));
  return call.reply.ok();
}

Status hsetnx(Call& call) {
  if (TRY(find_or_empty<Hash>(call, call.key()))->contains(call.args[2]))
    return call.reply.integer(0);
  return hset(call);
}

Status hget(Call& call) {
  const Hash* hash = TRY(find_or_empty<Hash>(call, call.key()));
  if (call.args.left() > 1 && call.args.left() * hash->memory_usage() > call.reply_room()) {
    size_t total = 0;
    for_each_named(*hash, call.args.rest(), [&](std::string_view field) {
      hash->find(field, [&](std::string_view value) { total += value.size(); });
    });
    TRY(call.check_reply_size(total));
  }
  for_each_named(*hash, call.args.rest(), [&](std::string_view field) {
    if (!hash->find(field, [&](std::string_view value) { call.reply.bulk(value); }))
      call.reply.null();
  });
  return {};
}

Status hmget(Call& call) {
  call.reply.array(call.args.left());
  return hget(call);
}

Status hexists(Call& call) {
  return call.reply.integer(TRY(find_or_empty<Hash>(call, call.key()))->contains(call.args[2]));
}

Status hstrlen(Call& call) {
  size_t size = 0;
  TRY(find_or_empty<Hash>(call, call.key()))->find(call.args[2], [&](std::string_view value) {
    size = value.size();
  });
  return call.reply.integer(size);
}

Status hdel(Call& call) { return erase_members<Hash>(call, "hdel"); }

template <bool kFields, bool kValues>
Status list_all(Call& call) {
  const Hash* hash = TRY(find_or_empty<Hash>(call, call.key()));
  TRY(offload_if_many(call, *hash, hash->size()));
  kFields&& kValues ? call.reply.map(hash->size()) : call.reply.array(hash->size());
  hash->for_each([&](std::string_view field, std::string_view value) {
    if (kFields) call.reply.bulk(field);
    if (kValues) call.reply.bulk(value);
  });
  return {};
}

Status hincrby(Call& call) {
  const std::string_view field = call.args.take();
  const int64_t increment = TRY(call.args.next_integer());
  Hash* hash = TRY(call.db.edit_or_create<Hash>(call.key(), "hincrby"));
  std::optional<int64_t> old = 0;
  hash->find(field, [&](std::string_view value) { old = parse_integer(value); });
  if (!old) return Error{"hash value is not an integer"};
  int64_t sum = 0;
  if (__builtin_add_overflow(*old, increment, &sum))
    return Error{"increment or decrement would overflow"};
  hash->put(field, IntegerText(sum), call.limits());
  return call.reply.integer(sum);
}

Status hincrbyfloat(Call& call) {
  const std::string_view field = call.args.take();
  const std::optional<long double> increment = parse_long_double(call.args.take());
  if (!increment) return kNotAFloat;
  if (!std::isfinite(*increment)) return Error{"value is NaN or Infinity"};
  Hash* hash = TRY(call.db.edit_or_create<Hash>(call.key(), "hincrbyfloat"));
  std::optional<long double> old = 0;
  hash->find(field, [&](std::string_view value) { old = parse_long_double(value); });
  if (!old) return Error{"hash value is not a float"};
  if (!std::isfinite(*old + *increment)) return Error{"increment would produce NaN or Infinity"};
  const std::string text = format_long_double(*old + *increment);
  hash->put(field, text, call.limits());
  // Log the result, since a replay on another processor could round a long double differently.
  call.log_as({"HSET", call.key(), field, text});
  if (const Time deadline = hash->deadline(field); deadline != kNever) {
    call.log_as({"HPEXPIREAT", call.key(), IntegerText(deadline), "FIELDS", "1", field});
  }
  return call.reply.bulk(text);
}

Status hrandfield(Call& call) {
  return reply_random_members<Hash>(call, "WITHVALUES",
                                    [&](std::string_view value) { call.reply.bulk(value); });
}

Status hscan(Call& call) {
  bool with_values = true;
  const auto accept_novalues = [&] {
    const bool found = call.args.accept("NOVALUES");
    with_values &= !found;
    return found;
  };
  return scan_members<Hash>(call, accept_novalues, [&](ScanReply& page, std::string_view value) {
    if (with_values) page.add(value);
  });
}

constexpr Command kCommands[] = {
    {.name = "hset",
     .arity = -4,
     .flags = kWrite | kGrows | kFast,
     .keys = kFirstKey,
     .use = {kUpdate},
     .run = hset,
     .syntax = "key field value [field value ...]",
     .summary = "Sets fields, and counts the new ones.",
     .prefetch = prefetch_first_members<Hash>},
    {.name = "hmset",
     .arity = -4,
     .flags = kWrite | kGrows | kFast,
     .keys = kFirstKey,
     .use = {kUpdate},
     .run = hmset,
     .syntax = "key field value [field value ...]",
     .summary = "Sets fields.",
     .prefetch = prefetch_first_members<Hash>},
    {.name = "hsetnx",
     .arity = 4,
     .flags = kWrite | kGrows | kFast,
     .keys = kFirstKey,
     .use = {kInsert},
     .run = hsetnx,
     .syntax = "key field value",
     .summary = "Sets a field unless it exists.",
     .prefetch = prefetch_first_members<Hash>},
    {.name = "hget",
     .arity = 3,
     .flags = kRead | kFast,
     .keys = kFirstKey,
     .run = hget,
     .syntax = "key field",
     .summary = "Returns a field's value.",
     .prefetch = prefetch_first_members<Hash>},
    {.name = "hmget",
     .arity = -3,
     .flags = kRead | kFast,
     .keys = kFirstKey,
     .run = hmget,
     .syntax = "key field [field ...]",
     .summary = "Returns the values of several fields.",
     .prefetch = prefetch_first_members<Hash>},
    {.name = "hexists",
     .arity = 3,
     .flags = kRead | kFast,
     .keys = kFirstKey,
     .use = {kInspect},
     .run = hexists,
     .syntax = "key field",
     .summary = "Tells whether a field exists.",
     .prefetch = prefetch_first_members<Hash>},
    {.name = "hstrlen",
     .arity = 3,
     .flags = kRead | kFast,
     .keys = kFirstKey,
     .use = {kInspect},
     .run = hstrlen,
     .syntax = "key field",
     .summary = "Returns the length of a field's value.",
     .prefetch = prefetch_first_members<Hash>},
    {.name = "hlen",
     .arity = 2,
     .flags = kRead | kFast,
     .keys = kFirstKey,
     .use = {kInspect},
     .run = reply_size<Hash>,
     .syntax = "key",
     .summary = "Counts the fields."},
    {.name = "hdel",
     .arity = -3,
     .flags = kWrite | kFast,
     .keys = kFirstKey,
     .use = {kDelete},
     .run = hdel,
     .syntax = "key field [field ...]",
     .summary = "Deletes fields.",
     .prefetch = prefetch_first_members<Hash>},
    {.name = "hgetall",
     .arity = 2,
     .flags = kRead,
     .keys = kFirstKey,
     .run = list_all<true, true>,
     .syntax = "key",
     .summary = "Returns every field with its value."},
    {.name = "hkeys",
     .arity = 2,
     .flags = kRead,
     .keys = kFirstKey,
     .run = list_all<true, false>,
     .syntax = "key",
     .summary = "Returns every field."},
    {.name = "hvals",
     .arity = 2,
     .flags = kRead,
     .keys = kFirstKey,
     .run = list_all<false, true>,
     .syntax = "key",
     .summary = "Returns every value."},
    {.name = "hincrby",
     .arity = 4,
     .flags = kWrite | kGrows | kFast,
     .keys = kFirstKey,
     .run = hincrby,
     .syntax = "key field increment",
     .summary = "Adds an integer to a field.",
     .prefetch = prefetch_first_members<Hash>},
    {.name = "hincrbyfloat",
     .arity = 4,
     .flags = kWrite | kGrows | kFast,
     .keys = kFirstKey,
     .run = hincrbyfloat,
     .syntax = "key field increment",
     .summary = "Adds a decimal number to a field.",
     .prefetch = prefetch_first_members<Hash>},
    {.name = "hrandfield",
     .arity = -2,
     .flags = kRead,
     .keys = kFirstKey,
     .run = hrandfield,
     .syntax = "key [count [WITHVALUES]]",
     .summary = "Returns fields at random."},
    {.name = "hscan",
     .arity = -3,
     .flags = kRead,
     .keys = kFirstKey,
     .run = hscan,
     .syntax = "key cursor [MATCH pattern] [COUNT count] [NOVALUES]",
     .summary = "Returns the fields a few at a time."},
};

}  // namespace

Family hash_commands() { return {"hash", kCommands}; }

}  // namespace roarkv
