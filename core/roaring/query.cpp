#include "core/roaring/query.h"

#include <algorithm>
#include <numeric>

#include "core/roaring/chunk_read_ahead.h"

namespace roarkv {
namespace {

using enum Expression::Kind;

// A bitset answers for each of a list's values in one step, so many columns repay making one.
Part fit_for_probing(const Part& row, size_t columns) {
  constexpr size_t kFewestProbes = 1024;
  if (row.form != Form::kArray || columns < 3 || row.size * columns < kFewestProbes) return row;
  return as_bitset(row);
}

// A large bitmap is left to the system, which reads ahead faster when it sees a file read in order.
void list_small_extents(const Operand& operand, uint64_t key, Extents& extents) {
  constexpr size_t kLarge = 2 << 20;
  const auto list = [&](const Bitmap& bitmap) {
    if (bitmap.sealed_bytes() < kLarge) bitmap.add_extents(id_of(key, 0), id_of(key, 0), extents);
  };
  if (operand.bitmap != nullptr) list(*operand.bitmap);
  if (operand.index != nullptr) std::ranges::for_each(operand.index->slices(), list);
}

}  // namespace

uint64_t Query::cost() const {
  constexpr uint64_t kPerChunk = 256;
  const auto cost_of = [&](NodeId id, bool with_slices) -> uint64_t {
    if (id >= operands_.size()) return 0;
    const Operand& operand = operands_[id];
    if (operand.bitmap == nullptr) return operand.bits.size();
    const bool whole_index = with_slices && operand.index != nullptr;
    return kPerChunk * operand.chunk_count() +
           (whole_index ? operand.index->memory_usage() + operand.index->sealed_bytes()
                        : operand.bitmap->data_size());
  };
  uint64_t total = 0;
  for (NodeId id = 0; id < expression_.size(); ++id) {
    const Expression::Node& node = expression_[id];
    total += cost_of(id, true);
    if (node.kind == kRange) total += kPerChunk * std::min(chunks_of_ranges(id), max_new_chunks_);
    for (const NodeId child : node.children) total += cost_of(child, node.kind == kBetween);
    for (const NodeId child : node.excluded) total += cost_of(child, false);
  }
  return total;
}

uint64_t Query::chunks_of_ranges(NodeId id) const {
  const Expression::Node& node = expression_[id];
  if (node.kind == kRange)
    return node.low > node.high ? 0 : key_of(node.high) - key_of(node.low) + 1;
  std::vector<uint64_t> counts;
  for (const NodeId child : node.children) {
    if (const uint64_t count = chunks_of_ranges(child)) counts.push_back(count);
  }
  uint64_t needed = node.kind == kAnd ? node.children.size() : 1;
  if (node.kind == kCounted || node.kind == kStreak) needed = node.low;
  if (needed > counts.size()) return 0;
  // A chunk that is in `needed` children is in one that is not among the largest `needed - 1`.
  std::ranges::sort(counts);
  return std::min(std::reduce(counts.begin(), counts.end() - (needed - 1)), Evaluator::kEnd);
}

// Bounds that give the largest operand's chunks out evenly.
std::vector<uint64_t> Query::split_keys() const {
  constexpr size_t kStretchesPerWorker = 8;
  std::vector<uint64_t> bounds = {0};
  if (workers_ != nullptr && workers_->size() > 1 && !operands_.empty()) {
    const Operand& largest = *std::ranges::max_element(operands_, {}, &Operand::chunk_count);
    const size_t stride = largest.chunk_count() / (workers_->size() * kStretchesPerWorker) + 1;
    if (largest.bitmap == nullptr) {
      for (size_t key = stride; key < largest.chunk_count(); key += stride) bounds.push_back(key);
    } else {
      size_t at = stride;
      for (const Page& page : largest.bitmap->pages()) {
        for (; at < page.size(); at += stride) bounds.push_back(page.chunks()[at].key());
        at -= page.size();
      }
    }
  }
  bounds.push_back(Evaluator::kEnd);
  return bounds;
}

template <typename State>
Result<std::vector<State>> Query::sweep(NodeId guide, const auto& visit) const {
  if (chunks_of_ranges(guide) > max_new_chunks_) return kTooManyChunks;
  const std::vector<uint64_t> bounds = split_keys();
  std::vector<State> states(bounds.size() - 1);
  const auto list_extents = [this](uint64_t key, Extents& extents) {
    for (const Operand& operand : operands_) list_small_extents(operand, key, extents);
  };
  const auto sweep_stretch = [&](size_t stretch) {
    Evaluator evaluator(expression_, operands_);
    uint64_t key = evaluator.next(guide, bounds[stretch]);
    ChunkReadAhead read_ahead(evaluator, guide, key, list_extents);
    for (; key < bounds[stretch + 1] && !cancelled(); key = evaluator.next(guide, key + 1))
      visit(evaluator, key, states[stretch]);
  };
  states.size() == 1 ? sweep_stretch(0) : workers_->for_each(states.size(), sweep_stretch);
  TRY(check_cancellation());
  return states;
}

Result<uint64_t> Query::count(NodeId set) const {
  const std::vector<uint64_t> counts =
      TRY(sweep<uint64_t>(set, [&](Evaluator& evaluator, uint64_t key, uint64_t& count) {
        count += evaluator.evaluate(set, key).cardinality();
      }));
  return std::reduce(counts.begin(), counts.end());
}

// Two bitmaps need no evaluator, which would cost more to set up than small ones to combine.
std::optional<Bitmap> Query::build_pair(const Expression::Node& node) const {
  const bool binary = node.kind == kAnd || node.kind == kOr || node.kind == kXor;
  if (!binary || node.children.size() + node.excluded.size() != 2 || workers_ != nullptr ||
      cancellation_ != nullptr)
    return std::nullopt;
  const auto bitmap_of = [&](NodeId id) {
    return id < operands_.size() ? operands_[id].bitmap : nullptr;
  };
  const Bitmap* a = bitmap_of(node.children.front());
  const Bitmap* b = bitmap_of(node.excluded.empty() ? node.children.back() : node.excluded.front());
  if (a == nullptr || b == nullptr) return std::nullopt;
  if (node.kind != kAnd) return combine(node.kind == kOr ? Op::kOr : Op::kXor, *a, *b);
  return combine(node.excluded.empty() ? Op::kAnd : Op::kAndNot, *a, *b);
}

Result<Bitmap> Query::build(NodeId set) const {
  if (set < operands_.size() && operands_[set].bitmap != nullptr) return *operands_[set].bitmap;
  if (std::optional<Bitmap> pair = build_pair(expression_[set])) return std::move(*pair);
  std::vector<Bitmap::Builder> pieces = TRY(
      sweep<Bitmap::Builder>(set, [&](Evaluator& evaluator, uint64_t key, Bitmap::Builder& piece) {
        const Part part = evaluator.evaluate(set, key);
        part.origin != nullptr ? piece.append(*part.origin) : piece.append(key, part);
      }));
  for (Bitmap::Builder& piece : std::span(pieces).subspan(1)) {
    for (const Chunk& chunk : piece.finish()) pieces.front().append(chunk);
  }
  return pieces.front().finish();
}

Status Query::page(NodeId set, std::optional<uint64_t> after, Window window,
                   FunctionRef<void(uint64_t)> visit) const {
  if (after == (window.descending ? 0 : UINT64_MAX)) return {};
  const uint64_t lowest = after && !window.descending ? *after + 1 : 0;
  const uint64_t highest = after && window.descending ? *after - 1 : UINT64_MAX;

  // A huge range is allowed here, since the walk stops when the page is full.
  uint64_t budget = max_new_chunks_;
  for (const Operand& operand : operands_) budget += operand.chunk_count();

  Evaluator evaluator(expression_, operands_, window.descending);
  const uint64_t start = evaluator.flip(key_of(window.descending ? highest : lowest));
  for (uint64_t at = evaluator.next(set, start); at != Evaluator::kEnd && !window.full();
       at = evaluator.next(set, at + 1)) {
    TRY(check_cancellation());
    if (budget-- == 0) return kTooManyChunks;
    const uint64_t key = evaluator.flip(at);
    Part part = evaluator.evaluate(set, at);
    uint16_t edges[2];
    if (at == start && after)
      part = combine(Op::kAnd, part, Part(view_of_range(key, lowest, highest, edges)));
    window.visit(key, part, visit);
  }
  return {};
}

Result<std::vector<uint64_t>> Query::cross(std::span<const NodeId> rows,
                                           std::span<const NodeId> columns,
                                           std::optional<NodeId> filter, NodeId guide) const {
  // All threads add to one grid, since a grid for each could take more memory than the data.
  std::vector<uint64_t> grid(rows.size() * columns.size());
  TRY(sweep<std::monostate>(guide, [&](Evaluator& evaluator, uint64_t key, std::monostate&) {
    const Part allowed = filter ? evaluator.evaluate(*filter, key) : Part();
    if (filter && allowed.empty()) return;
    std::vector<std::pair<size_t, Part>> tops;  // Of the columns that have ids in this chunk.
    tops.reserve(columns.size());
    for (size_t column = 0; column < columns.size(); ++column) {
      if (Part top = evaluator.evaluate(columns[column], key); !top.empty())
        tops.emplace_back(column, std::move(top));
    }
    for (size_t row = 0; row < rows.size() && !cancelled(); ++row) {
      const Part whole = evaluator.evaluate(rows[row], key);
      const Part side =
          fit_for_probing(filter ? combine(Op::kAnd, whole, allowed) : whole, tops.size());
      if (side.empty()) continue;
      for (const auto& [column, top] : tops) {
        uint64_t& cell = grid[row * columns.size() + column];
        if (const uint64_t common = count_common(side, top))
          std::atomic_ref(cell).fetch_add(common, std::memory_order_relaxed);
      }
    }
  }));
  return grid;
}

}  // namespace roarkv
