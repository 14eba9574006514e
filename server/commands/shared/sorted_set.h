#pragma once

#include "core/types/sorted_set.h"
#include "server/commands/shared/collection.h"

// What the commands of sorted sets and of places have in common.
namespace roarkv {

// RESP3 pairs each member with its score, where RESP2 has one flat array.
void reply_range(const SortedSet& set, IndexRange ranks, bool reverse, bool with_scores,
                 Reply& reply);

// Replaces whatever the key holds, and replies with the size.
Status store_sorted_set(Call& call, std::string_view key, SortedSet set, std::string_view event);

// ZADD, once its arguments are read.
struct ScoreUpdate {
  Status apply(Call& call, std::string_view event) const;

  bool only_new = false;
  bool only_existing = false;
  bool only_greater = false;
  bool only_less = false;
  bool count_changed = false;
  bool increment = false;
  std::vector<SortedSet::Scored> members;
};

}  // namespace roarkv
