#include <algorithm>
#include <cmath>

#include "core/base/text.h"
#include "server/scripting/guards.h"
#include "server/scripting/lua.h"

namespace roarkv::lua {
namespace {

constexpr int kSlotsPerLevel = 6;

void wrap_in_table(lua_State* state, const char* name) {
  lua_createtable(state, 0, 1);
  lua_insert(state, -2);
  lua_setfield(state, -2, name);
}

// Writes the value on top of the stack, and pops it. Nothing here runs a script's metamethods.
class ReplyWriter {
 public:
  ReplyWriter(lua_State* state, Reply& reply, Protocol protocol)
      : state_(state), reply_(reply), protocol_(protocol), start_(reply.position()) {}

  void write() {
    if (reply_.position() - start_ > kMaxEncodedSize)
      luaL_error(state_, "the reply is over 512 MB");
    const int top = lua_gettop(state_);
    const int type = lua_type(state_, top);
    if (type == LUA_TSTRING) {
      reply_.bulk(to_view(state_, top));
    } else if (type == LUA_TNUMBER) {
      reply_.integer(to_int64(lua_tonumber(state_, top)));
    } else if (type == LUA_TBOOLEAN && protocol_ == Protocol::kResp3) {
      reply_.boolean(lua_toboolean(state_, top) != 0);
    } else if (type == LUA_TBOOLEAN && lua_toboolean(state_, top) != 0) {
      reply_.integer(1);
    } else if (type == LUA_TTABLE) {
      constexpr int kMaxDepth = 1000;
      if (++depth_ > kMaxDepth) luaL_error(state_, "reached lua stack limit");
      luaL_checkstack(state_, 2 * kSlotsPerLevel, "in the reply");
      write_table(top);
      --depth_;
    } else {
      reply_.null();
    }
    lua_settop(state_, top - 1);
  }

 private:
  // Leaves the field on the stack if it has that type.
  bool has(int table, const char* name, int type) {
    lua_pushstring(state_, name);
    lua_rawget(state_, table);
    if (lua_type(state_, -1) == type) return true;
    lua_pop(state_, 1);
    return false;
  }

  Reply::Done write_table(int table) {
    if (has(table, "err", LUA_TSTRING)) return reply_.error("", to_view(state_, -1));
    if (has(table, "ok", LUA_TSTRING)) return reply_.status(to_view(state_, -1));
    if (has(table, "double", LUA_TNUMBER)) return reply_.real(lua_tonumber(state_, -1));
    if (has(table, "big_number", LUA_TSTRING)) {
      std::string digits(to_view(state_, -1));
      std::ranges::replace_if(digits, [](char c) { return c == '\r' || c == '\n'; }, ' ');
      return reply_.big_number(digits);
    }
    if (has(table, "verbatim_string", LUA_TTABLE) && has(table + 1, "format", LUA_TSTRING) &&
        has(table + 1, "string", LUA_TSTRING)) {
      return reply_.verbatim(to_view(state_, -1), to_view(state_, -2));
    }
    if (has(table, "map", LUA_TTABLE)) return write_keys(true);
    if (has(table, "set", LUA_TTABLE)) return write_keys(false);
    int size = 0;
    for (; lua_rawgeti(state_, table, size + 1), !lua_isnil(state_, -1); ++size) lua_pop(state_, 1);
    reply_.array(size);
    for (int index = 1; index <= size; ++index) {
      lua_rawgeti(state_, table, index);
      write();
    }
    return {};
  }

  Reply::Done write_keys(bool with_values) {
    const int table = lua_gettop(state_);
    unwrap_view(state_, table);
    size_t size = 0;
    for (lua_pushnil(state_); lua_next(state_, table) != 0; ++size) lua_pop(state_, 1);
    with_values ? reply_.map(size) : reply_.set(size);
    for (lua_pushnil(state_); lua_next(state_, table) != 0;) {
      lua_pushvalue(state_, -2);
      write();
      with_values ? write() : lua_pop(state_, 1);
    }
    return {};
  }

  lua_State* state_;
  Reply& reply_;
  Protocol protocol_;
  size_t start_;
  int depth_ = 0;
};

void push_aggregate(lua_State* state, const ParsedReply& reply, Protocol protocol) {
  using enum ParsedReply::Kind;
  const bool keyed = reply.kind == kMap || reply.kind == kSet;
  const auto size = static_cast<int>(reply.elements.size());
  lua_createtable(state, keyed ? 0 : size, 0);
  for (int index = 0; index < size; ++index) {
    push_reply(state, reply.elements[index], protocol);
    if (reply.kind == kMap) push_reply(state, reply.elements[++index], protocol);
    if (reply.kind == kSet) lua_pushboolean(state, 1);
    keyed ? lua_rawset(state, -3) : lua_rawseti(state, -2, index + 1);
  }
  if (keyed) wrap_in_table(state, reply.kind == kMap ? "map" : "set");
}

}  // namespace

int64_t to_int64(double number) {
  if (std::abs(number) < 0x1p63) return static_cast<int64_t>(number);
  return number > 0 ? INT64_MAX : INT64_MIN;
}

void push_tagged(lua_State* state, const char* name, std::string_view text) {
  push(state, text);
  wrap_in_table(state, name);
}

void push_reply(lua_State* state, const ParsedReply& reply, Protocol protocol) {
  using enum ParsedReply::Kind;
  luaL_checkstack(state, kSlotsPerLevel, "in a reply");
  switch (reply.kind) {
    case kBulk:
      return push(state, reply.text);
    case kInteger:
      return lua_pushnumber(state, static_cast<double>(*parse_integer(reply.text)));
    case kStatus:
      return push_tagged(state, "ok", reply.text);
    case kError:
      return push_tagged(state, "err", reply.text);
    case kBigNumber:
      return push_tagged(state, "big_number", reply.text);
    case kBoolean:
      return lua_pushboolean(state, reply.text == "t");
    case kNull:
      return protocol == Protocol::kResp3 ? lua_pushnil(state) : lua_pushboolean(state, 0);
    case kDouble:
      lua_pushnumber(state, parse_double(reply.text).value_or(NAN));
      return wrap_in_table(state, "double");
    case kVerbatim:
      push_tagged(state, "format", reply.text.substr(0, 3));
      push(state, reply.text.substr(4));
      lua_setfield(state, -2, "string");
      return wrap_in_table(state, "verbatim_string");
    default:
      return push_aggregate(state, reply, protocol);
  }
}

void pop_into_reply(lua_State* state, Reply& reply, Protocol protocol) {
  ReplyWriter(state, reply, protocol).write();
}

}  // namespace roarkv::lua
