#pragma once

#include <algorithm>
#include <string>
#include <unordered_set>

#include "server/command/call.h"
#include "server/commands/shared/member_prefetch.h"
#include "server/commands/shared/scan.h"

// What the commands of hashes, lists, sets and sorted sets have in common.
namespace roarkv {

constexpr Error kOutOfSymmetricRange{
    "value is out of range, value must between -9223372036854775807 and 9223372036854775807"};

// Never null: a missing key is an empty collection.
template <Value T>
Result<const T*> find_or_empty(Call& call, std::string_view key) {
  static const T kEmpty;
  const T* value = TRY(call.db.find<T>(key));
  return value != nullptr ? value : &kEmpty;
}

template <Value T>
Status reply_size(Call& call) {
  return call.reply.integer(TRY(find_or_empty<T>(call, call.key()))->size());
}

// Removes the members that the arguments name, and replies how many there were.
template <Value T>
Status erase_members(Call& call, std::string_view event) {
  T* collection = TRY(call.db.edit<T>(call.key(), event));
  if (collection == nullptr) return call.reply.integer(0);
  int64_t erased = 0;
  for_each_named(*collection, call.args.rest(),
                 [&](std::string_view member) { erased += collection->erase(member); });
  if (erased == 0) call.db.unchanged();
  return call.reply.integer(erased);
}

// Replies with a page. `add_rest` gets the page, and whatever a member has beside its name.
template <Value T>
Status scan_members(Call& call, FunctionRef<Result<bool>()> other_option, const auto& add_rest) {
  const uint64_t cursor = TRY(parse_cursor(call.args.take()));
  const T* collection = TRY(call.db.find<T>(call.key()));
  ScanReply page;
  if (collection == nullptr) return page.send(call.reply, 0);
  const ScanOptions options = TRY(ScanOptions::parse(call.args, other_option));
  const uint64_t next =
      collection->scan(cursor, options.count, [&](std::string_view name, auto... rest) {
        if (!options.matches(name)) return;
        page.add(name);
        add_rest(page, rest...);
      });
  return page.send(call.reply, next);
}

// Visits `count` distinct members, or all if there are fewer. Every choice is equally likely.
void sample_distinct(const auto& collection, size_t count, Random& random, const auto& visit) {
  size_t left = collection.size();
  if (collection.is_packed() || count > left / 4) {
    return collection.for_each([&](auto... member) {
      if (random.below(left--) >= count) return;
      visit(member...);
      --count;
    });
  }
  for (std::unordered_set<std::string> seen; seen.size() < count;) {
    collection.pick(random, [&](std::string_view name, auto... rest) {
      if (seen.emplace(name).second) visit(name, rest...);
    });
  }
}

constexpr size_t kSampledReplies = 1000;

// Estimates from a sample how long `count` random replies would be, so that too many are refused
// before they take any memory.
inline Status prepare_repeated_reply(Call& call, size_t count, FunctionRef<void()> reply_any) {
  const size_t start = call.reply.position();
  size_t sampled = 0;
  size_t bytes = 0;
  for (; sampled < std::min(count / 16, kSampledReplies) && bytes < kManyBytes; ++sampled) {
    reply_any();
    bytes += call.reply.position() - start;
    call.reply.rewind(start);
  }
  const uint64_t estimate = std::min<uint64_t>(count, UINT32_MAX) * (bytes / sampled);
  TRY(call.check_reply_size(estimate));
  return offload_if_long(call, count, estimate);
}

// `key [count [word]]`: a member at random, or `count` distinct ones, or -`count` that may repeat.
// With the word, `reply_rest` adds what each has beside its name.
template <Value T>
Status reply_random_members(Call& call, std::string_view word, const auto& reply_rest) {
  Reply& reply = call.reply;
  const bool counted = !call.args.done();
  const int64_t count = counted ? TRY(call.args.next_integer()) : 1;
  if (count == INT64_MIN) return kOutOfSymmetricRange;
  const bool paired = !word.empty() && call.args.accept(word);
  TRY(call.args.expect_done());
  if (paired && std::abs(count) > INT64_MAX / 2) return Error{"value is out of range"};

  const T* collection = TRY(call.db.find<T>(call.key()));
  if (collection == nullptr) return counted ? reply.array(0) : reply.null();
  const size_t size = count < 0 ? -count : std::min<size_t>(count, collection->size());
  const auto reply_member = [&](std::string_view name, auto... rest) {
    if (paired && reply.resp3()) reply.array(2);
    reply.bulk(name);
    if (paired) reply_rest(rest...);
  };
  const auto reply_any = [&] { collection->pick(call.random(), reply_member); };
  if (count > 1) {
    TRY(offload_if_many(call, *collection, size));
  } else if (size > kSampledReplies) {
    TRY(prepare_repeated_reply(call, size, reply_any));
  }
  const size_t start = reply.position();
  if (counted) reply.array(paired && !reply.resp3() ? 2 * size : size);
  if (count > 1) return sample_distinct(*collection, size, call.random(), reply_member), Status();
  for (size_t left = size; left > 0; --left) {
    TRY(call.check_reply_size(reply.position() - start));
    reply_any();
  }
  return {};
}

// Offloads a command that combines sets or sorted sets, if it would go through many members.
template <typename T>
Status offload_if_many_in(Call& call, std::span<T> sets) {
  size_t members = 0;
  size_t bytes = 0;
  for (const auto& set : sets) members += set->size(), bytes += set->memory_usage();
  return offload_if_long(call, members, bytes);
}

// The rest of SINTERCARD's arguments.
inline Result<int64_t> parse_count_limit(Args& args) {
  int64_t limit = 0;
  while (args.left() > 1 && args.accept("LIMIT"))
    limit = TRY(args.next_integer(0, INT64_MAX, {"LIMIT can't be negative"}));
  TRY(args.expect_done());
  return limit == 0 ? INT64_MAX : limit;
}

template <typename T>
Result<int64_t> count_intersection(Call& call, std::vector<const T*> sets, int64_t limit) {
  std::ranges::sort(sets, {}, &T::size);
  constexpr size_t kPerStep = 16;
  int64_t count = 0;
  uint64_t cursor = 0;
  size_t steps = 0;
  do {
    // With a limit, the cost is unknown in advance, so offload once enough steps have been taken.
    if (++steps == kManyElements / kPerStep) TRY(call.offload(0));
    cursor = sets.front()->scan(cursor, kPerStep, [&](std::string_view member, auto...) {
      count += std::all_of(sets.begin() + 1, sets.end(),
                           [&](const T* set) { return set->contains(member); });
    });
  } while (cursor != 0 && count < limit);
  return std::min(count, limit);
}

// The count of LPOP, SPOP and ZPOPMIN.
inline Result<std::optional<size_t>> parse_pop_count(Args& args) {
  if (args.done()) return std::nullopt;
  return static_cast<size_t>(TRY(args.next_integer(0, INT64_MAX, kNotPositive)));
}

}  // namespace roarkv
