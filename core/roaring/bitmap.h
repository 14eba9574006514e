#pragma once

#include "core/types/value.h"

namespace roarkv {

class Bitmap32 {
 public:
  static constexpr Type kType = Type::kRoaring;

  Bitmap32 clone() const { return {}; }
  bool empty() const { return true; }
  std::string_view encoding() const { return {}; }
  size_t memory_usage() const { return 0; }
};

class Bitmap64 {
 public:
  static constexpr Type kType = Type::kRoaring64;

  Bitmap64 clone() const { return {}; }
  bool empty() const { return true; }
  std::string_view encoding() const { return {}; }
  size_t memory_usage() const { return 0; }
};

}  // namespace roarkv
