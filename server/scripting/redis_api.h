#pragma once

#include <vector>

#include "server/command/args.h"
#include "server/scripting/lua.h"
#include "server/scripting/routine.h"

namespace roarkv {

// The work that Lua is running for, such as a script or the loading of a library. The table `redis`
// delegates to it. A sandbox's owner pointer is an Activity**.
class Activity {
 public:
  virtual ~Activity() = default;

  static Activity& of(lua_State* state);

  // Pushes the reply.
  virtual Status call(lua_State* state, std::vector<std::string_view> command);
  virtual Result<bool> permits(Argv command);
  virtual Status set_protocol(Protocol protocol);
  virtual Status register_function(Routine function);

  // Called every so many instructions. A failure ends the run, whatever the script catches.
  virtual Status check_in() = 0;
};

// Pushes the table `redis`.
int open_redis_api(lua_State* state);

// Adds redis.register_function or takes it away. Code tells by it whether it is loaded as a
// library.
void offer_register_function(lua_State* state, bool is_offered);

// Installs the hook that calls Activity::check_in() while `state` runs.
void supervise(lua_State* state);

}  // namespace roarkv
