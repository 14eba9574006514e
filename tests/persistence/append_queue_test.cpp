#include "persistence/append_queue.h"

#include <thread>

#include <gtest/gtest.h>

#include "core/base/bytes.h"
#include "core/base/random.h"

namespace roarkv {
namespace {

using namespace std::chrono_literals;

constexpr size_t kBlockSize = AppendQueue::kBlockSize;

std::string read(const AppendQueue& queue, uint64_t from, uint64_t to) {
  std::string bytes;
  while (from + bytes.size() < to) bytes += queue.read(from + bytes.size(), to).bytes;
  return bytes;
}

TEST(AppendQueue, AnUnfinishedCopyHoldsUpReadersAndNoAppender) {
  AppendQueue queue;
  AppendQueue::Appender slow(queue);
  AppendQueue::Appender quick(queue);
  EXPECT_EQ(slow.append({"a", "b"}), 2);
  slow.reserve(2);
  slow.put("c");
  const std::string large(3 * kBlockSize, 'x');
  const uint64_t end = quick.append({large});
  EXPECT_EQ(queue.await_filled(end, 1us), 2);
  queue.drop_before(end);
  EXPECT_EQ(queue.start(), 0);

  slow.put("d");
  EXPECT_EQ(slow.finish(), 4);
  EXPECT_EQ(queue.await_filled(end), end);
  EXPECT_EQ(read(queue, 0, end), "abcd" + large);
  queue.drop_before(end);
  EXPECT_EQ(queue.start(), 3 * kBlockSize);
}

TEST(AppendQueue, AppendersForgetTheirBlocksWhenOffsetsStartAnew) {
  AppendQueue queue;
  AppendQueue::Appender appender(queue);
  queue.restart_at(1000);
  EXPECT_EQ(appender.append({"old"}), 1003);
  queue.restart_at(7);
  appender.reserve(3);
  EXPECT_LE(queue.filled(), 7);
  appender.put("new");
  EXPECT_EQ(read(queue, 7, appender.finish()), "new");
}

// Each record is its thread, its number, its size, and then that many of the number's low byte.
TEST(AppendQueue, AReaderGetsEachThreadsRecordsWholeAndInOrder) {
  struct Head {
    uint32_t thread;
    uint32_t number;
    uint32_t size;
  };
  constexpr uint32_t kThreads = 4;
  constexpr uint32_t kRecords = 5000;
  AppendQueue queue;
  std::vector<std::jthread> threads(kThreads);
  for (uint32_t thread = 0; thread < kThreads; ++thread) {
    threads[thread] = std::jthread([&queue, thread] {
      AppendQueue::Appender appender(queue);
      Random random(thread);
      for (uint32_t number = 0; number < kRecords; ++number) {
        const auto size =
            static_cast<uint32_t>(random.below(random.one_in(500) ? 3 * kBlockSize : 200));
        std::string head;
        append_fixed(head, Head{thread, number, size});
        appender.append({head, std::string(size, static_cast<char>(number))});
      }
    });
  }

  std::array<uint32_t, kThreads> seen = {};
  for (uint64_t from = 0, records = 0; records < kThreads * kRecords; queue.drop_before(from)) {
    const std::string bytes = read(queue, from, queue.await_filled(queue.end(), 0us));
    from += bytes.size();
    for (ByteReader in(bytes); !in.done(); ++records) {
      const Head head = in.fixed<Head>().value();
      ASSERT_EQ(head.number, seen.at(head.thread)++);
      ASSERT_EQ(in.bytes(head.size).value(),
                std::string(head.size, static_cast<char>(head.number)));
    }
  }
  EXPECT_LT(queue.end() - queue.start(), kBlockSize);
}

}  // namespace
}  // namespace roarkv
