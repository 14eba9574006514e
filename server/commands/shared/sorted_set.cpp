#include "server/commands/shared/sorted_set.h"

#include <cmath>

namespace roarkv {
namespace {

// A command of Redis's that writes -0 into a packed set writes 0. One that is in a file stays.
void drop_sign_if_packed(SortedSet& set, std::string_view member, const PackingLimits& limits) {
  if (set.is_packed()) set.put(member, 0, limits);
}

}  // namespace

void reply_range(const SortedSet& set, IndexRange ranks, bool reverse, bool with_scores,
                 Reply& reply) {
  const bool nested = with_scores && reply.resp3();
  reply.array(with_scores && !nested ? 2 * ranks.size() : ranks.size());
  set.for_each(ranks, reverse, [&](std::string_view member, double score) {
    if (nested) reply.array(2);
    reply.bulk(member);
    if (with_scores) reply.real(score);
  });
}

Status store_sorted_set(Call& call, std::string_view key, SortedSet set, std::string_view event) {
  std::vector<std::string> signed_zeros;
  if (set.is_packed()) {
    set.for_each([&](std::string_view member, double score) {
      if (is_negative_zero(score)) signed_zeros.emplace_back(member);
    });
  }
  for (const std::string& member : signed_zeros) drop_sign_if_packed(set, member, call.limits());
  call.reply.integer(set.size());
  call.db.store(key, std::move(set), event);
  return {};
}

Status ScoreUpdate::apply(Call& call, std::string_view event) const {
  SortedSet* set = TRY(call.db.edit_or_create<SortedSet>(call.key(), event));
  int64_t added = 0;
  int64_t changed = 0;
  std::optional<double> accepted;
  for (size_t at = 0; at < members.size(); ++at) {
    if (at % kPrefetchedMembers == 0 && at + 1 < members.size() && is_worth_prefetching(*set))
      set->prefetch_puts(std::span(members).subspan(at));
    auto [member, score] = members[at];
    const std::optional<double> old = set->score(member);
    if (old ? only_new : only_existing) continue;
    if (old && increment) score += *old;
    if (std::isnan(score)) return Error{"resulting score is not a number (NaN)"};
    if (old && ((only_greater && score <= *old) || (only_less && score >= *old))) continue;
    accepted = score;
    if (old == score) continue;
    added += set->put(member, score, call.limits());
    // Redis unpacks a set before it adds more members than would fit.
    if (is_negative_zero(score) && std::ssize(members) <= call.limits().zset_max_listpack_entries)
      drop_sign_if_packed(*set, member, call.limits());
    ++changed;
  }
  if (changed == 0) call.db.unchanged();
  if (increment) return accepted ? call.reply.real(*accepted) : call.reply.null();
  return call.reply.integer(count_changed ? changed : added);
}

}  // namespace roarkv
