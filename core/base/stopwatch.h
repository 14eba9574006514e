#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <utility>

namespace roarkv {

// Every command is timed, so this reads the processor's time-stamp counter if that has a constant
// rate. It costs less than half of what the system's clock does.
class Stopwatch {
 public:
  // Returns the nanoseconds since it was made or last restarted.
  int64_t restart() {
    const int64_t now = ticks();
    const int64_t passed = std::max<int64_t>(now - std::exchange(start_, now), 0);
    return kCounterPeriod == 0 ? passed
                               : static_cast<int64_t>(static_cast<double>(passed) * kCounterPeriod);
  }

 private:
  static const double kCounterPeriod;  // In nanoseconds. 0 if the ticks are the system clock's.

  static int64_t ticks() {
#ifdef __x86_64__
    if (kCounterPeriod != 0) return static_cast<int64_t>(__builtin_ia32_rdtsc());
#endif
    return std::chrono::steady_clock::now().time_since_epoch() / std::chrono::nanoseconds(1);
  }

  int64_t start_ = ticks();
};

}  // namespace roarkv
