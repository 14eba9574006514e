#include "protocol/request_parser.h"

#include <cctype>
#include <cstdio>
#include <cstring>
#include <utility>

#include "protocol/words.h"

namespace roarkv {
namespace {

enum class Line : uint8_t { kRead, kIncomplete, kMalformed };

bool is_digit(char c) { return static_cast<unsigned>(c - '0') <= 9; }
bool is_line_end(const char* at) { return std::memcmp(at, "\r\n", 2) == 0; }

// Reads the digits and line end that follow a type byte, and moves `at` past them.
[[gnu::always_inline]] inline Line read_length(const char*& at, const char* end, int64_t& length) {
  constexpr int kMaxDigits = 18;
  const char* digits = at + 1;
  // Most lengths have one digit or two.
  if (end - digits >= 4 && is_digit(digits[0])) [[likely]] {
    length = digits[0] - '0';
    if (is_line_end(digits + 1)) return at = digits + 3, Line::kRead;
    length = length * 10 + (digits[1] - '0');
    if (is_digit(digits[1]) && is_line_end(digits + 2)) return at = digits + 4, Line::kRead;
  }
  const char* next = digits;
  length = 0;
  for (; next != end && is_digit(*next); ++next) {
    if (next - digits == kMaxDigits) return Line::kMalformed;
    length = length * 10 + (*next - '0');
  }
  if (end - next < 2) return next == end || *next == '\r' ? Line::kIncomplete : Line::kMalformed;
  if (next == digits || !is_line_end(next)) return Line::kMalformed;
  at = next + 2;
  return Line::kRead;
}

[[gnu::cold]] const char* not_a_bulk_string(char first) {
  thread_local char message[32];
  const auto byte = static_cast<uint8_t>(first);
  std::snprintf(message, sizeof message,
                std::isprint(byte) != 0 ? "expected '$', got '%c'" : "expected '$', got '\\x%02x'",
                byte);
  return message;
}

}  // namespace

RequestParser::Outcome RequestParser::parse(std::string_view input, const Limits& limits,
                                            Arguments& out) {
  if (input.empty()) return {};
  if (input.front() != '*') [[unlikely]]
    return parse_inline(input, out);
  if (checked_ != 0) [[unlikely]] {
    // The input may have moved since, so find the end first and take the views in one pass.
    const Outcome rest = parse_array(input, limits, nullptr);
    if (rest.consumed == 0) return rest;
  }
  const size_t first = out.views.size();
  const Outcome outcome = parse_array(input, limits, &out);
  if (outcome.consumed == 0) [[unlikely]]
    out.views.resize(first);
  return outcome;
}

[[gnu::always_inline]] inline RequestParser::Outcome RequestParser::parse_array(
    std::string_view input, const Limits& limits, Arguments* out) {
  const char* const end = input.data() + input.size();
  const char* at = input.data() + std::exchange(checked_, 0);
  int64_t count = missing_;
  if (at == input.data()) {
    if (input.starts_with("*-")) [[unlikely]] {  // Redis passes over a negative count.
      ++at;
      if (const Line line = read_length(at, end, count); line != Line::kRead) {
        return {.error = line == Line::kMalformed ? "invalid multibulk length" : nullptr};
      }
      return {.consumed = static_cast<size_t>(at - input.data())};
    }
    const Line line = read_length(at, end, count);
    if (line == Line::kIncomplete) return {};
    if (line == Line::kMalformed || count > limits.arguments)
      return {.error = "invalid multibulk length"};
  }
  for (; count > 0 && at != end; --count) {
    if (*at != '$') [[unlikely]]
      return {.error = not_a_bulk_string(*at)};
    const char* bytes = at;
    int64_t size = 0;
    const Line line = read_length(bytes, end, size);
    if (line == Line::kMalformed || size > limits.argument_size)
      return {.error = "invalid bulk length"};
    if (line == Line::kIncomplete || end - bytes < size + 2) break;
    if (!is_line_end(bytes + size)) {
      return {.error = "an argument is longer than its declared length"};
    }
    if (out != nullptr) out->views.emplace_back(bytes, size);
    at = bytes + size + 2;
  }
  if (count == 0) return {.consumed = static_cast<size_t>(at - input.data())};
  checked_ = at - input.data();
  missing_ = count;
  return {};
}

RequestParser::Outcome RequestParser::parse_inline(std::string_view input, Arguments& out) {
  const size_t end = input.substr(0, kMaxLine).find('\n', std::exchange(checked_, 0));
  if (end == std::string_view::npos) {
    checked_ = input.size();
    return {.error = input.size() >= kMaxLine ? "too big inline request" : nullptr};
  }
  auto words = split_words(input.substr(0, end));
  if (!words) return {.error = "unbalanced quotes in request"};
  const auto& kept = out.inline_words.emplace_front(std::move(*words));
  out.views.insert(out.views.end(), kept.begin(), kept.end());
  return {.consumed = end + 1};
}

}  // namespace roarkv
