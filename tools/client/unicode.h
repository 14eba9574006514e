#pragma once

#include <string>
#include <string_view>

// Showing bytes that ought to be UTF-8, and may be anything.
namespace roarkv::client {

// Spells each byte that is not UTF-8 as \xff.
std::string as_utf8(std::string_view bytes);

// The same, and also escapes what a terminal would obey: control characters but those in `kept`,
// and the marks that reorder text.
std::string printable(std::string_view bytes, std::string_view kept = "");

// How many columns of a terminal printable text takes.
size_t display_width(std::string_view text);

}  // namespace roarkv::client
