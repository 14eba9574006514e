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

// UTF-8 from which any bytes can be had back. A stray byte becomes the private character U+10FE00
// plus its value, and so does each byte of such a character.
std::string to_lossless_utf8(std::string_view bytes);
std::string from_lossless_utf8(std::string_view text);

// How many columns of a terminal printable text takes.
size_t display_width(std::string_view text);

}  // namespace roarkv::client
