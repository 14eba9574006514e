#pragma once

#include <span>

#include "core/base/random.h"
#include "core/types/record_block.h"
#include "core/types/segmented_vector.h"

namespace roarkv {

// How many members are worth loading ahead of their use.
constexpr size_t kPrefetchedMembers = 64;

// A hash table whose buckets are blocks of records, so a short record costs about four bytes beside
// its own. It uses linear hashing: an insertion splits one block at most, and a removal joins two,
// so no call stalls and memory follows the size both ways.
//
// `hash` is hash_bytes(key). Views last until the next change, and must not be passed to one,
// unless their record is in a box. Not thread-safe.
class BlockTable {
 public:
  using Visitor = FunctionRef<void(const Record&)>;

  // A record in a box stays where it is as long as its value keeps its size.
  enum class Boxing : bool { kIfLong, kAlways };

  struct Stored {
    const RecordBox* box;  // Or null.
    bool added;
  };

  size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }
  size_t memory_usage() const { return blocks_.memory_usage() + block_bytes_ + box_bytes_; }

  std::optional<Record> find(std::string_view key) const;
  std::optional<Record> find(std::string_view key, uint64_t hash) const;

  Stored put(std::string_view key, std::string_view value, uint64_t hash,
             Boxing boxing = Boxing::kIfLong);
  bool erase(std::string_view key, uint64_t hash);

  void for_each(const auto& visit) const {
    constexpr size_t kAhead = 4;
    for (size_t index = 0; index < blocks_.size(); ++index) {
      if (index + kAhead < blocks_.size()) blocks_[index + kAhead].prefetch_bytes();
      blocks_[index].for_each(visit);
    }
  }

  // Visits at least `count` records, if there are that many left, and returns the next cursor. A
  // scan from 0 back to 0 meets every record that was there throughout exactly once, however the
  // table changed between calls.
  uint64_t scan(uint64_t cursor, size_t count, Visitor visit) const;

  // A scan goes through the hashes in the order of their reversed bits.
  static bool has_passed(uint64_t cursor, uint64_t hash) {
    const uint64_t differing = hash ^ cursor;
    return (cursor & differing & -differing) != 0;
  }

  // Every record is equally likely. The table must not be empty.
  Record pick(Random& random) const;

  // Starts loading what finding or changing the first kPrefetchedMembers of these keys will read.
  void prefetch_for(std::span<const std::string_view> keys) const;

  void check_invariants() const;

 private:
  // The low bits that choose the hash's block. A block that has been split uses one more.
  uint64_t mask_of(uint64_t hash) const;
  size_t index_of(uint64_t hash) const { return hash & mask_of(hash); }

  // The only way that a block changes, which keeps the totals right.
  void edit(RecordBlock& block, const auto& change);
  void remove(RecordBlock& block, RecordBlock::Position at);
  void split_block();
  void join_blocks();
  void tighten_longest();

  SegmentedVector<RecordBlock> blocks_;
  size_t size_ = 0;
  size_t block_bytes_ = 0;
  size_t box_bytes_ = 0;

  // No block has more records than `longest_`. Each change measures one block, in turn, and at the
  // end of such a round the bound comes down to the most that was seen in it.
  uint32_t longest_ = 0;
  uint32_t longest_of_round_ = 0;
  size_t measured_ = 0;
};

}  // namespace roarkv
