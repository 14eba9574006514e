#include "server/network/connection.h"

#include <boost/asio/post.hpp>

#include "core/base/messages.h"
#include "server/network/event_loop.h"
#include "server/services/services.h"

namespace roarkv {

namespace asio = boost::asio;
using boost::system::error_code;

namespace {

std::string describe(const Socket::endpoint_type& endpoint, const std::string& socket_file) {
  if (endpoint.protocol().family() == AF_UNIX) return socket_file + ":0";
  const asio::ip::tcp::endpoint tcp = to_tcp(endpoint);
  return tcp.address().is_v6() ? fmt::format("[{}]:{}", tcp.address().to_string(), tcp.port())
                               : fmt::format("{}:{}", tcp.address().to_string(), tcp.port());
}

}  // namespace

Connection::Connection(EventLoop& loop, Socket socket, ssl_ctx_st* tls)
    : loop_(loop),
      transport_(std::move(socket), tls, TlsSession::Side::kServer),
      last_active_(loop.coarse_now()) {
  const std::string& socket_file = loop.executor().settings().unixsocket;
  error_code ignored;
  client_.profile.address = describe(transport_.socket().remote_endpoint(ignored), socket_file);
  client_.profile.local_address =
      describe(transport_.socket().local_endpoint(ignored), socket_file);
  client_.profile.descriptor = transport_.socket().native_handle();
  client_.join(loop.server().clients, loop.server().users, loop.server().clock.now());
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
  reader_.async_wait([self = shared_from_this()](error_code) {
    self->awaiting_input_ = false;
    // A runaway script's own request must stay where it is in the input.
    if (self->state_ != State::kClosed && self->state_ != State::kRunning) self->read();
  });
}

void Connection::read() {
  constexpr size_t kSmallestRead = 64 << 10;
  constexpr size_t kLargestRead = 1 << 20;
  const bool shared = input_.empty();
  Buffer& input = shared ? loop_.shared_input() : input_;
  const size_t wanted = std::clamp(input.size(), kSmallestRead, kLargestRead);
  char* to = input.prepare(wanted);
  const auto [outcome, count] = reader_.read({to, wanted});
  if (outcome == Transfer::kFailed) return close();
  if (outcome == Transfer::kNeedsInput) return await_input();
  if (outcome == Transfer::kNeedsRoom) {
    return transport_.socket().async_wait(
        Socket::wait_write, [self = shared_from_this()](error_code) {
          if (self->state_ != State::kClosed && self->state_ != State::kRunning) self->read();
        });
  }
  input_ended_ = outcome == Transfer::kEnded;
  input.commit(to + count);
  loop_.executor().stats().bytes_in.add(static_cast<int64_t>(count));
  loop_.executor().stats().reads.add();
  last_active_ = loop_.coarse_now();

  const size_t waiting = input.size() + (client_.multi ? client_.multi->bytes : 0);
  if (std::cmp_greater(waiting, loop_.executor().settings().client_query_buffer_limit) &&
      !client_.brings_slots()) {
    message::warn("Closing client {}, which has passed client-query-buffer-limit", id());
    loop_.executor().stats().input_limit_disconnections.add();
    close();
  } else if (state_ == State::kReady) {
    take_turn(input);
  } else {
    needs_input_ = false;
    // Some clients write a whole pipeline before they read any of it.
    if (state_ == State::kRoomToWrite) await_input();
    client_.publish(last_active_, input.size());
  }
  if (shared && !input.empty()) {
    input_.append(input.view());
    input.clear();
  }
}

void Connection::on_mail() {
  if (state_ == State::kReady) return take_turn(input_);
  if (state_ != State::kRunning && client_.mailbox->hung_up()) close();
}

void Connection::take_turn(Buffer& input) {
  loop_.lend(client_.output);
  barrier_.begin_turn(loop_.server().journal);
  client_.collect_mail();
  if (client_.suspension == nullptr) timer_.reset();
  state_ = State::kRunning;
  needs_input_ = loop_.batch().run(client_, input);
  // A client that caches must hear of its own changes with their replies.
  if (client_.caching != nullptr && client_.suspension == nullptr) client_.collect_mail();
  client_.publish(loop_.coarse_now(), input.size());
  if (input_.empty()) input_ = {};
  if (client_.timeout != 0) time_suspension();
  const size_t hard_limit = output_limit().hard != 0 ? output_limit().hard : SIZE_MAX;
  client_.mailbox->limit_pushes(hard_limit);
  // A replica's output is only the next piece of its copy or of the feed, which bounds its lag.
  if (client_.output.size() > hard_limit && !client_.is_replica() && !client_.carries_data())
    return close_for_output();
  barrier_.end_turn(loop_.server().journal, client_);
  if (replies_are_safe()) return send();
  state_ = State::kBarrier;
  loop_.park(shared_from_this());
}

bool Connection::unpark() {
  if (state_ != State::kBarrier) return true;
  if (!replies_are_safe()) return false;
  send();
  return true;
}

bool Connection::replies_are_safe() {
  const auto holds_lease = [&] {
    Router* router = loop_.executor().router();
    return router == nullptr || (router->refresh(), router->holds_lease());
  };
  const Services& server = loop_.server();
  return barrier_.may_send(client_, server.journal, server.saver, holds_lease, loop_.coarse_now());
}

void Connection::send() {
  Buffer& output = client_.output;
  const size_t size = output.size();
  if (size != 0) {
    const auto [outcome, count] = transport_.write(output.view());
    if (outcome == Transfer::kFailed || outcome == Transfer::kEnded) return close();
    output.consume(count);
    if (count != 0) reader_.note_sent();
    loop_.executor().stats().bytes_out.add(static_cast<int64_t>(count));
    loop_.executor().stats().writes.add();
    last_active_ = loop_.coarse_now();
    const std::lock_guard lock(client_.profile.lock);
    client_.profile.output_bytes = static_cast<int64_t>(output.size());
  }
  if (output.empty()) {
    loop_.take_back(output);
    client_.reply_reservation.reset();
    return is_busy_replica(size) ? rest() : await_next();
  }
  state_ = State::kRoomToWrite;
  transport_.socket().async_wait(Socket::wait_write, [self = shared_from_this()](error_code) {
    if (self->state_ != State::kClosed) self->send();
  });
  await_input();
}

bool Connection::is_busy_replica(size_t sent) {
  constexpr size_t kBusy = 1 << 10;
  return client_.is_replica() && sent >= kBusy && needs_input_ &&
         loop_.executor().settings().sync_replicas == 0U;
}

// So a replica gets a packet each millisecond, and not one for each client's turn.
void Connection::rest() {
  state_ = State::kTurn;
  timer_ = std::make_unique<asio::steady_timer>(loop_.context(), std::chrono::milliseconds(1));
  timer_->async_wait([self = shared_from_this()](error_code) {
    if (self->state_ != State::kClosed) self->await_next();
  });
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
  if (!input_ended_) return await_input();
  // A client that has stopped sending may still be reading, so the server finishes its own work.
  // But it may also have gone, and then an element that is popped for it would be lost. If such
  // a wait has been claimed already, its answer is on its way.
  if (!suspended || (client_.suspension->needs_live_client && client_.suspension->abandon()))
    return close();
  await_reset();
}

void Connection::await_reset() {
  if (std::exchange(awaiting_reset_, true)) return;
  transport_.socket().async_wait(Socket::wait_error, [self = shared_from_this()](error_code) {
    if (self->state_ == State::kReady && self->transport_.was_reset()) self->close();
  });
}

void Connection::time_suspension() {
  constexpr Time kCentury = Time{100} * 365 * 24 * 3600 * 1000;  // More would overflow the timer.
  const std::chrono::milliseconds timeout(std::min(std::exchange(client_.timeout, 0), kCentury));
  timer_ = std::make_unique<asio::steady_timer>(loop_.context(), timeout);
  timer_->async_wait([self = shared_from_this(), timed = client_.suspension](error_code error) {
    if (!error && self->client_.suspension == timed) self->client_.time_out();
  });
}

const OutputLimit& Connection::output_limit() {
  const auto& limits = loop_.executor().settings().client_output_buffer_limit;
  if (client_.is_replica()) return limits[OutputLimit::kReplica];
  return limits[client_.gets_pushes() ? OutputLimit::kPubSub : OutputLimit::kNormal];
}

void Connection::enforce_limits() {
  if (state_ == State::kRunning || state_ == State::kClosed || client_.carries_data()) return;
  const Time now = loop_.coarse_now();
  const Time idle_limit = loop_.executor().settings().timeout * 1000;
  const bool waits = client_.suspension != nullptr || client_.subscribed || client_.monitoring ||
                     client_.is_replica();
  if (idle_limit != 0 && now - last_active_ > idle_limit && !waits) return close();

  const OutputLimit& limit = output_limit();
  const bool over =
      limit.soft != 0 && std::cmp_greater(client_.output.size() + client_.mailbox->push_bytes() +
                                              (client_.peer != nullptr ? client_.peer->lag() : 0),
                                          limit.soft);
  over_soft_limit_since_ = over ? std::min(over_soft_limit_since_, now) : kNever;
  if (over && now - over_soft_limit_since_ >= limit.seconds * 1000) close_for_output();
}

void Connection::close_for_output() {
  client_.mailbox->overflow();
  close();
}

void Connection::close() {
  if (std::exchange(state_, State::kClosed) == State::kClosed) return;
  if (client_.mailbox->overflowed()) {
    message::warn("Closing client {}, which has passed client-output-buffer-limit", id());
    loop_.executor().stats().output_limit_disconnections.add();
  }
  client_.leave();
  timer_.reset();
  loop_.forget(*this);
  transport_.close();
}

}  // namespace roarkv
