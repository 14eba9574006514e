#include "core/base/spin_lock.h"

#include <chrono>
#include <thread>

#include <hwy/cache_control.h>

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
  constexpr int kSpins = 100;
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
  for (Backoff backoff; held() || !try_lock();) backoff.pause();
}

}  // namespace roarkv
