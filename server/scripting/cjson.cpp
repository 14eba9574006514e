#include "server/scripting/cjson.h"

#include "server/scripting/sandbox.h"

namespace roarkv::lua {
namespace {

// The functions of a table from cjson.new() have its settings as their upvalue.
JsonSettings& settings_of(lua_State* state) {
  auto* own = static_cast<JsonSettings*>(lua_touserdata(state, lua_upvalueindex(1)));
  return own != nullptr ? *own : Sandbox::of(state).run_settings().json;
}

int encode(lua_State* state) {
  luaL_argcheck(state, lua_gettop(state) == 1, 1, "expected 1 argument");
  encode_json(state, settings_of(state));
  return 1;
}

int decode(lua_State* state) {
  luaL_argcheck(state, lua_gettop(state) == 1, 1, "expected 1 argument");
  const std::string_view text = check_view(state, 1);
  if (text.size() >= 2 && (text[0] == '\0' || text[1] == '\0'))
    luaL_error(state, "JSON parser does not support UTF-16 or UTF-32");
  decode_json(state, settings_of(state), text.data());
  return 1;
}

// A setting's function takes an optional new value for each of its parts, and returns their values.

void pad_arguments(lua_State* state, int count) {
  luaL_argcheck(state, lua_gettop(state) <= count, count + 1, "found too many arguments");
  lua_settop(state, count);
}

void exchange_number(lua_State* state, int argument, int& setting, int least, int most) {
  const lua_Number value = luaL_optnumber(state, argument, setting);
  if (value >= least && value <= most)
    return lua_pushinteger(state, setting = static_cast<int>(value));
  luaL_argerror(state, argument,
                lua_pushfstring(state, "expected integer between %d and %d", least, most));
}

void exchange_switch(lua_State* state, int argument, int& setting, bool allows_null = false) {
  const char* const words[] = {"off", "on", allows_null ? "null" : nullptr, nullptr};
  if (lua_isboolean(state, argument)) {
    setting = lua_toboolean(state, argument);
  } else if (!lua_isnil(state, argument)) {
    setting = luaL_checkoption(state, argument, nullptr, words);
  }
  setting <= 1 ? lua_pushboolean(state, setting) : lua_pushstring(state, words[setting]);
}

template <int JsonSettings::* kSetting, int kMost = INT_MAX>
int number_setting(lua_State* state) {
  pad_arguments(state, 1);
  exchange_number(state, 1, settings_of(state).*kSetting, 1, kMost);
  return 1;
}

template <int JsonSettings::* kSetting, bool kAllowsNull = false>
int switch_setting(lua_State* state) {
  pad_arguments(state, 1);
  exchange_switch(state, 1, settings_of(state).*kSetting, kAllowsNull);
  return 1;
}

int encode_sparse_array(lua_State* state) {
  JsonSettings& settings = settings_of(state);
  pad_arguments(state, 3);
  exchange_switch(state, 1, settings.sparse_convert);
  exchange_number(state, 2, settings.sparse_ratio, 0, INT_MAX);
  exchange_number(state, 3, settings.sparse_safe, 0, INT_MAX);
  return 3;
}

int make_own_cjson(lua_State* state);

// The value on top of the stack becomes each function's upvalue.
int push_cjson(lua_State* state) {
  using S = JsonSettings;
  constexpr luaL_Reg kFunctions[] = {
      {"encode", encode},
      {"encode_invalid_numbers", switch_setting<&S::encode_invalid_numbers, true>},
      {"encode_keep_buffer", switch_setting<&S::encode_keep_buffer>},
      {"encode_max_depth", number_setting<&S::encode_max_depth>},
      {"encode_number_precision", number_setting<&S::encode_number_precision, 14>},
      {"encode_sparse_array", encode_sparse_array},
      {"decode", decode},
      {"decode_array_with_array_mt", switch_setting<&S::decode_array_with_array_mt>},
      {"decode_invalid_numbers", switch_setting<&S::decode_invalid_numbers>},
      {"decode_max_depth", number_setting<&S::decode_max_depth>},
      {"new", make_own_cjson}};
  push_tagged(state, "_NAME", "cjson");
  for (const auto& [name, function] : kFunctions) {
    lua_pushvalue(state, -2);
    lua_pushcclosure(state, function, 1);
    lua_setfield(state, -2, name);
  }
  lua_pushliteral(state, "2.1.0");
  lua_setfield(state, -2, "_VERSION");
  lua_pushlightuserdata(state, nullptr);
  lua_setfield(state, -2, "null");
  return 1;
}

int make_own_cjson(lua_State* state) {
  new (lua_newuserdata(state, sizeof(JsonSettings))) JsonSettings();
  return push_cjson(state);
}

}  // namespace

int open_cjson(lua_State* state) {
  lua_pushnil(state);
  return push_cjson(state);
}

}  // namespace roarkv::lua
