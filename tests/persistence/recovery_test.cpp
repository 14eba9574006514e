#include <thread>

#include "persistence/file_header.h"
#include "persistence/log_format.h"
#include "persistence/snapshot_format.h"
#include "server/app/node.h"
#include "tests/support/command_test.h"

namespace roarkv {
namespace {

using Files = MemoryFolder::Files;
using Recovery = CommandTest;

// What a server that starts on these files answers, or why it does not start.
std::string after_start(const Files& files, std::string_view request) {
  TestNode node(files);
  const Status loaded = node.load();
  return loaded.ok() ? Session(node)(request) : std::string(loaded.message());
}

void add_to_every_type(Session& session, int number) {
  session("MULTI");
  session(fmt::format("RPUSH list {}", number));
  for (const char* write :
       {"R.SETBIT ids {} 1", "R64.SETBIT wide {} 1", "RI.SET index {} 1", "SETBIT bits {} 1",
        "HSET hash {} v", "SADD set {}", "ZADD zset 1 {}", "XADD stream * n {}"}) {
    session(fmt::format(fmt::runtime(write), number));
  }
  session("EXEC");
}

// The number of transactions, which must be whole and in order.
int count_additions(Session& session) {
  const int count = std::stoi(session("LLEN list"));
  EXPECT_EQ(session("R.MAX ids"), std::to_string(count - 1));
  for (const char* size :
       {"R.BITCOUNT ids", "R64.BITCOUNT wide", "R.COUNT k1 1 index", "BITCOUNT bits", "HLEN hash",
        "SCARD set", "ZCARD zset", "XLEN stream"}) {
    EXPECT_EQ(session(size), std::to_string(count)) << size;
  }
  return count;
}

TEST_F(Recovery, ALogCutAtAnyByteGivesWholeTransactionsAndTakesMore) {
  for (int i = 0; i < 3; ++i) add_to_every_type(session(), i);
  const auto [name, log] = *node().synced_files().begin();
  int last_count = 0;
  for (size_t size = 0; size <= log.size(); ++size) {
    TestNode cut(Files{{name, log.substr(0, size)}});
    ASSERT_EQ(cut.load().message(), "") << size;
    Session session(cut);
    const int count = count_additions(session);
    ASSERT_GE(count, std::exchange(last_count, count));
    add_to_every_type(session, count);
    ASSERT_EQ(after_start(cut.synced_files(), "LLEN list"), std::to_string(count + 1));
  }
  EXPECT_EQ(last_count, 3);
}

TEST_F(Recovery, DamageToASyncedRecordStopsStartUpAndNamesThePlace) {
  add_to_every_type(session(), 0);
  const size_t synced = node().synced_files().begin()->second.size();
  add_to_every_type(session(), 1);
  const auto [name, log] = *node().synced_files().begin();
  for (size_t at = 0; at < synced; ++at) {
    std::string damaged = log;
    damaged[at] ^= 4;
    ASSERT_THAT(after_start({{name, damaged}}, "PING"),
                StartsWith("cannot load " + name + ": at offset "))
        << at;
  }
}

TEST_F(Recovery, ASnapshotWithAnyByteChangedOrMissingIsRefused) {
  expect({{"SET a 1", "OK"}, {"R.SETRANGE b 0 99999", "OK"}, {"SAVE", "OK"}});
  const auto [name, snapshot] = *node().synced_files().rbegin();
  ASSERT_EQ(after_start({{name, snapshot}}, "DBSIZE"), "2");
  for (size_t at = 0; at < snapshot.size(); ++at) {
    std::string damaged = snapshot;
    damaged[at] ^= 1;
    ASSERT_THAT(after_start({{name, damaged}}, "PING"), StartsWith("cannot load " + name)) << at;
    ASSERT_THAT(after_start({{name, snapshot.substr(0, at)}}, "PING"),
                StartsWith("cannot load " + name))
        << at;
  }
}

TEST_F(Recovery, AMissingFileStopsStartUp) {
  expect({{"SET a 1", "OK"}});
  node().synced_files();  // So that the snapshot finds the first segment to delete.
  expect({{"SAVE", "OK"}, {"SET b 2", "OK"}});
  Files files = node().synced_files();
  files.erase(std::prev(files.end()));
  EXPECT_THAT(after_start(files, "PING"), HasSubstr("the log before it is missing"));
}

TEST_F(Recovery, ValuesSpanFrames) {
  expect({{"SETRANGE string 3000000 end", "3000003"}, {"R.SETFULL full", "OK"}});
  for (int i = 0; i < 300; ++i) run(fmt::format("HSET hash {} {}", i, std::string(9000, 'v')));
  expect({{"SAVE", "OK"}});
  restart();
  expect({{"GETRANGE string -3 -1", "\"end\""},
          {"HSTRLEN hash 299", "9000"},
          {"R.BITCOUNT full", "4294967296"}});
}

TEST_F(Recovery, SwitchingTheLogOnKeepsWhatWasWrittenWithout) {
  expect({{"SET a 1", "OK"},
          {"CONFIG SET appendonly no", "OK"},
          {"INCR a", "2"},
          {"CONFIG SET appendonly yes", "OK"},
          {"INCR a", "3"}});
  while (node().node().journal.log_needs_snapshot()) std::this_thread::yield();
  restart();
  expect({{"GET a", "\"3\""}});
}

TEST_F(Recovery, ZerosAheadOfTheLogAreNoDamageAndGoWhenItCloses) {
  expect({{"CONFIG SET appendfsync always", "OK"}, {"SET a 1", "OK"}});
  const Files padded = node().synced_files();
  EXPECT_GT(padded.begin()->second.size(), 64U << 10);
  EXPECT_EQ(after_start(padded, "GET a"), "\"1\"");
  node().node().journal.log.close();
  EXPECT_EQ(node().folder().files().begin()->second.size(),
            FileHeader::kSize + node().node().journal.log.appended());
}

// Its replicas would otherwise refuse to follow it.
TEST_F(Recovery, ACrashAfterASnapshotThatOutranTheLogKeepsTheHistory) {
  Provenance& provenance = node().node().journal.provenance;
  provenance.share();
  node().folder().before_create([](const std::string& name) {
    if (segment_offset(name)) std::this_thread::sleep_for(std::chrono::milliseconds(100));
  });
  expect({{"SET a 1", "OK"}, {"SAVE", "OK"}});
  TestNode restarted(node().folder().files());
  ASSERT_EQ(restarted.load().message(), "");
  EXPECT_NE(restarted.node().journal.provenance.lineage().find(provenance.lineage().id), nullptr);
}

TEST_F(Recovery, AStartThatFailsAtAnyPointKeepsTheEmptyLogAfterASnapshot) {
  expect({{"SET a 1", "OK"}, {"SAVE", "OK"}});
  const Files files = node().synced_files();
  for (size_t point = 0; point < 10; ++point) {
    TestNode failing(files);
    failing.folder().fail_after(point);
    std::ignore = failing.load();
    EXPECT_EQ(failing.folder().files(), files) << point;
  }
}

TEST_F(Recovery, SegmentsThatNeverGotTheirSnapshotGoWhereverThePowerIsCut) {
  expect({{"SET a 1", "OK"}});
  Files files = node().synced_files();
  const uint64_t end = files.begin()->second.size() - FileHeader::kSize;
  files[segment_name(end + 1)] = FileHeader{kAfterGap, end + 1}.encode(kSegmentMagic);
  files[segment_name(end + 100)] = FileHeader{0, end + 100}.encode(kSegmentMagic);
  Random random(1);
  for (size_t trial = 0; trial < 40; ++trial) {
    TestNode failing(files);
    failing.folder().fail_after(trial % 8);
    std::ignore = failing.load();
    ASSERT_EQ(after_start(failing.folder().after_power_cut(random), "GET a"), "\"1\"") << trial;
  }
}

TEST_F(Recovery, ANodeThatHasLostWritesVouchesForNoneOfItsEarlierHistories) {
  Provenance& provenance = node().node().journal.provenance;
  expect({{"SAVE", "OK"}, {"CONFIG SET appendonly no", "OK"}});
  const Lineage former{.id = "former"};
  provenance.adopt(former, 100, false);
  provenance.lead("promoted");
  const ReplicaHistory sibling{former, 100, 0, false};
  ASSERT_EQ(compare(sibling, provenance.lineage()), Divergence::kNone);
  restart();
  EXPECT_EQ(compare(sibling, node().node().journal.provenance.lineage()), Divergence::kTail);
}

TEST_F(Recovery, ANodeClaimsToSyncEveryWriteOnlyOnceTheEarlierOnesAreSynced) {
  Journal& journal = node().node().journal;
  node().folder().fail_after(0);
  expect({{"SET a 1", "OK"}, {"CONFIG SET appendfsync always", "OK"}});
  EXPECT_EQ(journal.durability(), Durability::kWritten);
  node().folder().heal();
  std::ignore = journal.log.sync();  // This may have joined a round that had failed already.
  ASSERT_EQ(journal.log.sync().message(), "");
  EXPECT_EQ(journal.durability(), Durability::kSynced);
}

TEST_F(Recovery, AFullDiskRefusesWritesUntilThereIsRoom) {
  node().folder().fail_after(0);
  expect({{"INCR a", "1"}});
  EXPECT_FALSE(node().node().journal.log.sync().ok());
  EXPECT_THAT(run("INCR a"), StartsWith("MISCONF"));
  expect({{"GET a", "\"1\""}});
  node().folder().heal();
  EXPECT_TRUE(node().node().journal.log.sync().ok());
  expect({{"INCR a", "2"}});
  restart();
  expect({{"GET a", "\"2\""}});
}

// Logs and saves until the disk fails, and returns how many transactions were acknowledged as
// synced.
int work_until_failure(TestNode& node, std::string_view policy, int acknowledged) {
  if (!node.load().ok()) return acknowledged;
  Session session(node);
  const int first = count_additions(session);
  EXPECT_GE(first, acknowledged);
  session(fmt::format("CONFIG SET appendfsync {}", policy));
  for (int i = first; i < first + 6; ++i) {
    add_to_every_type(session, i);
    if (i % 3 == 1) session("SAVE");
    if (!node.node().journal.log.sync().ok()) break;
    acknowledged = i + 1;
  }
  return acknowledged;
}

using DiskFault = testing::TestWithParam<const char*>;
INSTANTIATE_TEST_SUITE_P(EachPolicy, DiskFault, testing::Values("always", "everysec"));

TEST_P(DiskFault, APowerCutAtAnyPointOfLoggingSavingOrRecoveringLosesNothingAcknowledged) {
  Random random(1);
  bool reached_the_end = false;
  for (size_t point = 0; !reached_the_end; ++point) {
    for (int trial = 0; trial < 4; ++trial) {
      SCOPED_TRACE(point);
      TestNode first;
      first.folder().fail_after(point);
      int acknowledged = work_until_failure(first, GetParam(), 0);
      reached_the_end = !first.folder().has_failed();
      TestNode second(first.folder().after_power_cut(random));
      second.folder().fail_after(random.below(10));
      acknowledged = work_until_failure(second, GetParam(), acknowledged);
      TestNode third(second.folder().after_power_cut(random));
      ASSERT_EQ(third.load().message(), "");
      Session session(third);
      ASSERT_GE(count_additions(session), acknowledged);
    }
  }
}

TEST_P(DiskFault, AFullDiskAtAnyPointLeavesNoHoleOnceThereIsRoom) {
  Random random(1);
  for (size_t point = 4;; ++point) {
    SCOPED_TRACE(point);
    TestNode node;
    node.folder().fail_after(point);
    work_until_failure(node, GetParam(), 0);
    if (!node.folder().has_failed()) break;
    node.folder().heal();
    ASSERT_EQ(node.node().journal.log.sync().message(), "");
    Session session(node);
    const int count = count_additions(session);
    add_to_every_type(session, count);
    ASSERT_EQ(node.node().journal.log.sync().message(), "");
    ASSERT_EQ(after_start(node.folder().after_power_cut(random), "LLEN list"),
              std::to_string(count + 1));
  }
}

TEST(PowerCut, DuringAnImportLeavesItToBeDoneAgain) {
  using namespace std::string_literals;
  Random random(1);
  for (size_t point = 0; point < 24; ++point) {
    TestNode node(Files{{"dump.rdb", "REDIS0009\0\1k\1v\xff\0\0\0\0\0\0\0\0"s}});
    node.folder().fail_after(point);
    std::ignore = node.load();
    EXPECT_EQ(after_start(node.folder().after_power_cut(random), "GET k"), "\"v\"") << point;
  }
}

TEST(Formats, AFileOfANewerVersionIsRefusedAsSuch) {
  for (const auto& [name, magic] :
       {std::pair(segment_name(0), kSegmentMagic), {snapshot_name(0), kSnapshotMagic}}) {
    std::string header = FileHeader().encode(magic).substr(0, FileHeader::kSize - sizeof(uint64_t));
    ++header[magic.size()];
    append_fixed(header, checksum(header));
    EXPECT_THAT(after_start({{name, header}}, "PING"),
                HasSubstr("it has format version 3, and this release reads up to version 2"));
  }
}

}  // namespace
}  // namespace roarkv
