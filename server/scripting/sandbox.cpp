#include "server/scripting/sandbox.h"

#include <cstdlib>

#include "core/base/check.h"
#include "server/scripting/guards.h"
#include "server/scripting/string_table.h"

extern "C" int luaopen_bit(lua_State* state);

namespace roarkv {
namespace {

constexpr std::string_view kPrelude =
#include "prelude.inc"
    ;

}  // namespace

Sandbox::Sandbox(lua_CFunction open_redis, void* owner)
    : owner_(owner), state_(lua_newstate(resize, this)) {
  const luaL_Reg libraries[] = {{"_G", luaopen_base},         {"math", luaopen_math},
                                {"os", luaopen_os},           {"string", luaopen_string},
                                {"table", luaopen_table},     {"bit", luaopen_bit},
                                {"cjson", lua::open_cjson},   {"cmsgpack", lua::open_cmsgpack},
                                {"struct", lua::open_struct}, {"redis", open_redis}};
  const Status opened = protect([&](lua_State* state) {
    lua::check_string_table(state);
    for (const auto& [name, open] : libraries) {
      lua_pushcfunction(state, open);
      lua_call(state, 0, 1);
      lua_setglobal(state, name);
    }
    lua::guard_libraries(state);
    lua_pushvalue(state, LUA_GLOBALSINDEX);
    globals_ = luaL_ref(state, LUA_REGISTRYINDEX);
    luaL_loadbuffer(state, kPrelude.data(), kPrelude.size(), "=sandbox");
    lua_pushcfunction(state, lua::read_only_view);
    lua_call(state, 1, 1);
    lua_replace(state, LUA_GLOBALSINDEX);
    return Status();
  });
  CHECK(opened.ok());
}

Sandbox& Sandbox::of(lua_State* state) {
  void* sandbox = nullptr;
  lua_getallocf(state, &sandbox);
  return *static_cast<Sandbox*>(sandbox);
}

Status Sandbox::protect(FunctionRef<Status(lua_State*)> work, size_t memory_limit) {
  Status status;
  auto run = [&](lua_State* state) { status = work(state); };
  const lua_CFunction enter = [](lua_State* state) {
    auto& run_work = *static_cast<decltype(run)*>(lua_touserdata(state, 1));
    lua_settop(state, 0);
    run_work(state);
    return 0;
  };
  collect_if_near(memory_limit);
  limit_ = memory_limit;
  if (lua_cpcall(state_, enter, &run) != 0) status = fail("{}", lua::to_view(state_, -1));
  limit_ = SIZE_MAX;
  lua_settop(state_, 0);
  restore_settings();
  collect_if_near(memory_limit);
  return status;
}

// Lua does not collect garbage when it runs out of memory.
void Sandbox::collect_if_near(size_t memory_limit) {
  if (bytes_ > memory_limit / 2) lua_gc(state_, LUA_GCCOLLECT, 0);
}

void Sandbox::restore_settings() {
  if (!std::exchange(run_settings_, {}).collector_changed) return;
  lua_gc(state_, LUA_GCSETPAUSE, LUAI_GCPAUSE);
  lua_gc(state_, LUA_GCSETSTEPMUL, LUAI_GCMUL);
  lua_gc(state_, LUA_GCRESTART, 0);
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
