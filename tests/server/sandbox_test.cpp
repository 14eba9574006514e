#include "server/scripting/sandbox.h"

#include <sys/mman.h>

#include <set>

#include "server/app/node.h"
#include "server/scripting/string_table.h"
#include "tests/support/command_test.h"

namespace roarkv {
namespace {

class Sandboxed : public CommandTest {
 protected:
  std::string eval(const std::string& script) { return session().run({"EVAL", script, "0"}); }
  std::string load_library(const std::string& source) {
    return session().run({"FUNCTION", "LOAD", "#!lua name=library\n" + source});
  }
};

TEST_F(Sandboxed, ScriptsHaveNoFilesSystemOrModules) {
  for (const std::string name :
       {"io", "package", "require", "dofile", "loadfile", "debug", "setfenv", "print"}) {
    EXPECT_THAT(eval("return " + name), HasSubstr("nonexistent global variable '" + name + "'"));
  }
  EXPECT_EQ(
      eval("local names = {} for name in pairs(os) do names[#names + 1] = name end return names"),
      "[\"clock\"]");
}

TEST_F(Sandboxed, BytecodeIsRefused) {
  EXPECT_THAT(eval("\x1bLuaQ"), HasSubstr("bytecode cannot be loaded"));
  for (const std::string load :
       {"loadstring(code)", "load(function() local piece = code code = nil return piece end)"}) {
    EXPECT_EQ(eval("local code = string.dump(function() end) return (select(2, " + load + "))"),
              "\"bytecode cannot be loaded\"");
  }
}

TEST_F(Sandboxed, NoScriptCanChangeWhatTheNextOneSees) {
  for (const char* script :
       {"string.len = nil", "rawset(redis, 'call', 1)", "getmetatable('').__index = {}",
        "_G._G = 1", "loadstring('x = 1')()", "table.insert(redis, 'x')",
        "table.insert(_G, 1, 'x')", "setmetatable(math, nil)", "getmetatable(cjson).__index = {}",
        "select(2, pairs(string)).len = nil", "rawget(_G, 'string').len = nil",
        "getmetatable(_G).__index = nil", "getmetatable('').__index.len = nil", "os.clock = nil",
        "server.call = nil",
        "table.foreach(_G, function(k, v) if k == 'math' then v.abs = nil end end)"}) {
    EXPECT_THAT(eval(script), StartsWith("ERR ")) << script;
  }
  EXPECT_EQ(eval("return {('abc'):len(), redis.call('ping')}"), "[3, PONG]");
}

TEST_F(Sandboxed, AScriptsSettingsEndWithIt) {
  EXPECT_EQ(eval("cjson.encode_number_precision(2) return cjson.encode(1234)"), "\"1.2e+03\"");
  EXPECT_EQ(eval("return cjson.encode(1234)"), "\"1234\"");

  expect({{"CONFIG SET script-max-memory 4mb", "OK"}});
  for (const char* script : {"collectgarbage('stop')", "collectgarbage('setpause', 1e6)",
                             "collectgarbage('setstepmul', 1)"}) {
    EXPECT_EQ(eval(script), "nil");
    EXPECT_EQ(eval("for i = 1, 2e5 do local garbage = {i} end return 1"), "1") << script;
  }
}

TEST_F(Sandboxed, MemoryIsCapped) {
  expect({{"CONFIG SET script-max-memory 4mb", "OK"}});
  EXPECT_THAT(eval("local t = {} for i = 1, 1e9 do t[i] = {} end"), HasSubstr("not enough memory"));
  EXPECT_EQ(eval("return #string.rep('x', 500000)"), "500000");
}

TEST_F(Sandboxed, EncodersStopAtTheCapAndGiveTheirMemoryBack) {
  expect({{"CONFIG SET script-max-memory 4mb", "OK"}});
  // Each would go on to a later error if the 50 MB before it were not counted.
  const std::string values =
      "local s, t = string.rep('x', 1e5), {} for i = 1, 500 do t[i] = s end t[501] = type ";
  for (const char* script : {"cjson.encode(t)", "struct.pack(string.rep('s', 501), unpack(t))"})
    EXPECT_THAT(eval(values + script), HasSubstr("not enough memory")) << script;
  EXPECT_THAT(eval("local t = {string.rep('x', 1e5)} for i = 1, 15 do t = {t, t} end "
                   "cmsgpack.pack(t)"),
              HasSubstr("not enough memory"));
  EXPECT_EQ(
      eval("local json = '[\"\\\\n' .. string.rep('x', 2e5) .. '\"' .. string.rep(',{}', 1e5) "
           "for i = 1, 20 do assert(not pcall(cjson.decode, json)) collectgarbage() end "
           "return #cjson.encode(string.rep('x', 5e5))"),
      "500002");
}

TEST_F(Sandboxed, LoadingIsCappedButRecoveryIsNot) {
  const std::string large =
      "local s = ('x'):rep(3e6) redis.register_function('f', function() return #s end)";
  expect({{"CONFIG SET script-max-memory 2mb", "OK"}});
  EXPECT_THAT(load_library(large), HasSubstr("not enough memory"));
  EXPECT_THAT(load_library("local s = ('x'):rep(1e5) for i = 1, 100 do redis.register_function{"
                           "function_name = 'f' .. i, callback = type, description = s} end"),
              HasSubstr("not enough memory"));
  EXPECT_THAT(session().run({"SCRIPT", "LOAD", "return '" + std::string(3'000'000, 'x') + "'"}),
              HasSubstr("not enough memory"));

  expect({{"CONFIG SET script-max-memory 64mb", "OK"}});
  EXPECT_EQ(load_library(large), "\"library\"");
  Settings settings = TestNode::quiet_settings();
  settings.script_max_memory = 2 << 20;
  TestNode restarted(node().synced_files(), settings);
  EXPECT_EQ(restarted.load().message(), "");
  EXPECT_EQ(restarted.node().libraries.function_count(), 1);
}

TEST_F(Sandboxed, FlushingFreesMemoryThatIsOverTheCap) {
  EXPECT_EQ(eval("return #'" + std::string(3'000'000, 'x') + "'"), "3000000");
  expect({{"CONFIG SET script-max-memory 2mb", "OK"}});
  EXPECT_THAT(eval("return 1"), HasSubstr("not enough memory"));
  expect({{"SCRIPT FLUSH", "OK"}});
  EXPECT_EQ(eval("return 1"), "1");
}

TEST_F(Sandboxed, RecursionIsCapped) {
  EXPECT_THAT(eval("local function f() return 1 + f() end return f()"),
              HasSubstr("stack overflow"));
  EXPECT_THAT(eval("local t = {} t[1] = t return t"), HasSubstr("reached lua stack limit"));
  EXPECT_THAT(eval("local t = {} t[1] = t return cjson.encode(t)"), HasSubstr("excessive nesting"));
  EXPECT_THAT(eval("local t = {} t[1] = t cjson.encode_max_depth(1e9) return cjson.encode(t)"),
              HasSubstr("excessive nesting"));
  EXPECT_THAT(eval("cjson.decode_max_depth(1e9) return cjson.decode(string.rep('[', 1e6))"),
              HasSubstr("too many nested"));
  EXPECT_THAT(eval("return cmsgpack.unpack(string.rep('\\145', 1e5))"), HasSubstr("nested"));
  EXPECT_THAT(eval("return string.rep('a', 3e5):match(string.rep('a?', 3e5))"),
              HasSubstr("pattern too complex"));
}

TEST_F(Sandboxed, ExtremeArgumentsAreHarmless) {
  for (const std::string range : {"-2^31, 2^31 - 1", "-2^30, 2^30", "0, 2^31 - 1", "1, 8000"})
    EXPECT_THAT(eval("return unpack({1}, " + range + ")"), HasSubstr("too many results")) << range;
  EXPECT_EQ(eval("return {unpack({[2^31 - 1] = 7}, 2^31 - 1, 2^31 - 1)}"), "[7]");
  EXPECT_EQ(eval("return {unpack({[-2^31] = 7}, -2^31, -2^31)}"), "[7]");
  for (const std::string digits : {"-2^31", "2^31", "-2^31 - 0.4", "3 * 2^31"})
    EXPECT_EQ(eval("return bit.tohex(255, " + digits + ")"), "\"000000FF\"") << digits;
  EXPECT_THAT(eval("table.insert({}, -2^31, 1)"), HasSubstr("position out of bounds"));
  EXPECT_THAT(eval("return struct.pack('>I2147483648', 1)"), HasSubstr("integral size overflow"));
  EXPECT_THAT(eval("return struct.unpack('bc0', '\\255')"), HasSubstr("too short"));
  EXPECT_THAT(eval("return struct.unpack(('b'):rep(9000), ('x'):rep(9000))"),
              HasSubstr("too many"));
  EXPECT_THAT(eval("return cmsgpack.unpack(('\\1'):rep(9000))"), HasSubstr("too many"));
  EXPECT_THAT(eval("return cmsgpack.unpack('\\219\\255\\255\\255\\255')"),
              HasSubstr("Missing bytes"));
}

TEST_F(Sandboxed, ASourceTooLongForTheLexerIsRefusedUnread) {
  constexpr size_t kSize = size_t{1} << 31;
  void* unreadable = mmap(nullptr, kSize, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  ASSERT_NE(unreadable, MAP_FAILED);
  const std::string_view source(static_cast<const char*>(unreadable), kSize);
  EXPECT_THAT(std::string(node().node().interpreter.compile_script(source).status().message()),
              HasSubstr("the source is over 2 GB"));
  munmap(unreadable, kSize);
}

TEST_F(Sandboxed, AChunkKeepsItsNameHoweverOftenTheCollectorRuns) {
  EXPECT_EQ(eval("collectgarbage('setpause', 0) collectgarbage('setstepmul', 0) "
                 "return select(2, pcall(loadstring('error(\"x\")', '=name' .. 1 .. '\\0 cut')))"),
            "\"name1:1: x\"");
}

TEST_F(Sandboxed, ALongStringThatIsMadeAgainJustBeforeItIsFreedSurvives) {
  EXPECT_EQ(eval(R"(
    local pad, kept = ('x'):rep(40), {}
    collectgarbage()
    collectgarbage('stop')
    for i = 1, 5000 do local garbage = pad .. i end
    repeat kept[#kept + 1] = pad .. #kept + 1 until collectgarbage('step')
    local wrong = 0
    for i, text in ipairs(kept) do
      if text ~= pad .. i then wrong = wrong + 1 end
    end
    return wrong)"),
            "0");
}

// Lua's own hash reads every fourth byte of these strings from the end, and none of their digits.
TEST(StringTable, SimilarStringsHaveDifferentHashesHoweverTheyAreMade) {
  Sandbox sandbox(lua::open_struct, nullptr);
  for (const std::string maker :
       {"pad .. digits .. '.'", "('%s%s.'):format(pad, digits)", "table.concat{pad, digits, '.'}",
        "cjson.decode('\"' .. pad .. digits .. '.\"')", "(pad .. '?.'):gsub('?', digits)",
        "loadstring('return [[' .. pad .. digits .. '.]]')()"}) {
    const std::string source = "local pad, digits = ('x'):rep(100), ... return " + maker;
    std::set<uint32_t> hashes;
    const Status status = sandbox.protect([&](lua_State* state) {
      luaL_loadstring(state, source.c_str());
      for (int number = 100; number < 1000; ++number, lua_pop(state, 1)) {
        lua_pushvalue(state, 1);
        lua_pushinteger(state, number);
        lua_call(state, 1, 1);
        hashes.insert(lua::hash_of_string(state, -1));
      }
      return Status();
    });
    EXPECT_EQ(status.message(), "");
    EXPECT_EQ(hashes.size(), 900) << maker;
  }
}

TEST_F(Sandboxed, NumbersBecomeArgumentsAsInRedis) {
  EXPECT_EQ(eval("local n = tonumber('0') redis.call('set', 'k', -n) "
                 "return {redis.call('get', 'k'), redis.call('incrby', 'k', -n)}"),
            "[\"0\", 0]");
  for (const auto& [number, text] :
       {std::pair<std::string, std::string>{"1e18", "1000000000000000000"},
        {"-2^62", "-4611686018427387904"},
        {"2^63", "9223372036854776000"},
        {"1e19", "1e+19"},
        {"0.1", "0.1"},
        {"1e-7", "1e-7"},
        {"-1 / 0", "-inf"}}) {
    EXPECT_EQ(eval("return redis.call('echo', " + number + ")"), '"' + text + '"');
  }
}

TEST_F(Sandboxed, TheCacheEvictsOnlyTheLeastRecentlyUsedOfEvalsScripts) {
  const auto digest = [&](const std::string& source) {
    return session().bytes({"EVAL", "return redis.sha1hex(ARGV[1])", "0", source});
  };
  const std::string by_digest = digest("return 'by digest'");
  const std::string by_source = digest("return 'by source'");
  const std::string idle = digest("return 'idle'");
  const std::string pinned = session().bytes({"SCRIPT", "LOAD", "return 'pinned'"});
  eval("return 'by digest'");
  eval("return 'idle'");
  for (int filler = 0; filler < 1100; ++filler) {
    eval("return " + std::to_string(filler));
    ASSERT_EQ(run("SCRIPT EXISTS " + idle), filler < 497 ? "[1]" : "[0]") << filler;
    if (filler % 400 != 0) continue;
    eval("return 'by source'");
    ASSERT_EQ(run("EVALSHA " + by_digest + " 0"), "\"by digest\"");
  }
  EXPECT_EQ(session().run({"SCRIPT", "EXISTS", by_digest, by_source, pinned}), "[1, 1, 1]");
  EXPECT_EQ(node().node().scripts.size(), 501);
}

TEST_F(Sandboxed, AConnectionThatAsksForTheDebuggerRunsNoScripts) {
  for (const char* undo : {"SCRIPT DEBUG NO", "RESET"}) {
    EXPECT_THAT(run("SCRIPT DEBUG YES LUA"), HasSubstr("no Lua debugger"));
    EXPECT_THAT(run("SCRIPT DEBUG MAYBE"), HasSubstr("Use SCRIPT DEBUG"));
    EXPECT_THAT(eval("return 1"), HasSubstr("the script was not run"));
    EXPECT_EQ(Session(node())("EVAL return(1) 0"), "1");
    run(undo);
    EXPECT_EQ(eval("return 1"), "1");
  }
}

TEST_F(Sandboxed, AnErrorNamesItsScriptAndLine) {
  EXPECT_EQ(eval("\nreturn redis.call('incrby', 'k', 'x')"),
            "ERR value is not an integer or out of range script: " +
                session().bytes({"SCRIPT", "LOAD", "\nreturn redis.call('incrby', 'k', 'x')"}) +
                ", on @user_script:2.");
}

TEST_F(Sandboxed, ALibraryThatNeverFinishesLoadingIsRefused) {
  EXPECT_THAT(session().run({"FUNCTION", "LOAD", "#!lua name=slow\nwhile true do end"}),
              HasSubstr("FUNCTION LOAD timeout"));
}

TEST_F(Sandboxed, ReadOnlyScriptsCanQueryBitmaps) {
  expect(
      {{"R.SETRANGE ids 0 100000", "OK"},
       {R"x(EVAL_RO "return redis.call('R.COUNT', 'k1 & range(5, 9)', 1, KEYS[1])" 1 ids)x", "5"}});
}

}  // namespace
}  // namespace roarkv
