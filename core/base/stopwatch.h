#pragma once

#include <chrono>
#include <cstdint>
#include <utility>

namespace roarkv {

class Stopwatch {
 public:
  // Returns the nanoseconds since it was made or last restarted.
  int64_t restart() {
    const auto now = std::chrono::steady_clock::now();
    return std::chrono::nanoseconds(now - std::exchange(start_, now)).count();
  }

 private:
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

}  // namespace roarkv
