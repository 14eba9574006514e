#include "server/scripting/interpreter.h"

#include <chrono>

#include "core/base/messages.h"
#include "server/clients/client.h"
#include "server/execution/executor.h"
#include "server/scripting/guards.h"
#include "server/scripting/redis_api.h"
#include "server/scripting/sandbox.h"

namespace roarkv {
namespace {

using std::chrono::steady_clock;
using namespace std::chrono_literals;

// What a script raised: an error table, or any other value.
Status pop_failure(lua_State* state, std::string_view suffix = {}) {
  if (lua_isnil(state, -1)) return fail("nil{}", suffix);
  if (lua_isboolean(state, -1)) return fail("{}{}", lua_toboolean(state, -1) != 0, suffix);
  if (!lua_istable(state, -1)) return fail("{}{}", lua::to_view(state, -1), suffix);
  lua_pushliteral(state, "err");
  lua_rawget(state, -2);
  const std::string_view text =
      lua_isstring(state, -1) != 0 ? lua::to_view(state, -1) : "ERR unknown error";
  const size_t space = std::min(text.find(' '), text.size());
  return fail_as(text.substr(0, space), "{}{}", text.substr(std::min(space + 1, text.size())),
                 suffix);
}

Status push_compiled(lua_State* state, std::string_view source, const char* name) {
  return lua::compile(state, source, name) ? Status() : pop_failure(state);
}

void push_list(lua_State* state, Argv words) {
  lua_createtable(state, static_cast<int>(words.size()), 0);
  for (int index = 0; const std::string_view word : words) {
    lua::push(state, word);
    lua_rawseti(state, -2, ++index);
  }
}

struct LibraryLoad final : Activity {
  Status register_function(Routine function) override {
    const size_t size = function.name.size() + function.description.size();
    if (size > room) return Error{"not enough memory"};
    room -= size;
    functions.push_back(std::move(function));
    return {};
  }
  Status check_in() override {
    return steady_clock::now() < deadline ? Status() : Error{"FUNCTION LOAD timeout"};
  }

  steady_clock::time_point deadline = steady_clock::time_point::max();
  size_t room = SIZE_MAX;  // For names and descriptions, which are copied out of Lua's memory.
  std::vector<Routine> functions;
};

}  // namespace

// One run of a routine, which sends its commands as a client that has the caller's rights.
class ScriptRun final : public Activity {
 public:
  using Fate = Interpreter::Fate;

  ScriptRun(Interpreter& interpreter, ServerCall& call, const Routine& routine, bool read_only)
      : interpreter_(interpreter),
        client_(*interpreter.client_),
        call_(call),
        routine_(routine),
        read_only_(read_only) {
    client_.act_for(call.client);
    interpreter.fate_ = Fate::kKillable;
    interpreter.activity_ = this;
  }

  ~ScriptRun() override {
    call_.db.select(call_.client.database);
    if (!runaway_) return;
    const std::lock_guard lock(interpreter_.mutex_);
    interpreter_.runaway_.reset();
    if (interpreter_.fate_ == Fate::kAbandoned) call_.executor.abandon_data();
  }

  Status run(lua_State* state, Argv keys, Argv arguments) {
    lua_pushcfunction(state, note_place);
    lua_rawgeti(state, LUA_REGISTRYINDEX, routine_.code);
    for (const auto& [name, words] : {std::pair("KEYS", keys), {"ARGV", arguments}}) {
      push_list(state, words);
      if (routine_.is_function) lua_pushnil(state);
      interpreter_.sandbox_->set_global(name);
    }
    supervise(state);
    if (lua_pcall(state, routine_.is_function ? 2 : 0, 1, 1) != 0) {
      return pop_failure(state, fmt::format(" script: {}{}.", routine_.name, place_));
    }
    lua::pop_into_reply(state, call_.reply, client_.protocol);
    return {};
  }

