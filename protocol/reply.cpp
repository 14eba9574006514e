#include "protocol/reply.h"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <cstring>

namespace roarkv {

std::string format_double(double value) {
  if (std::isnan(value)) return "nan";
  if (std::signbit(value)) return '-' + format_double(-value);
  if (std::isinf(value)) return "inf";
  if (value <= 0x1p62 && value == std::floor(value))
    return std::to_string(static_cast<int64_t>(value));

  char text[32] = {};
  char* end = std::to_chars(text, std::end(text), value, std::chars_format::scientific).ptr;
  char* e = std::find(text, end, 'e');
  const int exponent = static_cast<int>(std::strtol(e + 1, nullptr, 10));
  const std::string mantissa(text, e);
  std::string digits = mantissa;
  std::erase(digits, '.');

  const int trailing_zeros = exponent + 1 - static_cast<int>(digits.size());
  if (trailing_zeros >= 0 && trailing_zeros <= 7) return digits.append(trailing_zeros, '0');
  if (trailing_zeros < 0 && (trailing_zeros > -7 || std::abs(exponent) < 4)) {
    return exponent >= 0 ? digits.insert(exponent + 1, ".")
                         : "0." + digits.insert(0, -exponent - 1, '0');
  }
  return mantissa + (exponent < 0 ? "e-" : "e+") + std::to_string(std::abs(exponent));
}

Reply::Done Reply::status(std::string_view text) {
  raw("+");
  return line(text);
}

Reply::Done Reply::error(std::string_view code, std::string_view message) {
  std::string text(code);
  if (!code.empty() && !message.empty()) text += ' ';
  raw("-");
  return line(text.append(message));
}

Reply::Done Reply::real(double value) { return real_text(format_double(value)); }

Reply::Done Reply::real_text(std::string_view digits) {
  if (!resp3()) return bulk(digits);
  raw(",");
  return line(digits);
}

Reply::Done Reply::big_number(std::string_view digits) {
  if (!resp3()) return bulk(digits);
  raw("(");
  return line(digits);
}

Reply::Done Reply::verbatim(std::string_view text, std::string_view format) {
  if (!resp3()) return bulk(text);
  std::string prefix = "   :";
  format.copy(prefix.data(), prefix.size() - 1);
  header('=', prefix.size() + text.size());
  raw(prefix);
  raw(text);
  return raw("\r\n");
}

Reply::Done Reply::insert(size_t position, Done (Reply::*aggregate)(size_t), size_t count) {
  const size_t elements = out_.size() - position;
  (this->*aggregate)(count);
  const std::string header(out_.view().substr(position + elements));
  char* start = out_.prepare(0) - header.size() - elements;
  std::memmove(start + header.size(), start, elements);
  header.copy(start, header.size());
  return {};
}

Reply::Done Reply::line(std::string_view text) {
  const auto breaks_line = [](char c) { return c == '\r' || c == '\n'; };
  char* to = out_.prepare(text.size() + 2);
  out_.commit(put_line_end(std::replace_copy_if(text.begin(), text.end(), to, breaks_line, ' ')));
  return {};
}

}  // namespace roarkv
