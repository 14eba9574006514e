// What a command must not wait for. Each test holds a lock, and sees the command end all the same.
#include <future>
#include <thread>

#include "server/app/node.h"
#include "server/execution/executor.h"
#include "tests/support/command_test.h"

namespace roarkv {
namespace {

using namespace std::chrono_literals;

class Contention : public CommandTest {
 protected:
  using Hold = FunctionRef<void(FunctionRef<void()> meanwhile)>;

  // Runs `work` on another thread, while `hold` has its lock.
  static bool ends_during(Hold hold, const std::function<void()>& work) {
    std::future<void> ending;
    bool ended = false;
    hold([&] {
      ending = std::async(std::launch::async, work);
      ended = ending.wait_for(20s) == std::future_status::ready;
    });
    return ended;
  }

  bool ends_with_the_gate_open(const std::function<void()>& work) {
    Locks locks(node().node().keyspace);
    const auto stay_inside = [&](FunctionRef<void()> meanwhile) {
      const std::lock_guard inside(locks);
      meanwhile();
    };
    return ends_during(stay_inside, work);
  }

  Session& waiting(std::string_view request) {
    Session& session = *sessions_.emplace_back(std::make_unique<Session>(node()));
    session.send(request);
    EXPECT_EQ(session.poll(), "");
    return session;
  }

  size_t shard(std::string_view key) { return shard_of(node().node().keyspace.hash(key)); }

  // Names that start with `prefix`, each in a shard of its own.
  std::vector<std::string> names_apart(std::string_view prefix, size_t count) {
    std::map<size_t, std::string> by_shard;
    for (int number = 0; by_shard.size() < count; ++number) {
      const std::string name = fmt::format("{}{}", prefix, number);
      by_shard.emplace(shard(name), name);
    }
    std::vector<std::string> names;
    names.reserve(count);
    for (const auto& [place, name] : by_shard) names.push_back(name);
    return names;
  }

  // Writes keys that share the registry's stripes with its one name, while that is being visited.
  // The few for which its filter errs are left out.
  template <typename Item>
  void expect_writes_to_pass(const Registry<Item>& registry, std::string_view name,
                             FunctionRef<bool(const std::string& key)> is_mistaken) {
    int written = 0;
    const auto visit = [&](FunctionRef<void()> meanwhile) {
      registry.for_each(0, name, [&](Item&) { meanwhile(); });
    };
    EXPECT_TRUE(ends_during(visit, [&] {
      for (int number = 0; number < 1000; ++number) {
        const std::string key = fmt::format("key{}", number);
        if (!is_mistaken(key)) written += run("SET " + key + " v") == "OK";
      }
    }));
    EXPECT_GT(written, 900);
  }

