#pragma once

#include <memory>
#include <optional>

#include "core/base/function_ref.h"
#include "core/types/stream_block.h"
#include "core/types/stream_index.h"
#include "core/types/value.h"

namespace roarkv {

class ConsumerGroup;
class ConsumerGroups;
class IdempotencyWindow;

// Entries in the order of their ids, in packed blocks, and the groups that consume them. Finding
// or removing an entry takes O(log n) and one pass over a block; the counters take O(1).
class Stream {
 public:
  static constexpr Type kType = Type::kStream;
  static constexpr bool kSharesOnClone = true;  // Clones share the blocks, but not the groups.
  static constexpr bool kStaysWhenEmpty = true;

  // What the stream remembers of entries that it may no longer hold.
  struct History {
    StreamId last_id;         // No entry's is higher.
    StreamId max_deleted_id;  // Trimming does not count.
    uint64_t entries_added = 0;
  };

  // What removing an entry means for the groups that have yet to acknowledge it.
  enum class References : uint8_t {
    kKeep,     // It stays pending.
    kDelete,   // It is no longer pending.
    kRespect,  // It is not removed.
  };

  // Which of the oldest entries to remove.
  struct Trim {
    size_t max_length = SIZE_MAX;
    StreamId min_id;
    bool approximate = false;       // With kKeep, stop short rather than cut into a block.
    size_t max_removed = SIZE_MAX;  // If approximate. Stops before a block that could exceed it.
    References references = References::kKeep;
  };

  // Returns whether to go on. It may change the groups, but not the entries.
  using Visitor = FunctionRef<bool(const StreamEntry&)>;

  Stream();
  Stream(Stream&& other) noexcept;
  Stream& operator=(Stream&& other) noexcept;
  ~Stream();

  Stream clone() const;
  bool empty() const { return size_ == 0; }
  std::string_view encoding() const { return "stream"; }
  size_t memory_usage() const;

  // --- Entries.

  size_t size() const { return size_; }
  const StreamIndex<StreamBlock>& blocks() const { return blocks_; }

  // Of the entries that it holds; 0-0 if there are none.
  StreamId oldest_id() const { return empty() ? StreamId() : blocks_.front().first_id(); }
  StreamId newest_id() const { return empty() ? StreamId() : blocks_.back().last_id(); }

  const History& history() const { return history_; }
  void set_history(const History& history);  // Its last id must be at least newest_id().

  std::optional<StreamEntry> find(StreamId id) const;

  // The ranges include both ends.
  void for_each(StreamId first, StreamId last, Visitor visit) const;
  void for_each_reversed(StreamId first, StreamId last, Visitor visit) const;

  // Takes an id above history().last_id, and fields within StreamBlock::kMaxEntrySize.
  void append(StreamId id, StreamFields fields, const PackingLimits& limits);
  bool erase(StreamId id);
  size_t trim(const Trim& rule);  // Returns how many entries went.

  // --- Groups: see consumer_group.h.

  const ConsumerGroups& groups() const;
  const ConsumerGroup* find_group(std::string_view name) const;
  ConsumerGroup* find_group(std::string_view name);
  ConsumerGroup* add_group(std::string_view name);  // Null if the name is taken.
  bool remove_group(std::string_view name);

  // Whether some group has yet to read or to acknowledge this id.
  bool is_referenced(StreamId id) const;
  bool delete_references(StreamId id);  // False if it was pending in no group.

  // Deletions can make these two unknown.
  std::optional<uint64_t> count_added_up_to(StreamId id) const;
  std::optional<uint64_t> lag(const ConsumerGroup& group) const;  // Entries yet to be delivered.

  // Moves the group on to `id`, the next entry after its last delivered one.
  void advance(ConsumerGroup& group, StreamId id) const;

  // --- Idempotent appends. There is no window until one is set.

  const IdempotencyWindow* window() const;
  IdempotencyWindow* window();
  void set_window(std::unique_ptr<IdempotencyWindow> window);

  // Of the window's messages. Forgetting them is not a change that anybody is told of.
  Time next_expiry() const;
  size_t forget_messages(Time now, size_t most);

  void check() const;  // Aborts if an invariant is broken. O(n).

 private:
  using BlockIterator = StreamIndex<StreamBlock>::Iterator;

  struct Extras;

  Extras& extras();
  void add_block(StreamBlock block);
  void erase_in_block(BlockIterator at, size_t first, size_t count);
  size_t trim_with_references(const Trim& rule);
  bool has_deletions_from(StreamId id) const;

  StreamIndex<StreamBlock> blocks_;
  size_t size_ = 0;
  size_t block_bytes_ = 0;
  History history_;
  std::unique_ptr<Extras> extras_;  // Null while there is no group and no window.
};

}  // namespace roarkv
