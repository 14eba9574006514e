// The embedding class and the real binary, through hiredis.
#include <spawn.h>
#include <sys/wait.h>

#include <csignal>
#include <filesystem>
#include <thread>

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <hiredis/hiredis.h>

#include "server/server.h"

namespace roarkv {
namespace {

using Context = std::unique_ptr<redisContext, decltype(&redisFree)>;

Context own(redisContext* context) { return {context, redisFree}; }

template <typename... Args>
std::string ask(const Context& context, const char* format, Args... args) {
  const std::unique_ptr<redisReply, decltype(&freeReplyObject)> reply(
      static_cast<redisReply*>(redisCommand(context.get(), format, args...)), freeReplyObject);
  if (reply == nullptr) return "no reply";
  return reply->type == REDIS_REPLY_INTEGER ? std::to_string(reply->integer)
                                            : std::string(reply->str, reply->len);
}

class InFolder : public testing::Test {
 protected:
  InFolder() { EXPECT_NE(mkdtemp(folder_.data()), nullptr); }
  ~InFolder() override { std::filesystem::remove_all(folder_); }

  const std::string& folder() const { return folder_; }
  Result<Server> start() const {
    return Server::start(
        {{"port", "auto"}, {"bind", "127.0.0.1"}, {"dir", folder_}, {"loglevel", "nothing"}});
  }

 private:
  std::string folder_ = testing::TempDir() + "roarkv-XXXXXX";
};

using Embedded = InFolder;
using Binary = InFolder;

TEST_F(Embedded, StopsAndStartsAgainWithItsData) {
  for (const char* old_bit : {"0", "1"}) {
    Result<Server> server = start();
    ASSERT_EQ(server.status().message(), "");
    const Context client = own(redisConnect("127.0.0.1", server->port()));
    EXPECT_EQ(ask(client, "R.SETBIT k 7 1"), old_bit);
    EXPECT_THAT(start().status().message(), testing::HasSubstr("is in use by another server"));
    EXPECT_TRUE(server->stop().ok());
  }
}

TEST_F(Embedded, WaitEndsAtAClientsShutdown) {
  Result<Server> server = start();
  EXPECT_EQ(ask(own(redisConnect("127.0.0.1", server->port())), "SHUTDOWN"), "no reply");
  EXPECT_TRUE(server->wait().ok());
}

TEST_F(Embedded, RefusesBadDirectives) {
  EXPECT_EQ(Server::start({{"colour", "red"}}).status().message(), "unknown directive \"colour\"");
  EXPECT_EQ(Server::start({{"daemonize", "yes"}}).status().message(),
            "daemonize is not for an embedded server");
}

TEST_F(Binary, KeepsBinaryKeysAndValuesThroughAKill) {
  const std::string socket = folder() + "/socket";
  const std::string value(3 << 20, '\0');
  const char* const argv[] = {
      SERVER_BINARY, "--port",         "0",          "--unixsocket", socket.c_str(),
      "--dir",       folder().c_str(), "--loglevel", "nothing",      nullptr};
  for (const int signal : {SIGKILL, SIGINT}) {
    pid_t child = 0;
    ASSERT_EQ(posix_spawn(&child, argv[0], nullptr, nullptr, const_cast<char**>(argv), environ), 0);
    Context client = own(nullptr);
    int status = 0;
    while (waitpid(child, &status, WNOHANG) == 0 &&
           ask(client = own(redisConnectUnix(socket.c_str())), "PING") != "PONG") {
      std::this_thread::sleep_for(std::chrono::milliseconds(5));
    }
    EXPECT_EQ(ask(client, "APPEND %b %b", "\r\n\0", size_t{3}, value.data(), value.size()),
              signal == SIGKILL ? "3145728" : "6291456");
    kill(child, signal);
    waitpid(child, &status, 0);
    EXPECT_EQ(status, signal == SIGKILL ? SIGKILL : 0);
  }
}

}  // namespace
}  // namespace roarkv
