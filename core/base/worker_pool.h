#pragma once

#include <cstddef>
#include <functional>
#include <memory>

#include "core/base/function_ref.h"

namespace roarkv {

// Threads for work that must not hold up requests. The destructor finishes what was posted.
class WorkerPool {
 public:
  // Low-priority workers give way to the threads that serve clients, so they must take no locks
  // that those need.
  enum class Priority : bool { kLow, kNormal };

  WorkerPool(size_t threads, Priority priority);
  ~WorkerPool();

  size_t size() const { return size_; }

  void post(std::function<void()> task);

  // Runs task(0) to task(count - 1) on the calling thread and on any workers that are free, and
  // returns when all have ended. May be called from a worker.
  void for_each(size_t count, FunctionRef<void(size_t)> task);

 private:
  struct Threads;

  std::unique_ptr<Threads> threads_;
  size_t size_;
  Priority priority_;
};

}  // namespace roarkv
