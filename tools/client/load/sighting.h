#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "core/base/result.h"
#include "tools/client/load/shown.h"

namespace roarkv::client {

// The first value of some kind in a file, kept for a message.
struct Sighting {
  explicit operator bool() const { return line != 0; }

  void note(uint64_t at, std::string_view value) {
    if (line == 0) *this = {at, shown(value)};
  }

  // Such as: line 7: "12,5x" is no number.
  template <typename... Args>
  Status fault(fmt::format_string<Args...> format, Args&&... args) const {
    return fail("line {}: {} {}", line, text, fmt::format(format, std::forward<Args>(args)...));
  }

  uint64_t line = 0;
  std::string text;  // Quoted.
};

}  // namespace roarkv::client
