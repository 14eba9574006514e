#include "tests/support/test_node.h"

#include <thread>

#include "protocol/reply_parser.h"
#include "protocol/words.h"
#include "server/app/node.h"
#include "server/clients/client.h"
#include "server/execution/executor.h"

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
  CHECK(node_->journal.log.sync().ok());
  return folder_.files();
}

Session::Session(TestNode& node)
    : executor_(std::make_unique<Executor>(node.node().services)),
      client_(std::make_unique<Client>()) {
  client_->join(node.node().clients, node.node().users, node.now());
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
  request_ = words;
  execute();
}

// As a connection does, this executes a request again until it has ended.
void Session::execute() {
  if (client_->timeout != 0 && !request_.empty()) client_->time_out();
  client_->collect_mail();
  const std::vector<std::string_view> argv(request_.begin(), request_.end());
  while (!request_.empty() && client_->suspension == nullptr) {
    const SealedReads reads(SealedReads::Wait::kForNothing);
    executor_->refresh_settings();
    if (executor_->execute(*client_, executor_->prepare(argv))) {
      request_.clear();
      client_->disk_waits = 0;
    }
    client_->write_replies.clear();
    client_->publish(executor_->context().clock.now());
    if (!client_->output.empty()) return;
  }
}

std::string Session::receive() {
  for (;; std::this_thread::sleep_for(std::chrono::microseconds(50))) {
    if (std::string reply = poll(); !reply.empty()) return reply;
  }
}

std::string Session::poll() {
  execute();
  client_->collect_mail();
  std::string_view unread = client_->output.view();
  if (unread.empty()) return {};
  std::string reply = show(parse_reply(unread).value());
  client_->output.consume(client_->output.size() - unread.size());
  if (client_->output.empty()) client_->reply_reservation.reset();
  return reply;
}

}  // namespace roarkv
