#pragma once

#include <algorithm>

#include "core/base/result.h"

namespace roarkv {

// A client's names must stay single words of CLIENT LIST.
inline Status check_label(std::string_view text, std::string_view subject) {
  if (std::ranges::all_of(text, [](char c) { return c >= '!' && c <= '~'; })) return {};
  return fail("{} cannot contain spaces, newlines or special characters.", subject);
}

}  // namespace roarkv
