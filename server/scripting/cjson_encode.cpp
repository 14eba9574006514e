#include <algorithm>
#include <charconv>
#include <cmath>

#include "server/scripting/cjson.h"
#include "server/scripting/guards.h"
#include "server/scripting/string_builder.h"

namespace roarkv::lua {
namespace {

// Nothing here runs a script's metamethods.
class Encoder {
 public:
  Encoder(lua_State* state, const JsonSettings& settings, StringBuilder& out)
      : state_(state), settings_(settings), out_(out) {}

  // Writes the value on top of the stack, which is inside `depth` tables.
  void write(int depth) {
    switch (lua_type(state_, -1)) {
      case LUA_TSTRING:
        return write_string(to_view(state_, -1));
      case LUA_TNUMBER:
        return write_number(-1);
      case LUA_TBOOLEAN:
        return out_.append(lua_toboolean(state_, -1) != 0 ? "true" : "false");
      case LUA_TTABLE:
        return write_table(depth + 1);
      case LUA_TNIL:
      case LUA_TLIGHTUSERDATA:  // Only cjson.null is one.
        return out_.append("null");
      default:
        return refuse(-1, "type not supported");
    }
  }

 private:
  void refuse(int index, const char* reason) {
    luaL_error(state_, "Cannot serialise %s: %s", luaL_typename(state_, index), reason);
  }

  void write_string(std::string_view text) {
    out_.append('"');
    const char* plain = text.begin();
    for (const char *at = plain, *const end = text.end(); at != end; ++at) {
      const auto byte = static_cast<uint8_t>(*at);
      if (byte >= ' ' && byte != '"' && byte != '/' && byte != '\\' && byte != 0x7f) continue;
      out_.append({plain, at});
      write_escape(*at);
      plain = at + 1;
    }
    out_.append({plain, text.end()});
    out_.append('"');
  }

  void write_escape(char byte) {
    constexpr std::string_view kHexDigits = "0123456789abcdef";
    if (const size_t index = kJsonEscaped.find(byte); index != std::string_view::npos) {
      out_.append('\\');
      return out_.append(kJsonEscapeLetters[index]);
    }
    out_.append("\\u00");
    out_.append(kHexDigits[byte / 16]);
    out_.append(kHexDigits[byte % 16]);
  }

  void write_number(int index) {
    const double number = lua_tonumber(state_, index);
    if (!std::isfinite(number)) {
      const int policy = settings_.encode_invalid_numbers;
      if (policy == JsonSettings::kRefuse) return refuse(index, "must not be NaN or Inf");
      if (policy == JsonSettings::kAsNull) return out_.append("null");
      if (std::isnan(number)) return out_.append("nan");
    }
    char text[32];
    const auto written = std::to_chars(text, std::end(text), number, std::chars_format::general,
                                       settings_.encode_number_precision);
    out_.append({text, written.ptr});
  }

  // Whatever the setting, the size of Lua's stack bounds the recursion.
  void write_table(int depth) {
    if (depth > settings_.encode_max_depth || lua_checkstack(state_, 3) == 0)
      luaL_error(state_, "Cannot serialise, excessive nesting (%d)", depth);
    unwrap_view(state_, -1);
    if (is_marked_as_array()) return write_array(static_cast<int>(lua_objlen(state_, -1)), depth);
    const int length = array_length();
    length > 0 ? write_array(length, depth) : write_object(depth);
  }

  bool is_marked_as_array() {
    if (luaL_getmetafield(state_, -1, kArrayMark) == 0) return false;
    const bool is_marked = lua_toboolean(state_, -1) != 0;
    lua_pop(state_, 1);
    return is_marked;
  }

  // 0 if the table is to be an object, as an empty one is.
  int array_length() {
    double length = 0;
    double count = 0;
    for (lua_pushnil(state_); lua_next(state_, -2) != 0; lua_pop(state_, 1), ++count) {
      const double key = lua_type(state_, -2) == LUA_TNUMBER ? lua_tonumber(state_, -2) : 0;
      if (key < 1 || key > INT_MAX || key != std::floor(key)) {
        lua_pop(state_, 2);
        return 0;
      }
      length = std::max(length, key);
    }
    const bool too_sparse = settings_.sparse_ratio > 0 && length > settings_.sparse_safe &&
                            length > count * settings_.sparse_ratio;
    if (too_sparse && settings_.sparse_convert == 0) refuse(-1, "excessively sparse array");
    return too_sparse ? 0 : static_cast<int>(length);
  }

  void write_array(int length, int depth) {
    out_.append('[');
    for (int index = 0; index < length; ++index, lua_pop(state_, 1)) {
      if (index != 0) out_.append(',');
      lua_rawgeti(state_, -1, index + 1);
      write(depth);
    }
    out_.append(']');
  }

  void write_object(int depth) {
    out_.append('{');
    const size_t start = out_.size();
    for (lua_pushnil(state_); lua_next(state_, -2) != 0; lua_pop(state_, 1)) {
      if (out_.size() != start) out_.append(',');
      write_key();
      out_.append(':');
      write(depth);
    }
    out_.append('}');
  }

  void write_key() {
    const int type = lua_type(state_, -2);
    if (type == LUA_TSTRING) return write_string(to_view(state_, -2));
    if (type != LUA_TNUMBER) return refuse(-2, "table key must be a number or string");
    out_.append('"');
    write_number(-2);
    out_.append('"');
  }

  lua_State* state_;
  const JsonSettings& settings_;
  StringBuilder& out_;
};

}  // namespace

void encode_json(lua_State* state, const JsonSettings& settings) {
  StringBuilder out(state);
  Encoder(state, settings, out).write(0);
  out.push();
}

}  // namespace roarkv::lua
