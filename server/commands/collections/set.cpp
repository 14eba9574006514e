#include "core/types/set.h"

#include "server/commands/shared/collection.h"

namespace roarkv {
namespace {

Status sadd(Call& call) {
  Set* set = TRY(call.db.edit_or_create<Set>(call.key(), "sadd"));
  int64_t added = 0;
  for_each_named(*set, call.args.rest(),
                 [&](std::string_view member) { added += set->add(member, call.limits()); });
  if (added == 0) call.db.unchanged();
  return call.reply.integer(added);
}

Status srem(Call& call) { return erase_members<Set>(call, "srem"); }

Status sismember(Call& call) {
  const Set* set = TRY(find_or_empty<Set>(call, call.key()));
  for_each_named(*set, call.args.rest(),
                 [&](std::string_view member) { call.reply.integer(set->contains(member)); });
  return {};
}

Status smismember(Call& call) {
  call.reply.array(call.args.left());
  return sismember(call);
}

Status reply_members(const Set& set, Reply& reply) {
  reply.set(set.size());
  set.for_each([&](std::string_view member) { reply.bulk(member); });
  return {};
}

Status smembers(Call& call) {
  const Set& set = *TRY(find_or_empty<Set>(call, call.key()));
  TRY(offload_if_many(call, set, set.size()));
  return reply_members(set, call.reply);
}

Status smove(Call& call) {
  const std::string_view member = call.args[3];
  const Set* source = TRY(call.db.find<Set>(call.args[1]));
  if (source == nullptr) return call.reply.integer(0);
  TRY(call.db.find<Set>(call.args[2]));
  const bool present = source->contains(member);
  if (present && call.args[1] != call.args[2]) {
    TRY(call.db.edit<Set>(call.args[1], "srem"))->erase(member);
    if (!TRY(call.db.edit_or_create<Set>(call.args[2], "sadd"))->add(member, call.limits()))
      call.db.unchanged();
  }
  return call.reply.integer(present);
}

Status spop(Call& call) {
  if (call.args.left() > 1) return kSyntaxError;
  const std::optional<size_t> count = TRY(parse_pop_count(call.args));
  const Set* found = TRY(call.db.find<Set>(call.key()));
  if (found == nullptr || count == 0) return count ? call.reply.set(0) : call.reply.null();
  std::vector<std::string> popped;
  const auto note = [&](std::string_view member) { popped.emplace_back(member); };
  count ? sample_distinct(*found, *count, call.random(), note) : found->pick(call.random(), note);

  Set* set = TRY(call.db.edit<Set>(call.key(), "spop"));
  std::vector<std::string_view> removed;
  if (count) call.reply.set(popped.size());
  for (const std::string& member : popped) {
    set->erase(member);
    call.reply.bulk(removed.emplace_back(member));
  }
  set->empty() ? call.log_as({"DEL", call.key()}) : call.log_as({"SREM", call.key()}, removed);
  return {};
}

Status srandmember(Call& call) {
  if (call.args.left() > 1) return kSyntaxError;
  return reply_random_members<Set>(call, {}, [] {});
}

Status sscan(Call& call) {
  return scan_members<Set>(call, [] { return false; }, [](ScanReply&) {});
}

// --- Algebra.

using Sets = std::vector<const Set*>;

Result<Sets> find_sets(Call& call, Argv keys) {
  Sets sets;
  for (const std::string_view key : keys) sets.push_back(TRY(find_or_empty<Set>(call, key)));
  return sets;
}

// Each visits the members of its result, perhaps more than once.
using Operation = void (*)(const Sets& sets, Set::Visitor visit);

void unite(const Sets& sets, Set::Visitor visit) {
  for (const Set* set : sets) set->for_each(visit);
}

auto holds(std::string_view member) {
  return [member](const Set* set) { return set->contains(member); };
}

// The smallest set comes first.
void intersect(const Sets& sets, Set::Visitor visit) {
  sets.front()->for_each([&](std::string_view member) {
    if (std::all_of(sets.begin() + 1, sets.end(), holds(member))) visit(member);
  });
}

void subtract(const Sets& sets, Set::Visitor visit) {
  // Merging many small sets is faster than looking each member up in all of them.
  size_t others_size = 0;
  for (const Set* other : std::span(sets).subspan(1)) others_size += other->size();
  Set merged;
  if (sets.size() > 2 && 2 * others_size < sets.front()->size() * (sets.size() - 2)) {
    unite({sets.begin() + 1, sets.end()},
          [&](std::string_view member) { merged.add(member, PackingLimits()); });
    return subtract({sets.front(), &merged}, visit);
  }
  sets.front()->for_each([&](std::string_view member) {
    if (std::none_of(sets.begin() + 1, sets.end(), holds(member))) visit(member);
  });
}

Result<Set> compute(Call& call, Operation operation) {
  Sets sets = TRY(find_sets(call, call.args.rest()));
  if (operation == intersect) std::ranges::stable_sort(sets, {}, &Set::size);
  TRY(offload_if_many_in(call, std::span(sets).first(operation == unite ? sets.size() : 1)));
  Set result;
  operation(sets, [&](std::string_view member) { result.add(member, call.limits()); });
  return result;
}

template <Operation kOperation>
Status reply_result(Call& call) {
  return reply_members(TRY(compute(call, kOperation)), call.reply);
}

template <Operation kOperation>
Status store_result(Call& call) {
  const std::string_view destination = call.args.take();
  Set result = TRY(compute(call, kOperation));
  call.reply.integer(result.size());
  call.db.store(destination, std::move(result), call.command.name);
  return {};
}

Status sintercard(Call& call) {
  Args& args = call.args;
  const size_t key_count =
      TRY(args.next_integer(1, INT64_MAX, {"numkeys should be greater than 0"}));
  if (key_count > args.left()) return Error{"Number of keys can't be greater than number of args"};
  const Argv keys = args.take(key_count);
  const int64_t limit = TRY(parse_count_limit(args));
  return call.reply.integer(TRY(count_intersection(call, TRY(find_sets(call, keys)), limit)));
}

constexpr Command kCommands[] = {
    {.name = "sadd",
     .arity = -3,
     .flags = kWrite | kGrows | kFast,
     .keys = kFirstKey,
     .use = {kInsert},
     .run = sadd,
     .syntax = "key member [member ...]",
     .summary = "Adds members, and counts the new ones.",
     .prefetch = prefetch_first_members<Set>},
    {.name = "srem",
     .arity = -3,
     .flags = kWrite | kFast,
     .keys = kFirstKey,
     .use = {kDelete},
     .run = srem,
     .syntax = "key member [member ...]",
     .summary = "Removes members.",
     .prefetch = prefetch_first_members<Set>},
    {.name = "scard",
     .arity = 2,
     .flags = kRead | kFast,
     .keys = kFirstKey,
     .use = {kInspect},
     .run = reply_size<Set>,
     .syntax = "key",
     .summary = "Counts the members."},
    {.name = "sismember",
     .arity = 3,
     .flags = kRead | kFast,
     .keys = kFirstKey,
     .use = {kInspect},
     .run = sismember,
     .syntax = "key member",
     .summary = "Tells whether something is a member.",
     .prefetch = prefetch_first_members<Set>},
    {.name = "smismember",
     .arity = -3,
     .flags = kRead | kFast,
     .keys = kFirstKey,
     .run = smismember,
     .syntax = "key member [member ...]",
     .summary = "Tells which of several are members.",
     .prefetch = prefetch_first_members<Set>},
    {.name = "smembers",
     .arity = 2,
     .flags = kRead,
     .keys = kFirstKey,
     .run = smembers,
     .syntax = "key",
     .summary = "Returns every member."},
    {.name = "smove",
     .arity = 4,
     .flags = kWrite | kFast,
     .keys = kTwoKeys,
     .use = {kAccess | kDelete, kInsert},
     .run = smove,
     .syntax = "source destination member",
     .summary = "Moves a member to another set."},
    {.name = "spop",
     .arity = -2,
     .flags = kWrite | kFast,
     .keys = kFirstKey,
     .use = {kAccess | kDelete},
     .run = spop,
     .syntax = "key [count]",
     .summary = "Removes and returns members at random."},
    {.name = "srandmember",
     .arity = -2,
     .flags = kRead,
     .keys = kFirstKey,
     .run = srandmember,
     .syntax = "key [count]",
     .summary = "Returns members at random."},
    {.name = "sscan",
     .arity = -3,
     .flags = kRead,
     .keys = kFirstKey,
     .run = sscan,
     .syntax = "key cursor [MATCH pattern] [COUNT count]",
     .summary = "Returns the members a few at a time."},
    {.name = "sunion",
     .arity = -2,
     .flags = kRead,
     .keys = kAllKeys,
     .run = reply_result<unite>,
     .syntax = "key [key ...]",
     .summary = "Returns the members that are in any of the sets."},
    {.name = "sinter",
     .arity = -2,
     .flags = kRead,
     .keys = kAllKeys,
     .run = reply_result<intersect>,
     .syntax = "key [key ...]",
     .summary = "Returns the members that are in all of the sets."},
    {.name = "sdiff",
     .arity = -2,
     .flags = kRead,
     .keys = kAllKeys,
     .run = reply_result<subtract>,
     .syntax = "key [key ...]",
     .summary = "Returns the members of the first set that no other has."},
    {.name = "sunionstore",
     .arity = -3,
     .flags = kWrite | kGrows,
     .keys = kAllKeys,
     .use = {kOverwrite, kAccess},
     .run = store_result<unite>,
     .syntax = "destination key [key ...]",
     .summary = "Stores what SUNION returns."},
    {.name = "sinterstore",
     .arity = -3,
     .flags = kWrite | kGrows,
     .keys = kAllKeys,
     .use = {kOverwrite, kAccess},
     .run = store_result<intersect>,
     .syntax = "destination key [key ...]",
     .summary = "Stores what SINTER returns."},
    {.name = "sdiffstore",
     .arity = -3,
     .flags = kWrite | kGrows,
     .keys = kAllKeys,
     .use = {kOverwrite, kAccess},
     .run = store_result<subtract>,
     .syntax = "destination key [key ...]",
     .summary = "Stores what SDIFF returns."},
    {.name = "sintercard",
     .arity = -3,
     .flags = kRead,
     .keys = {.count_at = 1},
     .run = sintercard,
     .syntax = "numkeys key [key ...] [LIMIT limit]",
     .summary = "Counts the members that are in all of the sets."},
};

}  // namespace

Family set_commands() { return {"set", kCommands}; }

}  // namespace roarkv
