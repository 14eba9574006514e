#include "core/base/worker_pool.h"

#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <latch>

#include <boost/asio/post.hpp>
#include <boost/asio/thread_pool.hpp>

namespace roarkv {

struct WorkerPool::Threads : boost::asio::thread_pool {
  using thread_pool::thread_pool;
};

WorkerPool::WorkerPool(size_t threads, Priority priority)
    : threads_(std::make_unique<Threads>(threads)), size_(threads), priority_(priority) {}

WorkerPool::~WorkerPool() { threads_->join(); }

void WorkerPool::post(std::function<void()> task) {
  boost::asio::post(threads_->get_executor(), [task = std::move(task), priority = priority_] {
    constexpr int kNiceness = 10;
    if (priority == Priority::kLow) setpriority(PRIO_PROCESS, gettid(), kNiceness);
    task();
  });
}

void WorkerPool::for_each(size_t count, FunctionRef<void(size_t)> task) {
  // A worker that starts late finds nothing to claim, so it never touches the caller's `task`.
  struct Job {
    explicit Job(size_t count) : unfinished(static_cast<ptrdiff_t>(count)) {}
    std::atomic<size_t> next = 0;
    std::latch unfinished;
  };
  const auto job = std::make_shared<Job>(count);
  const auto work = [job, count, task] {
    for (size_t index = job->next++; index < count; index = job->next++) {
      task(index);
      job->unfinished.count_down();
    }
  };
  for (size_t helpers = 1; helpers < std::min(count, size_); ++helpers) post(work);
  work();
  job->unfinished.wait();
}

}  // namespace roarkv
