#include "server/scripting/redis_api.h"

#include <cmath>

#include "core/base/messages.h"
#include "server/base/digest.h"
#include "server/base/version.h"
#include "server/scripting/sandbox.h"

namespace roarkv {
namespace {

constexpr Error kOnlyInRoutines{"this function can only be called inside a script invocation"};

void push_failure(lua_State* state, const Status& failure) {
  lua::push_tagged(state, "err", fmt::format("{} {}", failure.code(), failure.message()));
}

// Makes a Lua function of one that returns the number of its results, and raises its failure.
template <Result<int> (*kFunction)(lua_State*)>
int raising(lua_State* state) {
  const Result<int> results = kFunction(state);
  if (results.ok()) return *results;
  push_failure(state, results.status());
  return lua_error(state);
}

// Lua has only doubles, so -n is a negative zero when n is 0. Redis sends that as the integer 0.
std::string format_argument(double number) {
  if (std::isnan(number) && std::signbit(number)) return "-nan";
  return number == 0 ? "0" : format_double(number);
}

// Turns the arguments into strings, in place.
Result<std::vector<std::string_view>> command_of(lua_State* state) {
  std::vector<std::string_view> words(lua_gettop(state));
  if (words.empty()) return Error{"Please specify at least one argument for this redis lib call"};
  for (int index = 1; std::string_view & word : words) {
    if (lua_type(state, index) == LUA_TNUMBER) {
      lua::push(state, format_argument(lua_tonumber(state, index)));
      lua_replace(state, index);
    }
    if (lua_type(state, index) != LUA_TSTRING)
      return Error{"Lua redis lib command arguments must be strings or integers"};
    word = lua::to_view(state, index++);
  }
  return words;
}

// Pushes the command's reply, or else returns false and pushes the error.
bool run_command(lua_State* state) {
  Result<std::vector<std::string_view>> command = command_of(state);
  if (!command.ok()) return push_failure(state, command.status()), false;
  const Status status = Activity::of(state).call(state, *std::move(command));
  if (status.ok()) return true;
  push_failure(state, status);
  // Redis marks a command's errors so, and scripts can see the mark.
  lua_pushboolean(state, 1);
  lua_setfield(state, -2, "ignore_error_stats_update");
  return false;
}

int call(lua_State* state) { return run_command(state) ? 1 : lua_error(state); }

int pcall(lua_State* state) {
  run_command(state);
  return 1;
}

Result<int> acl_check_cmd(lua_State* state) {
  lua_pushboolean(state, TRY(Activity::of(state).permits(TRY(command_of(state)))));
  return 1;
}

Result<int> setresp(lua_State* state) {
  if (lua_gettop(state) != 1) return Error{"redis.setresp() requires one argument."};
  const lua_Number version = lua_tonumber(state, 1);
  if (version != 2 && version != 3) return Error{"RESP version must be 2 or 3."};
  TRY(Activity::of(state).set_protocol(version == 2 ? Protocol::kResp2 : Protocol::kResp3));
  return 0;
}

template <bool kIsError>
int make_reply(lua_State* state) {
  if (lua_gettop(state) != 1 || lua_type(state, 1) != LUA_TSTRING) {
    push_failure(state, Error{"wrong number or type of arguments"});
    return 1;
  }
  std::string text(lua::to_view(state, 1));
  if (kIsError && text.starts_with('-')) text.erase(0, 1);
  if (kIsError) text.erase(text.find_last_not_of("\r\n") + 1);
  if (kIsError && text.find(' ') == std::string::npos) text.insert(0, "ERR ");
  lua::push_tagged(state, kIsError ? "err" : "ok", text);
  return 1;
}

Result<int> sha1hex(lua_State* state) {
  if (lua_gettop(state) != 1) return Error{"wrong number of arguments"};
  lua::push(state, sha1_hex(lua::to_view(state, 1)));
  return 1;
}

Result<int> log(lua_State* state) {
  using enum message::Level;
  constexpr size_t kLongestMessage = 64 << 10;
  constexpr message::Level kLevels[] = {kTrace, kDebug, kInfo, kWarn};
  if (lua_gettop(state) < 2) return Error{"redis.log() requires two arguments or more."};
  if (lua_isnumber(state, 1) == 0) return Error{"First argument must be a number (log level)."};
  const size_t level = lua::to_int64(lua_tonumber(state, 1));
  if (level >= std::size(kLevels)) return Error{"Invalid log level."};
  std::string text;
  for (int index = 2; index <= lua_gettop(state) && text.size() < kLongestMessage; ++index) {
    if (index > 2) text += ' ';
    text += lua::to_view(state, index).substr(0, kLongestMessage - text.size());
  }
  const std::string quoted = quote(text);
  message::write(kLevels[level], "A script says {}", fmt::make_format_args(quoted));
  return 0;
}

Status read_flags(lua_State* state, Routine& function) {
  if (!lua_istable(state, -1))
    return Error{
        "flags argument to redis.register_function must be a table representing function flags"};
  for (int index = 1; lua_rawgeti(state, -1, index), !lua_isnil(state, -1);
       ++index, lua_pop(state, 1)) {
    if (!function.add_flag(lua::to_view(state, -1))) return Error{"unknown flag given"};
  }
  lua_pop(state, 1);
  return {};
}

// Leaves the name and the callback as the first two arguments.
Status read_named_arguments(lua_State* state, Routine& function) {
  lua_pushnil(state);
  lua_pushnil(state);
  for (lua_pushnil(state); lua_next(state, 1) != 0; lua_settop(state, 4)) {
    const std::string_view name = lua_type(state, -2) == LUA_TSTRING ? lua::to_view(state, -2) : "";
    if (name == "function_name" || name == "callback") {
      lua_replace(state, name == "callback" ? 3 : 2);
    } else if (name == "description") {
      function.description = lua::to_view(state, -1);
    } else if (name == "flags") {
      TRY(read_flags(state, function));
    } else {
      return Error{"unknown argument given to redis.register_function"};
    }
  }
  lua_remove(state, 1);
  return {};
}

Result<int> register_function(lua_State* state) {
  Routine function{.is_function = true, .declares_flags = true};
  if (lua_gettop(state) == 1 && lua_istable(state, 1)) TRY(read_named_arguments(state, function));
  if (lua_gettop(state) != 2 || lua_type(state, 1) != LUA_TSTRING || !lua_isfunction(state, 2)) {
    return Error{"redis.register_function needs a function name and a callback"};
  }
  function.name = lua::to_view(state, 1);
  const int code = function.code = luaL_ref(state, LUA_REGISTRYINDEX);
  Status registered = Activity::of(state).register_function(std::move(function));
  if (registered.ok()) return 0;
  luaL_unref(state, LUA_REGISTRYINDEX, code);
  return registered;
}

// Every write is logged and replicated, whatever the script asks for here.
Result<int> set_repl(lua_State* state) {
  constexpr int kAllFlags = 3;
  if (lua_gettop(state) != 1) return Error{"redis.set_repl() requires one argument."};
  if ((lua::to_int64(lua_tonumber(state, 1)) & ~kAllFlags) != 0)
    return Error{"Invalid replication flags. Use REPL_AOF, REPL_REPLICA, REPL_ALL or REPL_NONE."};
  return 0;
}

template <bool kAnswer>
int answer(lua_State* state) {
  lua_pushboolean(state, kAnswer);
  return 1;
}

void check_in(lua_State* state, lua_Debug* /*place*/) {
  const Status status = Activity::of(state).check_in();
  if (status.ok()) return;
  // If the script catches the error, its very next instruction raises it again.
  lua_sethook(state, check_in, LUA_MASKCOUNT, 1);
  push_failure(state, status);
  lua_error(state);
}

}  // namespace

Activity& Activity::of(lua_State* state) {
  return **static_cast<Activity**>(Sandbox::of(state).owner());
}

// NOLINTNEXTLINE(performance-unnecessary-value-param): overriders change it.
Status Activity::call(lua_State* /*state*/, std::vector<std::string_view> /*command*/) {
  return kOnlyInRoutines;
}
Result<bool> Activity::permits(Argv /*command*/) { return kOnlyInRoutines; }
Status Activity::set_protocol(Protocol /*protocol*/) { return kOnlyInRoutines; }
Status Activity::register_function(
    Routine /*function*/) {  // NOLINT(performance-unnecessary-value-param): overriders keep it.
  return Error{"redis.register_function can only be called on FUNCTION LOAD command"};
}

int open_redis_api(lua_State* state) {
  constexpr luaL_Reg kFunctions[] = {{"call", call},
                                     {"pcall", pcall},
                                     {"acl_check_cmd", raising<acl_check_cmd>},
                                     {"setresp", raising<setresp>},
                                     {"error_reply", make_reply<true>},
                                     {"status_reply", make_reply<false>},
                                     {"sha1hex", raising<sha1hex>},
                                     {"log", raising<log>},
                                     {"set_repl", raising<set_repl>},
                                     // These answer as in Redis outside a debugging session.
                                     {"replicate_commands", answer<true>},
                                     {"breakpoint", answer<false>},
                                     {"debug", [](lua_State*) { return 0; }},
                                     {}};
  constexpr std::pair<const char*, int> kNumbers[] = {
      {"LOG_DEBUG", 0},  {"LOG_VERBOSE", 1},
      {"LOG_NOTICE", 2}, {"LOG_WARNING", 3},
      {"REPL_NONE", 0},  {"REPL_AOF", 1},
      {"REPL_SLAVE", 2}, {"REPL_REPLICA", 2},
      {"REPL_ALL", 3},   {"REDIS_VERSION_NUM", kRedisVersionNumber}};
  lua::push_tagged(state, "REDIS_VERSION", kRedisVersion);
  luaL_register(state, nullptr, kFunctions);
  for (const auto& [name, number] : kNumbers) {
    lua_pushinteger(state, number);
    lua_setfield(state, -2, name);
  }
  return 1;
}

void offer_register_function(lua_State* state, bool is_offered) {
  lua_getglobal(state, "redis");
  luaL_getmetafield(state, -1, "__index");  // The table behind the read-only view.
  is_offered ? lua_pushcfunction(state, raising<register_function>) : lua_pushnil(state);
  lua_setfield(state, -2, "register_function");
  lua_pop(state, 2);
}

void supervise(lua_State* state) {
  constexpr int kInstructions = 10'000;
  lua_sethook(state, check_in, LUA_MASKCOUNT, kInstructions);
}

}  // namespace roarkv
