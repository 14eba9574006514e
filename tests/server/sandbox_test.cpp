#include "tests/support/command_test.h"

namespace roarkv {
namespace {

class Sandboxed : public CommandTest {
 protected:
  std::string eval(const std::string& script) { return session().run({"EVAL", script, "0"}); }
};

TEST_F(Sandboxed, ScriptsHaveNoFilesSystemOrModules) {
  for (const std::string name : {"io", "os", "package", "require", "dofile", "loadfile", "load",
                                 "debug", "setfenv", "print"}) {
    EXPECT_THAT(eval("return " + name), HasSubstr("nonexistent global variable '" + name + "'"));
  }
}

TEST_F(Sandboxed, BytecodeIsRefused) {
  EXPECT_THAT(eval("\x1bLuaQ"), HasSubstr("bytecode cannot be loaded"));
  EXPECT_EQ(eval("return {string.dump == nil, (select(2, loadstring('\\27LuaQ')))}"),
            "[1, \"bytecode cannot be loaded\"]");
}

TEST_F(Sandboxed, NoScriptCanChangeWhatTheNextOneSees) {
  for (const char* script :
       {"string.len = nil", "rawset(redis, 'call', 1)", "getmetatable('').__index = {}",
        "_G._G = 1", "loadstring('x = 1')()"}) {
    EXPECT_THAT(eval(script), StartsWith("ERR ")) << script;
  }
  EXPECT_EQ(eval("return {('abc'):len(), redis.call('ping')}"), "[3, PONG]");
}

TEST_F(Sandboxed, MemoryIsCapped) {
  expect({{"CONFIG SET script-max-memory 4mb", "OK"}});
  EXPECT_THAT(eval("local t = {} for i = 1, 1e9 do t[i] = {} end"), HasSubstr("not enough memory"));
  EXPECT_EQ(eval("return #string.rep('x', 500000)"), "500000");
}

TEST_F(Sandboxed, RecursionIsCapped) {
  EXPECT_THAT(eval("local function f() return 1 + f() end return f()"),
              HasSubstr("stack overflow"));
  EXPECT_THAT(eval("local t = {} t[1] = t return t"), HasSubstr("reached lua stack limit"));
  EXPECT_THAT(eval("local t = {} t[1] = t return cjson.encode(t)"), HasSubstr("excessive nesting"));
  EXPECT_THAT(eval("return cmsgpack.unpack(string.rep('\\145', 1e5))"), HasSubstr("nested"));
  EXPECT_THAT(eval("return string.rep('a', 3e5):match(string.rep('a?', 3e5))"),
              HasSubstr("pattern too complex"));
}

TEST_F(Sandboxed, ExtremeArgumentsAreHarmless) {
  EXPECT_THAT(eval("return unpack({1}, -2^31, 2^31 - 1)"), HasSubstr("too many results"));
  EXPECT_EQ(eval("return bit.tohex(255, -2^31)"), "\"000000FF\"");
  EXPECT_THAT(eval("local t = {string.rep('x', 1e6)} for i = 1, 50 do t = {t, t} end return "
                   "cjson.encode(t)"),
              HasSubstr("over 512 MB"));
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
