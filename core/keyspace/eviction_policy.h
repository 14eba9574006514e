#pragma once

#include <cstdint>

namespace roarkv {

// Redis's maxmemory-policy. The volatile ones evict only keys that have a deadline.
enum class EvictionPolicy : uint8_t {
  kVolatileLru,
  kVolatileLfu,
  kVolatileRandom,
  kVolatileTtl,
  kAllKeysLru,
  kAllKeysLfu,
  kAllKeysRandom,
  kNone,
};

constexpr bool counts_uses(EvictionPolicy policy) {
  return policy == EvictionPolicy::kVolatileLfu || policy == EvictionPolicy::kAllKeysLfu;
}

}  // namespace roarkv
