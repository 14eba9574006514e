#include "tests/support/test_node.h"

#include <thread>

#include "protocol/reply_parser.h"
#include "protocol/words.h"
#include "server/dispatch/client.h"
#include "server/dispatch/executor.h"
#include "server/node.h"

namespace roarkv {
namespace {

std::string show(const ParsedReply& reply) {
  using enum ParsedReply::Kind;
  if (reply.kind == kNull) return "nil";
  if (reply.kind == kBulk || reply.kind == kVerbatim) return fmt::format("\"{}\"", reply.text);
  if (reply.kind != kArray && reply.kind != kMap && reply.kind != kSet && reply.kind != kPush)
    return std::string(reply.text);
  std::string items;
  for (const ParsedReply& element : reply.elements)
    items += (items.empty() ? "" : ", ") + show(element);
  return "[" + items + "]";
}

std::vector<std::string> words_of(std::string_view line) { return split_words(line).value(); }

}  // namespace

struct TestNode::Surroundings final : Clock, Host {
  Time now() const override { return time; }
  void on_progress() override {}
  void request_shutdown(ShutdownRequest request) override {
    request.on_failure(Error{"a test node does not stop"});
  }

  std::atomic<Time> time = 0;
};

Settings TestNode::quiet_settings() {
  Settings settings;
  settings.threads = 2;
  settings.save.clear();
  settings.loglevel = LogLevel::kNothing;
  return settings;
}

TestNode::TestNode(const MemoryFolder::Files& files, const Settings& settings, Time now)
    : folder_(files), surroundings_(std::make_unique<Surroundings>()) {
  surroundings_->time = now;
  node_ = std::make_unique<Node>(settings, folder_, *surroundings_, *surroundings_);
  CHECK(node_->users.load(settings).ok());
}

TestNode::~TestNode() = default;

Status TestNode::load() { return node_->load(); }
Time TestNode::now() const { return surroundings_->time; }
void TestNode::advance(Time milliseconds) {
  surroundings_->time += milliseconds;
  node_->tick();
}

MemoryFolder::Files TestNode::synced_files() {
  CHECK(node_->log.sync().ok());
  return folder_.files();
}

Session::Session(TestNode& node)
    : executor_(std::make_unique<Executor>(node.node())), client_(std::make_unique<Client>()) {
  client_->join(node.node());
}
Session::~Session() = default;

std::string Session::operator()(std::string_view line) { return run(words_of(line)); }

std::string Session::run(const std::vector<std::string>& words) {
  send(words);
  return receive();
}

std::string Session::bytes(const std::vector<std::string>& words) {
  const std::string quoted = run(words);
  CHECK(quoted.starts_with('"'));
  return quoted.substr(1, quoted.size() - 2);
}

void Session::send(std::string_view line) { send(words_of(line)); }

void Session::send(const std::vector<std::string>& words) {
  const std::vector<std::string_view> argv(words.begin(), words.end());
  executor_->refresh_settings();
  executor_->execute(*client_, executor_->prepare(argv));
  client_->write_replies.clear();
  client_->publish(executor_->node().clock.now());
}

std::string Session::receive() {
  for (;; std::this_thread::yield()) {
    if (std::string reply = poll(); !reply.empty()) return reply;
  }
}

std::string Session::poll() {
  client_->collect_mail();
  std::string_view unread = client_->output.view();
  if (unread.empty()) return {};
  std::string reply = show(parse_reply(unread).value());
  client_->output.consume(client_->output.size() - unread.size());
  return reply;
}

}  // namespace roarkv
