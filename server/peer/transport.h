#pragma once

#include <optional>

#include <boost/asio/generic/stream_protocol.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>

#include "server/peer/tls.h"

namespace roarkv {

// Naming the executor spares every operation a type-erased one.
using Socket = boost::asio::basic_stream_socket<boost::asio::generic::stream_protocol,
                                                boost::asio::io_context::executor_type>;

boost::asio::ip::tcp::endpoint to_tcp(const Socket::endpoint_type& generic);

// Turns off Nagle's delay, and probes a peer after `keepalive` silent seconds, unless that is 0.
void tune(Socket& socket, int keepalive);

// A non-blocking socket, with or without TLS.
class Transport {
 public:
  Transport(Socket socket, ssl_ctx_st* tls, TlsSession::Side side);

  Socket& socket() { return socket_; }
  std::optional<TlsSession>& tls() { return tls_; }

  Transfer read(std::span<char> room);
  Transfer write(std::string_view bytes);
  bool was_reset();
  void close();

 private:
  Socket socket_;
  std::optional<TlsSession> tls_;
};

}  // namespace roarkv
