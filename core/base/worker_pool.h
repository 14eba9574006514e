#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

#include "core/base/function_ref.h"

namespace roarkv {

// Threads for work that must not hold up requests. A thread is started only when a task finds
// none idle. The destructor finishes what was posted.
class WorkerPool {
 public:
  // Low-priority workers give way to the threads that serve clients, so they must take no locks
  // that those need.
  enum class Priority : bool { kLow, kNormal };

  WorkerPool(size_t threads, Priority priority) : size_(threads), priority_(priority) {}
  ~WorkerPool();

  size_t size() const { return size_; }

  void post(std::function<void()> task);

  // Runs task(0) to task(count - 1) on the calling thread and on any workers that are free, and
  // returns when all have ended. May be called from a worker. A task's SealedFault is thrown here.
  void for_each(size_t count, FunctionRef<void(size_t)> task);

 private:
  void work();

  const size_t size_;
  const Priority priority_;

  std::mutex mutex_;  // Guards all that follows.
  std::condition_variable wake_;
  std::deque<std::function<void()>> tasks_;
  std::vector<std::thread> threads_;
  size_t idle_ = 0;
  bool stopping_ = false;
};

}  // namespace roarkv
