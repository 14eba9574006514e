#include "core/base/spin_lock.h"

#include <chrono>
#include <thread>

#include <hwy/cache_control.h>

namespace roarkv {

void Backoff::pause() {
  constexpr int kSpins = 100;
  constexpr int kYields = 20;
  if (attempts_ == kSpins + kYields) {
    std::this_thread::sleep_for(std::chrono::microseconds(20));
  } else if (attempts_++ < kSpins) {
    hwy::Pause();
  } else {
    std::this_thread::yield();
  }
}

void SpinLock::wait_and_lock() {
  for (Backoff backoff; held() || !try_lock();) backoff.pause();
}

}  // namespace roarkv
