#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <vector>

#include "core/types/value.h"
#include "server/dispatch/suspension.h"

namespace roarkv {

// CLIENT PAUSE. While it lasts, nothing expires and nothing is evicted. Thread-safe.
class Pause {
 public:
  enum Scope : uint8_t { kNothing, kWrites, kEverything };

  Scope scope() const { return scope_.load(std::memory_order_relaxed); }

  // Never shortens or narrows a pause. The gate must be closed.
  void extend(Scope scope, Time until) {
    const std::lock_guard lock(mutex_);
    scope_ = std::max(scope, scope_.load());
    until_ = std::max(until, until_);
  }

  // Keeps a client suspended until the end. False if that has come.
  bool hold(std::shared_ptr<Suspension> suspension) {
    const std::lock_guard lock(mutex_);
    std::erase_if(held_, [](const auto& held) { return held->ended().load(); });
    if (scope_ != kNothing) held_.push_back(std::move(suspension));
    return scope_ != kNothing;
  }

  void end_if_due(Time now) {
    const std::lock_guard lock(mutex_);
    if (now < until_) return;
    scope_ = kNothing;
    until_ = 0;
    for (const auto& suspension : std::exchange(held_, {}))
      suspension->finish([](Reply&) { return Status(); });
  }

 private:
  std::mutex mutex_;
  std::atomic<Scope> scope_ = kNothing;
  Time until_ = 0;
  std::vector<std::shared_ptr<Suspension>> held_;
};

}  // namespace roarkv
