#pragma once

#include <atomic>
#include <cstdint>
#include <vector>

namespace roarkv {

// A reader-writer lock whose readers share no cache line. Every thread passes through it before
// it takes shard locks, and work that needs the whole keyspace closes it instead.
class Gate {
 public:
  // One thread's way in. It must be outside when it closes the gate or is destroyed.
  class Pass {
   public:
    explicit Pass(Gate& gate);
    Pass(const Pass&) = delete;
    ~Pass();

    void enter() {
      inside_.store(true);
      if (gate_.closed_.load()) [[unlikely]]
        wait_and_enter();
    }
    void leave() { inside_.store(false, std::memory_order_release); }

   private:
    friend class Gate;
    void wait_and_enter();

    alignas(64) std::atomic<bool> inside_ = false;
    Gate& gate_;
  };

  // Returns once every other thread has left.
  void close();
  void open();

 private:
  // Turns are taken in order of arrival, so that closing again and again starves nobody.
  void take_turn();
  void end_turn();

  alignas(64) std::atomic<bool> closed_ = false;
  alignas(64) std::atomic<uint32_t> next_ticket_ = 0;
  std::atomic<uint32_t> serving_ = 0;
  std::vector<Pass*> passes_;  // Guarded by the turn.
};

}  // namespace roarkv
