#include "core/keyspace/key_count.h"

#include <algorithm>
#include <utility>

namespace roarkv {
namespace {

std::atomic<size_t> tallies_made = 0;

}  // namespace

uint64_t KeyCount::sum(std::atomic<uint64_t> Part::* figure) const {
  uint64_t total = 0;
  for (const Part& part : parts_) total += (part.*figure).load(std::memory_order_acquire);
  return total;
}

// Removals are read first, so that none is counted without the addition that it undoes. If keys go
// during every try, the result may still include those that went during the last.
size_t KeyCount::get() const {
  constexpr int kMostTries = 16;
  uint64_t removed = sum(&Part::removed);
  for (int tries = 1;; ++tries) {
    const uint64_t added = sum(&Part::added);
    const uint64_t removed_since = sum(&Part::removed) - removed;
    if (removed_since == 0 || tries == kMostTries) return added - removed;
    removed += removed_since;
  }
}

KeyTally::KeyTally() : part_(tallies_made++ % KeyCount::kParts) {}

void KeyTally::turn_to(KeyCount& count) {
  if (latest_.count == nullptr) {
    latest_.count = &count;
  } else if (const auto known = std::ranges::find(others_, &count, &Change::count);
             known != others_.end()) {
    std::swap(*known, latest_);
  } else {
    others_.push_back(std::exchange(latest_, {&count}));
  }
}

void KeyTally::publish_all() {
  publish(std::exchange(latest_, {}));
  for (const Change& change : others_) publish(change);
  others_.clear();
}

void KeyTally::publish(const Change& change) const {
  KeyCount::Part& part = change.count->parts_[part_];
  if (change.keys > 0) part.added.fetch_add(change.keys, std::memory_order_release);
  if (change.keys < 0) part.removed.fetch_add(-change.keys, std::memory_order_release);
}

}  // namespace roarkv
