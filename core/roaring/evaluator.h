#pragma once

#include <map>
#include <set>
#include <span>
#include <vector>

#include "core/roaring/expression.h"
#include "core/roaring/integer_index.h"
#include "core/roaring/part.h"
#include "core/roaring/string_ref.h"

namespace roarkv {

// What a key contributes to an expression. It owns nothing; by default it is empty.
struct Operand {
  size_t chunk_count() const {
    return bitmap != nullptr ? bitmap->chunk_count()
                             : (bits.size() + kChunkBytes - 1) / kChunkBytes;
  }

  const Bitmap* bitmap = nullptr;  // For an integer index, the ids that have a value.
  const IntegerIndex* index = nullptr;
  StringRef bits;  // A Redis string bitmap.
};

// Supplies sets that are worked out a chunk at a time, such as the rows of a table that did
// something. An expression that has them is only evaluated in ascending order.
class TermSource {
 public:
  virtual ~TermSource() = default;

  // A set that holds all of the term's ids, by which chunks are skipped.
  virtual const Bitmap& superset(size_t term) = 0;
  virtual Part compute(size_t term, uint64_t key) = 0;
};

// Works out an expression one chunk at a time, for one thread. A position is a chunk's key, or its
// distance from the last key when descending. Going through them in order is fastest.
class Evaluator {
 public:
  using NodeId = Expression::NodeId;
  static constexpr uint64_t kEnd = kLastKey + 1;

  Evaluator(const Expression& expression, std::span<const Operand> operands,
            bool descending = false)
      : expression_(expression),
        operands_(operands),
        descending_(descending),
        cursors_(expression.size()) {}
  Evaluator(const Expression& expression, TermSource& terms) : Evaluator(expression, {}) {
    terms_ = &terms;
  }

  // Another for the same expression, which has not gone anywhere yet.
  Evaluator restarted() const {
    return terms_ != nullptr ? Evaluator(expression_, *terms_)
                             : Evaluator(expression_, operands_, descending_);
  }

  // Turns a position into a key, or a key into a position.
  uint64_t flip(uint64_t place) const { return descending_ ? kLastKey - place : place; }

  // The node has no ids from `position` up to the one that this returns, which may be kEnd.
  uint64_t next(NodeId node, uint64_t position) {
    Cursor& cursor = cursors_[node];
    if (position < cursor.from || position > cursor.found) {
      cursor.found = position == kEnd          ? kEnd
                     : node < operands_.size() ? search_operand(node, position)
                                               : search(node, position);
      cursor.from = position;
    }
    return cursor.found;
  }

  // Valid until the next call with another position.
  [[gnu::always_inline]] Part evaluate(NodeId node, uint64_t position) {
    if (next(node, position) != position) return {};
    const Chunk* chunk = cursors_[node].chunk;
    return chunk != nullptr ? Part(chunk) : compute(node, position);
  }

 private:
  using Node = Expression::Node;

  // The last answer of next().
  struct Cursor {
    uint64_t from = 1;
    uint64_t found = 0;
    const Chunk* chunk = nullptr;         // Only of an operand that is a bitmap.
    const Chunk* last_of_page = nullptr;  // Of `chunk`, when ascending.
    uint64_t intersected = 0;             // The position at which a kAnd was last computed.
    uint16_t edges[2] = {};
    uint8_t short_searches = 0;
  };

  // For a node that counts its children: where each child's next ids are, so that a chunk costs
  // only as much as the children that have ids in it.
  struct Frontier {
    uint64_t position = UINT64_MAX;
    std::set<std::pair<uint64_t, uint32_t>> starts;  // With the child's index.
  };

  Frontier& frontier_at(NodeId id, uint64_t position);
  uint64_t search(NodeId id, uint64_t position);
  uint64_t search_operand(NodeId id, uint64_t position);
  uint64_t search_common(NodeId id, uint64_t position);
  uint64_t search_keys(uint64_t first, uint64_t last, uint64_t position) const;
  uint64_t search_children(NodeId id, uint64_t position);

  Part compute(NodeId id, uint64_t position);
  Part intersect(NodeId id, uint64_t position);
  void gather(const Node& node, uint64_t position, Fold& fold);
  Part count_children(NodeId id, uint64_t position);
  Part find_streaks(NodeId id, uint64_t position);

  const Expression& expression_;
  std::span<const Operand> operands_;
  TermSource* terms_ = nullptr;
  bool descending_;
  std::vector<Cursor> cursors_;
  std::map<NodeId, Frontier> frontiers_;
};

// The ids of one chunk whose value is from `low` to `high`.
Part ids_between(const IntegerIndex& index, uint64_t key, int64_t low, int64_t high);

}  // namespace roarkv
