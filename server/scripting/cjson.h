#pragma once

#include "server/scripting/lua.h"

// JSON for scripts, as Redis's cjson has it. Debian's lua-cjson is not used, because it counts
// sizes in an int, keeps its buffers outside the cap on memory, and leaks them when Lua runs out.
namespace roarkv::lua {

// The bytes that have an escape of a backslash and a letter, and their letters.
constexpr std::string_view kJsonEscaped = "\"\\/\b\f\n\r\t";
constexpr std::string_view kJsonEscapeLetters = "\"\\/bfnrt";

// A table whose metatable has this field set is an array, even if it is empty.
constexpr const char* kArrayMark = "__is_cjson_array";

// What a script can change with the functions of these names. Switches are 0 or 1.
struct JsonSettings {
  enum InvalidNumbers : uint8_t { kRefuse, kAsText, kAsNull };

  int encode_invalid_numbers = kRefuse;
  int encode_keep_buffer = 1;  // Has no effect.
  int encode_max_depth = 1000;
  int encode_number_precision = 14;
  int decode_array_with_array_mt = 0;
  int decode_invalid_numbers = 1;
  int decode_max_depth = 1000;

  // The arguments of encode_sparse_array. An array is too sparse if its length is over `safe`, and
  // over `ratio` times the number of its values. Then it is an error, or with `convert` an object.
  int sparse_convert = 0;
  int sparse_ratio = 2;
  int sparse_safe = 10;
};

// Pushes the text of the value on top of the stack.
void encode_json(lua_State* state, const JsonSettings& settings);

// Pushes the value of `text`, which must end with a NUL, as a Lua string does.
void decode_json(lua_State* state, const JsonSettings& settings, const char* text);

// Pushes the table `cjson`.
int open_cjson(lua_State* state);

}  // namespace roarkv::lua
