#pragma once

#include <string>
#include <string_view>

#include <lua.hpp>

#include "protocol/reply.h"
#include "protocol/reply_parser.h"

// Moving values in and out of Lua. Any of these may raise a Lua error, which is a C++ exception in
// the build of Lua that is linked, and so they run only under Sandbox::protect.
namespace roarkv::lua {

// No encoder makes more, however many times a table holds one value.
constexpr size_t kMaxEncodedSize = Reply::kMaxSize;

inline void push(lua_State* state, std::string_view text) {
  lua_pushlstring(state, text.data(), text.size());
}

// Of a string or a number, and otherwise empty. Valid while the value is.
inline std::string_view to_view(lua_State* state, int index) {
  size_t size = 0;
  const char* text = lua_tolstring(state, index, &size);
  return {text, size};
}

inline std::string_view check_view(lua_State* state, int argument) {
  luaL_checkstring(state, argument);
  return to_view(state, argument);
}

// Drops the fraction, and saturates.
int64_t to_int64(double number);

// Pushes {name = text}, which is how scripts see a status or an error.
void push_tagged(lua_State* state, const char* name, std::string_view text);

// Redis's conversions. `protocol` is the one that the script has chosen for its commands.
void push_reply(lua_State* state, const ParsedReply& reply, Protocol protocol);
void pop_into_reply(lua_State* state, Reply& reply, Protocol protocol);

// Each pushes the table of a library that Redis gives to scripts.
int open_cmsgpack(lua_State* state);
int open_struct(lua_State* state);

}  // namespace roarkv::lua
