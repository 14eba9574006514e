#pragma once

#include "core/types/value.h"

namespace roarkv {

class SortedSet {
 public:
  static constexpr Type kType = Type::kSortedSet;

  SortedSet clone() const { return {}; }
  bool empty() const { return true; }
  std::string_view encoding() const { return {}; }
  size_t memory_usage() const { return 0; }
};

}  // namespace roarkv
