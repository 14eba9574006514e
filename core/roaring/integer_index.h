#pragma once

#include "core/types/value.h"

namespace roarkv {

class IntegerIndex {
 public:
  static constexpr Type kType = Type::kIntegerIndex;

  IntegerIndex clone() const { return {}; }
  bool empty() const { return true; }
  std::string_view encoding() const { return {}; }
  size_t memory_usage() const { return 0; }
};

}  // namespace roarkv
