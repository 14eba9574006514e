#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <deque>
#include <memory>
#include <string_view>
#include <vector>

#include "core/base/spin_lock.h"

namespace roarkv {

// A queue of bytes in blocks, to which many threads append at once. Each reserves its place with
// one atomic add, and copies its bytes there with no lock, so none waits for another. Thread-safe.
//
// start() <= end(). Bytes before filled() are in place and never change, while later ones may still
// be on their way. Only bytes before filled() are read or dropped, so a block stays for as long as
// an appender has a place in it. Both filled() and end() fall between two reservations.
class AppendQueue {
 public:
  static constexpr size_t kBlockSize = 64 << 10;
  using Block = std::shared_ptr<const char[]>;

  struct Piece {
    Block owner;
    std::string_view bytes;
  };

  // One thread's way in.
  class alignas(64) Appender {
   public:
    explicit Appender(AppendQueue& queue);
    Appender(const Appender&) = delete;
    ~Appender();

    // Appends the parts as one reservation, and returns where that ends.
    uint64_t append(std::initializer_list<std::string_view> parts) {
      size_t size = 0;
      for (const std::string_view& part : parts) size += part.size();
      reserve(size);
      for (const std::string_view& part : parts) put(part);
      return finish();
    }

    // The same in steps.
    void reserve(size_t size) {
      // Whoever sees the reservation in end() also sees this.
      busy_from_.store(next_, std::memory_order_release);
      next_ = queue_.end_.fetch_add(size);
    }
    void put(std::string_view bytes);
    uint64_t finish() {
      busy_from_.store(kIdle, std::memory_order_release);
      return next_;
    }

   private:
    friend class AppendQueue;

    static constexpr uint64_t kIdle = UINT64_MAX;

    AppendQueue& queue_;
    std::atomic<uint64_t> busy_from_ = kIdle;  // Its unfinished reservation starts here or later.
    uint64_t next_ = 0;

    // The last block that it used, which spares it the lock until the queue has moved past that.
    char* block_ = nullptr;
    uint64_t block_end_ = 0;
  };

  // Drops everything. Nobody may be appending.
  void restart_at(uint64_t offset);

  uint64_t start() const;
  uint64_t end() const { return end_; }  // Of all that has been reserved.

  // This errs on the low side, so it can be less than it was, and less than start().
  uint64_t filled() const;

  // Waits for filled() to reach `offset`, which is an earlier end(). Returns `offset`, or less if
  // the wait has run out.
  using Patience = std::chrono::microseconds;
  uint64_t await_filled(uint64_t offset, Patience patience = Patience::max()) const;

  // The filled bytes from `from` to `to`, or as many of them as are in one block.
  Piece read(uint64_t from, uint64_t to) const;

  // Swaps the filled block that starts at `offset` for one with the same bytes.
  void replace(uint64_t offset, Block block);

  // Frees the whole blocks before `offset`.
  void drop_before(uint64_t offset);

 private:
  void find_block(Appender& appender);

  alignas(64) std::atomic<uint64_t> end_ = 0;

  alignas(64) mutable SpinLock lock_;  // Guards all that follows.
  uint64_t start_ = 0;                 // Of the first block.
  std::deque<Block> blocks_;           // Each is null until an appender comes to it.
  std::vector<Appender*> appenders_;
};

}  // namespace roarkv
