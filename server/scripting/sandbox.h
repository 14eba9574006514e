#pragma once

#include <array>

#include "core/base/function_ref.h"
#include "core/base/result.h"
#include "server/scripting/cjson.h"
#include "server/scripting/lua.h"

namespace roarkv {

// A Lua state with Redis's libraries, read-only globals, no way to files, the system or bytecode,
// and a cap on its memory. guards.cpp and prelude.lua set most of that up. Not thread-safe.
class Sandbox {
 public:
  // What a script may change. It lasts until protect() returns, so that no other script sees it.
  struct RunSettings {
    lua::JsonSettings json;
    bool collector_changed = false;
  };

  // `open_redis` pushes the table `redis`. `owner` is kept for its functions.
  Sandbox(lua_CFunction open_redis, void* owner);
  Sandbox(const Sandbox&) = delete;
  ~Sandbox() { lua_close(state_); }

  static Sandbox& of(lua_State* state);
  void* owner() const { return owner_; }
  RunSettings& run_settings() { return run_settings_; }
  std::array<uint16_t, 3>& random_state() { return random_state_; }  // Of math.random.

  // Runs `work` on an empty stack. A Lua error that it raises is its failure. The limit is on
  // all of the state's memory, and not only on what `work` adds.
  Status protect(FunctionRef<Status(lua_State*)> work, size_t memory_limit = SIZE_MAX);

  // Pops a value into a global. Only under protect().
  void set_global(const char* name);

  size_t memory_usage() const { return bytes_; }

 private:
  static void* resize(void* sandbox, void* block, size_t old_size, size_t size);

  void collect_if_near(size_t memory_limit);
  void restore_settings();

  void* const owner_;
  RunSettings run_settings_;
  std::array<uint16_t, 3> random_state_ = {0x330e, 0xabcd, 0x1234};
  size_t bytes_ = 0;
  size_t limit_ = SIZE_MAX;
  lua_State* const state_;
  int globals_ = LUA_NOREF;  // The real ones.
};

}  // namespace roarkv
