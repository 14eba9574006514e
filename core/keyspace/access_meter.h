#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>

#include "core/base/random.h"
#include "core/types/value.h"

namespace roarkv {

// Gives meaning to the 23 bits in which each entry records its use. They hold either the time of
// the last use, or the minute of it and a logarithmic count of uses, as in Redis.
class AccessMeter {
 public:
  using Stamp = uint32_t;

  struct Rules {
    bool by_frequency = false;
    uint64_t log_factor = 10;
    uint32_t decay_minutes = 1;
  };

  // Any thread may move the time on. The rules change only with the gate closed.
  void set_time(Time now) { ticks_.store(now / kTick, std::memory_order_relaxed); }
  void set_rules(const Rules& rules) { rules_ = rules; }
  bool by_frequency() const { return rules_.by_frequency; }

  Stamp fresh() const { return by_frequency() ? of_frequency(kFirstCount) : of_idle_time(0); }

  Stamp touched(Stamp stamp, Random& random) const {
    if (!by_frequency()) return of_idle_time(0);
    const uint32_t count = frequency(stamp);
    const uint64_t odds = (std::max(count, kFirstCount) - kFirstCount) * rules_.log_factor + 1;
    return of_frequency(count + (count < UINT8_MAX && random.one_in(odds)));
  }

  Stamp of_idle_time(Time idle) const { return (ticks() - std::min(idle / kTick, kMask)) & kMask; }
  Time idle_time(Stamp stamp) const { return ((ticks() - stamp) & kMask) * kTick; }

  Stamp of_frequency(uint8_t count) const { return (minutes() << 8 | count) & kMask; }
  uint8_t frequency(Stamp stamp) const {
    const Time idle_minutes = (minutes() - (stamp >> 8)) & (kMask >> 8);
    const Time decay = rules_.decay_minutes == 0 ? 0 : idle_minutes / rules_.decay_minutes;
    return std::max<Time>((stamp & UINT8_MAX) - decay, 0);
  }

 private:
  static constexpr Time kTick = 250;  // So idle times wrap around after 24 days.
  static constexpr Time kMask = (1 << 23) - 1;
  static constexpr uint32_t kFirstCount = 5;  // Lets a new key live long enough to be used.

  Time ticks() const { return ticks_.load(std::memory_order_relaxed); }
  Time minutes() const { return ticks() * kTick / 60'000; }

  std::atomic<Time> ticks_ = 0;
  Rules rules_;
};

}  // namespace roarkv