  Status call(lua_State* state, std::vector<std::string_view> argv) override {
    const KnownCommand& command =
        *TRY(resolve(argv, {"Unknown Redis command called from script"},
                     {"Wrong number of args calling Redis command from script"}));
    argv[0] = command.first_name();  // The log must not hold a name that rename-command gave.
    if (command.is(kNotInScript)) return Error{"This Redis command is not allowed from script"};
    Executor& executor = call_.executor;
    if (const Status denial = executor.admission().authorize(call_.client, command, argv, "lua");
        !denial.ok()) {
      return fail("ACL failure in script: {}", denial.message());
    }
    if (executor.router() != nullptr) TRY(executor.router()->route_from_script(command, argv));
    if (command.is(kWrite)) TRY(admit_write(command));
    Reply reply(client_.output, client_.protocol);
    client_.output.clear();
    TRY(executor.run_nested(client_, command, argv, reply));
    std::string_view bytes = client_.output.view();
    lua::push_reply(state, parse_reply(bytes).value(), client_.protocol);
    return {};
  }

  Result<bool> permits(Argv argv) override {
    const KnownCommand& command =
        *TRY(resolve(argv, {"Invalid command passed to redis.acl_check_cmd()"},
                     {"Wrong number of args for redis.acl_check_cmd()"}));
    return !call_.client.user->check(command, argv);
  }

  Status set_protocol(Protocol protocol) override {
    client_.protocol = protocol;
    return {};
  }

  Status check_in() override {
    const int64_t threshold = call_.settings().busy_reply_threshold;
    const int64_t elapsed = (steady_clock::now() - started_) / 1ms;
    if (threshold != 0 && elapsed >= threshold) serve_others(elapsed);
    return interpreter_.fate_ >= Fate::kKilled ? killed() : Status();
  }

 private:
  static int note_place(lua_State* state) {
    lua_Debug frame;
    for (int level = 1; lua_getstack(state, level, &frame) != 0; ++level) {
      lua_getinfo(state, "Sl", &frame);
      if (!std::string_view(frame.source).starts_with("@user_")) continue;
      static_cast<ScriptRun&>(of(state)).place_ =
          fmt::format(", on {}:{}", frame.source, frame.currentline);
      break;
    }
    return 1;
  }

  Result<const KnownCommand*> resolve(Argv argv, const Error& unknown,
                                      const Error& miscounted) const {
    const CommandTable& commands = call_.executor.context().client_commands;
    if (const KnownCommand* command = commands.resolve(argv)) return command;
    return commands.find(argv[0]) == nullptr ? unknown : miscounted;
  }

  // The server's state may refuse only a script's first write, since a script must not stop
  // halfway.
  Status admit_write(const KnownCommand& command) {
    if (read_only_) return Error{"Write commands are not allowed from read-only scripts."};
    if (interpreter_.fate_ == Fate::kHasWritten) return {};
    TRY(call_.executor.admission().admit_write(command.is(kGrows) && !routine_.allows_oom()));
    Fate fate = Fate::kKillable;
    return interpreter_.fate_.compare_exchange_strong(fate, Fate::kHasWritten) ? Status()
                                                                               : killed();
  }

  Status killed() const {
    return fail("Script killed by user with {} KILL...",
                routine_.is_function ? "FUNCTION" : "SCRIPT");
  }

  void serve_others(int64_t elapsed) {
    std::unique_lock lock(interpreter_.mutex_);
    if (!std::exchange(runaway_, true)) {
      const Argv words = call_.args.all();
      interpreter_.runaway_ = {routine_.name, {words.begin(), words.end()}, routine_.is_function};
      message::warn("The script {} has run for {} ms, and other clients are told BUSY",
                    routine_.name, elapsed);
    }
    interpreter_.runaway_->milliseconds = elapsed;
    lock.unlock();
    call_.executor.stall();
  }

