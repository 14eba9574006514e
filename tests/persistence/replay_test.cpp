#include "persistence/file_header.h"
#include "server/app/node.h"
#include "server/execution/replayer.h"
#include "tests/support/command_test.h"

namespace roarkv {
namespace {

using Replay = CommandTest;

constexpr int kKeys = 2000;

Settings with_threads(int threads) {
  Settings settings = TestNode::quiet_settings();
  settings.threads = threads;
  return settings;
}

std::string contents(Session& session) {
  std::string all;
  for (const char* select : {"SELECT 1", "SELECT 0"}) {
    all += session(select);
    all += session("DBSIZE");
    for (int key = 0; key < kKeys; ++key) all += session(fmt::format("GET k{}", key));
  }
  return all;
}

TEST_F(Replay, AnyNumberOfThreadsGivesTheSameData) {
  const char* const links[] = {"RENAME k{} k{}", "COPY k{} k{} REPLACE DB 1", "DEL k{} k{}",
                               "MSET k{} a k{} b", "BITOP NOT k{} k{}"};
  Random random(1);
  for (int round = 0; round < 2; ++round) {
    for (int i = 0; i < 4000; ++i) {
      const char* format = random.one_in(20) ? links[random.below(5)] : "APPEND k{} {}";
      run(fmt::format(fmt::runtime(format), random.below(kKeys), random.below(kKeys)));
    }
    const std::string expected = contents(session());
    for (const int threads : {1, 2, 7}) {
      TestNode other(node().synced_files(), with_threads(threads));
      ASSERT_EQ(other.load().message(), "");
      Session check(other);
      EXPECT_EQ(contents(check), expected) << threads;
    }
    expect({{"SWAPDB 0 1", "OK"}});
  }
}

// A thread stops at its first failure, so what runs after that shows the share of the other.
TEST_F(Replay, TwoThreadsShareTheCommands) {
  std::vector<std::string> payloads;
  const auto add = [&](std::initializer_list<std::string_view> words) {
    RecordBuilder record;
    record.add(0, words);
    payloads.emplace_back(record.payload());
  };
  add({"INCRBY", "k", "not a number"});
  for (int key = 0; key < 1000; ++key) add({"SET", std::to_string(key), "v"});
  const std::optional<ReplayFailure> failure =
      Replayer(node().node().services, 2)
          .replay(std::vector<std::string_view>(payloads.begin(), payloads.end()));
  ASSERT_TRUE(failure.has_value());
  EXPECT_EQ(failure->record, 0);
  EXPECT_NEAR(std::stoi(run("DBSIZE")), 500, 20);
}

TEST_F(Replay, TheFirstRecordThatFailsIsNamedWhicheverThreadRunsIt) {
  for (const char* failing : {"INCRBY", "NOSUCHCOMMAND"}) {
    std::string log = FileHeader().encode(kSegmentMagic);
    size_t first_failure = 0;
    for (int i = 0; i < 200; ++i) {
      if (i == 90) first_failure = log.size();
      const char* name = i < 90 ? "SET" : i == 90 ? failing : i % 2 == 0 ? "INCRBY" : "LPOP";
      RecordBuilder record;
      record.add(0, std::array<std::string_view, 3>{name, std::to_string(i), "text"});
      log += record.seal(0);
    }
    TestNode other({{segment_name(0), log}}, with_threads(8));
    EXPECT_THAT(std::string(other.load().message()),
                HasSubstr(fmt::format("at offset {}, a command failed", first_failure)));
  }
}

}  // namespace
}  // namespace roarkv
