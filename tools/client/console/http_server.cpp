#include "tools/client/console/http_server.h"

#include <poll.h>

#include <chrono>
#include <semaphore>
#include <thread>

#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http/read.hpp>
#include <boost/beast/http/string_body.hpp>
#include <boost/beast/http/write.hpp>

namespace roarkv::client {
namespace {

namespace asio = boost::asio;
namespace http = boost::beast::http;
using asio::ip::tcp;
using boost::system::error_code;
using std::chrono::steady_clock;

constexpr int kMaxConnections = 256;
constexpr size_t kMaxBody = 1 << 20;
constexpr std::chrono::seconds kTimeToAsk{10};

bool becomes_ready(tcp::socket& socket, short event, steady_clock::time_point deadline) {
  const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline - steady_clock::now());
  pollfd awaited{socket.native_handle(), event, 0};
  return poll(&awaited, 1, static_cast<int>(std::max<int64_t>(left.count(), 0))) > 0;
}

// Asio's blocking reads have no timeout, and a silent peer must not keep its thread.
error_code read_request(tcp::socket& socket, http::request_parser<http::string_body>& parser) {
  const steady_clock::time_point deadline = steady_clock::now() + kTimeToAsk;
  boost::beast::flat_buffer buffer;
  socket.non_blocking(true);
  error_code error;
  do {
    http::read(socket, buffer, parser, error);
  } while (error == asio::error::would_block && becomes_ready(socket, POLLIN, deadline));
  socket.non_blocking(false);
  return error;
}

void serve_request(tcp::socket& socket, const HttpService& service) {
  http::request_parser<http::string_body> parser;
  parser.body_limit(kMaxBody);
  const error_code error = read_request(socket, parser);
  if (error == asio::error::would_block || error == http::error::end_of_stream) return;

  const http::request<http::string_body>& request = parser.get();
  HttpResponse answer =
      error ? HttpResponse{400, "text/plain", error.message()}
            : service.answer({.method = request.method_string(),
                              .path = request.target(),
                              .host = request[http::field::host],
                              .origin = request[http::field::origin],
                              .authorization = request[http::field::authorization],
                              .body = request.body(),
                              .is_awaited = [&] { return !becomes_ready(socket, POLLRDHUP, {}); }});

  http::response<http::string_body> response;
  response.result(answer.status);
  response.keep_alive(false);
  response.set(http::field::content_type, answer.content_type);
  for (const auto& [name, value] : service.headers) response.set(name, value);
  response.body() = std::move(answer.body);
  response.prepare_payload();
  http::write(socket, response);
}

}  // namespace

Status serve_http(uint16_t port, const HttpService& service) {
  asio::io_context context;
  tcp::acceptor acceptor(context, tcp::v4());
  acceptor.set_option(tcp::acceptor::reuse_address(true));
  error_code error;
  if (acceptor.bind({asio::ip::address_v4::loopback(), port}, error) ||
      acceptor.listen(tcp::acceptor::max_listen_connections, error))
    return fail("cannot listen on port {}: {}. Choose another with --listen", port,
                error.message());
  TRY(service.on_listening(acceptor.local_endpoint().port()));

  std::counting_semaphore<kMaxConnections> room(kMaxConnections);
  for (;;) {
    tcp::socket socket = acceptor.accept(error);
    if (error) {
      std::this_thread::sleep_for(std::chrono::milliseconds(100));  // Out of descriptors, perhaps.
      continue;
    }
    room.acquire();
    std::thread([&service, &room, socket = std::move(socket)]() mutable {
      try {
        serve_request(socket, service);
      } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the browser has gone.
      }
      room.release();
    }).detach();
  }
}

}  // namespace roarkv::client
