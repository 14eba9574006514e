#pragma once

#include <cstdint>

namespace roarkv {

// A set operation on a and b. Its value is its truth table.
enum class Op : uint8_t {
  kAnd = 0b1000,
  kOr = 0b1110,
  kXor = 0b0110,
  kAndNot = 0b0100,
  kNotAnd = 0b0010
};

// Whether the result holds an id, given which operands do.
constexpr bool holds(Op op, bool in_a, bool in_b) {
  return ((static_cast<unsigned>(op) >> (2 * in_a + in_b)) & 1) != 0;
}

// The operation that gives the same result with its operands exchanged.
constexpr Op mirror(Op op) {
  if (op == Op::kAndNot) return Op::kNotAnd;
  return op == Op::kNotAnd ? Op::kAndNot : op;
}

}  // namespace roarkv
