#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace roarkv {

// Splits an inline command or a config line as Redis does: at white space, with "double quotes"
// that take C escapes and 'single quotes' that take \'. Empty if the quotes do not balance.
std::optional<std::vector<std::string>> split_words(std::string_view line);

}  // namespace roarkv
