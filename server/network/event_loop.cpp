#include "server/network/event_loop.h"

#include <boost/asio/post.hpp>

#include "server/services/services.h"

namespace roarkv {

namespace asio = boost::asio;
using namespace std::chrono_literals;

EventLoop::EventLoop(Services& server, size_t index, size_t count, std::function<void()> on_tick)
    : server_(server),
      on_tick_(std::move(on_tick)),
      index_(index),
      count_(count),
      main_{Executor(server, [this] { serve_during_script(); })},
      spare_{Executor(server)},
      coarse_now_(server.clock.now()) {
  asio::post(context_, [this] { tick(); });
}

void EventLoop::resume() {
  context_.restart();
  thread_ = std::thread([this] {
    block_signals_on_this_thread();
    context_.run();
  });
}

void EventLoop::pause() {
  context_.stop();
  if (thread_.joinable()) thread_.join();
}

void EventLoop::adopt(Socket socket, std::shared_ptr<ssl_ctx_st> tls) {
  ++connection_count_;
  ++server_.stats.clients;
  asio::post(context_, [this, socket = std::move(socket), tls = std::move(tls)]() mutable {
    const auto connection = std::make_shared<Connection>(*this, std::move(socket), tls.get());
    connections_[connection->id()] = connection;
    connection->start();
  });
}

void EventLoop::forget(const Connection& connection) {
  --connection_count_;
  --server_.stats.clients;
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
    server_.journal.log.flush();
  });
}

void EventLoop::on_progress() {
  if (any_parked_) asio::post(context_, [this] { unpark(); });
}

void EventLoop::unpark() {
  std::erase_if(parked_, [](const auto& connection) { return connection->unpark(); });
  any_parked_ = !parked_.empty();
}

void EventLoop::serve_during_script() {
  constexpr int kMostHandlers = 64;
  current_ = &spare_;
  for (int handled = 0; handled < kMostHandlers && context_.poll_one() != 0;) ++handled;
  current_ = &main_;
}

void EventLoop::tick() {
  constexpr int kTicksPerSecond = 10;
  coarse_now_ = server_.clock.now();
  executor().refresh_settings();
  if (index_ == 0) on_tick_();
  if (index_ == 0 && !server_.role.is_loading) executor().upkeep().age_some(ticks_ % kShards);
  if (index_ == 0) executor().upkeep().ring_alarms();
  if (!is_reclaiming_) expire_and_evict();
  // A change of appendfsync can leave replies waiting for a sync that nobody has asked for.
  if (!parked_.empty()) server_.journal.log.flush();
  if (++ticks_ % kTicksPerSecond == 0) each_second();
  timer_.expires_after(1000ms / kTicksPerSecond);
  timer_.async_wait([this](boost::system::error_code error) {
    if (!error) tick();
  });
}

void EventLoop::each_second() {
  for (const auto& [id, connection] : connections_) connection->enforce_limits();
  if (index_ != 0) return;
  server_.stats.sample(coarse_now_);
  const Settings& settings = executor().settings();
  server_.journal.feed.keep_alive(coarse_now_, settings.repl_timeout * 1000);
  const int64_t limit = settings.maxmemory_clients >= 0
                            ? settings.maxmemory_clients
                            : settings.maxmemory / 100 * -settings.maxmemory_clients;
  if (limit != 0) executor().stats().evicted_clients.add(server_.clients.evict_to(limit));
}

// A backlog is worked off in short steps, between which clients are served.
void EventLoop::expire_and_evict() {
  Upkeep& upkeep = executor().upkeep();
  executor().db().report_bytes();
  server_.stats.note_memory(executor().db().memory_usage());
  is_reclaiming_ =
      !server_.role.is_loading && (upkeep.expire_some(index_, count_) || upkeep.evict_some());
  if (is_reclaiming_) asio::post(context_, [this] { expire_and_evict(); });
}

}  // namespace roarkv
