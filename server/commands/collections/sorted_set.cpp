// The commands on single members of a sorted set, and its pops.
#include "server/commands/shared/sorted_set.h"

#include "server/commands/shared/blocking.h"

namespace roarkv {
namespace {

Status update_scores(Call& call, ScoreUpdate update) {
  Args& args = call.args;
  while (args.accept_flag({{"NX", &update.only_new},
                           {"XX", &update.only_existing},
                           {"GT", &update.only_greater},
                           {"LT", &update.only_less},
                           {"CH", &update.count_changed},
                           {"INCR", &update.increment}})) {
  }
  if (args.done() || args.left() % 2 != 0) return kSyntaxError;
  if (update.only_new && update.only_existing)
    return Error{"XX and NX options at the same time are not compatible"};
  if (update.only_new + update.only_greater + update.only_less > 1)
    return Error{"GT, LT, and/or NX options at the same time are not compatible"};
  if (update.increment && args.left() > 2)
    return Error{"INCR option supports a single increment-element pair"};
  while (!args.done()) {
    const double score = TRY(args.next_double());
    update.members.emplace_back(args.take(), score);
  }
  return update.apply(call, update.increment ? "zincr" : "zadd");
}

// Whatever its options, such a request ends with a score and a member.
void prefetch_updates(const Entry& entry, std::span<const Argv> requests) {
  if (entry.type() != SortedSet::kType || !is_worth_prefetching(entry.as<SortedSet>())) return;
  SortedSet::Scored members[kPrefetchedMembers];
  const size_t count = std::min(requests.size(), kPrefetchedMembers);
  for (size_t i = 0; i < count; ++i)
    members[i] = {requests[i].back(), parse_double(requests[i].last(2)[0]).value_or(0)};
  entry.as<SortedSet>().prefetch_puts({members, count});
}

Status zadd(Call& call) { return update_scores(call, {}); }
Status zincrby(Call& call) { return update_scores(call, {.increment = true}); }
Status zrem(Call& call) { return erase_members<SortedSet>(call, "zrem"); }

Status zscore(Call& call) {
  const SortedSet* set = TRY(find_or_empty<SortedSet>(call, call.key()));
  for_each_named(*set, call.args.rest(), [&](std::string_view member) {
    const std::optional<double> score = set->score(member);
    score ? call.reply.real(*score) : call.reply.null();
  });
  return {};
}

Status zmscore(Call& call) {
  call.reply.array(call.args.left());
  return zscore(call);
}

template <bool kReverse>
Status zrank(Call& call) {
  if (call.args.left() > 2) return wrong_arity(call.command.name);
  const std::string_view member = call.args.take();
  const bool with_score = call.args.accept("WITHSCORE");
  TRY(call.args.expect_done());
  const SortedSet* set = TRY(find_or_empty<SortedSet>(call, call.key()));
  const std::optional<double> score = set->score(member);
  if (!score) return with_score ? call.reply.null_array() : call.reply.null();
  const size_t rank = set->rank(member, *score);
  if (with_score) call.reply.array(2);
  call.reply.integer(kReverse ? set->size() - 1 - rank : rank);
  return with_score ? call.reply.real(*score) : Status();
}

Status zrandmember(Call& call) {
  return reply_random_members<SortedSet>(call, "WITHSCORES",
                                         [&](double score) { call.reply.real(score); });
}

Status zscan(Call& call) {
  bool no_scores = false;
  return scan_members<SortedSet>(
      call, [&] { return call.args.accept_flag({{"NOSCORES", &no_scores}}); },
      [&](ScanReply& page, double score) {
        if (!no_scores) page.add(format_double(score));
      });
}

// Replies with each member and its score, as a pair if `nested`. The key must exist.
Status pop_from(Call& call, std::string_view key, bool lowest, size_t count, bool nested) {
  SortedSet* set = TRY(call.db.edit<SortedSet>(key, lowest ? "zpopmin" : "zpopmax"));
  const IndexRange ranks =
      lowest ? IndexRange{0, count} : IndexRange{set->size() - count, set->size()};
  set->for_each(ranks, !lowest, [&](std::string_view member, double score) {
    if (nested) call.reply.array(2);
    call.reply.bulk(member);
    call.reply.real(score);
  });
  set->erase(ranks);
  return {};
}

Result<size_t> poppable(Call& call, std::string_view key, size_t count) {
  return std::min(count, TRY(find_or_empty<SortedSet>(call, key))->size());
}

template <bool kLowest>
Status pop(Call& call) {
  if (call.args.left() > 1) return kSyntaxError;
  const std::optional<size_t> wanted = TRY(parse_pop_count(call.args));
  const size_t count = TRY(poppable(call, call.key(), wanted.value_or(1)));
  const bool nested = wanted && call.reply.resp3();
  call.reply.array(nested ? count : 2 * count);
  return count == 0 ? Status() : pop_from(call, call.key(), kLowest, count, nested);
}

template <bool kLowest>
Status blocking_pop(Call& call) {
  return pop_one_or_wait(call, SortedSet::kType, [&](std::string_view key) {
    call.reply.array(3);
    call.reply.bulk(key);
    return pop_from(call, key, kLowest, 1, false);
  });
}

Status multi_pop(Call& call) {
  return pop_many_or_wait(call, SortedSet::kType, "MIN", "MAX",
                          [&](std::string_view key, bool lowest, size_t wanted) -> Status {
                            const size_t count = TRY(poppable(call, key, wanted));
                            call.reply.array(2);
                            call.reply.bulk(key);
                            call.reply.array(count);
                            return pop_from(call, key, lowest, count, true);
                          });
}

constexpr Command kCommands[] = {
    {.name = "zadd",
     .arity = -4,
     .flags = kWrite | kGrows | kFast,
     .keys = kFirstKey,
     .use = {kUpdate},
     .run = zadd,
     .syntax = "key [NX | XX] [GT | LT] [CH] [INCR] score member [score member ...]",
     .summary = "Adds members, or changes their scores.",
     .prefetch = prefetch_updates},
    {.name = "zincrby",
     .arity = 4,
     .flags = kWrite | kGrows | kFast,
     .keys = kFirstKey,
     .run = zincrby,
     .syntax = "key increment member",
     .summary = "Adds to a member's score.",
     .prefetch = prefetch_updates},
    {.name = "zrem",
     .arity = -3,
     .flags = kWrite | kFast,
     .keys = kFirstKey,
     .use = {kDelete},
     .run = zrem,
     .syntax = "key member [member ...]",
     .summary = "Removes members.",
     .prefetch = prefetch_first_members<SortedSet>},
    {.name = "zcard",
     .arity = 2,
     .flags = kRead | kFast,
     .keys = kFirstKey,
     .use = {kInspect},
     .run = reply_size<SortedSet>,
     .syntax = "key",
     .summary = "Counts the members."},
    {.name = "zscore",
     .arity = 3,
     .flags = kRead | kFast,
     .keys = kFirstKey,
     .run = zscore,
     .syntax = "key member",
     .summary = "Returns a member's score.",
     .prefetch = prefetch_first_members<SortedSet>},
    {.name = "zmscore",
     .arity = -3,
     .flags = kRead | kFast,
     .keys = kFirstKey,
     .run = zmscore,
     .syntax = "key member [member ...]",
     .summary = "Returns the scores of several members.",
     .prefetch = prefetch_first_members<SortedSet>},
    {.name = "zrank",
     .arity = -3,
     .flags = kRead | kFast,
     .keys = kFirstKey,
     .run = zrank<false>,
     .syntax = "key member [WITHSCORE]",
     .summary = "Counts the members that come before one.",
     .prefetch = prefetch_first_members<SortedSet>},
    {.name = "zrevrank",
     .arity = -3,
     .flags = kRead | kFast,
     .keys = kFirstKey,
     .run = zrank<true>,
     .syntax = "key member [WITHSCORE]",
     .summary = "Counts the members that come after one.",
     .prefetch = prefetch_first_members<SortedSet>},
    {.name = "zrandmember",
     .arity = -2,
     .flags = kRead,
     .keys = kFirstKey,
     .run = zrandmember,
     .syntax = "key [count [WITHSCORES]]",
     .summary = "Returns members at random."},
    {.name = "zscan",
     .arity = -3,
     .flags = kRead,
     .keys = kFirstKey,
     .run = zscan,
     .syntax = "key cursor [MATCH pattern] [COUNT count] [NOSCORES]",
     .summary = "Returns the members and their scores a few at a time."},
    {.name = "zpopmin",
     .arity = -2,
     .flags = kWrite | kFast,
     .keys = kFirstKey,
     .use = {kAccess | kDelete},
     .run = pop<true>,
     .syntax = "key [count]",
     .summary = "Removes and returns the lowest members."},
    {.name = "zpopmax",
     .arity = -2,
     .flags = kWrite | kFast,
     .keys = kFirstKey,
     .use = {kAccess | kDelete},
     .run = pop<false>,
     .syntax = "key [count]",
     .summary = "Removes and returns the highest members."},
    {.name = "bzpopmin",
     .arity = -3,
     .flags = kWrite | kFast | kBlocking,
     .keys = kAllButLast,
     .use = {kAccess | kDelete},
     .run = blocking_pop<true>,
     .syntax = "key [key ...] timeout",
     .summary = "Pops the lowest member of any of the sets, or waits for one."},
    {.name = "bzpopmax",
     .arity = -3,
     .flags = kWrite | kFast | kBlocking,
     .keys = kAllButLast,
     .use = {kAccess | kDelete},
     .run = blocking_pop<false>,
     .syntax = "key [key ...] timeout",
     .summary = "Pops the highest member of any of the sets, or waits for one."},
    {.name = "zmpop",
     .arity = -4,
     .flags = kWrite,
     .keys = {.count_at = 1},
     .use = {kAccess | kDelete},
     .run = multi_pop,
     .syntax = "numkeys key [key ...] <MIN | MAX> [COUNT count]",
     .summary = "Pops members from the first of the sets that exists."},
    {.name = "bzmpop",
     .arity = -5,
     .flags = kWrite | kBlocking,
     .keys = {.count_at = 2},
     .use = {kAccess | kDelete},
     .run = multi_pop,
     .syntax = "timeout numkeys key [key ...] <MIN | MAX> [COUNT count]",
     .summary = "Pops as ZMPOP does, or waits until it can."},
};

}  // namespace

Family sorted_set_commands() { return {"sorted-set", kCommands}; }

}  // namespace roarkv
