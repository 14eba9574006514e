#pragma once

#include <span>

#include "core/base/function_ref.h"
#include "core/base/result.h"
#include "server/scripting/lua.h"

namespace roarkv {

// A Lua state with Redis's libraries, read-only globals, no way to files, the system or bytecode,
// and a cap on its memory. prelude.lua sets most of that up. Not thread-safe.
class Sandbox {
 public:
  // `open_redis` pushes the table `redis`. Any C function can get `owner` back from its state.
  Sandbox(lua_CFunction open_redis, void* owner);
  Sandbox(const Sandbox&) = delete;
  ~Sandbox() { lua_close(state_); }

  static void* owner_of(lua_State* state);

  // Runs `work` on an empty stack. A Lua error that it raises is its failure.
  Status protect(FunctionRef<Status(lua_State*)> work);

  // Pops a value into a global. Only under protect().
  void set_global(const char* name);

  size_t memory_usage() const { return bytes_; }
  void limit_memory(size_t bytes) { limit_ = bytes; }

 private:
  static void* resize(void* sandbox, void* block, size_t old_size, size_t size);

  void* const owner_;
  size_t bytes_ = 0;
  size_t limit_ = SIZE_MAX;
  lua_State* const state_;
  int globals_ = LUA_NOREF;  // The real ones.
};

}  // namespace roarkv
