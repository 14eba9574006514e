#include <strings.h>

#include <charconv>
#include <cstdlib>
#include <cstring>
#include <optional>

#include "server/scripting/cjson.h"
#include "server/scripting/string_builder.h"

namespace roarkv::lua {
namespace {

bool is_digit(char c) { return c >= '0' && c <= '9'; }

bool starts_with(const char* text, std::string_view word) {
  return std::strncmp(text, word.data(), word.size()) == 0;
}

// Whether this is one of the numbers that strtod reads and JSON forbids: +1, 01, 0x1, inf or nan.
bool is_invalid_number(const char* text) {
  if (*text == '+') return true;
  if (*text == '-') ++text;
  if (*text == '0') return text[1] == 'x' || text[1] == 'X' || is_digit(text[1]);
  return strncasecmp(text, "inf", 3) == 0 || strncasecmp(text, "nan", 3) == 0;
}

// The name that cjson's messages give to the token at `text`.
const char* token_name(const char* text) {
  constexpr std::pair<std::string_view, const char*> kNames[] = {
      {"{", "T_OBJ_BEGIN"}, {"}", "T_OBJ_END"},    {"[", "T_ARR_BEGIN"},  {"]", "T_ARR_END"},
      {":", "T_COLON"},     {",", "T_COMMA"},      {"\"", "T_STRING"},    {"-", "T_NUMBER"},
      {"null", "T_NULL"},   {"true", "T_BOOLEAN"}, {"false", "T_BOOLEAN"}};
  for (const auto& [start, name] : kNames) {
    if (starts_with(text, start)) return name;
  }
  if (is_digit(*text)) return "T_NUMBER";
  return *text == '\0' ? "T_END" : "invalid token";
}

// The UTF-16 code unit of an escape such as \u00e9.
std::optional<uint32_t> code_unit_at(const char* text) {
  if (!starts_with(text, "\\u") || strnlen(text, 6) < 6) return std::nullopt;
  uint32_t unit = 0;
  if (std::from_chars(text + 2, text + 6, unit, 16).ptr != text + 6) return std::nullopt;
  return unit;
}

void append_utf8(StringBuilder& out, uint32_t code_point) {
  constexpr uint8_t kLeads[] = {0, 0xc0, 0xe0, 0xf0};
  int more = int{code_point >= 0x80} + int{code_point >= 0x800} + int{code_point >= 0x10000};
  out.append(static_cast<char>(kLeads[more] | code_point >> 6 * more));
  while (more-- > 0) out.append(static_cast<char>(0x80 | (code_point >> 6 * more & 0x3f)));
}

// As in cjson, the text ends at its first NUL, and a string may hold any other byte unescaped.
class Decoder {
 public:
  Decoder(lua_State* state, const JsonSettings& settings, const char* text)
      : state_(state), settings_(settings), start_(text), at_(text), unescaped_(state) {}

  void push_document() {
    push_value(0);
    if (peek() != '\0') refuse("the end");
  }

 private:
  lua_Number offset() const { return static_cast<lua_Number>(at_ - start_); }

  void refuse(const char* expected, const char* found = nullptr) {
    luaL_error(state_, "Expected %s but found %s at character %f", expected,
               found != nullptr ? found : token_name(at_), offset() + 1);
  }

  // The first byte of the next token.
  char peek() {
    while (*at_ == ' ' || *at_ == '\t' || *at_ == '\n' || *at_ == '\r') ++at_;
    return *at_;
  }

  bool accept(char symbol) {
    if (peek() != symbol) return false;
    ++at_;
    return true;
  }

  bool accept(std::string_view word) {
    if (!starts_with(at_, word)) return false;
    at_ += word.size();
    return true;
  }

