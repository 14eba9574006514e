// Lua scripts, and libraries of functions.
#include "persistence/rdb/payload.h"
#include "server/services/services.h"

namespace roarkv {
namespace {

using Policy = Libraries::Policy;

void limit_memory(ServerCall& call) {
  call.server.interpreter.limit_memory(call.settings().script_max_memory);
}

Result<Argv> take_keys(Args& args) {
  const int64_t count = TRY(args.next_integer());
  if (std::cmp_greater(count, args.left()))
    return Error{"Number of keys can't be greater than number of args"};
  if (count < 0) return Error{"Number of keys can't be negative"};
  return args.take(count);
}

Result<const Routine*> by_source(ServerCall& call, std::string_view source) {
  return call.server.scripts.load(source, false, call.executor.stats().evicted_scripts);
}

Result<const Routine*> by_digest(ServerCall& call, std::string_view digest) {
  if (const Routine* script = call.server.scripts.use(digest)) return script;
  return Error{"No matching script. Please use EVAL.", "NOSCRIPT"};
}

Result<const Routine*> by_name(ServerCall& call, std::string_view name) {
  if (const Routine* function = call.server.libraries.find_function(name)) return function;
  return Error{"Function not found"};
}

template <auto kFind>
Status run(ServerCall& call) {
  limit_memory(call);
  const std::string_view which = call.args.take();
  const Argv keys = TRY(take_keys(call.args));
  const Routine& routine = *TRY(kFind(call, which));
  return call.server.interpreter.run(call, routine, keys, call.args.rest(), call.command.is(kRead));
}

template <bool kFunction>
Status kill(ServerCall& call) {
  TRY(call.server.interpreter.kill(kFunction));
  return call.reply.ok();
}

Status expect_flush_mode(Args& args, std::string_view command) {
  if (!args.accept("ASYNC")) args.accept("SYNC");
  return args.done() ? Status() : fail("{} FLUSH only supports SYNC|ASYNC option", command);
}

// redis-cli --ldb ignores this command's reply and sends its script, whose writes the user expects
// to be discarded. So an error is not enough: admission must refuse the script too.
Status script_debug(ServerCall& call) {
  const bool wanted = call.args.accept("YES") || call.args.accept("SYNC");
  const bool known = wanted || call.args.accept("NO");
  call.args.accept("LUA");  // valkey-cli names the engine.
  if (!known || !call.args.done()) return Error{"Use SCRIPT DEBUG YES/SYNC/NO"};
  call.client.expects_debugger = wanted;
  if (wanted)
    return Error{"There is no Lua debugger, so scripts are refused until SCRIPT DEBUG NO"};
  return call.reply.ok();
}

Status script_load(ServerCall& call) {
  limit_memory(call);
  return call.reply.bulk(
      TRY(call.server.scripts.load(call.args.take(), true, call.executor.stats().evicted_scripts))
          ->name);
}

Status script_exists(ServerCall& call) {
  call.reply.array(call.args.left());
  for (const std::string_view digest : call.args.rest())
    call.reply.integer(call.server.scripts.source_of(digest) != nullptr);
  return {};
}

Status script_show(ServerCall& call) {
  const std::string* source = call.server.scripts.source_of(call.args.take());
  if (source == nullptr) return Error{"No matching script.", "NOSCRIPT"};
  return call.reply.bulk(*source);
}

Status script_flush(ServerCall& call) {
  TRY(expect_flush_mode(call.args, "SCRIPT"));
  call.server.scripts.clear();
  return call.reply.ok();
}

Result<std::string> load_libraries(ServerCall& call, std::span<const std::string> sources,
                                   Policy policy) {
  limit_memory(call);
  std::string name = TRY(call.server.libraries.load(sources, policy, !call.db.is_replaying()));
  call.count_as_change();
  return name;
}

Status function_load(ServerCall& call) {
  const bool replace = call.args.left() > 1 && call.args.accept("REPLACE");
  if (call.args.left() > 1) return fail("Unknown option given: {}", call.args.take());
  const std::string source(call.args.take());
  return call.reply.bulk(
      TRY(load_libraries(call, {&source, 1}, replace ? Policy::kReplace : Policy::kAppend)));
}

Status function_restore(ServerCall& call) {
  const std::string_view payload = call.args.take();
  Policy policy = Policy::kAppend;
  if (!call.args.accept("APPEND")) {
    if (call.args.accept("REPLACE")) {
      policy = Policy::kReplace;
    } else if (call.args.accept("FLUSH")) {
      policy = Policy::kFlush;
    }
  }
  if (!call.args.done())
    return Error{"Wrong restore policy given, value should be either FLUSH, APPEND or REPLACE."};
  TRY(load_libraries(call, TRY(rdb::restore_libraries(payload)), policy));
  return call.reply.ok();
}

Status function_flush(ServerCall& call) {
  TRY(expect_flush_mode(call.args, "FUNCTION"));
  TRY(load_libraries(call, {}, Policy::kFlush));
  return call.reply.ok();
}

Status function_delete(ServerCall& call) {
  if (!call.server.libraries.erase(call.args.take())) return Error{"Library not found"};
  call.count_as_change();
  return call.reply.ok();
}

Status function_dump(ServerCall& call) {
  return call.reply.bulk(rdb::dump_libraries(call.server.libraries.sources()));
}

void describe(const Routine& function, Reply& reply) {
  reply.map(3);
  reply.field("name").bulk(function.name);
  function.description.empty() ? reply.field("description").null()
                               : reply.field("description").bulk(function.description);
  reply.field("flags").set(std::popcount(function.flags));
  for (size_t bit = 0; bit < std::size(Routine::kFlagNames); ++bit) {
    if ((function.flags >> bit & 1) != 0) reply.status(Routine::kFlagNames[bit]);
  }
}

Status function_list(ServerCall& call) {
  bool with_code = false;
  std::string pattern = "*";
  while (!call.args.done()) {
    if (call.args.accept("LIBRARYNAME")) {
      pattern = to_lower(TRY(call.args.next()));
    } else if (!call.args.accept_flag({{"WITHCODE", &with_code}})) {
      return fail("Unknown argument {}", call.args.take());
    }
  }
  Libraries::ByName libraries = call.server.libraries.all();
  std::erase_if(libraries,
                [&](const auto& named) { return !glob_matches(pattern, to_lower(named.first)); });
  Reply& reply = call.reply;
  reply.array(libraries.size());
  for (const auto& [name, library] : libraries) {
    reply.map(with_code ? 4 : 3);
    reply.field("library_name").bulk(name);
    reply.field("engine").bulk("LUA");
    reply.field("functions").array(library->functions.size());
    for (const Routine& function : library->functions) describe(function, reply);
    if (with_code) reply.field("library_code").bulk(library->source);
  }
  return {};
}

Status function_stats(ServerCall& call) {
  const Services& server = call.server;
  const std::optional<Interpreter::Runaway> runaway = server.interpreter.runaway();
  if (runaway && !runaway->is_function) return Interpreter::busy(false);
  Reply& reply = call.reply;
  reply.map(2);
  if (runaway) {
    reply.field("running_script").map(3);
    reply.field("name").bulk(runaway->name);
    reply.field("command").bulks(runaway->command);
    reply.field("duration_ms").integer(runaway->milliseconds);
  } else {
    reply.field("running_script").null();
  }
  reply.field("engines").map(1);
  reply.field("LUA").map(2);
  reply.field("libraries_count").integer(server.libraries.library_count());
  return reply.field("functions_count").integer(server.libraries.function_count());
}

constexpr uint32_t kInLua = kWholeKeyspace | kNotInScript;
constexpr uint32_t kRuns = kInLua | kRunsScript;
constexpr Keys kDeclaredKeys{.count_at = 2};

constexpr Command kCommands[] = {
    {.name = "eval",
     .arity = -3,
     .flags = kRuns,
     .keys = kDeclaredKeys,
     .run = run<by_source>,
     .syntax = "script numkeys [key ...] [arg ...]",
     .summary = "Runs a Lua script, as one transaction."},
    {.name = "eval_ro",
     .arity = -3,
     .flags = kRuns | kRead,
     .keys = kDeclaredKeys,
     .run = run<by_source>,
     .syntax = "script numkeys [key ...] [arg ...]",
     .summary = "Runs a Lua script that may not write."},
    {.name = "evalsha",
     .arity = -3,
     .flags = kRuns,
     .keys = kDeclaredKeys,
     .run = run<by_digest>,
     .syntax = "sha1 numkeys [key ...] [arg ...]",
     .summary = "Runs a script that was loaded before."},
    {.name = "evalsha_ro",
     .arity = -3,
     .flags = kRuns | kRead,
     .keys = kDeclaredKeys,
     .run = run<by_digest>,
     .syntax = "sha1 numkeys [key ...] [arg ...]",
     .summary = "Runs a script that was loaded before, and may not write."},
    {.name = "fcall",
     .arity = -3,
     .flags = kRuns,
     .keys = kDeclaredKeys,
     .run = run<by_name>,
     .syntax = "function numkeys [key ...] [arg ...]",
     .summary = "Runs a function, as one transaction."},
    {.name = "fcall_ro",
     .arity = -3,
     .flags = kRuns | kRead,
     .keys = kDeclaredKeys,
     .run = run<by_name>,
     .syntax = "function numkeys [key ...] [arg ...]",
     .summary = "Runs a function that is flagged no-writes."},
    {.name = "script", .arity = -2, .summary = "Manages the loaded scripts."},
    {.name = "script|load",
     .arity = 3,
     .flags = kInLua,
     .run = script_load,
     .syntax = "script",
     .summary = "Compiles a script, and returns its SHA-1."},
    {.name = "script|exists",
     .arity = -3,
     .flags = kInLua,
     .run = script_exists,
     .syntax = "sha1 [sha1 ...]",
     .summary = "Says which scripts are loaded."},
    {.name = "script|show",
     .arity = 3,
     .flags = kInLua,
     .run = script_show,
     .syntax = "sha1",
     .summary = "Returns the source of a loaded script."},
    {.name = "script|flush",
     .arity = -2,
     .flags = kInLua,
     .run = script_flush,
     .syntax = "[ASYNC | SYNC]",
     .summary = "Forgets every script."},
    {.name = "script|debug",
     .arity = -3,
     .flags = kWhileLoading | kWhileBusy | kNotInMulti | kNotInScript,
     .run = script_debug,
     .syntax = "<YES | SYNC | NO> [LUA]",
     .summary = "Makes the connection refuse scripts until NO, because there is no debugger."},
    {.name = "script|kill",
     .arity = 2,
     .flags = kWhileBusy | kNotInScript,
     .run = kill<false>,
     .summary = "Stops a busy script, unless it has written."},
    {.name = "function",
     .arity = -2,
     .summary = "Manages libraries of functions, which are saved with the data."},
    {.name = "function|load",
     .arity = -3,
     .flags = kInLua | kWrite | kGrows,
     .run = function_load,
     .syntax = "[REPLACE] code",
     .summary = "Adds a library, and returns its name."},
    {.name = "function|delete",
     .arity = 3,
     .flags = kInLua | kWrite,
     .run = function_delete,
     .syntax = "library",
     .summary = "Removes a library."},
    {.name = "function|flush",
     .arity = -2,
     .flags = kInLua | kWrite,
     .run = function_flush,
     .syntax = "[ASYNC | SYNC]",
     .summary = "Removes every library."},
    {.name = "function|list",
     .arity = -2,
     .flags = kInLua,
     .run = function_list,
     .syntax = "[LIBRARYNAME pattern] [WITHCODE]",
     .summary = "Describes the libraries."},
    {.name = "function|dump",
     .arity = 2,
     .flags = kInLua,
     .run = function_dump,
     .summary = "Returns the libraries in the form that FUNCTION RESTORE takes, here or in Redis."},
    {.name = "function|restore",
     .arity = -3,
     .flags = kInLua | kWrite | kGrows,
     .run = function_restore,
     .syntax = "payload [FLUSH | APPEND | REPLACE]",
     .summary = "Loads the libraries that FUNCTION DUMP returned."},
    {.name = "function|kill",
     .arity = 2,
     .flags = kWhileBusy | kNotInScript,
     .run = kill<true>,
     .summary = "Stops a busy function, unless it has written."},
    {.name = "function|stats",
     .arity = 2,
     .flags = kWhileBusy | kNotInScript,
     .run = function_stats,
     .summary = "Counts the functions, and describes a busy one."},
};

}  // namespace

Family scripting_commands() { return {"scripting", kCommands}; }

}  // namespace roarkv
