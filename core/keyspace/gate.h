#pragma once

#include <atomic>
#include <cstdint>
#include <mutex>
#include <vector>

namespace roarkv {

// A reader-writer lock whose readers share no cache line. Every thread passes through it before
// it takes shard locks, and work that needs the whole keyspace closes it instead.
//
// Whoever has closed it may declare a stall: that it could stay closed for long. Threads that have
// clients to answer then give up waiting.
class Gate {
 public:
  enum class Patience : bool { kUntilStall, kEndless };

  // One thread's way in. It must be outside when it closes the gate or is destroyed.
  class Pass {
   public:
    explicit Pass(Gate& gate);
    Pass(const Pass&) = delete;
    ~Pass();

    bool enter(Patience patience) {
      inside_.store(true);
      return !gate_.closed_.load() || wait_and_enter(patience);
    }
    void leave() { inside_.store(false, std::memory_order_release); }

   private:
    friend class Gate;
    bool wait_and_enter(Patience patience);

    alignas(64) std::atomic<bool> inside_ = false;
    Gate& gate_;
  };

  // Returns once every other thread has left.
  bool close(Patience patience);
  void open();  // Also ends a stall.

  void stall() { advance(kStalled); }
  bool stalled() const { return (serving_.load(std::memory_order_relaxed) & kStalled) != 0; }

 private:
  // Tickets are even, which leaves the lowest bit of `serving_` for the stall.
  static constexpr uint32_t kStalled = 1;
  static constexpr uint32_t kTurn = 2;

  // Turns are taken in order of arrival, so that closing again and again starves nobody.
  bool take_turn(Patience patience);
  bool forfeit(uint32_t ticket);
  void end_turn();
  void advance(uint32_t step);

  alignas(64) std::atomic<bool> closed_ = false;
  alignas(64) std::atomic<uint32_t> next_ticket_ = 0;
  std::atomic<uint32_t> serving_ = 0;
  std::vector<Pass*> passes_;  // Guarded by the turn.

  std::mutex stall_mutex_;
  std::vector<uint32_t> forfeited_;  // Guarded by that during a stall, and else by the turn.
};

}  // namespace roarkv
