#pragma once

#include <atomic>
#include <memory>
#include <mutex>

#include "server/config/settings.h"

namespace roarkv {

// The settings in force. They are replaced whole, so a reader sees one consistent set. Thread-safe.
class Config {
 public:
  explicit Config(Settings settings) { replace(std::move(settings)); }

  std::shared_ptr<const Settings> get() const {
    const std::lock_guard lock(mutex_);
    return settings_;
  }

  void replace(Settings settings) {
    const std::lock_guard lock(mutex_);
    settings_ = std::make_shared<const Settings>(std::move(settings));
    latest_ = settings_.get();
  }

  // Brings one thread's copy up to date. False, at the cost of one load, if it was already.
  bool refresh(std::shared_ptr<const Settings>& copy) const {
    if (copy.get() == latest_.load(std::memory_order_relaxed)) [[likely]]
      return false;
    copy = get();
    return true;
  }

 private:
  mutable std::mutex mutex_;
  std::shared_ptr<const Settings> settings_;
  std::atomic<const Settings*> latest_;
};

}  // namespace roarkv
