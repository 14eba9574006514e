#include "core/base/stopwatch.h"

#include <thread>

#include <gtest/gtest.h>

namespace roarkv {
namespace {

using namespace std::chrono_literals;

// The readings enclose one another, so a busy machine cannot upset this.
TEST(Stopwatch, AgreesWithTheSystemsClock) {
  const auto now = std::chrono::steady_clock::now;
  const auto outer_start = now();
  Stopwatch stopwatch;
  const auto inner_start = now();
  std::this_thread::sleep_for(10ms);
  const auto inner = now() - inner_start;
  const std::chrono::nanoseconds measured(stopwatch.restart());
  const auto outer = now() - outer_start;
  EXPECT_GE(measured, inner * 0.99);
  EXPECT_LE(measured, outer * 1.01);
}

}  // namespace
}  // namespace roarkv
