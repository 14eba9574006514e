#include "core/keyspace/gate.h"

#include "core/base/spin_lock.h"

namespace roarkv {

Gate::Pass::Pass(Gate& gate) : gate_(gate) {
  gate_.take_turn();
  gate_.passes_.push_back(this);
  gate_.end_turn();
}

Gate::Pass::~Pass() {
  gate_.take_turn();
  std::erase(gate_.passes_, this);
  gate_.end_turn();
}

void Gate::Pass::wait_and_enter() {
  leave();
  gate_.take_turn();
  inside_.store(true);
  gate_.end_turn();
}

void Gate::close() {
  take_turn();
  closed_.store(true);
  for (const Pass* pass : passes_) {
    for (Backoff backoff; pass->inside_.load();) backoff.pause();
  }
}

void Gate::open() {
  closed_.store(false, std::memory_order_release);
  end_turn();
}

void Gate::take_turn() {
  const uint32_t ticket = next_ticket_++;
  for (uint32_t serving = serving_; serving != ticket; serving = serving_) serving_.wait(serving);
}

void Gate::end_turn() {
  ++serving_;
  serving_.notify_all();
}

}  // namespace roarkv
