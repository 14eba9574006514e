#include "tests/support/command_test.h"

namespace roarkv {
namespace {

class ClientCaching : public CommandTest {
 protected:
  ClientCaching() { cache_("HELLO 3"); }

  static std::string invalid(std::string_view key) {
    return fmt::format(R"(["invalidate", ["{}"]])", key);
  }

  Session cache_{node()};
};

TEST_F(ClientCaching, AKeyThatWasReadIsInvalidatedOnce) {
  cache_("CLIENT TRACKING ON");
  cache_("MGET a b");
  cache_("EVAL \"return redis.call('r.bitcount', 'ids')\" 0");
  expect({{"SET other 1", "OK"},
          {"SET a 1", "OK"},
          {"SET a 2", "OK"},
          {"R.SETBIT ids 1 1", "0"},
          {"FLUSHALL", "OK"}});
  EXPECT_EQ(cache_.poll(), invalid("a"));
  EXPECT_EQ(cache_.poll(), invalid("ids"));
  EXPECT_EQ(cache_.poll(), R"(["invalidate", nil])");
  EXPECT_EQ(cache_.poll(), "");
}

TEST_F(ClientCaching, ExpiryInvalidates) {
  cache_("CLIENT TRACKING ON NOLOOP");
  cache_("SET a 1 PX 5");
  cache_("GET a");
  node().advance(10);
  EXPECT_EQ(cache_("GET a"), "nil");
  EXPECT_EQ(cache_.poll(), invalid("a"));
}

TEST_F(ClientCaching, BroadcastCoversPrefixesAndCanSpareTheWriter) {
  EXPECT_THAT(cache_("CLIENT TRACKING ON BCAST PREFIX user PREFIX us"), HasSubstr("overlaps"));
  cache_("CLIENT TRACKING ON BCAST PREFIX user: NOLOOP");
  cache_("SET user:own 1");
  expect({{"MSET car:1 1 user:1 1", "OK"}});
  EXPECT_EQ(cache_.poll(), invalid("user:1"));
  EXPECT_EQ(cache_.poll(), "");
}

TEST_F(ClientCaching, OptInTracksOnlyTheNextCommand) {
  for (const char* request :
       {"CLIENT TRACKING ON OPTIN", "GET a", "CLIENT CACHING YES", "GET b", "GET c"})
    cache_(request);
  expect({{"MSET a 1 b 1 c 1", "OK"}});
  EXPECT_EQ(cache_.poll(), invalid("b"));
  EXPECT_EQ(cache_.poll(), "");
}

TEST_F(ClientCaching, ARespTwoClientRedirectsToASubscriber) {
  Session subscriber(node());
  expect({{"CLIENT TRACKING ON REDIRECT " + subscriber("CLIENT ID"), "OK"}});
  subscriber("SUBSCRIBE __redis__:invalidate");
  expect({{"GET a", "nil"}, {"SET a 1", "OK"}});
  EXPECT_EQ(subscriber.poll(), R"(["message", "__redis__:invalidate", ["a"]])");
}

TEST_F(ClientCaching, AFullTableInvalidatesToMakeRoom) {
  expect({{"CONFIG SET tracking-table-max-keys 1", "OK"}});
  cache_("CLIENT TRACKING ON");
  cache_("MGET a b");
  EXPECT_THAT(cache_.poll(), StartsWith(R"(["invalidate")"));
  EXPECT_THAT(run("INFO stats"), HasSubstr("tracking_total_keys:1\r"));
}

}  // namespace
}  // namespace roarkv
