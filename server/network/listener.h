#pragma once

#include <span>
#include <string>

#include <boost/asio/basic_socket_acceptor.hpp>

#include "server/network/event_loop.h"

namespace roarkv {

// Accepts clients at one address, on the first loop, and hands each to the least busy loop.
class Listener {
 public:
  using Endpoint = boost::asio::generic::stream_protocol::endpoint;

  enum class Transport : bool { kPlain, kTls };

  Listener(std::span<const std::unique_ptr<EventLoop>> loops, Transport transport);
  ~Listener();

  boost::system::error_code listen(const Endpoint& endpoint);
  uint16_t port() const;

  // The socket's file, to be removed with the listener.
  void own_file(std::string path) { file_ = std::move(path); }

 private:
  void accept();
  void admit(Socket socket, EventLoop& loop);

  std::span<const std::unique_ptr<EventLoop>> loops_;
  const Transport transport_;
  boost::asio::basic_socket_acceptor<boost::asio::generic::stream_protocol> acceptor_;
  boost::asio::steady_timer retry_;
  Endpoint peer_;
  std::string file_;
};

}  // namespace roarkv