  Interpreter& interpreter_;
  Client& client_;
  ServerCall& call_;
  const Routine& routine_;
  const bool read_only_;
  const steady_clock::time_point started_ = steady_clock::now();
  bool runaway_ = false;
  std::string place_;  // Of the error.
};

Interpreter::Interpreter()
    : sandbox_(std::make_unique<Sandbox>(open_redis_api, &activity_)),
      client_(std::make_unique<Client>()) {
  bytes_.set(static_cast<int64_t>(sandbox_->memory_usage()));
}

Interpreter::~Interpreter() = default;

Result<int> Interpreter::compile_script(std::string_view source) {
  int code = 0;
  const auto compile = [&](lua_State* state) -> Status {
    TRY(push_compiled(state, source, "@user_script"));
    code = luaL_ref(state, LUA_REGISTRYINDEX);
    return {};
  };
  const Status compiled = sandbox_->protect(compile, memory_limit_);
  if (!compiled.ok()) return fail("Error compiling script (new function): {}", compiled.message());
  return code;
}

Result<std::vector<Routine>> Interpreter::compile_library(std::string_view source, bool limited) {
  LibraryLoad load;
  const size_t memory_limit = limited ? memory_limit_ : SIZE_MAX;
  if (limited) load.deadline = steady_clock::now() + 500ms;
  load.room = memory_limit;
  activity_ = &load;
  const auto run_source = [&](lua_State* state) -> Status {
    const Status compiled = push_compiled(state, source, "@user_function");
    if (!compiled.ok()) return fail("Error compiling function: {}", compiled.message());
    offer_register_function(state, true);
    supervise(state);
    if (lua_pcall(state, 0, 0, 0) == 0) return {};
    return fail("Error registering functions: ERR {}", pop_failure(state).message());
  };
  Status loaded = sandbox_->protect(run_source, memory_limit);
  std::ignore = sandbox_->protect(
      [](lua_State* state) { return offer_register_function(state, false), Status(); });
  activity_ = nullptr;
  if (loaded.ok()) return std::move(load.functions);
  for (const Routine& function : load.functions) release(function);
  return loaded;
}

void Interpreter::release(const Routine& routine) {
  std::ignore = sandbox_->protect([&](lua_State* state) {
    luaL_unref(state, LUA_REGISTRYINDEX, routine.code);
    return Status();
  });
}

Status Interpreter::run(ServerCall& call, const Routine& routine, Argv keys, Argv arguments,
                        bool read_only) {
  if (routine.forbids_cluster() && call.settings().cluster_enabled)
    return Error{"Can not run script on cluster, 'no-cluster' flag is set."};
  if (routine.declares_flags && !routine.read_only()) {
    if (read_only) return Error{"Can not execute a script with write flag using *_ro command."};
    TRY(call.executor.admission().admit_write(!routine.allows_oom()));
  }
  ScriptRun run(*this, call, routine, read_only || routine.read_only());
  Status status = sandbox_->protect(
      [&](lua_State* state) { return run.run(state, keys, arguments); }, memory_limit_);
  bytes_.set(static_cast<int64_t>(sandbox_->memory_usage()));
  client_->act_for_nobody();
  activity_ = nullptr;
  return status;
}

std::optional<Interpreter::Runaway> Interpreter::runaway() const {
  const std::lock_guard lock(mutex_);
  return runaway_;
}

Status Interpreter::kill(bool function) {
  const std::lock_guard lock(mutex_);
  if (!runaway_) return Error{"No scripts in execution right now.", "NOTBUSY"};
  if (runaway_->is_function != function) return busy(runaway_->is_function);
  Fate fate = Fate::kKillable;
  if (fate_.compare_exchange_strong(fate, Fate::kKilled) || fate != Fate::kHasWritten) return {};
  return Error{
      "Sorry the script already executed write commands against the dataset. You can either wait "
      "the script termination or kill the server in a hard way using the SHUTDOWN NOSAVE command.",
      "UNKILLABLE"};
}

bool Interpreter::abandon() {
  const std::lock_guard lock(mutex_);
  if (runaway_) fate_ = Fate::kAbandoned;
  return runaway_.has_value();
}

Status Interpreter::busy(bool function) {
  return fail_as("BUSY",
                 "Redis is busy running a script. You can only call {} KILL or SHUTDOWN NOSAVE.",
                 function ? "FUNCTION" : "SCRIPT");
}

}  // namespace roarkv
