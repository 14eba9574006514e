#include "core/roaring/string_combination.h"

#include <numeric>

#include "core/roaring/query.h"

namespace roarkv {

using enum Expression::Kind;

Expression::NodeId express(BitOp op, Expression& expression, uint64_t last) {
  Expression::Nodes all(expression.operand_count());
  std::iota(all.begin(), all.end(), 0);
  const auto any_but_first = [&] { return expression.add(kOr, {all.begin() + 1, all.end()}); };
  switch (op) {
    case BitOp::kAnd:
      return expression.add(kAnd, all);
    case BitOp::kOr:
      return expression.add(kOr, all);
    case BitOp::kXor:
      return expression.add(kXor, all);
    case BitOp::kNot:
      return expression.add(kAnd, {expression.add({.kind = kRange, .high = last})}, {0});
    case BitOp::kDiff:
      return expression.add(kAnd, {0}, {all.begin() + 1, all.end()});
    case BitOp::kDiff1:
      return expression.add(kAnd, {any_but_first()}, {0});
    case BitOp::kAndOr:
      return expression.add(kAnd, {0, any_but_first()});
    case BitOp::kOne:
      break;
  }
  return expression.add({.kind = kCounted, .children = all, .low = 1, .high = 1});
}

Operand operand_of(const StringRef& string) {
  return string.as_bitmap() != nullptr ? Operand{string.as_bitmap()} : Operand{.bits = string};
}

StringCombination::StringCombination(BitOp op, std::span<const StringRef> sources)
    : op_(op), sources_(sources) {
  // Two bitmaps are merged, which is quicker than evaluating an expression for each chunk.
  const size_t cost_of_chunk = sources.size() == 2 && op <= BitOp::kXor ? 96 : 384;
  for (const StringRef& source : sources) {
    size_ = std::max(size_, source.size());
    cost_ += source.stored_bytes() + cost_of_chunk * operand_of(source).chunk_count();
    all_flat_ &= source.is_flat();
  }
  if (all_flat_) cost_ = size_ * sources.size();
  if (op == BitOp::kNot) cost_ += cost_of_chunk * (size_ / kChunkBytes);
}

Result<LargeString> StringCombination::compute(WorkerPool* helpers) const {
  if (all_flat_) return combine_bytes(helpers);
  std::vector<Operand> operands;
  operands.reserve(sources_.size());
  for (const StringRef& source : sources_) operands.push_back(operand_of(source));
  Expression expression(operands.size());
  const Expression::NodeId result = express(op_, expression, 8 * size_ - 1);
  Query query(expression, operands);
  query.spread_over(helpers);
  return LargeString(size_, TRY(query.build(result)));
}

// A result that looks sparse goes into chunks as it is made.
LargeString StringCombination::combine_bytes(WorkerPool* helpers) const {
  constexpr size_t kSlice = 1 << 20;
  const size_t slices = (size_ + kSlice - 1) / kSlice;
  const auto for_each_slice = [&](const auto& work) {
    const auto on_slice = [&](size_t index) {
      work(index * kSlice, std::min((index + 1) * kSlice, size_));
    };
    if (helpers != nullptr) return helpers->for_each(slices, on_slice);
    for (size_t index = 0; index < slices; ++index) on_slice(index);
  };
  if (size_ <= LargeString::kLongestAlwaysFlat ||
      !looks_sparse(size_,
                    [this](size_t offset, std::span<char> out) { combine_part(offset, out); })) {
    FlatString flat = FlatString::uninitialized(size_);
    const std::span<char> bytes = flat.edit();
    for_each_slice(
        [&](size_t begin, size_t end) { combine_part(begin, bytes.subspan(begin, end - begin)); });
    return LargeString(std::move(flat));
  }
  std::vector<Bitmap> parts(slices);
  for_each_slice([&](size_t begin, size_t end) {
    Bitmap::Builder part;
    Scratch room;
    char bytes[kChunkBytes];
    for (size_t offset = begin; offset < end; offset += kChunkBytes) {
      const size_t size = std::min(kChunkBytes, end - offset);
      combine_part(offset, {bytes, size});
      part.append(offset / kChunkBytes, StringRef(std::string_view(bytes, size)).chunk(0, room));
    }
    parts[begin / kSlice] = part.finish();
  });
  Bitmap::Builder whole;
  for (const Bitmap& part : parts) {
    for (const Chunk& chunk : part) whole.append(chunk);
  }
  return {size_, whole.finish()};
}

void StringCombination::combine_part(size_t offset, std::span<char> out) const {
  std::vector<std::string_view> parts;
  parts.reserve(sources_.size());
  for (const StringRef& source : sources_)
    parts.push_back(source.base().substr(std::min(offset, source.size()), out.size()));
  combine_bits(op_, parts, out);
}

}  // namespace roarkv
