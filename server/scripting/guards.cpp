#include "server/scripting/guards.h"

#include <algorithm>
#include <cmath>
#include <cstdlib>

#include "server/scripting/sandbox.h"

namespace roarkv::lua {
namespace {

// A read-only view is an empty table, whose hidden metatable has the real table as its __index and
// this function as its __newindex.
int refuse_write(lua_State* state) {
  return luaL_error(state, "Attempt to modify a readonly table");
}

bool is_view(lua_State* state, int index) {
  if (luaL_getmetafield(state, index, "__newindex") == 0) return false;
  const bool refuses = lua_tocfunction(state, -1) == refuse_write;
  lua_pop(state, 1);
  return refuses;
}

// --- Checks, which see a function's arguments before it does, and may change them.

void check_writable(lua_State* state) {
  if (is_view(state, 1)) refuse_write(state);
}

void look_through_view(lua_State* state) { unwrap_view(state, 1); }

// table.insert moves every slot from the position up, and no script can be stopped meanwhile.
void check_insert(lua_State* state) {
  constexpr int kLowestPosition = -1'000'000;
  check_writable(state);
  if (lua_gettop(state) == 3)
    luaL_argcheck(state, luaL_checkint(state, 2) >= kLowestPosition, 2, "position out of bounds");
}

// The matcher recurses for each repetition and capture, with no limit of its own.
void check_pattern(lua_State* state) {
  constexpr int kMostRecursions = 2000;
  if (lua_type(state, 2) != LUA_TSTRING || lua_objlen(state, 2) <= kMostRecursions) return;
  const auto recurses = [](char c) {
    return std::string_view("?*+-()").find(c) != std::string_view::npos;
  };
  if (std::ranges::count_if(to_view(state, 2), recurses) > kMostRecursions)
    luaL_error(state, "pattern too complex");
}

void check_find(lua_State* state) {
  const bool plain = lua_toboolean(state, 4) != 0;
  if (!plain) check_pattern(state);
}

// bit.tohex negates a negative count of digits, which overflows for -2^31 (CVE-2024-31449). It
// takes the count modulo 2^32, and writes eight digits at most.
void clamp_hex_digits(lua_State* state) {
  if (lua_isnoneornil(state, 2)) return lua_settop(state, std::min(lua_gettop(state), 1));
  const auto digits = static_cast<int32_t>(to_int64(std::nearbyint(luaL_checknumber(state, 2))));
  lua_pushinteger(state, std::max(digits, -8));
  lua_replace(state, 2);
}

void note_collector_use(lua_State* state) {
  Sandbox::of(state).run_settings().collector_changed = true;
}

// The function that is guarded, which is the upvalue, runs in this one's frame. So its errors name
// the script's line, and it cannot have upvalues of its own.
template <void (*kCheck)(lua_State*)>
int guarded(lua_State* state) {
  kCheck(state);
  return lua_tocfunction(state, lua_upvalueindex(1))(state);
}

// --- Replacements.

// Lua's own unpack counts the results in an int, which overflows (CVE-2025-46817).
int unpack(lua_State* state) {
  luaL_checktype(state, 1, LUA_TTABLE);
  const int64_t first = luaL_optint(state, 2, 1);
  const int64_t last = luaL_optint(state, 3, static_cast<int>(lua_objlen(state, 1)));
  const int count = static_cast<int>(std::clamp<int64_t>(last - first + 1, 0, INT_MAX));
  if (lua_checkstack(state, count) == 0) return luaL_error(state, "too many results to unpack");
  for (int64_t index = first; index <= last; ++index)
    lua_rawgeti(state, 1, static_cast<int>(index));
  return count;
}

// The upvalues are Lua's `next`, and the slower one that looks through views.
int pairs(lua_State* state) {
  luaL_checktype(state, 1, LUA_TTABLE);
  lua_pushvalue(state, lua_upvalueindex(is_view(state, 1) ? 2 : 1));
  lua_pushvalue(state, 1);
  lua_pushnil(state);
  return 3;
}

// A library's view has no metatable to show.
int getmetatable(lua_State* state) {
  luaL_checkany(state, 1);
  if (lua_getmetatable(state, 1) == 0) return lua_pushnil(state), 1;
  luaL_getmetafield(state, 1, "__metatable");
  if (is_view(state, 1) && !lua_istable(state, -1)) lua_pushnil(state);
  return 1;
}

// Redis draws from POSIX's 48-bit generator, so that a seed gives the same numbers on any system.
int random(lua_State* state) {
  const double fraction =
      static_cast<double>(nrand48(Sandbox::of(state).random_state().data()) % INT32_MAX) /
      INT32_MAX;
  const int count = lua_gettop(state);
  if (count == 0) return lua_pushnumber(state, fraction), 1;
  if (count > 2) return luaL_error(state, "wrong number of arguments");
  const double least = count == 2 ? luaL_checkint(state, 1) : 1;
  const double most = luaL_checkint(state, count);
  luaL_argcheck(state, least <= most, count, "interval is empty");
  lua_pushnumber(state, std::floor(fraction * (most - least + 1)) + least);
  return 1;
}

int randomseed(lua_State* state) {
  const auto seed = static_cast<uint32_t>(luaL_checkint(state, 1));
  Sandbox::of(state).random_state() = {0x330e, static_cast<uint16_t>(seed),
                                       static_cast<uint16_t>(seed >> 16)};
  return 0;
}

int loadstring(lua_State* state) {
  const std::string_view source = check_view(state, 1);
  if (compile(state, source, luaL_optstring(state, 2, source.data()))) return 1;
  lua_pushnil(state);
  lua_insert(state, -2);
  return 2;
}

}  // namespace

void guard_libraries(lua_State* state) {
  struct Guard {
    const char* library;
    const char* name;
    lua_CFunction function;
  };
  constexpr Guard kGuards[] = {{"_G", "collectgarbage", guarded<note_collector_use>},
                               {"_G", "getmetatable", getmetatable},
                               {"_G", "loadstring", loadstring},
                               {"_G", "next", guarded<look_through_view>},
                               {"_G", "rawget", guarded<look_through_view>},
                               {"_G", "rawset", guarded<check_writable>},
                               {"_G", "setmetatable", guarded<check_writable>},
                               {"_G", "unpack", unpack},
                               {"bit", "tohex", guarded<clamp_hex_digits>},
                               {"math", "random", random},
                               {"math", "randomseed", randomseed},
                               {"string", "find", guarded<check_find>},
                               {"string", "gfind", guarded<check_pattern>},
                               {"string", "gmatch", guarded<check_pattern>},
                               {"string", "gsub", guarded<check_pattern>},
                               {"string", "match", guarded<check_pattern>},
                               {"table", "foreach", guarded<look_through_view>},
                               {"table", "insert", guarded<check_insert>}};
  lua_getglobal(state, "next");
  for (const auto& [library, name, function] : kGuards) {
    lua_getglobal(state, library);
    lua_getfield(state, -1, name);
    lua_pushcclosure(state, function, 1);
    lua_setfield(state, -2, name);
    lua_pop(state, 1);
  }
  lua_getglobal(state, "next");
  lua_pushcclosure(state, pairs, 2);
  lua_setglobal(state, "pairs");
}

int read_only_view(lua_State* state) {
  lua_settop(state, 2);
  lua_newtable(state);
  lua_newtable(state);
  lua_pushvalue(state, 1);
  lua_setfield(state, -2, "__index");
  lua_pushcfunction(state, refuse_write);
  lua_setfield(state, -2, "__newindex");
  lua_isnil(state, 2) ? lua_pushboolean(state, 0) : lua_pushvalue(state, 2);
  lua_setfield(state, -2, "__metatable");
  lua_setmetatable(state, -2);
  return 1;
}

void unwrap_view(lua_State* state, int index) {
  if (!is_view(state, index)) return;
  luaL_getmetafield(state, index, "__index");
  lua_replace(state, index < 0 ? index - 1 : index);
}

bool compile(lua_State* state, std::string_view source, const char* name) {
  // The lexer adds up the brackets of a long string in an int (CVE-2025-46819).
  if (source.size() > INT_MAX) {
    lua_pushliteral(state, "the source is over 2 GB");
    return false;
  }
  // Bytecode is not verified, and so can corrupt memory.
  if (source.starts_with(LUA_SIGNATURE[0])) {
    lua_pushliteral(state, "bytecode cannot be loaded");
    return false;
  }
  // Keep the name on the stack, since the parser does not protect it from the collector
  // (CVE-2025-49844).
  lua_pushstring(state, name);
  const bool compiled = luaL_loadbuffer(state, source.data(), source.size(), name) == 0;
  lua_remove(state, -2);
  return compiled;
}

}  // namespace roarkv::lua
