// The commands with which operators look into a server.
#include "server/app/node.h"
#include "server/stats/heavy_hitters.h"
#include "tests/support/command_test.h"

namespace roarkv {
namespace {

using testing::EndsWith;
using testing::Not;

using Diagnostics = CommandTest;

TEST(HeavyHitters, AKeyThatTurnsHotLateIsFoundAmongManyInBoundedMemory) {
  constexpr int kColdKeys = 100'000;
  HeavyHitters hitters;
  for (int key = 0; key < kColdKeys; ++key) {
    hitters.add(std::to_string(key), 10);
    if (key >= kColdKeys / 2 && key % 10 == 0) hitters.add("hot", 3);
  }
  size_t count = 0;
  int64_t hot = 0;
  hitters.for_each(
      [&](std::string_view key, int64_t sum) { ++count, hot += key == "hot" ? sum : 0; });
  EXPECT_LE(count, HeavyHitters::kCapacity);
  EXPECT_LE(hot, 15'000);
  EXPECT_GE(hot, 15'000 - 2 * 1'015'000 / static_cast<int64_t>(HeavyHitters::kCapacity));
}

TEST_F(Diagnostics, HotKeysCountsOnlyWhileItIsOnAndSharesACommandAmongItsKeys) {
  expect(
      {{"SET before 1", "OK"}, {"HOTKEYS START METRICS 1 NET COUNT 2", "OK"}, {"SET a 1", "OK"}});
  run("MGET a b");
  run("GET c");
  expect({{"HOTKEYS STOP", "OK"}, {"SET after 1", "OK"}});
  // SET takes 27 + 5 bytes, MGET 28 + 16, and GET 20 + 5.
  EXPECT_THAT(run("HOTKEYS GET"), HasSubstr(R"("net-bytes-all-commands-all-slots", 101)"));
  EXPECT_THAT(run("HOTKEYS GET"), EndsWith(R"("by-net-bytes", ["a", 54, "c", 25]]])"));
}

TEST_F(Diagnostics, HotKeysCountsTheTimeOfKeysThatAScriptDoesNotDeclare) {
  expect({{"HOTKEYS START METRICS 1 CPU", "OK"},
          {R"x(EVAL "return redis.call('SET', 'inner', 1)" 0)x", "OK"}});
  EXPECT_THAT(run("HOTKEYS GET"), HasSubstr(R"("by-cpu-time-us", ["inner", )"));
}

TEST_F(Diagnostics, HotKeysStopsByItselfAndIsResetOnlyThen) {
  expect({{"HOTKEYS START METRICS 2 CPU NET DURATION 2", "OK"},
          {"HOTKEYS START METRICS 1 CPU", "ERR hotkey tracking session already in progress"},
          {"HOTKEYS RESET", "ERR hotkey tracking session in progress, stop tracking first"}});
  node().advance(2000);
  node().node().tick();
  EXPECT_THAT(run("HOTKEYS GET"), HasSubstr(R"("tracking-active", 0)"));
  expect({{"HOTKEYS RESET", "OK"}, {"HOTKEYS GET", "nil"}, {"HOTKEYS STOP", "nil"}});
}

TEST_F(Diagnostics, CommandLogTellsLargeRequestsFromLargeReplies) {
  const std::string value(200, 'v');
  expect({{"SET unseen " + value, "OK"},
          {"CONFIG SET commandlog-request-larger-than 200 commandlog-reply-larger-than 200", "OK"},
          {"SET k " + value, "OK"},
          {"STRLEN k", "200"}});
  run("GET k");
  expect({{"COMMANDLOG LEN LARGE-REQUEST", "1"}, {"COMMANDLOG LEN LARGE-REPLY", "1"}});
  EXPECT_THAT(run("COMMANDLOG GET 1 LARGE-REPLY"), HasSubstr(R"(208, ["GET", "k"])"));
  EXPECT_THAT(run("COMMANDLOG GET 1 LARGE-REQUEST"), HasSubstr(R"(228, ["SET", "k", )"));
  expect({{"COMMANDLOG RESET LARGE-REQUEST", "OK"}, {"COMMANDLOG LEN LARGE-REQUEST", "0"}});
}

TEST_F(Diagnostics, TheSlowLogHidesSecretsAndNothingElse) {
  const std::pair<std::string_view, std::string_view> cases[] = {
      {"CONFIG SET timeout 5 masterauth secret",
       R"x("timeout", "5", "masterauth", "(redacted)"])x"},
      {"CONFIG SET requirepas secret", R"x("requirepas", "(redacted)"])x"},
      {"CONFIG SET timeout requirepass secret", R"x("requirepass", "(redacted)"])x"},
      {"HELLO 2 AUTH u secret SETNAME n",
       R"x("2", "AUTH", "(redacted)", "(redacted)", "SETNAME", "n"])x"},
      {"MIGRATE h 1 k 0 1 AUTH secret COPY", R"x("k", "0", "1", "AUTH", "(redacted)", "COPY"])x"},
      {"ACL SETUSER u >secret", R"x("SETUSER", "(redacted)", "(redacted)"])x"}};
  run("CONFIG SET slowlog-log-slower-than 0");
  for (const auto& [request, shown] : cases) {
    run(request);
    EXPECT_THAT(run("SLOWLOG GET 1"), HasSubstr(std::string(shown)));
  }
}

TEST_F(Diagnostics, ClientFiltersAddUpAndCanBeNegated) {
  Session worker(node());
  Session listener(node());
  worker("CLIENT SETNAME worker");
  worker("SELECT 3");
  listener("CLIENT SETNAME listener");
  listener("CLIENT CAPA redirect");
  listener("SUBSCRIBE news");
  for (const std::string filter :
       {"NAME worker", "DB 3 FLAGS N", "NOT-TYPE pubsub SKIPME yes", "NOT-CAPA r NOT-DB 0"}) {
    const std::string list = run("CLIENT LIST " + filter);
    EXPECT_THAT(list, HasSubstr("name=worker ")) << filter;
    EXPECT_EQ(list.find("addr="), list.rfind(" addr=") + 1) << filter;
  }
  expect({{"CLIENT KILL NAME worker DB 0", "0"},
          {"CLIENT KILL IDLE 5", "0"},
          {"CLIENT KILL NOT-FLAGS z", "ERR Unknown flags found in the provided filter: z"},
          {"CLIENT KILL NOT-NAME worker", "1"}});
}

TEST_F(Diagnostics, ScriptShowReturnsTheWholeSource) {
  const std::string digest = run(R"(SCRIPT LOAD "#!lua\nreturn 1")");
  EXPECT_EQ(run("SCRIPT SHOW " + digest), run(R"(ECHO "#!lua\nreturn 1")"));
  EXPECT_THAT(run("INFO memory"), HasSubstr("used_memory_scripts:14"));
  run("SCRIPT FLUSH");
  EXPECT_EQ(run("SCRIPT SHOW " + digest), "NOSCRIPT No matching script.");
}

TEST_F(Diagnostics, InfoCountsKeysAndNotTheirClients) {
  Session first(node());
  Session second(node());
  for (Session* client : {&first, &second}) {
    (*client)("CLIENT TRACKING ON");
    (*client)("GET cached");
    (*client)("WATCH watched");
    client->send("BLPOP a b 0");
  }
  const std::string info = run("INFO");
  for (const char* field :
       {"total_blocking_keys:2", "total_watched_keys:1", "tracking_total_items:2"}) {
    EXPECT_THAT(info, HasSubstr(field));
  }
  run("SET cached 1");
  EXPECT_THAT(run("INFO"), HasSubstr("tracking_total_items:0"));
}

TEST_F(Diagnostics, TheDoctorSpeaksUpOnlyWhenSomethingIsAmiss) {
  EXPECT_THAT(run("MEMORY DOCTOR"), Not(HasSubstr("maxmemory")));
  run("SET k " + std::string(50'000, 'v'));
  run("CONFIG SET maxmemory 50000");
  EXPECT_THAT(run("MEMORY DOCTOR"), HasSubstr("within a tenth of maxmemory"));
}

TEST_F(Diagnostics, LolwutDrawsItsRule) {
  EXPECT_THAT(run("LOLWUT VERSION 5 5 3 90"), HasSubstr("Redis ver. "));
  EXPECT_THAT(run("LOLWUT 5 3 90"), testing::ContainsRegex("  #  .n? # # .n?#   #"));
}

}  // namespace
}  // namespace roarkv
