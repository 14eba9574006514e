#pragma once

#include "core/roaring/evaluator.h"

namespace roarkv {

// For a thread that goes through a set's chunks in ascending order. When it would wait for the
// disk, this starts reading what the chunk at hand and those after it will need.
class ChunkReadAhead {
 public:
  using ListExtents = FunctionRef<void(uint64_t key, Extents& extents)>;

  // `evaluator` is the thread's own, and is only copied. `key` follows the chunk at hand.
  ChunkReadAhead(const Evaluator& evaluator, Evaluator::NodeId set, const uint64_t& key,
                 ListExtents list_extents)
      : read_ahead_([=, this, &evaluator, &key] {
          return list_needs(evaluator.restarted(), set, key, list_extents);
        }) {}

 private:
  // No more than this, since the system may have room to cache little else.
  static constexpr size_t kMostBytes = 32 << 20;
  static constexpr size_t kMostChunks = 4096;

  Extents list_needs(Evaluator ahead, Evaluator::NodeId set, uint64_t key,
                     ListExtents list_extents) {
    Extents extents;
    if (key < unlisted_key_) return extents;
    for (size_t chunks = 0, bytes = 0;
         key != Evaluator::kEnd && chunks < kMostChunks && bytes < kMostBytes; ++chunks) {
      const size_t counted = extents.size();
      list_extents(key, extents);
      for (const Extent extent : std::span(extents).subspan(counted)) bytes += extent.size;
      key = ahead.next(set, key + 1);
    }
    unlisted_key_ = key;
    return extents;
  }

  uint64_t unlisted_key_ = 0;
  ReadAhead read_ahead_;
};

}  // namespace roarkv
