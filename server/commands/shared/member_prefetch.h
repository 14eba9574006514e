#pragma once

#include <algorithm>
#include <span>

#include "core/types/block_table.h"
#include "server/command/call.h"

// A member of a large collection is seldom in the processor's cache. These start loading several at
// once, whether a pipeline names them or one request does.
namespace roarkv {

bool is_worth_prefetching(const Value auto& collection) {
  constexpr size_t kProbablyCached = 256 << 10;
  return collection.memory_usage() >= kProbablyCached;
}

// For the row of a command that names a member right after its key.
template <Value T>
void prefetch_first_members(const Entry& entry, std::span<const Argv> requests) {
  if (entry.type() != T::kType || !is_worth_prefetching(entry.as<T>())) return;
  std::string_view members[kPrefetchedMembers];
  const size_t count = std::min(requests.size(), kPrefetchedMembers);
  for (size_t i = 0; i < count; ++i) members[i] = requests[i][2];
  entry.as<T>().prefetch_members({members, count});
}

// Visits `words` kStride at a time. The first of each group names a member.
template <size_t kStride = 1>
void for_each_named(const Value auto& collection, Argv words, const auto& visit) {
  constexpr size_t kWordsAtOnce = kStride * kPrefetchedMembers;
  for (size_t at = 0; at < words.size(); at += kStride) {
    if (at % kWordsAtOnce == 0 && at + kStride < words.size() && is_worth_prefetching(collection)) {
      std::string_view members[kPrefetchedMembers];
      const size_t count = std::min(words.size() - at, kWordsAtOnce) / kStride;
      for (size_t i = 0; i < count; ++i) members[i] = words[at + i * kStride];
      collection.prefetch_members({members, count});
    }
    if constexpr (kStride == 1) {
      visit(words[at]);
    } else {
      visit(words[at], words[at + 1]);
    }
  }
}

}  // namespace roarkv
