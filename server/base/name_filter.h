#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <string_view>

#include "core/base/hash.h"

namespace roarkv {

// Stands in front of a locked set of names, and rules out most of those that are not in it, with no
// lock and no write. It never rules out a name whose add() happened before the question.
// Thread-safe.
class NameFilter {
 public:
  void add(std::string_view name) { ++counts_[place_of(name)]; }
  void remove(std::string_view name) { --counts_[place_of(name)]; }

  bool may_have(std::string_view name) const {
    return counts_[place_of(name)].load(std::memory_order_relaxed) != 0;
  }

 private:
  static constexpr size_t kPlaces = 4096;

  static size_t place_of(std::string_view name) { return hash_bytes(name) % kPlaces; }

  std::array<std::atomic<uint32_t>, kPlaces> counts_ = {};
};

}  // namespace roarkv