 private:
  std::vector<std::unique_ptr<Session>> sessions_;
};

TEST_F(Contention, DbsizeAndRandomkeyLeaveTheGateOpen) {
  EXPECT_TRUE(ends_with_the_gate_open([&] {
    expect({{"RANDOMKEY", "nil"}, {"SET a 1", "OK"}, {"DBSIZE", "1"}, {"RANDOMKEY", "\"a\""}});
  }));
}

TEST_F(Contention, DbsizeCountsWholeTransactions) {
  expect({{"MSET a0 v b0 v", "OK"}});
  const auto churn = [&](std::string_view name, const std::stop_token& stop) {
    Session session(node());
    for (int i = 0; !stop.stop_requested(); ++i) {
      session(fmt::format("RENAME {0}{1} {0}{2}", name, i, i + 1));
      session(fmt::format(fmt::runtime(i % 2 == 0 ? "MSET {0}x v {0}y v" : "DEL {0}x {0}y"), name));
    }
  };
  const std::jthread first([&](const std::stop_token& stop) { churn("a", stop); });
  const std::jthread second([&](const std::stop_token& stop) { churn("b", stop); });
  for (int i = 0; i < 5000; ++i) {
    ASSERT_THAT(run("DBSIZE"), testing::AnyOf("2", "4", "6"));
  }
}

TEST_F(Contention, DbsizeCountsAKeyOfWhichASubscriberHasHeard) {
  Session subscriber(node());
  subscriber("SUBSCRIBE news");
  const std::jthread writer([&] {
    Session session(node());
    session.run({"SET", "large", std::string(4 << 20, 'v')});
    for (const char* request : {"MULTI", "SET k v", "PUBLISH news k"}) session(request);
    for (int i = 0; i < 200; ++i) session("BITCOUNT large");
    session("EXEC");
  });
  while (!subscriber.client().mailbox->has_mail()) std::this_thread::yield();
  EXPECT_EQ(run("DBSIZE"), "2");
}

TEST_F(Contention, DbsizeFollowsEveryWayThatKeysComeAndGo) {
  expect({{"MULTI", "OK"}});
  for (const char* request : {"MSET a 1 b 2 c 3", "MOVE a 1", "SET d 4", "DBSIZE", "SWAPDB 0 1",
                              "SET e 5", "DBSIZE", "SET f 6", "FLUSHDB", "SET g 7 PX 5"})
    run(request);
  expect({{"EXEC", "[OK, 1, OK, 3, OK, OK, 2, OK, OK, OK]"}, {"RPUSH h x", "1"}, {"DBSIZE", "2"}});
  node().advance(10);
  expect({{"LPOP h", "\"x\""},
          {"GET g", "nil"},
          {"DBSIZE", "0"},
          {"SELECT 1", "OK"},
          {"DBSIZE", "3"}});
}

TEST_F(Contention, RandomkeyFindsEachLiveKeyAndNoOther) {
  expect({{"MSET a 1 b 2 c 3", "OK"}});
  std::map<std::string, int> picks;
  for (int i = 0; i < 900; ++i) ++picks[run("RANDOMKEY")];
  EXPECT_EQ(picks.size(), 3);
  for (const auto& [key, count] : picks) {
    EXPECT_NEAR(count, 300, 100) << key;
  }
  for (int i = 0; i < 3000; ++i) run(fmt::format("SET brief{} v PX 5", i));
  node().advance(10);
  expect({{"DEL a b", "2"}, {"RANDOMKEY", "\"c\""}, {"DEL c", "1"}, {"RANDOMKEY", "nil"}});
}

TEST_F(Contention, ServingMovesLeavesTheGateOpen) {
  Session& last = waiting("BLMOVE b c LEFT RIGHT 0");
  Session& first = waiting("BRPOPLPUSH a b 0");
  std::vector<Session*> workers(50);
  for (size_t i = 0; i < workers.size(); ++i)
    workers[i] = &waiting(fmt::format("BLMOVE jobs own{} LEFT LEFT 0", i));
  for (size_t i = 0; i < workers.size(); ++i) run("RPUSH ready job");
  EXPECT_TRUE(ends_with_the_gate_open([&] {
    expect({{"LPUSH a job", "1"}, {"RENAME ready jobs", "OK"}, {"EXISTS a b jobs", "0"}});
  }));
  workers.insert(workers.end(), {&first, &last});
  for (Session* worker : workers) {
    EXPECT_EQ(worker->poll(), "\"job\"");
  }
}

// Whoever holds the destination goes on to the source, as the order of locking allows.
TEST_F(Contention, APushWaitsForABusyDestinationWithItsSourceUnlocked) {
  const std::vector<std::string> names = names_apart("list", 2);
  const std::string& destination = names[0];
  const std::string& source = names[1];
  Session& mover = waiting(fmt::format("BLMOVE {} {} LEFT LEFT 0", source, destination));
  Locks locks(node().node().keyspace);
  locks.want_key(destination);
  std::unique_lock held(locks);
  auto pushed = std::async(std::launch::async, [&] { return run("LPUSH " + source + " job"); });
  EXPECT_EQ(pushed.wait_for(20ms), std::future_status::timeout);
  while (!locks.try_add(shard(source))) std::this_thread::yield();
  held.unlock();
  EXPECT_EQ(pushed.get(), "1");
  EXPECT_EQ(mover.poll(), "\"job\"");
}

TEST_F(Contention, AMoveBeyondThoseForeseenIsServedOnceItsDestinationIsFree) {
  const std::vector<std::string> names = names_apart("list", 3);
  run("SET " + names[1] + " text");
  for (int i = 0; i < 5; ++i) waiting(fmt::format("BLMOVE {} {} LEFT LEFT 0", names[0], names[1]));
  Session& mover = waiting(fmt::format("BLMOVE {} {} LEFT LEFT 0", names[0], names[2]));
  Locks locks(node().node().keyspace);
  locks.want_key(names[2]);
  {
    const std::lock_guard held(locks);
    EXPECT_EQ(run("LPUSH " + names[0] + " job"), "1");
  }
  EXPECT_EQ(mover.poll(), "");
  session().executor().upkeep().ring_alarms();
  EXPECT_EQ(mover.poll(), "\"job\"");
}

TEST_F(Contention, MovesInBothDirectionsLoseNothingAndNeverDeadlock) {
  expect({{"RPUSH ring0 a b", "2"}});
  std::array<std::jthread, 3> threads;
  for (size_t i = 0; i < threads.size(); ++i) {
    threads[i] = std::jthread([this, i] {
      Session session(node());
      for (int round = 0; round < 1000; ++round) {
        EXPECT_THAT(session(fmt::format("BLMOVE ring{} ring{} LEFT RIGHT 0", i, (i + 1) % 3)),
                    testing::AnyOf("\"a\"", "\"b\""));
      }
    });
  }
  threads = {};
  expect({{"SORT ring0 ALPHA", R"(["a", "b"])"}, {"DBSIZE", "1"}});
  TestNode replayed(node().synced_files());
  ASSERT_EQ(replayed.load().message(), "");
  EXPECT_EQ(Session(replayed)("LRANGE ring0 0 -1"), run("LRANGE ring0 0 -1"));
}

TEST_F(Contention, AWatchDoesNotHoldUpOtherKeys) {
  Session watcher(node());
  EXPECT_EQ(watcher("WATCH watched"), "OK");
  const auto& watchers = node().node().watchers;
  expect_writes_to_pass(watchers, "watched",
                        [&](const auto& key) { return watchers.may_have(key); });
}

TEST_F(Contention, ABlockedClientDoesNotHoldUpOtherKeys) {
  waiting("BLPOP awaited 0");
  const auto& waiters = node().node().blocked.by_key();
  expect_writes_to_pass(waiters, "awaited", [&](const auto& key) { return waiters.may_have(key); });
}

TEST_F(Contention, APatternDoesNotHoldUpTheNotificationsOfOtherKeys) {
  constexpr std::string_view kPattern = "__keyspace@0__:user:[0-9]*";
  expect({{"CONFIG SET notify-keyspace-events KA", "OK"}});
  Session listener(node());
  listener(fmt::format("PSUBSCRIBE {}", kPattern));
  const auto& patterns = node().node().pubsub.subscribers(ChannelKind::kPattern);
  expect_writes_to_pass(patterns, kPattern, [&](const auto& key) {
    return patterns.may_match("__keyspace@0__:" + key);
  });
  expect({{"SET user:7 v", "OK"}});
  EXPECT_THAT(listener.poll(), HasSubstr(R"("__keyspace@0__:user:7", "set")"));
}

// An invalidation is pushed under the lock of what tracks the key.
TEST_F(Contention, TrackingDoesNotHoldUpOtherKeys) {
  for (const bool broadcasts : {false, true}) {
    Session cache(node());
    Session writer(node());
    cache("HELLO 3");
    EXPECT_EQ(cache(broadcasts ? "CLIENT TRACKING ON BCAST PREFIX cached" : "CLIENT TRACKING ON"),
              "OK");
    cache("GET cached");
    const auto invalidate = [&](FunctionRef<void()> meanwhile) {
      cache.client().mailbox->on_mail(meanwhile);
      writer("SET cached v");
    };
    NameFilter filter;
    filter.add("cached");
    EXPECT_TRUE(ends_during(invalidate, [&] {
      for (int number = 0; number < 1000; ++number) {
        const std::string key = fmt::format("key{:03}", number);
        if (!filter.may_have(key) && shard(key) != shard("cached")) run("SET " + key + " v");
      }
    }));
  }
}

}  // namespace
}  // namespace roarkv
