#pragma once

#include <atomic>
#include <deque>
#include <mutex>

#include "core/base/counter.h"
#include "core/keyspace/observer.h"

namespace roarkv {

// What one thread has counted.
struct alignas(64) ThreadStats : LookupCounts {
  Counter commands;
  Counter errors;
  Counter changes;
  Counter expired_keys;
  Counter expired_members;
  Counter bytes_in;
  Counter bytes_out;
};

// The figures behind INFO. Thread-safe.
class Stats {
 public:
  ThreadStats& add_thread() {
    const std::lock_guard lock(mutex_);
    return threads_.emplace_back();
  }

  int64_t total(Counter ThreadStats::* counter) const {
    const std::lock_guard lock(mutex_);
    int64_t sum = 0;
    for (const ThreadStats& thread : threads_) sum += (thread.*counter).get();
    return sum;
  }

  std::atomic<int64_t> clients = 0;
  Counter accepted_connections;
  Counter rejected_connections;

 private:
  mutable std::mutex mutex_;
  std::deque<ThreadStats> threads_;
};

}  // namespace roarkv
