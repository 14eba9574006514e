#include <map>

#include "tests/support/command_test.h"

namespace roarkv {
namespace {

using Connection = CommandTest;
using Transaction = CommandTest;
using PubSub = CommandTest;
using Collections = CommandTest;

TEST_F(Connection, APasswordGuardsAllButTheHandshake) {
  expect({{"CONFIG SET requirepass sesame", "OK"},
          {"RESET", "RESET"},
          {"GET k", "NOAUTH Authentication required."},
          {"AUTH sesam", "WRONGPASS invalid username-password pair or user is disabled."},
          {"AUTH sesamesesame", "WRONGPASS invalid username-password pair or user is disabled."}});
  EXPECT_THAT(run("HELLO 3 AUTH default sesame SETNAME app"),
              StartsWith(R"(["server", "redis", "version", "8.8.0", "proto", 3)"));
  expect({{"CLIENT GETNAME", "\"app\""},
          {"HELLO 4", "NOPROTO unsupported protocol version"},
          {"CLIENT SETNAME 'a b'",
           "ERR Client names cannot contain spaces, newlines or special characters."}});
}

TEST_F(Connection, ConfigSetChangesAllOrNothing) {
  EXPECT_THAT(run("CONFIG SET timeout 5 appendfsync sometimes"), HasSubstr("'appendfsync'"));
  EXPECT_THAT(run("CONFIG SET databases 4"), HasSubstr("immutable"));
  expect({{"CONFIG GET TIMEOUT", R"(["timeout", "0"])"},
          {"CONFIG SET hash-max-zipmap-entries 1 proto-max-bulk-len 2mb", "OK"},
          {"CONFIG GET hash-max-listpack-e* proto*",
           R"(["hash-max-listpack-entries", "1", "proto-max-bulk-len", "2097152"])"}});
}

TEST(Loading, DataCommandsWaitButInfoAnswers) {
  TestNode node;
  Session session(node);
  EXPECT_THAT(session("GET k"), StartsWith("LOADING"));
  EXPECT_THAT(session("INFO persistence"), HasSubstr("loading:1\r\nloading_start_time"));
  ASSERT_TRUE(node.load().ok());
  EXPECT_EQ(session("GET k"), "nil");
}

TEST_F(Connection, CommandDescribesTheTable) {
  EXPECT_THAT(run("COMMAND INFO mset nope"),
              StartsWith(R"([["mset", -3, [write, denyoom], 1, -1, 2, [@write, @string, @slow])"));
  expect({{"COMMAND GETKEYS ZUNIONSTORE d 2 a b WEIGHTS 1 2", R"(["d", "a", "b"])"},
          {"COMMAND GETKEYS SORT a BY store STORE b", R"(["a", "b"])"},
          {"COMMAND GETKEYS XREADGROUP GROUP streams streams STREAMS a b 0 0", R"(["a", "b"])"},
          {"COMMAND GETKEYS PING", "ERR The command has no key arguments"},
          {"COMMAND LIST FILTERBY PATTERN r64.m*", R"(["r64.min", "r64.max"])"}});
}

TEST_F(Transaction, ARefusedCommandAbortsButAFailedOneDoesNot) {
  expect({{"MULTI", "OK"},
          {"SET k v", "QUEUED"},
          {"GET", "ERR wrong number of arguments for 'get' command"},
          {"EXEC", "EXECABORT Transaction discarded because of previous errors."},
          {"MULTI", "OK"},
          {"SET k v", "QUEUED"},
          {"LPOP k", "QUEUED"},
          {"SELECT 2", "QUEUED"},
          {"SET k two", "QUEUED"},
          {"EXEC", fmt::format("[OK, {}, OK, OK]", kWrongTypeReply)}});
  restart();
  expect({{"GET k", "\"v\""}, {"SELECT 2", "OK"}, {"GET k", "\"two\""}});
}

TEST_F(Transaction, WatchSeesChangesExpiryAndFlushesButNotIdleWrites) {
  const auto commits_after = [&](std::string_view request) {
    expect(
        {{"DEL k", run("EXISTS k")}, {"SADD k a", "1"}, {"PEXPIRE k 10", "1"}, {"WATCH k", "OK"}});
    request.empty() ? node().advance(11) : void(Session(node())(request));
    expect({{"MULTI", "OK"}});
    return run("EXEC") == "[]";
  };
  for (const char* change :
       {"SADD k b", "SREM k a", "PERSIST k", "RENAME k j", "FLUSHALL", "SWAPDB 0 1", ""})
    EXPECT_FALSE(commits_after(change)) << change;
  for (const char* idle : {"SADD k a", "SREM k b", "LPUSH k a", "SMEMBERS k"})
    EXPECT_TRUE(commits_after(idle)) << idle;
}

TEST_F(PubSub, MessagesReachChannelsPatternsAndShards) {
  Session listener(node());
  EXPECT_EQ(listener("SUBSCRIBE news"), R"(["subscribe", "news", 1])");
  EXPECT_EQ(listener("PSUBSCRIBE n*"), R"(["psubscribe", "n*", 2])");
  EXPECT_EQ(listener("SSUBSCRIBE news"), R"(["ssubscribe", "news", 1])");
  EXPECT_THAT(listener("GET k"), HasSubstr("only (P|S)SUBSCRIBE"));
  expect({{"PUBLISH news hi", "2"},
          {"SPUBLISH news ho", "1"},
          {"PUBSUB NUMSUB news", R"(["news", 1])"},
          {"PUBSUB NUMPAT", "1"}});
  EXPECT_EQ(listener("UNSUBSCRIBE"), R"(["message", "news", "hi"])");
  EXPECT_EQ(listener.poll(), R"(["pmessage", "n*", "news", "hi"])");
  EXPECT_EQ(listener.poll(), R"(["smessage", "news", "ho"])");
  EXPECT_EQ(listener.poll(), R"(["unsubscribe", "news", 1])");
}

TEST_F(PubSub, BitmapsAndExpiryAreAnnounced) {
  Session listener(node());
  listener("SUBSCRIBE __keyspace@0__:k");
  expect({{"CONFIG SET notify-keyspace-events KA", "OK"},
          {"R.SETBIT k 1 1", "0"},
          {"R.SETBIT k 1 1", "1"},
          {"PEXPIRE k 1", "1"}});
  node().advance(2);
  expect({{"EXISTS k", "0"}});
  for (const char* event : {"r.setbit", "expire", "expired"})
    EXPECT_EQ(listener.poll(), fmt::format(R"(["message", "__keyspace@0__:k", "{}"])", event));
}

TEST_F(Collections, LeaveTheirPackedEncodingsAtTheLimits) {
  expect(
      {{"CONFIG SET hash-max-listpack-value 3 set-max-intset-entries 2 set-max-listpack-entries 3 "
        "zset-max-listpack-entries 1 list-max-listpack-size 2",
        "OK"}});
  const char* const steps[][3] = {
      {"HSET h f abc", "h", "listpack"}, {"HSET h f abcd", "h", "hashtable"},
      {"SADD s 1 2", "s", "intset"},     {"SADD s a", "s", "listpack"},
      {"SADD s b", "s", "hashtable"},    {"ZADD z 1 a", "z", "listpack"},
      {"ZADD z 1 b", "z", "skiplist"},   {"RPUSH l a b c", "l", "quicklist"},
      {"RPOP l", "l", "listpack"},       {"SET n 12", "n", "int"},
      {"APPEND n 3", "n", "raw"}};
  for (const auto& [request, key, encoding] : steps) {
    run(request);
    EXPECT_EQ(session().bytes({"OBJECT", "ENCODING", key}), encoding) << request;
  }
}

TEST_F(Collections, RandomMembersAreUniformInEachEncoding) {
  for (const int size : {20, 600}) {
    run("DEL s");
    for (int i = 0; i < size; ++i) run(fmt::format("SADD s {}", i));
    std::map<std::string, double> counts;
    for (int i = 0; i < 30 * size; ++i) {
      const std::string member = session().bytes({i % 2 == 0 ? "SPOP" : "SRANDMEMBER", "s"});
      run("SADD s " + member);
      ++counts[member];
    }
    double chi_squared = 0;
    for (const auto& [member, count] : counts) chi_squared += (count - 30) * (count - 30) / 30;
    EXPECT_EQ(counts.size(), size);
    EXPECT_LT(chi_squared, 1.5 * size + 60);  // Chance passes this less than once in a billion.
  }
  expect({{"SRANDMEMBER s -9000000000", "ERR the reply would be over 512 MB"}});
}

TEST_F(Collections, AnApproximateTrimKeepsWholeBlocksAndReplaysExactly) {
  for (int i = 0; i < 250; ++i) run("XADD s * f v");
  expect({{"XTRIM s MAXLEN ~ 10 LIMIT 150", "100"},
          {"XADD s MAXLEN ~ 10 * f v", "\"1700000000000-250\""}});
  restart();
  expect({{"XLEN s", "51"}});
}

}  // namespace
}  // namespace roarkv
