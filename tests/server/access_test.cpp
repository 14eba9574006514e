#include <set>

#include <fmt/format.h>

#include "server/app/node.h"
#include "tests/support/command_test.h"

namespace roarkv {
namespace {

class Access : public CommandTest {
 protected:
  // The shortest request for a command, with every argument set to `filler`.
  static std::vector<std::string> request_for(const KnownCommand& command,
                                              const std::string& filler) {
    std::vector<std::string> words(std::abs(command.arity), filler);
    words[0] = command.name.substr(0, command.name.find('|'));
    if (command.parent != nullptr) words[1] = command.last_name();
    return words;
  }

  void log_in(Session& session, std::string_view rules) {
    ASSERT_EQ(run(fmt::format("ACL SETUSER u reset on >p {}", rules)), "OK");
    ASSERT_EQ(session("AUTH u p"), "OK");
  }
};

TEST_F(Access, OnlyTheHandshakeWorksBeforeAuth) {
  expect({{"CONFIG SET requirepass secret", "OK"}});
  std::set<std::string_view> answered;
  for (const KnownCommand& command : node().node().services.commands.all()) {
    if (!command.run) continue;
    if (!Session(node())
             .run(request_for(command, "1"))
             .ends_with("NOAUTH Authentication required."))
      answered.insert(command.name);
  }
  EXPECT_THAT(answered, testing::ElementsAre("auth", "hello", "quit", "reset"));
}

// The gateway announces each lookup of a missing key, so this does not rely on the rows' key
// positions.
TEST_F(Access, NoCommandReachesAKeyThatItsUserIsDenied) {
  Session spy(node());
  Session user(node());
  log_in(user,
         "+@all -@admin -@pubsub -@connection -@transaction -flushall -flushdb -swapdb ~2 ~k1 "
         "~STREAMS");
  expect({{"CONFIG SET notify-keyspace-events KAmn", "OK"}});
  spy("SUBSCRIBE __keyspace@0__:1");
  int denied = 0;
  for (const KnownCommand& command : node().node().services.commands.all()) {
    if (!command.run || command.is(kBeforeAuth)) continue;
    for (const char* filler : {"1", "2", "k1"}) {
      std::vector<std::string> words = request_for(command, filler);
      for (int extra = 0; extra < 3; ++extra, words.emplace_back(filler)) {
        for (size_t at = 1; at < words.size(); ++at) {
          std::vector<std::string> request = words;
          request[at] = "1";
          // In a script, a blocking command answers at once.
          if (command.is(kBlocking))
            request.insert(request.begin(), {"EVAL", "return redis.call(unpack(ARGV))", "0"});
          denied += user.run(request).find("No permissions to access a key") != std::string::npos;
          ASSERT_EQ(spy.poll(), "") << fmt::format("{}", fmt::join(request, " "));
        }
      }
    }
  }
  EXPECT_GT(denied, 1000);
  for (const char* request :
       {"XREAD STREAMS 1 0", "XREADGROUP GROUP g c STREAMS 1 >", "SORT 2 STORE 1", "SORT 2 BY *",
        "SORT_RO 2 GET *", "GEORADIUS 2 0 0 1 m STORE 1", "GEORADIUSBYMEMBER 2 m 1 m STOREDIST 1",
        "WATCH 1"}) {
    run("ACL SETUSER u +watch");
    EXPECT_EQ(user(request), "NOPERM No permissions to access a key") << request;
  }
  run("GET 1");
  EXPECT_THAT(spy.poll(), HasSubstr("keymiss"));
}

TEST_F(Access, RulesHoldInTransactionsAndScripts) {
  Session user(node());
  log_in(user, "+@all ~mine");
  EXPECT_THAT(user(R"x(EVAL "return redis.call('set', 'theirs', 1)" 0)x"),
              StartsWith("ERR ACL failure in script: No permissions to access a key"));
  user("MULTI");
  EXPECT_EQ(user("SET mine 1"), "QUEUED");
  expect({{"ACL SETUSER u -set", "OK"}});
  EXPECT_EQ(user("EXEC"), "[NOPERM User u has no permissions to run the 'set' command]");
  expect({{"DBSIZE", "0"}});
  EXPECT_THAT(
      run("ACL LOG 1"),
      StartsWith(
          R"([["count", 1, "reason", "command", "context", "multi", "object", "set", "username", "u")"));
  EXPECT_THAT(run("ACL LOG"),
              HasSubstr(R"("reason", "key", "context", "lua", "object", "theirs")"));
}

TEST_F(Access, AWriteOnlyUserCannotReadThroughAWrite) {
  Session user(node());
  log_in(user, "+@all %W~drop %R~public");
  EXPECT_EQ(user("SET drop 1"), "OK");
  EXPECT_EQ(user("R.STORE drop k1 1 public"), "0");
  for (const char* request : {"SET drop 2 GET", "GETDEL drop", "INCR drop", "COPY drop public",
                              "R.BITOP OR public drop"}) {
    EXPECT_THAT(user(request), StartsWith("NOPERM")) << request;
  }
}

TEST_F(Access, TheRoaringCommandsHaveCategoriesOfTheirOwn) {
  Session user(node());
  log_in(user, "+@roaring ~*");
  EXPECT_EQ(user("R.SETBIT k 1 1"), "0");
  EXPECT_THAT(user("R64.SETBIT w 1 1"), StartsWith("NOPERM"));
}

TEST_F(Access, ABadRuleChangesNothing) {
  expect({{"ACL SETUSER u on +get", "OK"}});
  const std::string before = run("ACL LIST");
  EXPECT_THAT(run("ACL SETUSER u off +nothing"),
              StartsWith("ERR Error in ACL SETUSER modifier '+nothing'"));
  EXPECT_THAT(run("ACL SETUSER u \"~a\\nuser x on\""), StartsWith("ERR "));
  EXPECT_EQ(run("ACL LIST"), before);
}

}  // namespace
}  // namespace roarkv
