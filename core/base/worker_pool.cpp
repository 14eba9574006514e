#include "core/base/worker_pool.h"

#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <latch>
#include <memory>

#include "core/base/background.h"
#include "core/base/sealed.h"

// Null unless the program is linked with jemalloc.
extern "C" [[gnu::weak]] int mallctl(const char*, void*, size_t*, void*, size_t);

namespace roarkv {
namespace {

// Each arena keeps freed memory for a while. If workers had several, a large value that one of them
// has freed could not serve the next, and a burst of stores would take its size many times over.
void use_workers_arena() {
  if (mallctl == nullptr) return;
  static unsigned arena = [] {
    unsigned created = 0;
    size_t size = sizeof created;
    mallctl("arenas.create", &created, &size, nullptr, 0);
    return created;
  }();
  mallctl("thread.arena", nullptr, nullptr, &arena, sizeof arena);
}

}  // namespace

WorkerPool::~WorkerPool() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  wake_.notify_all();
  for (std::thread& thread : threads_) thread.join();
}

void WorkerPool::post(std::function<void()> task) {
  std::unique_lock lock(mutex_);
  tasks_.push_back(std::move(task));
  if (tasks_.size() > idle_ && threads_.size() < size_ && !stopping_)
    threads_.emplace_back([this] { work(); });
  lock.unlock();
  wake_.notify_one();
}

void WorkerPool::work() {
  constexpr int kNiceness = 5;  // A quarter of a core that an event loop also wants.
  block_signals_on_this_thread();
  if (priority_ == Priority::kLow) {
    setpriority(PRIO_PROCESS, gettid(), kNiceness);
    use_workers_arena();
  }
  for (std::unique_lock lock(mutex_);; lock.lock()) {
    ++idle_;
    wake_.wait(lock, [this] { return !tasks_.empty() || stopping_; });
    --idle_;
    if (tasks_.empty()) return;
    const std::function<void()> task = std::move(tasks_.front());
    tasks_.pop_front();
    lock.unlock();
    task();
  }
}

void WorkerPool::for_each(size_t count, FunctionRef<void(size_t)> task) {
  // A worker that starts late finds nothing to claim, so it never touches the caller's `task`.
  struct Job {
    explicit Job(size_t count) : unfinished(static_cast<ptrdiff_t>(count)) {}
    std::atomic<size_t> next = 0;
    std::latch unfinished;
    std::atomic<bool> has_failed = false;
    std::optional<SealedFault> fault;  // The first, after which the other tasks are skipped.
  };
  const auto job = std::make_shared<Job>(count);
  const auto work = [job, count, task] {
    for (size_t index = job->next++; index < count; index = job->next++) {
      try {
        const SealedReads reads(SealedReads::Wait::kForDisk);
        if (!job->has_failed) task(index);
      } catch (SealedFault& fault) {
        if (!job->has_failed.exchange(true)) job->fault = std::move(fault);
      }
      job->unfinished.count_down();
    }
  };
  for (size_t helpers = 1; helpers < std::min(count, size_); ++helpers) post(work);
  work();
  job->unfinished.wait();
  if (job->fault) throw *std::exchange(job->fault, std::nullopt);
}

}  // namespace roarkv
