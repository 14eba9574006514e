#include "protocol/words.h"

#include <charconv>
#include <cstdint>

namespace roarkv {
namespace {

bool is_space(char c) { return c == ' ' || (c >= '\t' && c <= '\r'); }

char take(std::string_view& rest) {
  const char c = rest.front();
  rest.remove_prefix(1);
  return c;
}

// Decodes what follows a backslash inside double quotes.
char take_escape(std::string_view& rest) {
  const char c = take(rest);
  uint8_t byte = 0;
  if (c == 'x' && rest.size() >= 2 &&
      std::from_chars(rest.data(), rest.data() + 2, byte, 16).ptr == rest.data() + 2) {
    rest.remove_prefix(2);
    return static_cast<char>(byte);
  }
  const size_t known = std::string_view("nrtba").find(c);
  return known == std::string_view::npos ? c : "\n\r\t\b\a"[known];
}

// Reads up to the closing quote, which must end the word.
bool take_quoted(std::string_view& rest, char quote, std::string& word) {
  while (!rest.empty()) {
    const char c = take(rest);
    if (c == quote) return rest.empty() || is_space(rest.front());
    const bool escape = c == '\\' && !rest.empty() && (quote == '"' || rest.front() == '\'');
    word += escape ? take_escape(rest) : c;
  }
  return false;
}

}  // namespace

std::optional<std::vector<std::string>> split_words(std::string_view line) {
  std::vector<std::string> words;
  for (;;) {
    while (!line.empty() && is_space(line.front())) take(line);
    if (line.empty()) return words;
    std::string& word = words.emplace_back();
    while (!line.empty() && !is_space(line.front())) {
      const char c = take(line);
      if (c != '"' && c != '\'') {
        word += c;
      } else if (!take_quoted(line, c, word)) {
        return std::nullopt;
      }
    }
  }
}

}  // namespace roarkv
