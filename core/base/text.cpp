#include "core/base/text.h"

#include <algorithm>
#include <cctype>
#include <cerrno>
#include <cmath>
#include <cstdlib>

#include <fmt/core.h>

namespace roarkv {
namespace {

template <typename T>
std::optional<T> parse_float(std::string_view text, T (*convert)(const char*, char**)) {
  if (text.empty() || std::isspace(static_cast<unsigned char>(text.front()))) return std::nullopt;
  const std::string terminated(text);
  char* end = nullptr;
  errno = 0;
  const T value = convert(terminated.c_str(), &end);
  const bool out_of_range = errno == ERANGE && (std::isinf(value) || value == 0);
  if (end != terminated.c_str() + text.size() || out_of_range || std::isnan(value))
    return std::nullopt;
  return value;
}

// Matches the class that follows a '[', and moves `at` past its ']'.
bool class_matches(std::string_view pattern, size_t& at, char c) {
  const bool negated = at < pattern.size() && pattern[at] == '^';
  bool found = false;
  for (at += negated; at < pattern.size() && pattern[at] != ']'; ++at) {
    if (pattern[at] == '\\' && at + 1 < pattern.size()) {
      found |= pattern[++at] == c;
    } else if (at + 2 < pattern.size() && pattern[at + 1] == '-') {
      const auto [low, high] = std::minmax(pattern[at], pattern[at + 2]);
      found |= low <= c && c <= high;
      at += 2;
    } else {
      found |= pattern[at] == c;
    }
  }
  at += at < pattern.size();
  return found != negated;
}

// Matches the element at `at`, which is not a star, and moves past it.
bool element_matches(std::string_view pattern, size_t& at, char c) {
  const char first = pattern[at++];
  if (first == '?') return true;
  if (first == '[') return class_matches(pattern, at, c);
  if (first == '\\' && at < pattern.size()) return pattern[at++] == c;
  return first == c;
}

}  // namespace

std::string to_lower(std::string_view text) {
  std::string lower(text);
  for (char& c : lower) c = to_lower(c);
  return lower;
}

std::string to_upper(std::string_view text) {
  std::string upper(text);
  for (char& c : upper) c = c >= 'a' && c <= 'z' ? static_cast<char>(c - 32) : c;
  return upper;
}

std::optional<int64_t> parse_integer(std::string_view text) {
  const bool padded = text.size() > 1 && text[text[0] == '-' ? 1 : 0] == '0';
  return padded ? std::nullopt : parse_decimal<int64_t>(text);
}

std::optional<double> parse_double(std::string_view text) {
  // Nearly every number is plain decimal, which from_chars reads in place and much faster.
  double value = 0;
  const char* end = text.data() + text.size();
  const auto [stop, error] = std::from_chars(text.data(), end, value);
  if (error == std::errc() && stop == end && !std::isnan(value)) return value;
  return parse_float(text, std::strtod);
}

std::optional<long double> parse_long_double(std::string_view text) {
  constexpr size_t kLongestText = 5 * 1024 - 1;
  return text.size() > kLongestText ? std::nullopt : parse_float(text, std::strtold);
}

std::string format_long_double(long double value) {
  char digits[5 * 1024];
  std::string text(
      digits, std::to_chars(digits, std::end(digits), value, std::chars_format::fixed, 17).ptr);
  text.erase(text.find_last_not_of('0') + 1);
  if (text.back() == '.') text.pop_back();
  return text == "-0" ? "0" : text;
}

bool glob_matches(std::string_view pattern, std::string_view text) {
  // Every other element takes exactly one byte, so only the last star ever needs another try.
  size_t after_star = std::string_view::npos;
  size_t retry_from = 0;
  size_t at = 0;
  for (size_t next = 0; next < text.size();) {
    if (at < pattern.size() && pattern[at] == '*') {
      after_star = ++at;
      if (at == pattern.size()) return true;
      retry_from = next;
    } else if (at < pattern.size() && element_matches(pattern, at, text[next])) {
      ++next;
    } else if (after_star != std::string_view::npos) {
      at = after_star;
      next = ++retry_from;
    } else {
      return false;
    }
  }
  return pattern.find_first_not_of('*', at) == std::string_view::npos;
}

bool is_one_word(std::string_view text) {
  return text.find_first_of(std::string_view(" \t\n\v\f\r\0", 7)) == std::string_view::npos;
}

std::string quote(std::string_view text) {
  constexpr std::string_view kSpecial = "\\\"\n\r\t\a\b";
  constexpr std::string_view kEscaped = "\\\"nrtab";
  std::string out = "\"";
  for (const char c : text) {
    if (const size_t special = kSpecial.find(c); special != std::string_view::npos) {
      out += {'\\', kEscaped[special]};
    } else if (c >= ' ' && c <= '~') {
      out += c;
    } else {
      out += fmt::format("\\x{:02x}", static_cast<unsigned char>(c));
    }
  }
  return out + '"';
}

}  // namespace roarkv
