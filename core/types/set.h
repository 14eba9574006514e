#pragma once

#include "core/types/value.h"

namespace roarkv {

class Set {
 public:
  static constexpr Type kType = Type::kSet;

  Set clone() const { return {}; }
  bool empty() const { return true; }
  std::string_view encoding() const { return {}; }
  size_t memory_usage() const { return 0; }
};

}  // namespace roarkv
