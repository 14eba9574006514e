#include "core/base/spin_lock.h"

#include <chrono>
#include <thread>

#include <hwy/cache_control.h>

#include "core/base/stopwatch.h"

namespace roarkv {
namespace {

// On arm64 Highway's pause is empty, and `yield` takes no time either, so the spins would be over
// before a short section is. `isb` takes about as long as x86's `pause`.
void idle_briefly() {
#ifdef __aarch64__
  asm volatile("isb");
#else
  hwy::Pause();
#endif
}

}  // namespace

void Backoff::pause() {
  // Tens of microseconds, which outlasts a group of requests. A yield may cost a whole time slice.
  constexpr int kSpins = 1000;
  constexpr int kYields = 20;
  if (attempts_ == kSpins + kYields) {
    std::this_thread::sleep_for(std::chrono::microseconds(20));
  } else if (attempts_++ < kSpins) {
    idle_briefly();
  } else {
    std::this_thread::yield();
  }
}

void SpinLock::wait_and_lock() {
  constexpr int64_t kPatience = 1'000'000;
  Stopwatch stopwatch;
  Backoff backoff;
  for (int64_t waited = 0;; waited += stopwatch.restart()) {
    if (!claimed_.load(std::memory_order_relaxed)) {
      if (!held() && try_lock()) return;
      if (waited >= kPatience && !claimed_.exchange(true, std::memory_order_relaxed)) break;
    }
    backoff.pause();
  }
  for (backoff = {}; held() || held_.exchange(true, std::memory_order_acquire);) backoff.pause();
  claimed_.store(false, std::memory_order_relaxed);
}

}  // namespace roarkv
