#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace roarkv {

// "1 key" or "2 keys".
inline std::string counted(uint64_t count, std::string_view noun, std::string_view plural = "s") {
  return std::to_string(count).append(" ").append(noun).append(count == 1 ? "" : plural);
}

}  // namespace roarkv
