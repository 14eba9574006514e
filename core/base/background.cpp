#include "core/base/background.h"

#include <csignal>

namespace roarkv {

void block_signals_on_this_thread() {
  sigset_t signals;
  sigfillset(&signals);
  sigdelset(&signals, SIGBUS);  // A thread raises it itself, by reading a file that has been cut.
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
}

void Background::start(std::function<Rest()> step) {
  stopping_ = false;
  thread_ = std::thread([this, step = std::move(step)] {
    block_signals_on_this_thread();
    for (woken_ = false; !stopping_; woken_ = false) {
      const Rest rest = step();
      std::unique_lock lock(mutex_);
      wake_.wait_for(lock, rest, [this] { return woken_ || stopping_; });
    }
  });
}

void Background::stop() {
  stopping_ = true;
  wake();
  if (thread_.joinable()) thread_.join();
}

void Background::wake() {
  {
    const std::lock_guard lock(mutex_);
    woken_ = true;
  }
  wake_.notify_one();
}

}  // namespace roarkv
