#include "server/network/event_loop.h"

#include <boost/asio/post.hpp>

#include "server/node.h"

namespace roarkv {

namespace asio = boost::asio;
using namespace std::chrono_literals;

EventLoop::EventLoop(Node& node, size_t index, size_t count)
    : index_(index), count_(count), executor_(node), coarse_now_(node.clock.now()) {
  asio::post(context_, [this] { tick(); });
}

void EventLoop::resume() {
  context_.restart();
  thread_ = std::thread([this] { context_.run(); });
}

void EventLoop::pause() {
  context_.stop();
  if (thread_.joinable()) thread_.join();
}

void EventLoop::adopt(Socket socket, uint64_t id) {
  ++connection_count_;
  ++node().stats.clients;
  asio::post(context_, [this, socket = std::move(socket), id]() mutable {
    (connections_[id] = std::make_shared<Connection>(*this, std::move(socket), id))->start();
  });
}

void EventLoop::forget(const Connection& connection) {
  --connection_count_;
  --node().stats.clients;
  asio::post(context_, [this, id = connection.id()] { connections_.erase(id); });
}

void EventLoop::lend(Buffer& output) {
  if (spare_outputs_.empty()) return;
  output = std::move(spare_outputs_.back());
  spare_outputs_.pop_back();
}

void EventLoop::take_back(Buffer& output) {
  constexpr size_t kMostSpares = 64;
  constexpr size_t kLargestSpare = 128 << 10;
  Buffer spare = std::move(output);
  if (spare_outputs_.size() < kMostSpares && spare.capacity() <= kLargestSpare) {
    spare_outputs_.push_back(std::move(spare));
  }
}

void EventLoop::park(std::shared_ptr<Connection> connection) {
  parked_.push_back(std::move(connection));
  any_parked_ = true;
  // The flush runs after the connections that are ready now, so they commit as one group.
  if (std::exchange(flush_posted_, true)) return;
  asio::post(context_, [this] {
    flush_posted_ = false;
    node().log.flush();
  });
}

void EventLoop::on_log_progress() {
  if (any_parked_) asio::post(context_, [this] { unpark(); });
}

void EventLoop::unpark() {
  std::erase_if(parked_, [](const auto& connection) { return connection->unpark(); });
  any_parked_ = !parked_.empty();
}

void EventLoop::tick() {
  constexpr int kTicksPerSecond = 10;
  coarse_now_ = node().clock.now();
  executor_.refresh_settings();
  if (!expiring_ && !node().loading) expire();
  // A change of appendfsync can leave replies waiting for a sync that nobody has asked for.
  if (!parked_.empty()) node().log.flush();
  const Time idle_limit = executor_.settings().timeout * 1000;
  if (++ticks_ % kTicksPerSecond == 0 && idle_limit != 0) {
    for (const auto& [id, connection] : connections_)
      connection->close_if_idle_since(coarse_now_ - idle_limit);
  }
  timer_.expires_after(1000ms / kTicksPerSecond);
  timer_.async_wait([this](boost::system::error_code error) {
    if (!error) tick();
  });
}

// A backlog is worked off in short steps, between which clients are served.
void EventLoop::expire() {
  expiring_ = executor_.expire_some(index_, count_);
  if (expiring_) asio::post(context_, [this] { expire(); });
}

}  // namespace roarkv
