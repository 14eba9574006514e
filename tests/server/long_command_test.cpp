#include <thread>

#include "server/app/node.h"
#include "tests/support/command_test.h"

namespace roarkv {
namespace {

using testing::EndsWith;

class LongCommands : public CommandTest {
 protected:
  static constexpr int kMany = 30'000;

  // Long commands that need memory wait on their workers for as long as the result lives.
  std::unique_ptr<MemoryBudget::Reservation> take_all_work_memory() {
    const int64_t limit = node().node().config.get()->work_memory_limit();
    auto all = std::make_unique<MemoryBudget::Reservation>(node().node().scheduler.memory());
    EXPECT_TRUE(all->grow(limit, limit, {}).ok());
    return all;
  }

  // Adds members of 60 bytes, each after the words of `before`.
  void fill(const std::string& command, const std::string& key, std::string_view before = {}) {
    std::vector<std::string> words{command, key};
    for (int i = 0; i < kMany; ++i) {
      if (!before.empty()) words.push_back(fmt::format(fmt::runtime(before), i));
      words.push_back(fmt::format("{:060}", i));
    }
    ASSERT_EQ(session().run(words), std::to_string(kMany));
  }

  // Every other bit is set, so that it stays plain bytes, after any zeros that are asked for.
  void store_dense(const std::string& key, size_t megabytes, size_t zeros = 0) {
    ASSERT_EQ(session().run({"SET", key, std::string(zeros, '\0').append(megabytes << 20, 'U')}),
              "OK");
  }

