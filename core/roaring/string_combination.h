#pragma once

#include "core/roaring/expression.h"
#include "core/roaring/large_string.h"

namespace roarkv {

class WorkerPool;
struct Operand;

// What an operation makes of all the operands. kNot complements the ids up to `last`.
Expression::NodeId express(BitOp op, Expression& expression, uint64_t last);

// A string as an operand of an expression.
Operand operand_of(const StringRef& string);

// BITOP, on strings of any form. The sources must outlive it, and there must be one at least.
class StringCombination {
 public:
  StringCombination(BitOp op, std::span<const StringRef> sources);

  size_t size() const { return size_; }  // Of the result.
  size_t cost() const { return cost_; }  // About how many bytes it reads.
  size_t memory_needed() const { return std::min(size_, cost_); }

  Result<LargeString> compute(WorkerPool* helpers) const;  // They may be null.

 private:
  LargeString combine_bytes(WorkerPool* helpers) const;
  void combine_part(size_t offset, std::span<char> out) const;

  BitOp op_;
  std::span<const StringRef> sources_;
  size_t size_ = 0;
  size_t cost_ = 0;
  bool all_flat_ = true;
};

}  // namespace roarkv
