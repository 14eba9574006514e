#include "server/scripting/sandbox.h"

#include <cstdlib>

#include "core/base/check.h"

extern "C" int luaopen_bit(lua_State* state);
extern "C" int luaopen_cjson(lua_State* state);

namespace roarkv {
namespace {

constexpr std::string_view kPrelude =
#include "prelude.inc"
    ;

// Adds about as many bytes as encoding the value on top of the stack would take.
void add_weight(lua_State* state, int depth, size_t& weight) {
  constexpr int kMaxDepth = 1000;
  weight += sizeof(double) + (lua_type(state, -1) == LUA_TSTRING ? lua_objlen(state, -1) : 0);
  if (weight > lua::kMaxEncodedSize)
    luaL_error(state, "Cannot serialise, the result is over 512 MB");
  if (!lua_istable(state, -1)) return;
  if (depth == kMaxDepth) luaL_error(state, "Cannot serialise, excessive nesting (%d)", depth + 1);
  luaL_checkstack(state, 3, "in cjson.encode");
  for (lua_pushnil(state); lua_next(state, -2) != 0;) {
    add_weight(state, depth + 1, weight);
    lua_pop(state, 1);
    if (lua_type(state, -1) == LUA_TSTRING) weight += lua_objlen(state, -1);
  }
}

int weigh(lua_State* state) {
  size_t weight = 0;
  add_weight(state, 0, weight);
  return 0;
}

}  // namespace

Sandbox::Sandbox(lua_CFunction open_redis, void* owner)
    : owner_(owner), state_(lua_newstate(resize, this)) {
  const luaL_Reg libraries[] = {{"_G", luaopen_base},
                                {"math", luaopen_math},
                                {"string", luaopen_string},
                                {"table", luaopen_table},
                                {"bit", luaopen_bit},
                                {"cjson", luaopen_cjson},
                                {"cmsgpack", lua::open_cmsgpack},
                                {"struct", lua::open_struct},
                                {"redis", open_redis}};
  const Status opened = protect([&](lua_State* state) {
    for (const auto& [name, open] : libraries) {
      lua_pushcfunction(state, open);
      lua_call(state, 0, 1);
      lua_setglobal(state, name);
    }
    lua_pushvalue(state, LUA_GLOBALSINDEX);
    globals_ = luaL_ref(state, LUA_REGISTRYINDEX);
    luaL_loadbuffer(state, kPrelude.data(), kPrelude.size(), "=sandbox");
    lua_pushcfunction(state, weigh);
    lua_call(state, 1, 1);
    lua_replace(state, LUA_GLOBALSINDEX);
    return Status();
  });
  CHECK(opened.ok());
}

void* Sandbox::owner_of(lua_State* state) {
  void* sandbox = nullptr;
  lua_getallocf(state, &sandbox);
  return static_cast<Sandbox*>(sandbox)->owner_;
}

Status Sandbox::protect(FunctionRef<Status(lua_State*)> work) {
  Status status;
  auto run = [&](lua_State* state) { status = work(state); };
  const lua_CFunction enter = [](lua_State* state) {
    auto& run_work = *static_cast<decltype(run)*>(lua_touserdata(state, 1));
    lua_settop(state, 0);
    run_work(state);
    return 0;
  };
  if (lua_cpcall(state_, enter, &run) != 0) status = fail("{}", lua::to_view(state_, -1));
  lua_settop(state_, 0);
  // Lua does not collect when it runs out of memory, and a script may have stopped its collector.
  const size_t limit = std::exchange(limit_, SIZE_MAX);
  if (bytes_ > limit / 2) lua_gc(state_, LUA_GCCOLLECT, 0);
  limit_ = limit;
  return status;
}

void Sandbox::set_global(const char* name) {
  lua_rawgeti(state_, LUA_REGISTRYINDEX, globals_);
  lua_insert(state_, -2);
  lua_setfield(state_, -2, name);
  lua_pop(state_, 1);
}

void* Sandbox::resize(void* sandbox, void* block, size_t old_size, size_t size) {
  Sandbox& self = *static_cast<Sandbox*>(sandbox);
  if (size > old_size && (size > self.limit_ || self.bytes_ + (size - old_size) > self.limit_))
    return nullptr;
  void* resized = size == 0 ? (std::free(block), nullptr) : std::realloc(block, size);
  if (resized != nullptr || size == 0) self.bytes_ += size - old_size;
  return resized;
}

}  // namespace roarkv
