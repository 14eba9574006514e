#pragma once

#include "server/scripting/lua.h"

// What keeps scripts from harming the server, or each other, through Lua's own libraries.
namespace roarkv::lua {

// Puts checks before the functions of the open libraries that would overflow an integer or the C
// stack, write to a read-only table, or leave a trace for the next script.
void guard_libraries(lua_State* state);

// A Lua function that returns a read-only view of a table. A second argument is what getmetatable
// shows for the view.
int read_only_view(lua_State* state);

// If the value at `index` is a read-only view, puts its table there, for code that reads tables
// raw. No script must get hold of that table.
void unwrap_view(lua_State* state, int index);

// Pushes the compiled source, or else returns false and pushes the reason.
bool compile(lua_State* state, std::string_view source, const char* name);

}  // namespace roarkv::lua
