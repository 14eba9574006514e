#pragma once

#include <memory>

#include <boost/asio/generic/stream_protocol.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/steady_timer.hpp>

#include "server/dispatch/client.h"

namespace roarkv {

class EventLoop;

// Naming the executor spares every operation a type-erased one.
using Socket = boost::asio::basic_stream_socket<boost::asio::generic::stream_protocol,
                                                boost::asio::io_context::executor_type>;

// Moves one client's bytes, on its loop's thread. Commands run only while the output is empty, so
// a client that does not read holds one turn's replies at most. An idle one holds no buffers.
class Connection : public std::enable_shared_from_this<Connection> {
 public:
  Connection(EventLoop& loop, Socket socket, uint64_t id);

  uint64_t id() const { return client_.id; }

  void start();

  // Sends the replies that were waiting for the log. False if they still are.
  bool unpark();

  void close_if_idle_since(Time moment);

 private:
  // What the connection waits for, before it can run more commands.
  enum class State : uint8_t { kReady, kTurn, kLog, kRoomToWrite, kClosed };

  void await_input();
  void read();
  void on_mail();

  void take_turn(Buffer& input);
  bool replies_are_safe();
  void send();
  void await_next();
  void time_suspension();
  void close();

  EventLoop& loop_;
  Socket socket_;
  State state_ = State::kReady;
  bool awaiting_input_ = false;
  bool needs_input_ = true;  // No whole request is left.
  bool input_ended_ = false;
  Time last_active_;
  Buffer input_;
  std::unique_ptr<boost::asio::steady_timer> timer_;
  Client client_;
};

}  // namespace roarkv
