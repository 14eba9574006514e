#pragma once

#include <atomic>

namespace roarkv {

// Waits for another thread: spins at first, then yields, then naps.
class Backoff {
 public:
  void pause();

 private:
  int attempts_ = 0;
};

// A lock for sections that usually take nanoseconds. Unlocking is a plain store, which is cheaper
// than in a mutex that must wake its waiters. A thread that has waited for a millisecond claims the
// next turn, since it naps and would miss every gap that a busy holder leaves.
class SpinLock {
 public:
  bool try_lock() {
    if (held_.exchange(true, std::memory_order_acquire)) return false;
    if (!claimed_.load(std::memory_order_relaxed)) [[likely]]
      return true;
    return unlock(), false;
  }
  void lock() {
    if (!try_lock()) [[unlikely]]
      wait_and_lock();
  }
  void unlock() { held_.store(false, std::memory_order_release); }
  bool held() const { return held_.load(std::memory_order_relaxed); }

 private:
  void wait_and_lock();

  std::atomic<bool> held_ = false;
  std::atomic<bool> claimed_ = false;
};

}  // namespace roarkv
