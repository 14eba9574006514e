#include "server/network/connection.h"

#include <boost/asio/post.hpp>
#include <spdlog/spdlog.h>

#include "server/network/event_loop.h"
#include "server/node.h"

namespace roarkv {

namespace asio = boost::asio;
using boost::system::error_code;

Connection::Connection(EventLoop& loop, Socket socket, uint64_t id)
    : loop_(loop), socket_(std::move(socket)), last_active_(loop.coarse_now()) {
  client_.id = id;
  client_.authenticated = loop.node().config.get()->requirepass.empty();
}

void Connection::start() {
  client_.mailbox->on_mail([this] {
    asio::post(loop_.context(), [weak = weak_from_this()] {
      if (const auto self = weak.lock()) self->on_mail();
    });
  });
  await_input();
}

// Waiting for readiness, not for bytes, lets all of a loop's connections share one input buffer.
void Connection::await_input() {
  if (input_ended_ || std::exchange(awaiting_input_, true)) return;
  socket_.async_wait(Socket::wait_read, [self = shared_from_this()](error_code) {
    self->awaiting_input_ = false;
    if (self->state_ != State::kClosed) self->read();
  });
}

void Connection::read() {
  constexpr size_t kSmallestRead = 64 << 10;
  constexpr size_t kLargestRead = 1 << 20;
  const bool shared = input_.empty();
  Buffer& input = shared ? loop_.shared_input() : input_;
  const size_t wanted = std::clamp(input.size(), kSmallestRead, kLargestRead);
  char* to = input.prepare(wanted);
  error_code error;
  const size_t count = socket_.read_some(asio::buffer(to, wanted), error);
  if (error == asio::error::would_block) return await_input();
  input_ended_ = error == asio::error::eof;
  if (error && !input_ended_) return close();
  input.commit(to + count);
  loop_.executor().stats().bytes_in.add(static_cast<int64_t>(count));
  last_active_ = loop_.coarse_now();

  const size_t waiting = input.size() + (client_.transaction ? client_.transaction->bytes : 0);
  if (std::cmp_greater(waiting, loop_.executor().settings().client_query_buffer_limit)) {
    spdlog::warn("Closing client {}, which has passed client-query-buffer-limit", client_.id);
    close();
  } else if (state_ == State::kReady) {
    take_turn(input);
  } else {
    needs_input_ = false;
    // Some clients write a whole pipeline before they read any of it.
    if (state_ == State::kRoomToWrite) await_input();
  }
  if (shared && !input.empty()) {
    input_.append(input.view());
    input.clear();
  }
}

void Connection::on_mail() {
  if (state_ == State::kReady) return take_turn(input_);
  if (state_ != State::kClosed && client_.mailbox->hung_up()) close();
}

void Connection::take_turn(Buffer& input) {
  loop_.lend(client_.output);
  client_.collect_mail();
  if (client_.suspension == nullptr) timer_.reset();
  needs_input_ = loop_.batch().run(client_, input);
  if (input_.empty()) input_ = {};
  if (client_.timeout != 0) time_suspension();
  if (replies_are_safe()) return send();
  state_ = State::kLog;
  loop_.park(shared_from_this());
}

bool Connection::unpark() {
  if (state_ != State::kLog) return true;
  if (!replies_are_safe()) return false;
  send();
  return true;
}

bool Connection::replies_are_safe() {
  const Log& log = loop_.node().log;
  if (client_.log_offset > log.committed()) {
    if (!log.failed()) return false;
    client_.disown_writes(log.failure());
  }
  client_.log_offset = 0;
  client_.write_replies.clear();
  return true;
}

void Connection::send() {
  Buffer& output = client_.output;
  if (!output.empty()) {
    error_code error;
    const size_t count = socket_.write_some(asio::buffer(output.view()), error);
    if (error && error != asio::error::would_block) return close();
    output.consume(count);
    loop_.executor().stats().bytes_out.add(static_cast<int64_t>(count));
    last_active_ = loop_.coarse_now();
  }
  if (output.empty()) {
    loop_.take_back(output);
    return await_next();
  }
  state_ = State::kRoomToWrite;
  socket_.async_wait(Socket::wait_write, [self = shared_from_this()](error_code) {
    if (self->state_ != State::kClosed) self->send();
  });
  await_input();
}

void Connection::await_next() {
  state_ = State::kReady;
  const bool suspended = client_.suspension != nullptr;
  if (client_.closing) return close();
  if (client_.mailbox->has_mail() || (!needs_input_ && !suspended)) {
    state_ = State::kTurn;
    return asio::post(loop_.context(), [self = shared_from_this()] {
      if (self->state_ != State::kClosed) self->take_turn(self->input_);
    });
  }
  // If the wait has been claimed, its answer is on its way, and may hold a popped element.
  if (input_ended_ && (!suspended || client_.suspension->abandon())) return close();
  await_input();
}

void Connection::time_suspension() {
  constexpr Time kCentury = Time{100} * 365 * 24 * 3600 * 1000;  // More would overflow the timer.
  const std::chrono::milliseconds timeout(std::min(std::exchange(client_.timeout, 0), kCentury));
  timer_ = std::make_unique<asio::steady_timer>(loop_.context(), timeout);
  timer_->async_wait([self = shared_from_this(), timed = client_.suspension](error_code error) {
    if (!error && self->client_.suspension == timed) self->client_.time_out();
  });
}

void Connection::close_if_idle_since(Time moment) {
  if (last_active_ < moment && client_.suspension == nullptr && !client_.subscribed) close();
}

void Connection::close() {
  if (std::exchange(state_, State::kClosed) == State::kClosed) return;
  if (client_.suspension != nullptr) client_.suspension->abandon();
  client_.unsubscribe_all();
  timer_.reset();
  loop_.forget(*this);
  error_code ignored;
  std::ignore = socket_.close(ignored);
}

}  // namespace roarkv
