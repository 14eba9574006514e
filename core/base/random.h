#pragma once

#include <cstdint>

namespace roarkv {

// SplitMix64: one word of state, repeatable from its seed, and not for secrets.
class Random {
 public:
  explicit Random(uint64_t seed) : state_(seed) {}
  static Random from_entropy();

  uint64_t next() {
    uint64_t mixed = state_ += 0x9e3779b97f4a7c15;
    mixed = (mixed ^ (mixed >> 30)) * 0xbf58476d1ce4e5b9;
    mixed = (mixed ^ (mixed >> 27)) * 0x94d049bb133111eb;
    return mixed ^ (mixed >> 31);
  }

  // Uniform in [0, bound).
  uint64_t below(uint64_t bound) { return (__uint128_t{next()} * bound) >> 64; }
  bool one_in(uint64_t n) { return below(n) == 0; }

 private:
  uint64_t state_;
};

}  // namespace roarkv
