#include "core/types/stream.h"

#include "core/types/consumer_group.h"
#include "core/types/idempotency_window.h"
#include "server/execution/executor.h"
#include "tests/support/command_test.h"

namespace roarkv {
namespace {

class Streams : public CommandTest {
 protected:
  // Entries 1 to 5, of which the group g has read the first four.
  void fill() {
    for (int id = 1; id <= 5; ++id) run(fmt::format("XADD s {} f v", id));
    run("XGROUP CREATE s g 0");
    run("XREADGROUP GROUP g c COUNT 4 STREAMS s >");
  }

  void sweep() {
    while (session().executor().upkeep().expire_some(0, 1)) {
    }
  }
};

TEST_F(Streams, AnAckedTrimSparesWhatIsPendingOrUnread) {
  fill();
  expect({{"XACK s g 2 4", "2"}, {"XTRIM s MAXLEN ~ 0 ACKED", "2"}});
  restart();
  expect({{"XDELEX s ACKED IDS 4 1 2 3 5", "[2, -1, 2, 2]"},
          {"XACKDEL s g ACKED IDS 2 1 5", "[1, -1]"},
          {"XTRIM s MAXLEN 1 DELREF", "1"}});
  restart();
  expect({{"XPENDING s g - + 9", "[]"}, {"XRANGE s - +", R"([["5-0", ["f", "v"]]])"}});
}

TEST_F(Streams, EndingTheReferencesToALostEntryIsLogged) {
  fill();
  expect({{"XDEL s 1", "1"}, {"XDELEX s DELREF IDS 1 1", "[-1]"}});
  restart();
  expect({{"XACK s g 1", "0"}});
}

TEST_F(Streams, AClaimTakesReleasedEntriesInTurnAndThenTheLongestIdle) {
  fill();
  node().advance(50);
  expect({{"XCLAIM s g c 0 1 JUSTID", R"(["1-0"])"}, {"XNACK s g SILENT IDS 2 4 2", "2"}});
  node().advance(10);
  expect(
      {{"XREADGROUP GROUP g d CLAIM 20 STREAMS s >",
        R"([["s", [["4-0", ["f", "v"], 1700000000060, 0], ["2-0", ["f", "v"], 1700000000060, 0], )"
        R"(["3-0", ["f", "v"], 60, 1], ["5-0", ["f", "v"], 0, 0]]]])"}});
  restart(1000);
  expect({{"XPENDING s g", R"([5, "1-0", "5-0", [["c", "1"], ["d", "4"]]])"}});
}

TEST_F(Streams, AMessageIsKnownUntilItsTimeIsUpAndThenTakesNoMemory) {
  expect({{"XADD s IDMP p m * f v", R"("1700000000000-0")"}});
  const int64_t with_message = std::stoll(run("MEMORY USAGE s"));
  restart(100'000);
  sweep();
  expect({{"XADD s IDMP p m * other fields", R"("1700000000000-0")"}});
  node().advance(1);
  expect({{"WATCH s", "OK"}});
  sweep();
  EXPECT_LT(std::stoll(run("MEMORY USAGE s")), with_message);
  expect(
      {{"MULTI", "OK"}, {"XADD s IDMP p m * f v", "QUEUED"}, {"EXEC", R"(["1700000100001-0"])"}});
  restart();
  expect({{"XADD s IDMP p m * f v", R"("1700000100001-0")"}, {"XLEN s", "2"}});
}

TEST_F(Streams, ALoggedDuplicateAddsNothingThoughItsMessageIsForgotten) {
  for (const char* message : {"a", "b", "a"}) run(fmt::format("XADD s IDMP p {} * f v", message));
  restart(1'000'000);
  expect({{"XLEN s", "2"}});
}

TEST(StreamParts, StayConsistentUnderRandomChanges) {
  Random random(1);
  Stream stream;
  stream.set_window(std::make_unique<IdempotencyWindow>(IdempotencyWindow::Limits{1, 3}));
  stream.add_group("g")->last_delivered = StreamId::max();
  const std::string_view fields[] = {"f", "v"};
  for (uint64_t step = 1; step < 3000; ++step) {
    ConsumerGroup& group = *stream.find_group("g");
    const std::string name = std::to_string(random.below(4));
    Consumer* consumer = group.find_consumer(name);
    if (consumer == nullptr) consumer = &group.add_consumer(name);
    const StreamId id{step - random.below(std::min<uint64_t>(step, 40)), 0};
    stream.append({step, 0}, fields, {.stream_node_max_entries = 7});
    stream.window()->remember(name, std::to_string(random.below(6)), id);
    group.set_pending({id, consumer, static_cast<Time>(random.below(9)), 1});
    if (random.one_in(3)) group.release({step, 0}, 1);
    if (random.one_in(2)) group.acknowledge({id.ms - 1, 0});
    if (random.one_in(20)) group.remove_consumer(*consumer);
    if (random.one_in(30)) group.for_each_longest_idle([](const PendingEntry&) { return true; });
    if (random.one_in(9)) stream.forget_messages(static_cast<Time>(id.ms) + 1000, 5);
    if (random.one_in(25)) {
      size_t referenced = 0;
      for (const PendingEntry& entry : group.pending())
        referenced += stream.find(entry.id).has_value();
      stream.trim({.max_length = 0, .references = Stream::References::kRespect});
      EXPECT_EQ(stream.size(), referenced);
      stream.trim({.max_length = 60, .references = Stream::References::kDelete});
    }
    if (random.one_in(100)) stream = stream.clone();
    stream.check();
  }
}

}  // namespace
}  // namespace roarkv
