// The log and the feed under several threads. These earn their keep under ThreadSanitizer.
#include "persistence/log.h"

#include <algorithm>
#include <thread>

#include <gtest/gtest.h>

#include "core/base/bytes.h"
#include "persistence/file_header.h"
#include "server/durability/feed.h"
#include "tests/support/memory_folder.h"

namespace roarkv {
namespace {

constexpr int kThreads = 3;
constexpr int kRecords = 2000;

// A record's database is its thread. A few are larger than a block.
void fill(RecordBuilder& record, int thread, int number) {
  const std::string padding(number % 400 == 0 ? 100'000 : number % 40, '.');
  record.add(thread, std::array<std::string_view, 2>{std::to_string(number), padding});
}

class Arrivals {
 public:
  void check(std::string_view payload) {
    CommandList commands;
    ASSERT_TRUE(commands.add_payload(payload).ok());
    for (const auto& [thread, words] : commands.all()) {
      ASSERT_EQ(words[0], std::to_string(counts_.at(thread)++));
    }
  }
  bool are_complete() const { return std::ranges::count(counts_, kRecords) == kThreads; }

 private:
  std::array<int, kThreads> counts_ = {};
};

// Runs `work` on each thread, and `meanwhile` again and again until they have ended.
void race(FunctionRef<void(int)> work, FunctionRef<void()> meanwhile) {
  std::atomic<int> running = kThreads;
  std::array<std::jthread, kThreads> threads;
  for (int thread = 0; thread < kThreads; ++thread)
    threads[thread] = std::jthread([&, thread] { work(thread), --running; });
  for (; running != 0; std::this_thread::yield()) meanwhile();
}

TEST(Log, KeepsEveryThreadsRecordsThroughCutsAndFailures) {
  MemoryFolder folder;
  Log log(folder, [] {});
  log.enable(false);
  std::array<std::mutex, kThreads> gate;
  const auto append = [&](int thread) {
    Log::Appender appender(log);
    RecordBuilder record;
    for (int number = 0; number < kRecords; ++number) {
      fill(record, thread, number);
      const std::lock_guard inside(gate[thread]);
      appender.append(record);
      if (number % 50 == 0) log.flush();
    }
  };
  Random random(1);
  race(append, [&] {
    folder.fail_after(random.below(4));
    std::ignore = log.sync();
    folder.heal();
    const std::scoped_lock closed(gate[0], gate[1], gate[2]);
    log.cut();
  });
  std::ignore = log.sync();  // This may have joined a round that had failed already.
  ASSERT_EQ(log.sync().message(), "");
  log.close();  // Or it could be writing a marker when the power goes.

  Arrivals arrivals;
  uint64_t offset = 0;
  for (const auto& [name, file] : folder.after_power_cut(random)) {
    ASSERT_EQ(name, segment_name(offset));
    for (ByteReader in(std::string_view(file).substr(FileHeader::kSize)); !in.done();) {
      const RecordHeader header = RecordHeader::decode(in.bytes(kRecordHeaderSize).value()).value();
      const std::string_view payload = in.bytes(header.payload_size).value();
      ASSERT_TRUE(header.matches(payload));
      ASSERT_LE(header.synced, offset);
      arrivals.check(payload);
      offset += kRecordHeaderSize + payload.size();
    }
  }
  EXPECT_TRUE(arrivals.are_complete());
}

// The replica is served as by a connection: only while there is more, or once it has been woken.
TEST(Feed, SendsEveryThreadsFramesAndThenLetsThemGo) {
  Feed feed;
  feed.activate();
  const auto replica = std::make_shared<Replica>(Replica{std::make_shared<Mailbox>()});
  ASSERT_TRUE(feed.resume(replica, feed.position(), 0));
  const auto append = [&](int thread) {
    Feed::Appender appender(feed);
    RecordBuilder record;
    for (int number = 0; number < kRecords; ++number, record.clear()) {
      fill(record, thread, number);
      appender.append(record.payload());
    }
  };
  Buffer output;
  bool has_more = true;
  const auto serve = [&] {
    while (has_more || replica->mailbox->has_mail()) {
      replica->mailbox->collect();
      has_more = feed.send(*replica, output, output.size() + 1000, 0, std::nullopt);
    }
  };
  race(append, serve);
  serve();

  Arrivals arrivals;
  for (ByteReader in(output.view()); !in.done();)
    arrivals.check(in.bytes(in.varint().value()).value());
  EXPECT_TRUE(arrivals.are_complete());
  feed.remove(*replica);
  EXPECT_LT(feed.offset() - feed.report().start, Feed::kBlockSize);
}

}  // namespace
}  // namespace roarkv