  int64_t figure(std::string_view name) {
    const std::string info = run("INFO all");
    return std::stoll(info.substr(info.find(fmt::format("\n{}:", name)) + name.size() + 2));
  }
};

TEST_F(LongCommands, EachKindOfLongWorkLeavesTheEventLoop) {
  fill("RPUSH", "list");
  fill("SADD", "set");
  fill("ZADD", "sorted", "{}");
  fill("HSET", "hash", "f{}");
  store_dense("bits", 17);
  store_dense("late", 40, 17 << 20);
  expect({{"SETBIT sparse 199999999 1", "0"},
          {"R.IMPORT ids TEXT 1", "1"},
          {"R.SETRANGE ids 0 999999", "OK"}});
  for (int i = 0; i < 6000; ++i) run("XADD stream * a b");
  for (const char* request : {"LRANGE list 0 -1",
                              "SORT list ALPHA LIMIT 0 1",
                              "SORT set ALPHA STORE out",
                              "SMEMBERS set",
                              "SUNIONSTORE out set set",
                              "SINTERCARD 2 set set",
                              "SRANDMEMBER set -50000",
                              "HGETALL hash",
                              "ZRANGE sorted 0 -1",
                              "ZRANGESTORE out sorted 0 -1",
                              "ZUNION 2 sorted set",
                              "DUMP sorted",
                              "COPY hash copy",
                              "XRANGE stream - +",
                              "GET bits",
                              "BITCOUNT bits",
                              "BITPOS late 1",
                              "GET sparse",
                              "DUMP sparse",
                              "DIGEST sparse",
                              "BITRANGEINTARRAY sparse 0 9999 ZEROS",
                              "BITOP NOT out bits",
                              "R.COUNT k1 1 bits",
                              "R.STORE out k1 1 bits",
                              "R.GETINTARRAY ids"}) {
    const int64_t before = figure("total_long_commands");
    const std::string offloaded = run(request);
    EXPECT_EQ(figure("total_long_commands"), before + 1) << request;
    run("DEL copy");
    run("MULTI");
    run(request);
    const std::string inline_reply = run("EXEC");
    if (!std::string_view(request).starts_with("SRANDMEMBER")) {
      EXPECT_TRUE(inline_reply == "[" + offloaded + "]") << request;
    }
    EXPECT_EQ(figure("total_long_commands"), before + 1) << request;
  }
}

TEST_F(LongCommands, AReadSeesOneInstantWhileWritersGoOn) {
  fill("RPUSH", "list");
  const std::string before = run("LRANGE list 0 -1");
  for (const char* write :
       {"RPUSH list more", "LSET list 5 other", "RENAME list other", "DEL list", "FLUSHALL"}) {
    run("FLUSHALL");
    fill("RPUSH", "list");
    Session reader(node());
    auto held = take_all_work_memory();
    reader.send("LRANGE list 0 -1");
    EXPECT_THAT(run(write), testing::Not(StartsWith("ERR")));
    EXPECT_EQ(reader.poll(), "");
    held.reset();
    EXPECT_TRUE(reader.receive() == before) << write;
  }
}

TEST_F(LongCommands, AWriterWaitsRatherThanCopyALargeSet) {
  fill("SADD", "set");
  Session reader(node());
  Session writer(node());
  auto held = take_all_work_memory();
  reader.send("SMEMBERS set");
  writer.send("SADD set new");
  EXPECT_EQ(writer.poll(), "");
  expect({{"SISMEMBER set new", "0"}});
  held.reset();
  EXPECT_EQ(writer.receive(), "1");
  EXPECT_EQ(reader.receive().find("new"), std::string::npos);
}

TEST_F(LongCommands, AStoreStartsAgainWhenItsSourceChanges) {
  fill("RPUSH", "list");
  auto storer = std::make_unique<Session>(node());
  auto held = take_all_work_memory();
  storer->send("SORT list ALPHA DESC STORE out");
  expect({{"RPUSH list z", "30001"}, {"EXISTS out", "0"}});
  held.reset();
  EXPECT_EQ(std::exchange(storer, nullptr)->receive(), "30001");
  EXPECT_EQ(figure("total_long_command_restarts"), 1);
  expect({{"LINDEX out 0", "\"z\""}});
  restart();
  expect({{"LINDEX out 0", "\"z\""}, {"LLEN out", "30001"}});
}

TEST_F(LongCommands, AStoreOfAClientThatHasLeftStoresNothing) {
  fill("SADD", "set");
  const auto held = take_all_work_memory();
  Session(node()).send("SUNIONSTORE out set");
  while (node().node().scheduler.running() != 0) std::this_thread::yield();
  expect({{"EXISTS out", "0"}, {"SADD set new", "1"}});
}

TEST_F(LongCommands, AStoreWhoseClientTakesNoTurnLetsGoOfItsKeys) {
  fill("RPUSH", "list");
  fill("SADD", "set");
  Session storer(node());
  auto held = take_all_work_memory();
  storer.send("SORT list ALPHA STORE out");
  expect({{"RPUSH list a", "30001"}});
  while (figure("total_long_command_restarts") == 0) storer.poll();
  held.reset();
  expect({{"RPUSH list b", "30002"}});
  EXPECT_EQ(storer.receive(), "30002");
  storer.send("SUNIONSTORE out set");
  expect({{"SADD set new", "1"}});
}

TEST_F(LongCommands, NoReaderPinsAnyKeyOfAWaitingWriter) {
  fill("SADD", "a");
  fill("SADD", "b");
  Session first(node());
  Session writer(node());
  Session second(node());
  auto held = take_all_work_memory();
  first.send("SMEMBERS a");
  writer.send(fmt::format("SMOVE a b {:060}", 0));
  second.send("SMEMBERS b");
  EXPECT_EQ(figure("long_commands_running"), 1);
  held.reset();
  EXPECT_EQ(writer.receive(), "1");
}

TEST_F(LongCommands, BuildingABitmapWaitsForMemory) {
  expect({{"CONFIG SET query-timeout 50", "OK"}});
  store_dense("bits", 12);
  const auto held = take_all_work_memory();
  for (const char* request : {"R.STORE out k1 1 bits", "R.QUERY k1 1 bits"})
    EXPECT_THAT(run(request), StartsWith("TIMEOUT")) << request;
}

TEST_F(LongCommands, OneUnreadReplyDoesNotFailTheNext) {
  fill("RPUSH", "list");
  const auto unread = take_all_work_memory();
  unread->keep_for_client(INT64_MAX);
  EXPECT_THAT(run("LRANGE list 0 -1"), StartsWith("[\"000"));
}

TEST_F(LongCommands, AShortQueryIsNotQueuedBehindLongOnes) {
  fill("RPUSH", "list");
  store_dense("bits", 4);
  const auto held = take_all_work_memory();
  std::deque<Session> others;
  for (int i = 0; i < 16; ++i) others.emplace_back(node()).send("LRANGE list 0 -1");
  expect({{"R.COUNT k1 1 bits", "16777216"}});
  EXPECT_EQ(figure("total_long_commands"), 17);
}

TEST_F(LongCommands, TheTimeOnAWorkerCountsInTheStatistics) {
  fill("RPUSH", "list");
  expect({{"CONFIG SET slowlog-log-slower-than 30000 latency-monitor-threshold 30", "OK"},
          {"SLOWLOG RESET", "OK"}});
  Session reader(node());
  auto held = take_all_work_memory();
  reader.send("LRANGE list 0 -1");
  std::this_thread::sleep_for(std::chrono::milliseconds(40));
  held.reset();
  reader.receive();
  EXPECT_THAT(run("SLOWLOG GET 1"), HasSubstr(R"(["LRANGE", "list", "0", "-1"])"));
  EXPECT_THAT(run("LATENCY LATEST"), HasSubstr("command"));
  const std::string stats = run("INFO commandstats");
  const std::string_view line = "cmdstat_lrange:calls=1,usec=";
  EXPECT_GE(std::stoll(stats.substr(stats.find(line) + line.size())), 40'000);
}

TEST_F(LongCommands, AQueryOutOfTimeGivesAnErrorAndStoresNothing) {
  const std::string vast = "'range(0,500000000000) ^ range(7,400000000000)' 0";
  expect({{"CONFIG SET query-timeout 1 work-memory 1gb", "OK"}, {"SET out old", "OK"}});
  for (const std::string& request : {"R.COUNT " + vast, "R.STORE out " + vast}) {
    EXPECT_THAT(run(request), HasSubstr("query-timeout")) << request;
    run("MULTI");
    run(request);
    EXPECT_THAT(run("EXEC"), HasSubstr("query-timeout")) << request;
  }
  expect({{"GET out", "\"old\""}, {"R.COUNT range(1,3) 0", "3"}});
}

TEST_F(LongCommands, WorkPastTheBudgetIsRefusedAndChangesNothing) {
  expect({{"CONFIG SET work-memory 8mb", "OK"},
          {"SADD set member", "1"},
          {"R.SETBIT ids 4000000000 1", "0"},
          {"XGROUP CREATE stream group 0 MKSTREAM", "OK"}});
  session().run({"XADD", "stream", "1-1", "field", std::string(100'000, 'v')});
  run("XREADGROUP GROUP group me STREAMS stream >");
  std::string history = "XREADGROUP GROUP group me STREAMS";
  for (const char* word : {" stream", " 0"}) {
    for (int i = 0; i < 100; ++i) history += word;
  }
  for (const std::string& request : std::vector<std::string>{
           "SRANDMEMBER set -5000000", "R.EXPORT ids BITMAP", "R64.SETRANGE wide 0 100000000000",
           "R.STORE wide range(0,100000000000) 0", "R.QUERY range(0,10000000) 0", history}) {
    EXPECT_THAT(run(request), testing::AllOf(StartsWith("OOM"), HasSubstr("work-memory")))
        << request.substr(0, 40);
  }
  expect({{"EXISTS wide", "0"}});
  EXPECT_THAT(run("XPENDING stream group - + 1"), EndsWith(", 1]]"));
}

TEST_F(LongCommands, WhatWasAcceptedReplaysUnderAnyBudget) {
  expect({{"CONFIG SET work-memory 1gb", "OK"}, {"R64.SETRANGE wide 0 10000000000", "OK"}});
  Settings tight = TestNode::quiet_settings();
  tight.work_memory = 1 << 20;
  tight.query_timeout = 1;
  expect({{"R.STORE copy 'k1 | range(0,20000000000)' 1 wide", "20000000001"}});
  TestNode restarted(node().synced_files(), tight);
  ASSERT_EQ(restarted.load().message(), "");
  EXPECT_EQ(Session(restarted)("R64.BITCOUNT copy"), "20000000001");
}

TEST_F(LongCommands, ATransactionDropsOnlyRepliesThatChangedNothing) {
  expect({{"CONFIG SET work-memory 3mb", "OK"}});
  fill("RPUSH", "list");
  run("MULTI");
  for (int i = 0; i < 10; ++i) run("LRANGE list 0 -1");
  run("LPOP list 100");
  run("INCR n");
  const std::string replies = run("EXEC");
  EXPECT_LT(replies.size(), 5'000'000U);
  EXPECT_THAT(replies.substr(replies.size() - 7000),
              testing::AllOf(HasSubstr("OOM"), EndsWith("099\"], 1]")));
}

TEST_F(LongCommands, FieldsThatExpireTogetherGoInSlices) {
  fill("HSET", "hash", "f{}");
  std::vector<std::string> words{"HEXPIRE", "hash", "1", "FIELDS", std::to_string(kMany - 1)};
  for (int i = 1; i < kMany; ++i) words.push_back(fmt::format("f{}", i));
  session().run(words);
  node().advance(2000);
  session().executor().upkeep().expire_some(0, 1);
  EXPECT_THAT(figure("expired_subkeys"), testing::AllOf(testing::Gt(0), testing::Lt(kMany / 4)));
  expect({{"HLEN hash", "1"}});
}

TEST_F(LongCommands, ASnapshotHoldsLargeCollectionsAsTheyWereAtTheCut) {
  fill("RPUSH", "list");
  fill("SADD", "set");
  fill("ZADD", "sorted", "{}");
  fill("HSET", "hash", "f{}");
  for (int i = 0; i < 6000; ++i) run(fmt::format("XADD stream {}-1 a b", i));
  const auto contents = [&] {
    return run("LRANGE list 0 -1") + run("SORT set ALPHA") + run("ZRANGE sorted 0 -1 WITHSCORES") +
           run("HLEN hash") + run("HMGET hash f0 f7 f70 f700") + run("XRANGE stream - +");
  };
  // None of these gives the same result twice, so a change that leaked into the snapshot shows.
  for (int i = 0; i < 2000; ++i) {
    if (i % 200 == 0) run("BGSAVE");
    run("LMOVE list list LEFT RIGHT");
    run(fmt::format("ZINCRBY sorted 1.5 {:060}", i * 7));
    run(fmt::format("HINCRBY hash n{} 1", i));
    run(fmt::format("SREM set {:060}", i * 7));
    run("XADD stream MAXLEN 6000 * a c");
  }
  while (node().node().saver.report().running) std::this_thread::yield();
  const std::string before = contents();
  restart();
  EXPECT_TRUE(contents() == before);
}

TEST_F(LongCommands, StoresBesideManyWritersReplayToTheSameData) {
  fill("RPUSH", "list");
  fill("SADD", "set");
  store_dense("bits", 9);
  std::deque<std::jthread> threads;
  for (int thread = 0; thread < 8; ++thread) {
    threads.emplace_back([&, thread] {
      Session client(node());
      for (int i = 0; i < 3; ++i) {
        const int id = thread * 10 + i;
        client(fmt::format("SETBIT bits {} 1", id));
        client(fmt::format("R.STORE ids{} 'k1 & range(0,99)' 1 bits", id));
        client(fmt::format("SADD set {}", id));
        if (i == 0) client(fmt::format("SUNIONSTORE set{} set", thread));
        if (id == 41) client("BGSAVE");
      }
    });
  }
  threads.clear();
  const auto contents = [&] {
    std::string text;
    for (int id = 0; id < 80; ++id)
      text += run(fmt::format("R.GETINTARRAY ids{}", id)) + run(fmt::format("SCARD set{}", id));
    return text;
  };
  while (node().node().saver.report().running) std::this_thread::yield();
  const std::string before = contents();
  restart();
  EXPECT_EQ(contents(), before);
}

}  // namespace
}  // namespace roarkv
