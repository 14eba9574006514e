#include "core/base/stopwatch.h"

#ifdef __x86_64__
#include <cpuid.h>
#endif

namespace roarkv {
namespace {

#ifdef __x86_64__

struct Reading {
  std::chrono::steady_clock::time_point time;
  uint64_t count = 0;
};

// The quickest of a few tries, which is one that no interrupt came into.
Reading read_clock_and_counter() {
  Reading best;
  uint64_t shortest = UINT64_MAX;
  for (int tries = 0; tries < 8; ++tries) {
    const uint64_t before = __builtin_ia32_rdtsc();
    const Reading reading{std::chrono::steady_clock::now(), __builtin_ia32_rdtsc()};
    if (reading.count - before >= shortest) continue;
    shortest = reading.count - before;
    best = reading;
  }
  return best;
}

// To about one part in 10,000.
double measure_counter_period() {
  constexpr unsigned kPowerManagement = 0x80000007;
  constexpr unsigned kInvariantCounter = 1 << 8;
  unsigned unused = 0;
  unsigned features = 0;
  __get_cpuid(kPowerManagement, &unused, &unused, &unused, &features);
  if ((features & kInvariantCounter) == 0) return 0;
  const Reading first = read_clock_and_counter();
  Reading last = first;
  while (last.time - first.time < std::chrono::microseconds(250)) last = read_clock_and_counter();
  return std::chrono::duration<double, std::nano>(last.time - first.time).count() /
         static_cast<double>(last.count - first.count);
}

#else

double measure_counter_period() { return 0; }

#endif

}  // namespace

const double Stopwatch::kCounterPeriod = measure_counter_period();

}  // namespace roarkv
