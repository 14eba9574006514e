#pragma once

#include <memory>

#include <boost/asio/steady_timer.hpp>

#include "server/clients/client.h"
#include "server/durability/reply_barrier.h"
#include "server/network/socket_reader.h"

namespace roarkv {

class EventLoop;
struct OutputLimit;

// Moves one client's bytes, on its loop's thread. Commands run only while the output is empty, so
// a client that does not read holds one turn's replies at most. An idle one holds no buffers.
class Connection : public std::enable_shared_from_this<Connection> {
 public:
  Connection(EventLoop& loop, Socket socket, ssl_ctx_st* tls);

  uint64_t id() const { return client_.profile.id; }

  void start();

  // Sends the replies that were waiting for the log or for replicas. False if they still are.
  bool unpark();

  // Closes it if it has been idle, or behind with its output, for too long.
  void enforce_limits();

 private:
  // What the connection waits for, before it can run more commands.
  enum class State : uint8_t { kReady, kTurn, kRunning, kBarrier, kRoomToWrite, kClosed };

  void await_input();
  void read();
  void on_mail();

  void take_turn(Buffer& input);
  bool replies_are_safe();
  const OutputLimit& output_limit();
  void close_for_output();
  void send();
  bool is_busy_replica(size_t sent);
  void rest();
  void await_next();
  void await_reset();
  void time_suspension();
  void close();

  EventLoop& loop_;
  Transport transport_;
  SocketReader reader_{transport_};
  State state_ = State::kReady;
  bool awaiting_input_ = false;
  bool awaiting_reset_ = false;
  bool needs_input_ = true;  // No whole request is left.
  bool input_ended_ = false;
  Time last_active_;
  Time over_soft_limit_since_ = kNever;
  Buffer input_;
  std::unique_ptr<boost::asio::steady_timer> timer_;
  ReplyBarrier barrier_;
  Client client_;
};

}  // namespace roarkv
