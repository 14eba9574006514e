#include "core/base/spin_lock.h"

#include <mutex>
#include <thread>
#include <vector>

#include <gtest/gtest.h>

namespace roarkv {
namespace {

using namespace std::chrono_literals;

TEST(SpinLock, GivesAWaiterItsTurnBesideAThreadThatKeepsRetakingIt) {
  constexpr int kMostTurns = 2000;
  SpinLock lock;
  std::atomic<int> turns = 0;
  std::atomic<bool> is_done = false;
  std::jthread holder([&] {
    while (!is_done && turns < kMostTurns) {
      const std::lock_guard held(lock);
      ++turns;
      std::this_thread::sleep_for(500us);
    }
  });
  for (int wait = 0; wait < 10; ++wait) {
    for (const int seen = turns; turns == seen && seen < kMostTurns;) std::this_thread::yield();
    const std::lock_guard held(lock);
  }
  is_done = true;
  EXPECT_LT(turns, kMostTurns);
}

TEST(SpinLock, ExcludesOthersWhileWaitersClaimTurns) {
  constexpr int kThreads = 4;
  constexpr int kTurns = 2000;
  SpinLock lock;
  int count = 0;
  const auto take_turns = [&] {
    for (int turn = 0; turn < kTurns; ++turn) {
      if (turn % 2 == 0 || !lock.try_lock()) lock.lock();
      const int before = count;
      if (turn % 500 == 0) std::this_thread::sleep_for(2ms);
      count = before + 1;
      lock.unlock();
    }
  };
  std::vector<std::jthread> threads(kThreads);
  for (std::jthread& thread : threads) thread = std::jthread(take_turns);
  threads.clear();
  EXPECT_EQ(count, kThreads * kTurns);
}

}  // namespace
}  // namespace roarkv
