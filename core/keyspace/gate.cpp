#include "core/keyspace/gate.h"

#include "core/base/spin_lock.h"

namespace roarkv {

Gate::Pass::Pass(Gate& gate) : gate_(gate) {
  gate_.take_turn(Patience::kEndless);
  gate_.passes_.push_back(this);
  gate_.end_turn();
}

Gate::Pass::~Pass() {
  gate_.take_turn(Patience::kEndless);
  std::erase(gate_.passes_, this);
  gate_.end_turn();
}

bool Gate::Pass::wait_and_enter(Patience patience) {
  leave();
  if (!gate_.take_turn(patience)) return false;
  inside_.store(true);
  gate_.end_turn();
  return true;
}

bool Gate::close(Patience patience) {
  if (!take_turn(patience)) return false;
  closed_.store(true);
  for (const Pass* pass : passes_) {
    for (Backoff backoff; pass->inside_.load();) backoff.pause();
  }
  return true;
}

void Gate::open() {
  if (stalled()) {
    const std::lock_guard lock(stall_mutex_);
    serving_ -= kStalled;
  }
  closed_.store(false, std::memory_order_release);
  end_turn();
}

bool Gate::take_turn(Patience patience) {
  const bool may_give_up = patience == Patience::kUntilStall;
  if (may_give_up && stalled()) return false;
  const uint32_t ticket = next_ticket_.fetch_add(kTurn);
  for (uint32_t serving = serving_; serving != ticket; serving = serving_) {
    if (may_give_up && (serving & kStalled) != 0 && forfeit(ticket)) return false;
    serving_.wait(serving);
  }
  return true;
}

bool Gate::forfeit(uint32_t ticket) {
  const std::lock_guard lock(stall_mutex_);
  if ((serving_ & kStalled) == 0) return false;
  forfeited_.push_back(ticket);
  return true;
}

void Gate::end_turn() {
  uint32_t step = kTurn;
  while (std::erase(forfeited_, serving_ + step) != 0) step += kTurn;
  advance(step);
}

void Gate::advance(uint32_t step) {
  serving_ += step;
  serving_.notify_all();
}

}  // namespace roarkv