  // Pushes the next value, which is inside `depth` tables.
  void push_value(int depth) {
    if (accept('"')) return push_string("value");
    if (accept('{')) return push_object(depth + 1);
    if (accept('[')) return push_array(depth + 1);
    if (is_digit(*at_) || *at_ == '-') return push_number();
    if (accept("true")) return lua_pushboolean(state_, 1);
    if (accept("false")) return lua_pushboolean(state_, 0);
    if (accept("null")) return lua_pushlightuserdata(state_, nullptr);
    if (settings_.decode_invalid_numbers != 0 && is_invalid_number(at_)) return push_number();
    refuse("value");
  }

  void push_number() {
    char* end = nullptr;
    lua_pushnumber(state_, std::strtod(at_, &end));
    if (end == at_ || (settings_.decode_invalid_numbers == 0 && is_invalid_number(at_)))
      refuse("value", "invalid number");
    at_ = end;
  }

  // The opening quote has been read. `role` is for the message of an error.
  void push_string(const char* role) {
    for (;;) {
      const std::string_view plain(at_, std::strcspn(at_, "\"\\"));
      at_ += plain.size();
      if (*at_ == '\0') return refuse(role, "unexpected end of string");
      if (*at_ == '"') {
        ++at_;
        if (unescaped_.size() == 0) return push(state_, plain);
        unescaped_.append(plain);
        return unescaped_.push();
      }
      unescaped_.append(plain);
      at_[1] == 'u' ? read_unicode_escape(role) : read_escape(role);
    }
  }

  void read_escape(const char* role) {
    const size_t index = kJsonEscapeLetters.find(at_[1]);
    if (index == std::string_view::npos) return refuse(role, "invalid escape code");
    unescaped_.append(kJsonEscaped[index]);
    at_ += 2;
  }

  // A code point past U+FFFF takes two escapes: a high surrogate, and then a low one.
  void read_unicode_escape(const char* role) {
    constexpr uint32_t kHigh = 0xd800;
    constexpr uint32_t kLow = 0xdc00;
    const auto is = [](uint32_t kind, uint32_t unit) { return unit >> 10 == kind >> 10; };
    const uint32_t first = code_unit_at(at_).value_or(kLow);
    const uint32_t second = is(kHigh, first) ? code_unit_at(at_ + 6).value_or(0) : 0;
    if (is(kLow, second)) {
      append_utf8(unescaped_, 0x10000 + ((first - kHigh) << 10) + (second - kLow));
      at_ += 12;
    } else if (is(kHigh, first) || is(kLow, first)) {
      refuse(role, "invalid unicode escape code");
    } else {
      append_utf8(unescaped_, first);
      at_ += 6;
    }
  }

  // Whatever the setting, the size of Lua's stack bounds the recursion.
  void push_table(int depth) {
    if (depth > settings_.decode_max_depth || lua_checkstack(state_, 3) == 0) {
      luaL_error(state_, "Found too many nested data structures (%d) at character %f", depth,
                 offset());
    }
    lua_newtable(state_);
  }

  void push_object(int depth) {
    push_table(depth);
    if (accept('}')) return;
    do {
      if (!accept('"')) refuse("object key string");
      push_string("object key string");
      if (!accept(':')) refuse("colon");
      push_value(depth);
      lua_rawset(state_, -3);
    } while (accept(','));
    if (!accept('}')) refuse("comma or object end");
  }

  void push_array(int depth) {
    push_table(depth);
    if (settings_.decode_array_with_array_mt != 0) {
      lua_createtable(state_, 0, 1);
      lua_pushboolean(state_, 1);
      lua_setfield(state_, -2, kArrayMark);
      lua_setmetatable(state_, -2);
    }
    if (accept(']')) return;
    int length = 0;
    do {
      push_value(depth);
      lua_rawseti(state_, -2, ++length);
    } while (accept(','));
    if (!accept(']')) refuse("comma or array end");
  }

  lua_State* state_;
  const JsonSettings& settings_;
  const char* const start_;
  const char* at_;
  StringBuilder unescaped_;  // The string being read, once it has had an escape.
};

}  // namespace

void decode_json(lua_State* state, const JsonSettings& settings, const char* text) {
  Decoder(state, settings, text).push_document();
}

}  // namespace roarkv::lua
