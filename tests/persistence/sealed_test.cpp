#include <thread>

#include "core/keyspace/sealing_walk.h"
#include "core/table/table.h"
#include "persistence/sealed/format.h"
#include "persistence/sealed/pass.h"
#include "server/app/node.h"
#include "server/execution/applier.h"
#include "tests/support/command_test.h"

namespace roarkv {
namespace {

using Files = MemoryFolder::Files;

std::string random_bytes(size_t size, uint64_t seed) {
  Random random(seed);
  std::string bytes;
  while (bytes.size() < size) append_fixed(bytes, random.next());
  return bytes;
}

void add_day(Session& session, const std::string& key, size_t chunks, uint64_t seed) {
  const std::string reply =
      session.run({"R.IMPORT", key, "BITMAP", random_bytes(chunks * 8192, seed)});
  ASSERT_THAT(reply, testing::MatchesRegex("[0-9]+"));
}

// Chunks of every form, in every type that is sealable.
void add_every_type(Session& session) {
  add_day(session, "a", 3, 1);
  add_day(session, "b", 2, 2);
  session("R.SETRANGE a 300000 300100");
  session("R.SETBIT a 900000 1");
  session("RT.CREATE t IDS INT FIELD age INT PROPERTY amount INT PROPERTY plan TAG");
  session("SETBIT sparse 9000000 1");
  session.run({"SET", "dense", random_bytes(40'000, 3)});
  session("SETBIT dense 5 1");
  for (int i = 0; i < 700; ++i) {
    session(fmt::format("R.SETBIT a {} 1", 400'000 + 37 * i));
    session(fmt::format("R.SETRANGE a {} {}", 300'200 + 20 * i, 300'210 + 20 * i));
    session(fmt::format("R64.SETBIT wide {} 1", (uint64_t{1} << 40) + 3 * uint64_t(i)));
    session(fmt::format("RI.SET index {} {}", 3 * i, i * 7919 % 1000 - 300));
    session(fmt::format("SETBIT sparse {} 1", 91 * i));
    for (const char* day : {"2023-11-01", "2023-11-02"})
      session(fmt::format("RT.TRACK t {} buy {} amount {} plan p{}", 101 * i, day, i, i % 3));
  }
}

constexpr std::string_view kKeys[] = {"a", "b", "wide", "index", "sparse", "dense", "t"};

// Each needs sealed data.
constexpr std::string_view kRequests[] = {
    "R.GETBIT a 70000",
    "R.COUNT \"k1 & k2\" 2 a b",
    "R.RANGEINTARRAY a 40000 40010",
    "R.RANK a 400100",
    "R.MIN a",
    "R64.MAX wide",
    "RI.GET index 3 6 7",
    "R.COUNT \"k1 > 100\" 1 index",
    "GETBIT sparse 91",
    "GETRANGE dense 9000 9010",
    "BITCOUNT dense 3 30000",
    "BITPOS sparse 1 20",
    "RT.EVENTS t 101",
    "RT.COUNT t \"did(buy, 2023-11-01, 2023-11-01) & did(buy, 2023-11-02, 2023-11-02)\"",
    "RT.TREND t buy 2023-11-01 2023-11-02 MEASURE sum(amount) BY plan",
    "R.SETBIT a 70001 1",
    "R.SETBIT a 70001 0",
    "R.SETBIT a 400001 1",
    "R.SETBIT a 300101 1",
    "R.APPENDINTARRAY a 1 70002 140000 400002",
    "R.DELETEINTARRAY a 1 2 3 70003 400037",
    "R.CLEARBITS a 4 5 6 70004 COUNT",
    "R.SETRANGE a 60000 70000",
    "R.OPTIMIZE a",
    "R.IMPORT b TEXT MERGE 7,70007",
    "R64.SETBIT wide 1099511627777 1",
    "RI.SET index 3 -9 4 5",
    "RI.DEL index 6 9",
    "SETBIT sparse 92 1",
    "SETBIT dense 70000 1",
    "SETRANGE dense 8190 abcdef",
    "APPEND dense tail",
    "BITFIELD dense INCRBY u8 8 1 SET u8 200000 7",
    "R.BITOP XOR c a b",
    "R.STORE c \"k1 - k2\" 2 a b",
    "BITOP AND c dense sparse",
    "RT.TRACK t 102 buy 2023-11-01 amount 5 plan new",
    "RT.DEL t 202 303",
    "RT.STORE c t \"did(buy[amount > 5])\"",
    "RT.TRIM t EVENTS 2023-11-02"};

Settings in_memory() {
  Settings settings = TestNode::quiet_settings();
  settings.appendonly = false;
  settings.save.clear();
  return settings;
}

// A node that has started, and a client of it.
struct Running {
  explicit Running(const Files& files = {}, const Settings& settings = TestNode::quiet_settings())
      : node(files, settings) {
    EXPECT_EQ(node.load().message(), "");
  }

  std::string operator()(std::string_view request) { return session(request); }

  int64_t info(std::string_view field) {
    const std::string text = session("INFO");
    return std::stoll(text.substr(text.find(fmt::format("\n{}:", field)) + field.size() + 2));
  }

  Files save() {
    EXPECT_EQ(session("SAVE"), "OK");
    return node.synced_files();
  }

  // The same for equal data, wherever it lies.
  std::vector<std::string> describe() {
    std::vector<std::string> dumps;
    for (const std::string_view key : {"a", "b", "c", "wide", "index", "t"})
      dumps.push_back(session(fmt::format("DUMP {}", key)));
    dumps.push_back(session("GET dense"));
    dumps.push_back(session("GET sparse"));
    return dumps;
  }

  TestNode node;
  Session session{node};
};

Files sealed_among(Files files) {
  std::erase_if(files, [](const auto& file) { return !sealed::number_of(file.first); });
  return files;
}

size_t bytes_of(const Files& files) {
  size_t bytes = 0;
  for (const auto& [name, contents] : files) bytes += contents.size();
  return bytes;
}

const Files& sealed_sample() {
  static const Files kFiles = [] {
    Running running;
    add_every_type(running.session);
    return running.save();
  }();
  return kFiles;
}

const Files& whole_sample() {
  static const Files kFiles = [] {
    Running running({}, in_memory());
    add_every_type(running.session);
    return running.save();
  }();
  return kFiles;
}

TEST(Sealing, ASnapshotTakesEverySealableTypeOutOfMemory) {
  Running running;
  add_every_type(running.session);
  std::map<std::string_view, int> before;
  for (const std::string_view key : kKeys)
    before[key] = std::stoi(running(fmt::format("MEMORY USAGE {}", key)));
  const std::vector<std::string> data = running.describe();
  running.save();
  for (const std::string_view key : kKeys)
    EXPECT_LT(std::stoi(running(fmt::format("MEMORY USAGE {}", key))), before[key] - 1000) << key;
  EXPECT_TRUE(running.describe() == data);
  EXPECT_GT(running.info("sealed_bytes"), 80'000);
}

TEST(Sealing, WithPersistenceOffNothingIsSealed) {
  EXPECT_TRUE(sealed_among(whole_sample()).empty());
}

TEST(Sealing, EachCommandOnDataThatIsOnDiskDoesAsInMemoryWithoutWaitingUnderItsLocks) {
  for (const std::string_view request : kRequests) {
    SCOPED_TRACE(request);
    Running model(whole_sample(), in_memory());
    Running cold(sealed_sample());
    cold.node.folder().drop_cache();
    const std::string reply = cold(request);
    EXPECT_EQ(reply, model(request));
    EXPECT_THAT(reply, testing::Not(StartsWith("ERR")));
    EXPECT_GT(cold.info("sealed_disk_waits") + cold.info("total_long_commands"), 0);
    const std::vector<std::string> data = model.describe();
    EXPECT_TRUE(cold.describe() == data);
    EXPECT_TRUE(Running(cold.node.synced_files()).describe() == data);
    EXPECT_TRUE(Running(cold.save()).describe() == data);
  }
}

TEST(Sealing, TransactionsAndScriptsWaitForTheDisk) {
  Running model(whole_sample(), in_memory());
  Running cold(sealed_sample());
  cold.node.folder().drop_cache();
  for (const std::string_view request :
       {"MULTI", "R.APPENDINTARRAY a 1 140001", "R.BITCOUNT a 5 400100", "EXEC",
        "EVAL \"return redis.call('RT.EVENTS', 't', 101)\" 0"})
    EXPECT_EQ(cold(request), model(request));
}

TEST(Sealing, EachCommandOnDamagedDataNamesTheFileAndKeyAndChangesNothing) {
  Files files = sealed_sample();
  for (const auto& [name, contents] : sealed_among(files)) {
    for (size_t at = 100; at + 200 < contents.size(); at += 1000) files[name][at] ^= 1;
  }
  Running running(files);
  for (const std::string_view request : kRequests)
    EXPECT_THAT(running(request),
                testing::ContainsRegex(
                    "^ERR sealed-0+[12].roarkv is damaged at offset [0-9]+, which affects the key"))
        << request;
  EXPECT_EQ(running.info("rdb_changes_since_last_save"), 0);

  // A snapshot keeps the files, so that good copies of them can be put back.
  files = running.save();
  for (const auto& [name, contents] : sealed_among(sealed_sample())) files.at(name) = contents;
  EXPECT_TRUE(Running(files).describe() == Running(sealed_sample()).describe());
}

TEST(Sealing, AMissingCutOrForeignFileStopsStartUpAndNamesItsKeys) {
  for (const auto& [name, contents] : sealed_among(sealed_sample())) {
    for (const size_t size : {size_t{0}, size_t{40}, contents.size() / 2, contents.size() - 1,
                              contents.size(), SIZE_MAX}) {
      Files files = sealed_sample();
      size == SIZE_MAX ? void(files.erase(name))
                       : void(files[name] = random_bytes(size + 8, 1).substr(0, size));
      const std::string failure(TestNode(files).load().message());
      EXPECT_THAT(failure, StartsWith(name));
      EXPECT_THAT(failure, testing::ContainsRegex("which affects the key \"[at]\""));
    }
  }
}

TEST(Sealing, AWriteCopiesOneChunkAndTheNextSnapshotWritesOnlyThat) {
  Running running;
  for (int day = 0; day < 10; ++day) add_day(running.session, fmt::format("day{}", day), 20, day);
  const Files before = running.save();
  const int bytes = std::stoi(running("MEMORY USAGE day3"));
  running(fmt::format("R.SETBIT day3 70000 {}", running("R.GETBIT day3 70000") == "0" ? 1 : 0));
  EXPECT_NEAR(std::stoi(running("MEMORY USAGE day3")) - bytes, 8192, 64);
  Files written = running.save();
  std::erase_if(written, [&](const auto& file) { return before.contains(file.first); });
  EXPECT_LT(bytes_of(written), 12'000U);
}

TEST(Sealing, APointReadLoadsLittleMoreThanItsChunk) {
  Running writer;
  add_day(writer.session, "day", 200, 1);
  Running cold(writer.save());
  cold.node.folder().drop_cache();
  EXPECT_EQ(cold("R.GETBIT day 7000000"), writer("R.GETBIT day 7000000"));
  EXPECT_EQ(cold.node.folder().bytes_read_ahead(), sealed::kBlockSize);
}

// Returns how many reads of the disk the request has made, and their bytes.
std::pair<size_t, size_t> disk_use_of(Running& writer, std::string_view request) {
  Settings settings = TestNode::quiet_settings();
  settings.threads = 1;  // Each thread of a query asks the disk for itself.
  Running cold(writer.save(), settings);
  cold.node.folder().drop_cache();
  EXPECT_EQ(cold(request), writer(request));
  return {cold.node.folder().disk_reads(), cold.node.folder().bytes_read_ahead()};
}

TEST(Sealing, AQueryOfManySmallBitmapsAsksForThemAllAtOnce) {
  Running writer;
  std::string request = "R.COUNT xor(k1..k20) 20";
  for (int day = 0; day < 20; ++day) {
    add_day(writer.session, std::to_string(day), 8, day);
    request += fmt::format(" {}", day);
  }
  EXPECT_EQ(disk_use_of(writer, request).first, 1U);
}

TEST(Sealing, AQuestionAsksAtOnceForItsOwnDaysAndNoOthers) {
  Running writer;
  writer("RT.CREATE t IDS INT PROPERTY amount INT");
  Random random(1);
  for (int event = 0; event < 20 * 1500; ++event) {
    writer(fmt::format("RT.TRACK t {} buy 2023-10-{:02} amount {}", random.below(200'000),
                       1 + event % 20, random.next() / 2));
  }
  const size_t all = bytes_of(sealed_among(writer.save()));
  for (const std::string_view request :
       {"RT.TREND t buy 2023-10-06 2023-10-15 MEASURE max(amount)",
        "RT.COUNT t \"did(buy[amount > 5], 2023-10-06, 2023-10-15)\"",
        "RT.COUNT t \"atleast(2, days(buy, 2023-10-06, 2023-10-15))\""}) {
    const auto [reads, bytes] = disk_use_of(writer, request);
    EXPECT_EQ(reads, 1U) << request;
    EXPECT_LT(bytes, all / 2 + 2 * sealed::kBlockSize) << request;
  }
}

// An applier asks whether its record is still wanted each time that it has taken its locks.
TEST(Sealing, AReplicaReleasesItsLocksToWaitForTheFirstCommandOfARecord) {
  Running cold(sealed_sample());
  cold.node.folder().drop_cache();
  const std::string_view set_bit[] = {"R.SETBIT", "a", "400001", "1"};
  const std::string_view increment[] = {"INCR", "n"};
  const LoggedCommand record[] = {{0, set_bit}, {0, increment}};
  int lockings = 0;
  EXPECT_EQ(Applier(cold.node.node().services)
                .apply(record, {}, [&] { return ++lockings, true; })
                .message(),
            "");
  EXPECT_EQ(lockings, 2);
  EXPECT_EQ(cold("R.GETBIT a 400001") + cold("GET n"), "1\"1\"");
}

// Seals as a server does that is short of memory, and runs `meanwhile` before the result is taken.
void seal_for_memory(Running& running, FunctionRef<void()> meanwhile) {
  Node& node = running.node.node();
  sealed::Pass pass(node.sealing.store(), node.keyspace, sealed::Pass::Purpose::kMemory);
  pass.walk().visit_grown([&](int database, Entry::Ptr clone) {
    return pass.add(database, std::move(clone)) != nullptr;
  });
  meanwhile();
  EXPECT_EQ(pass.finish().message(), "");
}

TEST(Sealing, ADenseStringThatIsWrittenMeanwhileKeepsOnlyTheChangedChunks) {
  Running running;
  std::string bytes = random_bytes(400'000, 1);
  running.session.run({"SET", "dense", bytes});
  running(fmt::format("SETBIT dense 0 {}", bytes[0] >> 7 & 1));
  seal_for_memory(running, [&] {
    running("SETRANGE dense 100000 changed");
    running.session.run({"SETRANGE", "dense", "16384", std::string(8192, '\0')});
    running("APPEND dense tail");
  });
  bytes.replace(100'000, 7, "changed").replace(16'384, 8192, 8192, '\0').append("tail");
  EXPECT_LT(std::stoi(running("MEMORY USAGE dense")), 30'000);
  EXPECT_TRUE(running.session.bytes({"GET", "dense"}) == bytes);
}

TEST(Sealing, OnlyASnapshotRewritesSealedDaysForADroppedProperty) {
  Running running(sealed_sample());
  running("RT.ALTER t DROP amount");
  running("RT.TRACK t 5 buy 2023-11-03");
  const int64_t before = running.info("sealed_file_bytes");
  seal_for_memory(running, [] {});
  EXPECT_LT(running.info("sealed_file_bytes") - before, 500);
}

TEST(Sealing, ADropIsNotFinishedIfAnOlderTableIsPutBackBetweenTwoSteps) {
  Running running(sealed_sample());
  running("RT.ALTER t DROP amount");
  Node& node = running.node.node();
  sealed::Pass pass(node.sealing.store(), node.keyspace, sealed::Pass::Purpose::kSnapshot);
  tables::Table before;
  tables::Table after;
  pass.walk().visit_all([&](int database, Entry::Ptr clone) {
    if (clone->type() != Type::kTable) return true;
    before = clone->as<tables::Table>();
    after = pass.add(database, std::move(clone))->as<tables::Table>();
    return false;
  });
  for (const bool is_put_back : {false, true}) {
    tables::Table live = before;
    uint64_t step = live.take_sealed(before, after, 0);
    if (is_put_back) live = before;
    while (step != 0) step = live.take_sealed(before, after, step);
    EXPECT_EQ(live.has_dropped_values(), is_put_back);
  }
}

TEST(Sealing, ARangeThatCoversSealedChunksDoesNotReadThem) {
  for (const std::string_view request :
       {"R.CLEARRANGE day 5 13000000", "R.SETRANGE day 5 13000000"}) {
    Running writer;
    add_day(writer.session, "day", 200, 1);
    EXPECT_LE(disk_use_of(writer, request).second, 4 * sealed::kBlockSize) << request;
  }
}

TEST(Sealing, TheLimitOnUnsealingHoldsForATransactionAsAWhole) {
  Running running;
  for (int day = 0; day < 30; ++day) add_day(running.session, std::to_string(day), 25, day);
  running.save();
  running("CONFIG SET maxmemory 1mb work-memory 1mb");
  running("MULTI");
  for (int day = 0; day < 30; ++day) running(fmt::format("R.FLIPRANGE {} 0 1638400", day));
  EXPECT_THAT(running("EXEC"), testing::AllOf(StartsWith("[OK"), HasSubstr("OOM")));
}

TEST(Sealing, ADamagedDayThatPassesItsLifetimeDoesNotStopTheNextStart) {
  Running writer(sealed_sample());
  writer("RT.ALTER t KEEP 14");
  Files files = writer.save();
  for (const auto& [name, contents] : sealed_among(files)) files[name][200] ^= 1;
  Running running(files);
  running.node.advance(Time{3} * 24 * 3600 * 1000);
  EXPECT_EQ(running("RT.TRACK t 5 buy 2023-11-17"), "1");
  EXPECT_EQ(TestNode(running.node.synced_files(), TestNode::quiet_settings(), running.node.now())
                .load()
                .message(),
            "");
}

TEST(Sealing, AValueThatSwapdbHidesFromOneWalkIsFoundByTheNext) {
  Running running({}, in_memory());
  add_day(running.session, "day", 4, 1);
  Keyspace& keyspace = running.node.node().keyspace;
  SealingWalk(keyspace).visit_grown([&](int, Entry::Ptr) { return running("SWAPDB 0 1") == "OK"; });
  EXPECT_GT(keyspace.sealable_growth(), 30'000);
  std::vector<int> databases;
  SealingWalk(keyspace).visit_grown(
      [&](int database, Entry::Ptr) { return databases.push_back(database), true; });
  EXPECT_THAT(databases, testing::ElementsAre(1));
}

TEST(Sealing, MostlyDeadFilesAndManySmallOnesAreCompacted) {
  Running running;
  for (int day = 0; day < 10; ++day) add_day(running.session, fmt::format("day{}", day), 10, day);
  running.save();
  const std::string kept = running("DUMP day9");
  running("DEL day0 day1 day2 day3 day4 day5");
  EXPECT_NEAR(static_cast<double>(bytes_of(sealed_among(running.save()))), 40 * 8192, 1000);
  for (int day = 10; day < 70; ++day) {
    add_day(running.session, fmt::format("day{}", day), 1, day);
    ASSERT_LT(sealed_among(running.save()).size(), 20U);
  }
  EXPECT_EQ(Running(running.save())("DUMP day9"), kept);
  running("FLUSHALL");
  EXPECT_TRUE(sealed_among(running.save()).empty());
}

// A property that few events have is written as its eight bytes.
TEST(Sealing, WhatATableHasLostIsInNoFileAfterTheNextSnapshot) {
  const auto has_secret = [](const Files& files) {
    return std::ranges::any_of(sealed_among(files), [](const auto& file) {
      return file.second.find("SECRETS!") != std::string::npos;
    });
  };
  for (const std::string_view erasure :
       {"RT.DEL t 7", "RT.ALTER t DROP secret", "RT.TRIM t EVENTS 2023-11-02"}) {
    for (const bool restarts : {false, true}) {
      SCOPED_TRACE(erasure);
      Running running(sealed_sample());
      running("RT.ALTER t PROPERTY secret INT");
      running(fmt::format("RT.TRACK t 7 buy 2023-11-01 secret {}", load<int64_t>("SECRETS!")));
      for (int row = 0; row < 3000; ++row)
        running(fmt::format("RT.TRACK t {} buy 2023-11-03 amount {}", row + 100, row));
      ASSERT_TRUE(has_secret(running.save()));
      EXPECT_THAT(running(erasure), testing::AnyOf("1", "OK"));
      const std::vector<std::string> data = running.describe();
      const Files files = restarts ? Running(running.node.synced_files()).save() : running.save();
      EXPECT_FALSE(has_secret(files));
      EXPECT_TRUE(Running(files).describe() == data);
    }
  }
}

Settings with_maxmemory(EvictionPolicy policy) {
  Settings settings = TestNode::quiet_settings();
  settings.maxmemory = 2 << 20;
  settings.maxmemory_policy = policy;
  return settings;
}

TEST(Sealing, DataIsSealedBeforeAnyKeyIsEvictedOrAnyWriteRefused) {
  for (const EvictionPolicy policy : {EvictionPolicy::kNone, EvictionPolicy::kAllKeysLru}) {
    Running running({}, with_maxmemory(policy));
    for (int key = 0; key < 1000; ++key)
      running.session.run({"SET", std::to_string(key), std::string(1000, 'v')});
    for (int day = 0; day < 40; ++day) add_day(running.session, fmt::format("day{}", day), 25, day);
    EXPECT_EQ(running("DBSIZE"), "1040");
    EXPECT_GT(running.info("sealed_bytes"), 6'000'000);

    // No snapshot refers to those files, so the replay seals the data again.
    Running restarted(running.node.synced_files(), with_maxmemory(policy));
    EXPECT_GT(restarted.info("sealed_bytes"), 5'000'000);
    EXPECT_EQ(restarted("DUMP day0"), running("DUMP day0"));
  }
}

TEST(Sealing, WithNoMaxmemoryDataKeepsToItsShareOfTheMachine) {
  constexpr int64_t kShare = 2 << 20;
  Running running;
  running.node.node().sealing.configure(true, kShare);
  int64_t peak = 0;
  for (int day = 0; day < 40; ++day) {
    add_day(running.session, fmt::format("day{}", day), 25, day);
    peak = std::max(peak, running.node.node().keyspace.memory_usage());
  }
  EXPECT_LT(peak, kShare + 500'000);
  EXPECT_EQ(running("DBSIZE"), "40");
}

TEST(Sealing, OrdinaryKeysAreEvictedBeforeSealedOnes) {
  Running running({}, with_maxmemory(EvictionPolicy::kAllKeysLru));
  add_day(running.session, "old", 25, 1);
  const std::string count = running("R.BITCOUNT old");
  running.node.advance(60'000);
  for (int key = 0; key < 6000; ++key)
    running.session.run({"SET", std::to_string(key), std::string(1000, 'v')});
  EXPECT_GT(running.info("evicted_keys"), 3000);
  EXPECT_EQ(running("R.BITCOUNT old"), count);
}

TEST(Sealing, OnAFullDiskWritesAreRefusedAndNoBitmapIsEvicted) {
  Settings settings = with_maxmemory(EvictionPolicy::kAllKeysLru);
  settings.appendonly = false;
  settings.save = {{3600, 1}};
  Running running({}, settings);
  running.node.folder().fail_after(0);
  const auto add = [&](int day) {
    return running.session.run(
        {"R.IMPORT", fmt::format("day{}", day), "BITMAP", random_bytes(200'000, day)});
  };
  int days = 0;
  while (days < 100 && !add(days).starts_with("OOM")) ++days;
  EXPECT_LT(days, 15);
  EXPECT_EQ(running("DBSIZE"), std::to_string(days));
  running.node.folder().heal();
  while (add(days).starts_with("OOM")) std::this_thread::sleep_for(std::chrono::milliseconds(10));
  EXPECT_EQ(Running(running.save())("DBSIZE"), std::to_string(days + 1));
}

constexpr int kEventsInRound = 100;

// Each round adds a day to the bitmaps and to a table, and deletes an old day and a row. So its
// snapshots seal, compact and remove files, and memory runs short in between. Returns how many
// rounds were acknowledged as synced.
int seal_until_failure(TestNode& node, int acknowledged) {
  if (!node.load().ok()) return acknowledged;
  Session session(node);
  const int first = std::stoi(session("LLEN rounds"));
  for (int round = first; round < first + 6; ++round) {
    session("MULTI");
    session.run({"R.IMPORT", fmt::format("day{}", round), "BITMAP", random_bytes(90'000, round)});
    session(fmt::format("DEL day{}", round - 3));
    session(fmt::format("R.CLEARBITS day{} 1 2 3 4 5 6 7 8", round - 1));
    if (round == 0) session("RT.CREATE t IDS INT PROPERTY amount INT");
    for (int row = 0; row < kEventsInRound; ++row)
      session(fmt::format("RT.TRACK t {} buy 2023-10-{:02} amount {}", 7 * row, 1 + round, round));
    session(fmt::format("RT.DEL t {}", 7 * round));
    session("RPUSH rounds x");
    if (!session("EXEC").starts_with('[')) break;
    if (round % 3 != 0) session("SAVE");
    if (!node.node().journal.log.sync().ok()) break;
    acknowledged = round + 1;
  }
  return acknowledged;
}

TEST(Sealing, APowerCutAtAnyFileOperationOfSealingOrCompactingLosesNothingAcknowledged) {
  Settings settings = TestNode::quiet_settings();
  settings.maxmemory = 200'000;
  Random random(1);
  bool reached_the_end = false;
  for (size_t point = 0; !reached_the_end; ++point) {
    SCOPED_TRACE(point);
    TestNode first({}, settings);
    first.folder().fail_after(point);
    int acknowledged = seal_until_failure(first, 0);
    reached_the_end = !first.folder().has_failed();
    TestNode second(first.folder().after_power_cut(random), settings);
    second.folder().fail_after(random.below(25));
    acknowledged = seal_until_failure(second, acknowledged);
    Running third(second.folder().after_power_cut(random));
    const int rounds = std::stoi(third("LLEN rounds"));
    ASSERT_GE(rounds, acknowledged);
    for (int day = std::max(rounds - 3, 0); day < rounds; ++day) {
      const std::string bytes =
          third.session.bytes({"R.EXPORT", fmt::format("day{}", day), "BITMAP"});
      ASSERT_TRUE(bytes.substr(2, 80'000) == random_bytes(90'000, day).substr(2, 80'000)) << day;
    }
    for (int day = 0; day < rounds; ++day) {
      const int rows = kEventsInRound - (rounds - day);
      ASSERT_EQ(third(fmt::format("RT.COUNT t \"did(buy[amount == {}])\"", day)),
                std::to_string(rows));
    }
    if (reached_the_end) {
      EXPECT_GT(first.node().sealing.passes(), 0);
    }
  }
}

}  // namespace
}  // namespace roarkv
