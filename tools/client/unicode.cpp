#include "tools/client/unicode.h"

#include <utf8proc.h>

#include <algorithm>

#include <fmt/core.h>

namespace roarkv::client {
namespace {

constexpr int32_t kInvalid = -1;
constexpr int32_t kStrayBytes = 0x10fe00;

bool stands_for_byte(int32_t character) { return (character & ~0x7f) == kStrayBytes + 0x80; }

// Calls `visit` with each character and its bytes. A stray byte comes alone, as kInvalid.
void for_each_character(std::string_view text, const auto& visit) {
  while (!text.empty()) {
    int32_t character = kInvalid;
    const auto size = std::max<utf8proc_ssize_t>(
        1, utf8proc_iterate(reinterpret_cast<const uint8_t*>(text.data()), std::ssize(text),
                            &character));
    visit(character, text.substr(0, size));
    text.remove_prefix(size);
  }
}

bool steers_terminal(int32_t character) {
  const utf8proc_property_t& is = *utf8proc_get_property(character);
  return is.category == UTF8PROC_CATEGORY_CC || is.category == UTF8PROC_CATEGORY_ZL ||
         is.category == UTF8PROC_CATEGORY_ZP ||
         (is.category == UTF8PROC_CATEGORY_CF && is.bidi_class != UTF8PROC_BIDI_CLASS_BN);
}

std::string escape(int32_t character, std::string_view bytes) {
  if (character == '\n') return "\\n";
  if (character == '\r') return "\\r";
  if (character == '\t') return "\\t";
  if (bytes.size() == 1) return fmt::format("\\x{:02x}", static_cast<uint8_t>(bytes[0]));
  return fmt::format("\\u{:04x}", character);
}

std::string escape_where(std::string_view text, const auto& is_unwanted) {
  std::string escaped;
  for_each_character(text, [&](int32_t character, std::string_view bytes) {
    if (character == kInvalid || is_unwanted(character, bytes)) {
      escaped += escape(character, bytes);
    } else {
      escaped += bytes;
    }
  });
  return escaped;
}

}  // namespace

std::string as_utf8(std::string_view bytes) {
  return escape_where(bytes, [](int32_t, std::string_view) { return false; });
}

std::string printable(std::string_view bytes, std::string_view kept) {
  return escape_where(bytes, [kept](int32_t character, std::string_view spelling) {
    return steers_terminal(character) && kept.find(spelling) == std::string_view::npos;
  });
}

std::string to_lossless_utf8(std::string_view bytes) {
  std::string text;
  for_each_character(bytes, [&](int32_t character, std::string_view spelling) {
    if (character != kInvalid && !stands_for_byte(character)) {
      text += spelling;
      return;
    }
    for (const unsigned char byte : spelling) {
      uint8_t encoded[4];
      text.append(encoded, encoded + utf8proc_encode_char(kStrayBytes + byte, encoded));
    }
  });
  return text;
}

std::string from_lossless_utf8(std::string_view text) {
  std::string bytes;
  for_each_character(text, [&](int32_t character, std::string_view spelling) {
    if (stands_for_byte(character)) {
      bytes += static_cast<char>(character - kStrayBytes);
    } else {
      bytes += spelling;
    }
  });
  return bytes;
}

size_t display_width(std::string_view text) {
  size_t width = 0;
  for_each_character(
      text, [&](int32_t character, std::string_view) { width += utf8proc_charwidth(character); });
  return width;
}

}  // namespace roarkv::client
