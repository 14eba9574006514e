#pragma once

#include <atomic>
#include <cstdint>

namespace roarkv {

// A figure that one thread at a time changes, at the cost of a plain add, and any thread reads.
class Counter {
 public:
  void add(int64_t amount = 1) { set(get() + amount); }
  void set(int64_t value) { value_.store(value, std::memory_order_relaxed); }
  int64_t get() const { return value_.load(std::memory_order_relaxed); }

 private:
  std::atomic<int64_t> value_ = 0;
};

}  // namespace roarkv
