#include "core/roaring/evaluator.h"

#include <algorithm>

#include "core/roaring/slices.h"

namespace roarkv {

using enum Expression::Kind;

uint64_t Evaluator::search(NodeId id, uint64_t position) {
  const Node& node = expression_[id];
  switch (node.kind) {
    case kTerm: {
      const Bitmap& superset = terms_->superset(node.low);
      const Bitmap::Iterator chunk = superset.lower_bound(position);
      return chunk == superset.end() ? kEnd : chunk->key();
    }
    case kRange:
      return node.low > node.high ? kEnd
                                  : search_keys(key_of(node.low), key_of(node.high), position);
    case kAnd:
      return search_common(id, position);
    case kCounted:
    case kStreak:
      return search_children(id, position);
    default:
      uint64_t first = kEnd;
      for (const NodeId child : node.children) first = std::min(first, next(child, position));
      return first;
  }
}

uint64_t Evaluator::search_operand(NodeId id, uint64_t position) {
  Cursor& cursor = cursors_[id];
  if (cursor.chunk != cursor.last_of_page && cursor.chunk->key() < position &&
      position <= cursor.chunk[1].key())
    return (++cursor.chunk)->key();
  const Operand& operand = operands_[id];
  if (operand.bitmap == nullptr)
    return operand.bits.empty() ? kEnd : search_keys(0, operand.chunk_count() - 1, position);
  const Bitmap& bitmap = *operand.bitmap;
  Bitmap::Iterator chunk = bitmap.lower_bound(descending_ ? flip(position) + 1 : position);
  if (chunk == (descending_ ? bitmap.begin() : bitmap.end())) return kEnd;
  if (descending_) --chunk;
  cursor.chunk = &*chunk;
  cursor.last_of_page = descending_ ? cursor.chunk : &chunk.page().chunks().back();
  return flip(chunk->key());
}

// Among bitmaps that have every chunk, searching skips nothing, and the first two often decide the
// result. So after a search that was in vain, the next few ask only those two.
uint64_t Evaluator::search_common(NodeId id, uint64_t position) {
  constexpr uint8_t kShortSearches = 15;
  std::span<const NodeId> children = expression_[id].children;
  uint8_t& short_searches = cursors_[id].short_searches;
  const bool is_short = short_searches != 0;
  if (is_short) children = children.first(2);
  const uint64_t start = position;
  for (uint64_t agreed = kEnd; agreed != position;) {
    agreed = position;
    for (const NodeId child : children) position = next(child, position);
  }
  const bool may_shorten =
      children.size() > 2 && std::max(children[0], children[1]) < operands_.size();
  short_searches = is_short                           ? short_searches - 1
                   : may_shorten && position == start ? kShortSearches
                                                      : 0;
  return position;
}

uint64_t Evaluator::search_keys(uint64_t first, uint64_t last, uint64_t position) const {
  if (descending_) std::swap(first, last);
  return position > flip(last) ? kEnd : std::max(position, flip(first));
}

// Brings the node's frontier up to `position`. Only the children that it has passed are asked
// again.
Evaluator::Frontier& Evaluator::frontier_at(NodeId id, uint64_t position) {
  const std::span<const NodeId> children = expression_[id].children;
  Frontier& frontier = frontiers_[id];
  if (position < std::exchange(frontier.position, position)) {
    frontier.starts.clear();
    for (uint32_t index = 0; index < children.size(); ++index)
      frontier.starts.emplace(next(children[index], position), index);
  }
  while (frontier.starts.begin()->first < position) {
    auto passed = frontier.starts.extract(frontier.starts.begin());
    passed.value().first = next(children[passed.value().second], position);
    frontier.starts.insert(std::move(passed));
  }
  return frontier;
}

// The first position at which enough children have ids.
uint64_t Evaluator::search_children(NodeId id, uint64_t position) {
  const Node& node = expression_[id];
  if (node.low > node.children.size()) return kEnd;
  return std::next(frontier_at(id, position).starts.begin(), static_cast<ptrdiff_t>(node.low) - 1)
      ->first;
}

Part Evaluator::compute(NodeId id, uint64_t position) {
  if (id < operands_.size()) {
    auto room = std::make_shared<Scratch>();
    return {operands_[id].bits.chunk(flip(position), *room), room};
  }
  const Node& node = expression_[id];
  switch (node.kind) {
    case kRange:
      return view_of_range(flip(position), node.low, node.high, cursors_[id].edges);
    case kBetween:
      return ids_between(*operands_[node.children.front()].index, flip(position),
                         static_cast<int64_t>(node.low), static_cast<int64_t>(node.high));
    case kTerm:
      return terms_->compute(node.low, position);
    case kAnd:
      return intersect(id, position);
    case kCounted:
      return count_children(id, position);
    case kStreak:
      return find_streaks(id, position);
    default:
      Fold fold(node.kind == kOr ? Op::kOr : Op::kXor);
      gather(node, position, fold);
      return fold.finish();
  }
}

Part Evaluator::intersect(NodeId id, uint64_t position) {
  const Node& node = expression_[id];
  const std::span<const NodeId> children = node.children;
  // While no chunk is skipped, the operands that decide this one are likely to decide the next, so
  // that is loaded meanwhile.
  const bool looks_ahead = std::exchange(cursors_[id].intersected, position) + 1 == position;
  const auto read = [&](size_t index) {
    Part part = evaluate(children[index], position);
    const Cursor& cursor = cursors_[children[index]];
    if (looks_ahead && cursor.chunk != cursor.last_of_page) cursor.chunk[1].prefetch_body();
    return part;
  };
  Part result = read(0);
  size_t at = 1;
  for (; at < children.size() && result.form == Form::kArray && !result.empty(); ++at) {
    Part common = combine(Op::kAnd, result, read(at));
    if (common.empty()) return {};
    result = std::move(common);
  }
  if (at < children.size() && !result.empty()) {
    Fold fold(Op::kAnd);
    for (fold.add(std::move(result)); at < children.size() && !fold.is_final(); ++at)
      fold.add(read(at));
    result = fold.finish();
  }
  for (const NodeId child : node.excluded) {
    if (!result.empty()) result = combine(Op::kAndNot, result, evaluate(child, position));
  }
  return result;
}

void Evaluator::gather(const Node& node, uint64_t position, Fold& fold) {
  for (const NodeId child : node.children) {
    if (next(child, position) != position || fold.is_final()) continue;
    if (const Chunk* chunk = cursors_[child].chunk) {
      fold.add(*chunk);
    } else if (child >= operands_.size() && expression_[child].kind == node.kind) {
      gather(expression_[child], position, fold);
    } else {
      fold.add(compute(child, position));
    }
  }
}

Part Evaluator::count_children(NodeId id, uint64_t position) {
  const Node& node = expression_[id];
  Occurrences occurrences;
  for (const auto& [start, index] : frontier_at(id, position).starts) {
    if (start != position) break;
    occurrences.add(evaluate(node.children[index], position));
  }
  const Slices counts = occurrences.finish();
  return counts.between(counts.at_least(node.low), 0, node.high);
}

Part Evaluator::find_streaks(NodeId id, uint64_t position) {
  const Node& node = expression_[id];
  Slices lengths;
  Fold found(Op::kOr);
  for (uint32_t expected = 0; const auto& [start, index] : frontier_at(id, position).starts) {
    if (start != position) break;
    // A child with no ids in this chunk has ended every streak.
    if (std::exchange(expected, index + 1) != index) lengths = {};
    const Part ids = as_bitset_if_long(evaluate(node.children[index], position));
    lengths.reset_all_but(ids);
    lengths.increment(ids);
    found.add(lengths.at_least(node.low));
  }
  return found.finish();
}

Part ids_between(const IntegerIndex& index, uint64_t key, int64_t low, int64_t high) {
  const Slices bits = index.slices_of(key);
  const Part negative(index.negative().find(key));
  Part result;
  if (high >= 0) {
    result = bits.between(combine(Op::kAndNot, Part(index.ids().find(key)), negative),
                          std::max<int64_t>(low, 0), high);
  }
  return low < 0
             ? combine(Op::kOr, result, bits.between(negative, ~std::min<int64_t>(high, -1), ~low))
             : result;
}

}  // namespace roarkv
