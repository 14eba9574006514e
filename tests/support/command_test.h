#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "tests/support/test_node.h"

namespace roarkv {

using testing::HasSubstr;
using testing::StartsWith;

constexpr std::string_view kWrongTypeReply =
    "WRONGTYPE Operation against a key holding the wrong kind of value";

class CommandTest : public testing::Test {
 protected:
  CommandTest() { start({}, TestNode::kStart); }

  // Pairs of a request and the reply that it must get.
  void expect(std::initializer_list<std::pair<std::string_view, std::string_view>> steps) {
    for (const auto& [request, reply] : steps) EXPECT_EQ(run(request), reply) << request;
  }

  std::string run(std::string_view line) { return (*session_)(line); }
  Session& session() { return *session_; }
  TestNode& node() { return *node_; }

  // As if the process were killed, and started again some time later.
  void restart(Time later = 0) { start(node_->synced_files(), node_->now() + later); }

 private:
  void start(const MemoryFolder::Files& files, Time now) {
    session_.reset();
    node_ = std::make_unique<TestNode>(files, TestNode::quiet_settings(), now);
    EXPECT_EQ(node_->load().message(), "");
    session_ = std::make_unique<Session>(*node_);
  }

  std::unique_ptr<TestNode> node_;
  std::unique_ptr<Session> session_;
};

}  // namespace roarkv
