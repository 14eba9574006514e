#include "core/types/list.h"

#include "server/commands/shared/blocking.h"
#include "server/commands/shared/collection.h"

namespace roarkv {
namespace {

enum End : bool { kRight, kLeft };

void reply_range(const List& list, IndexRange range, bool reverse, Reply& reply) {
  list.for_each(range, reverse, [&](std::string_view element) {
    reply.bulk(element);
    return true;
  });
}

IndexRange outermost(const List& list, End end, size_t count) {
  count = std::min(count, list.size());
  return end == kLeft ? IndexRange{0, count} : IndexRange{list.size() - count, list.size()};
}

Result<List*> open_for_push(Call& call, std::string_view key, End end) {
  return call.db.edit_or_create<List>(key, end == kLeft ? "lpush" : "rpush");
}

Result<List*> open_for_pop(Call& call, std::string_view key, End end) {
  return call.db.edit<List>(key, end == kLeft ? "lpop" : "rpop");
}

template <End kEnd>
Status push(Call& call) {
  List* list = TRY(open_for_push(call, call.key(), kEnd));
  for (const std::string_view element : call.args.rest())
    list->insert(kEnd == kLeft ? 0 : list->size(), element, call.limits());
  return call.reply.integer(list->size());
}

template <End kEnd>
Status push_if_exists(Call& call) {
  return TRY(call.db.find<List>(call.key())) == nullptr ? call.reply.integer(0) : push<kEnd>(call);
}

// With a count, the elements come as an array.
Status pop_from(Call& call, std::string_view key, End end, std::optional<size_t> count) {
  List* list = TRY(open_for_pop(call, key, end));
  if (list == nullptr) return count ? call.reply.null_array() : call.reply.null();
  const IndexRange range = outermost(*list, end, count.value_or(1));
  if (count) call.reply.array(range.size());
  reply_range(*list, range, end == kRight, call.reply);
  range.empty() ? call.db.unchanged() : list->erase(range);
  return {};
}

Status pop_with_key(Call& call, std::string_view key, End end, std::optional<size_t> count) {
  call.reply.array(2);
  call.reply.bulk(key);
  return pop_from(call, key, end, count);
}

template <End kEnd>
Status pop(Call& call) {
  if (call.args.left() > 1) return wrong_arity(call.command.name);
  return pop_from(call, call.key(), kEnd, TRY(parse_pop_count(call.args)));
}

template <End kEnd>
Status blocking_pop(Call& call) {
  return pop_one_or_wait(call, List::kType, [&](std::string_view key) {
    return pop_with_key(call, key, kEnd, std::nullopt);
  });
}

Status multi_pop(Call& call) {
  return pop_many_or_wait(call, List::kType, "LEFT", "RIGHT",
                          [&](std::string_view key, bool left, size_t count) {
                            return pop_with_key(call, key, End{left}, count);
                          });
}

Status move_between(Call& call, End from, End to) {
  const bool blocking = call.command.is(kBlocking);
  const Time timeout =
      blocking ? TRY(parse_timeout_seconds(call.args.all().back(), call.db.now())) : 0;
  const List* source = TRY(call.db.find<List>(call.args[1]));
  if (source == nullptr) {
    if (!blocking || !call.can_wait()) return call.reply.null();
    Wait wait{List::kType, timeout};
    wait.on(call.args[1], call.args.all());
    return call.wait(std::move(wait));
  }
  std::string element;
  source->for_each(outermost(*source, from, 1), false, [&](std::string_view found) {
    element = found;
    return false;
  });
  List* destination = TRY(open_for_push(call, call.args[2], to));
  TRY(open_for_pop(call, call.args[1], from))->erase(outermost(*source, from, 1));
  destination->insert(to == kLeft ? 0 : destination->size(), element, call.limits());
  return call.reply.bulk(element);
}

Result<End> next_end(Args& args) {
  if (args.accept("LEFT")) return kLeft;
  if (args.accept("RIGHT")) return kRight;
  return kSyntaxError;
}

Status lmove(Call& call) {
  call.args.take(2);
  const End from = TRY(next_end(call.args));
  return move_between(call, from, TRY(next_end(call.args)));
}

Status rpoplpush(Call& call) { return move_between(call, kRight, kLeft); }

Status lindex(Call& call) {
  const List* list = TRY(call.db.find<List>(call.key()));
  const std::optional<size_t> index =
      list != nullptr ? resolve_index(TRY(call.args.next_integer()), list->size()) : std::nullopt;
  if (!index) return call.reply.null();
  reply_range(*list, {*index, *index + 1}, false, call.reply);
  return {};
}

Status lset(Call& call) {
  List* list = TRY(call.db.edit<List>(call.key(), "lset"));
  if (list == nullptr) return kNoSuchKey;
  const std::optional<size_t> index = resolve_index(TRY(call.args.next_integer()), list->size());
  if (!index) return Error{"index out of range"};
  list->erase({*index, *index + 1});
  list->insert(*index, call.args.take(), call.limits());
  return call.reply.ok();
}

Status lrange(Call& call) {
  const int64_t start = TRY(call.args.next_integer());
  const int64_t stop = TRY(call.args.next_integer());
  const List* list = TRY(find_or_empty<List>(call, call.key()));
  const IndexRange range = resolve_range(start, stop, list->size());
  TRY(offload_if_many(call, *list, range.size()));
  call.reply.array(range.size());
  reply_range(*list, range, false, call.reply);
  return {};
}

Status ltrim(Call& call) {
  const int64_t start = TRY(call.args.next_integer());
  const int64_t stop = TRY(call.args.next_integer());
  if (List* list = TRY(call.db.edit<List>(call.key(), "ltrim"))) {
    const IndexRange kept = resolve_range(start, stop, list->size());
    list->erase({kept.end, list->size()});
    list->erase({0, kept.begin});
  }
  return call.reply.ok();
}

Status lrem(Call& call) {
  const int64_t count = TRY(call.args.next_integer());
  if (count == INT64_MIN) return kOutOfSymmetricRange;
  List* list = TRY(call.db.edit_or_create<List>(call.key(), "lrem"));
  const size_t removed = list->remove(call.args.take(), count == 0 ? SIZE_MAX : std::abs(count),
                                      count < 0, call.limits());
  if (removed == 0) call.db.unchanged();
  return call.reply.integer(removed);
}

Status linsert(Call& call) {
  const bool after = call.args.accept("AFTER");
  if (!after && !call.args.accept("BEFORE")) return kSyntaxError;
  const List* list = TRY(call.db.find<List>(call.key()));
  if (list == nullptr) return call.reply.integer(0);
  size_t index = 0;
  list->for_each({0, list->size()}, false,
                 [&](std::string_view element) { return element != call.args[3] && ++index != 0; });
  if (index == list->size()) return call.reply.integer(-1);
  TRY(call.db.edit<List>(call.key(), "linsert"))
      ->insert(index + after, call.args[4], call.limits());
  return call.reply.integer(list->size());
}

struct Search {
  int64_t rank = 1;
  std::optional<size_t> count;
  size_t most_compared = 0;
};

Result<Search> parse_search(Args& args) {
  Search search;
  while (args.left() > 1) {
    if (args.accept("RANK")) {
      search.rank = TRY(args.next_integer());
      if (search.rank == INT64_MIN) return kOutOfSymmetricRange;
      if (search.rank == 0) {
        return Error{
            "RANK can't be zero: use 1 to start from the first match, 2 from the second ... or use "
            "negative to start from the end of the list"};
      }
    } else if (args.accept("COUNT")) {
      search.count = TRY(args.next_integer(0, INT64_MAX, {"COUNT can't be negative"}));
    } else if (args.accept("MAXLEN")) {
      search.most_compared = TRY(args.next_integer(0, INT64_MAX, {"MAXLEN can't be negative"}));
    } else {
      return kSyntaxError;
    }
  }
  TRY(args.expect_done());
  return search;
}

Status lpos(Call& call) {
  const std::string_view wanted = call.args.take();
  const Search search = TRY(parse_search(call.args));
  const List* list = TRY(find_or_empty<List>(call, call.key()));
  const End end{search.rank > 0};
  const size_t start = call.reply.position();
  size_t compared = 0;
  size_t replied = 0;
  int64_t unskipped = std::abs(search.rank) - 1;
  list->for_each(outermost(*list, end, search.most_compared == 0 ? SIZE_MAX : search.most_compared),
                 end == kRight, [&](std::string_view element) {
                   ++compared;
                   if (element != wanted || unskipped-- > 0) return true;
                   call.reply.integer(end == kLeft ? compared - 1 : list->size() - compared);
                   return ++replied != search.count.value_or(1);
                 });
  if (search.count) return call.reply.insert(start, &Reply::array, replied);
  return replied == 0 ? call.reply.null() : Status();
}

constexpr Command kCommands[] = {
    {.name = "lpush",
     .arity = -3,
     .flags = kWrite | kGrows | kFast,
     .keys = kFirstKey,
     .use = {kInsert},
     .run = push<kLeft>,
     .syntax = "key element [element ...]",
     .summary = "Adds elements at the front."},
    {.name = "rpush",
     .arity = -3,
     .flags = kWrite | kGrows | kFast,
     .keys = kFirstKey,
     .use = {kInsert},
     .run = push<kRight>,
     .syntax = "key element [element ...]",
     .summary = "Adds elements at the back."},
    {.name = "lpushx",
     .arity = -3,
     .flags = kWrite | kGrows | kFast,
     .keys = kFirstKey,
     .use = {kInsert},
     .run = push_if_exists<kLeft>,
     .syntax = "key element [element ...]",
     .summary = "Adds elements at the front of a list that exists."},
    {.name = "rpushx",
     .arity = -3,
     .flags = kWrite | kGrows | kFast,
     .keys = kFirstKey,
     .use = {kInsert},
     .run = push_if_exists<kRight>,
     .syntax = "key element [element ...]",
     .summary = "Adds elements at the back of a list that exists."},
    {.name = "lpop",
     .arity = -2,
     .flags = kWrite | kFast,
     .keys = kFirstKey,
     .use = {kAccess | kDelete},
     .run = pop<kLeft>,
     .syntax = "key [count]",
     .summary = "Removes and returns the first elements."},
    {.name = "rpop",
     .arity = -2,
     .flags = kWrite | kFast,
     .keys = kFirstKey,
     .use = {kAccess | kDelete},
     .run = pop<kRight>,
     .syntax = "key [count]",
     .summary = "Removes and returns the last elements."},
    {.name = "blpop",
     .arity = -3,
     .flags = kWrite | kBlocking,
     .keys = kAllButLast,
     .use = {kAccess | kDelete},
     .run = blocking_pop<kLeft>,
     .syntax = "key [key ...] timeout",
     .summary = "Pops the first element of any of the lists, or waits for one."},
    {.name = "brpop",
     .arity = -3,
     .flags = kWrite | kBlocking,
     .keys = kAllButLast,
     .use = {kAccess | kDelete},
     .run = blocking_pop<kRight>,
     .syntax = "key [key ...] timeout",
     .summary = "Pops the last element of any of the lists, or waits for one."},
    {.name = "lmpop",
     .arity = -4,
     .flags = kWrite,
     .keys = {.count_at = 1},
     .use = {kAccess | kDelete},
     .run = multi_pop,
     .syntax = "numkeys key [key ...] <LEFT | RIGHT> [COUNT count]",
     .summary = "Pops elements from the first of the lists that exists."},
    {.name = "blmpop",
     .arity = -5,
     .flags = kWrite | kBlocking,
     .keys = {.count_at = 2},
     .use = {kAccess | kDelete},
     .run = multi_pop,
     .syntax = "timeout numkeys key [key ...] <LEFT | RIGHT> [COUNT count]",
     .summary = "Pops as LMPOP does, or waits until it can."},
    {.name = "lmove",
     .arity = 5,
     .flags = kWrite | kGrows,
     .keys = kTwoKeys,
     .use = {kAccess | kDelete, kInsert},
     .run = lmove,
     .syntax = "source destination <LEFT | RIGHT> <LEFT | RIGHT>",
     .summary = "Moves an element from an end of one list to an end of another."},
    {.name = "blmove",
     .arity = 6,
     .flags = kWrite | kGrows | kBlocking,
     .keys = kTwoKeys,
     .use = {kAccess | kDelete, kInsert},
     .run = lmove,
     .syntax = "source destination <LEFT | RIGHT> <LEFT | RIGHT> timeout",
     .summary = "Moves as LMOVE does, or waits until it can."},
    {.name = "rpoplpush",
     .arity = 3,
     .flags = kWrite | kGrows,
     .keys = kTwoKeys,
     .use = {kAccess | kDelete, kInsert},
     .run = rpoplpush,
     .syntax = "source destination",
     .summary = "Moves the last element of one list to the front of another."},
    {.name = "brpoplpush",
     .arity = 4,
     .flags = kWrite | kGrows | kBlocking,
     .keys = kTwoKeys,
     .use = {kAccess | kDelete, kInsert},
     .run = rpoplpush,
     .syntax = "source destination timeout",
     .summary = "Moves as RPOPLPUSH does, or waits until it can."},
    {.name = "llen",
     .arity = 2,
     .flags = kRead | kFast,
     .keys = kFirstKey,
     .use = {kInspect},
     .run = reply_size<List>,
     .syntax = "key",
     .summary = "Counts the elements."},
    {.name = "lindex",
     .arity = 3,
     .flags = kRead,
     .keys = kFirstKey,
     .run = lindex,
     .syntax = "key index",
     .summary = "Returns the element at an index."},
    {.name = "lset",
     .arity = 4,
     .flags = kWrite | kGrows,
     .keys = kFirstKey,
     .use = {kUpdate},
     .run = lset,
     .syntax = "key index element",
     .summary = "Replaces the element at an index."},
    {.name = "lrange",
     .arity = 4,
     .flags = kRead,
     .keys = kFirstKey,
     .run = lrange,
     .syntax = "key start stop",
     .summary = "Returns a range of elements."},
    {.name = "ltrim",
     .arity = 4,
     .flags = kWrite,
     .keys = kFirstKey,
     .use = {kDelete},
     .run = ltrim,
     .syntax = "key start stop",
     .summary = "Keeps only a range of elements."},
    {.name = "lrem",
     .arity = 4,
     .flags = kWrite,
     .keys = kFirstKey,
     .use = {kDelete},
     .run = lrem,
     .syntax = "key count element",
     .summary = "Removes equal elements: all, or some from the front or (if negative) the back."},
    {.name = "linsert",
     .arity = 5,
     .flags = kWrite | kGrows,
     .keys = kFirstKey,
     .use = {kInsert},
     .run = linsert,
     .syntax = "key <BEFORE | AFTER> pivot element",
     .summary = "Adds an element beside another."},
    {.name = "lpos",
     .arity = -3,
     .flags = kRead,
     .keys = kFirstKey,
     .run = lpos,
     .syntax = "key element [RANK rank] [COUNT count] [MAXLEN length]",
     .summary = "Finds the indexes of equal elements."},
};

}  // namespace

Family list_commands() { return {"list", kCommands}; }

}  // namespace roarkv
