#pragma once

#include <charconv>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

// Words and numbers, spelled as Redis reads and writes them.
namespace roarkv {

constexpr char to_lower(char c) { return c >= 'A' && c <= 'Z' ? static_cast<char>(c + 32) : c; }

std::string to_lower(std::string_view text);
std::string to_upper(std::string_view text);

constexpr bool equals_ignoring_case(std::string_view a, std::string_view b) {
  if (a.size() != b.size()) return false;
  for (size_t i = 0; i < a.size(); ++i) {
    if (to_lower(a[i]) != to_lower(b[i])) return false;
  }
  return true;
}

// All of `text` as a decimal number that fits T. Leading zeros are allowed.
template <typename T>
std::optional<T> parse_decimal(std::string_view text) {
  T value = 0;
  const char* end = text.data() + text.size();
  const auto [stop, error] = std::from_chars(text.data(), end, value);
  if (error != std::errc() || stop != end) return std::nullopt;
  return value;
}

// Only the canonical spelling, so that printing the number gives `text` back: not 007, +1 or -0.
std::optional<int64_t> parse_integer(std::string_view text);

// What strtod takes, infinities included, but not NaN, padding, overflow or underflow to zero.
std::optional<double> parse_double(std::string_view text);
std::optional<long double> parse_long_double(std::string_view text);

// As INCRBYFLOAT stores it: at most 17 decimals, no exponent and no trailing zeros.
std::string format_long_double(long double value);

// The digits of an integer, with no allocation.
class IntegerText {
 public:
  template <typename T>
  explicit IntegerText(T value)
      : size_(std::to_chars(digits_, std::end(digits_), value).ptr - digits_) {}

  std::string_view view() const { return {digits_, size_}; }
  operator std::string_view() const { return view(); }

 private:
  char digits_[20];
  uint8_t size_;
};

// Redis's glob: * ? [a-z] [^a] and \ to escape. At worst O(pattern * text).
bool glob_matches(std::string_view pattern, std::string_view text);

// Has no white space or NUL, and so survives a file that is split into words.
bool is_one_word(std::string_view text);

// In double quotes with C escapes, so that any bytes stay on one line of a log or a config file.
std::string quote(std::string_view text);

}  // namespace roarkv
