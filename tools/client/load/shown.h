#pragma once

#include <string>
#include <string_view>

#include "tools/client/unicode.h"

namespace roarkv::client {

// The start of a text from a file, quoted for a message. Letters of any script stay readable.
inline std::string shown(std::string_view text) {
  constexpr size_t kShown = 64;
  return '"' + printable(text.substr(0, kShown)) + (text.size() > kShown ? "\"..." : "\"");
}

}  // namespace roarkv::client
