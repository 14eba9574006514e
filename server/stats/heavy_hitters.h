#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <unordered_map>

#include "core/base/function_ref.h"

namespace roarkv {

// Finds the keys with the greatest sums of weights in a stream, in bounded memory: the summary of
// Misra and Gries. A sum is never too high, and is too low by at most 2 / kCapacity of all weights.
class HeavyHitters {
 public:
  static constexpr size_t kCapacity = 2048;
  static constexpr size_t kLongestKey = 1024;  // A longer one is cut.

  void add(std::string_view key, int64_t weight);
  void for_each(FunctionRef<void(std::string_view key, int64_t sum)> visit) const;

 private:
  struct Count {
    int64_t sum = 0;     // Since the key last entered.
    int64_t credit = 0;  // The same, less what each pruning has taken.
  };

  struct Hash : std::hash<std::string_view> {
    using is_transparent = void;  // NOLINT(readability-identifier-naming)
  };

  void prune();

  std::unordered_map<std::string, Count, Hash, std::equal_to<>> counts_;
};

}  // namespace roarkv
