#include "server/peer/peer_client.h"

#include <poll.h>

#include <boost/asio/connect.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/local/stream_protocol.hpp>

#include "protocol/reply.h"
#include "protocol/reply_parser.h"
#include "server/config/settings.h"
#include "server/peer/transport.h"

namespace roarkv {
namespace {

namespace asio = boost::asio;
using asio::ip::tcp;
using boost::system::error_code;

constexpr Time kPollInterval = 50;  // How often a wait asks whether it is still wanted.
constexpr Error kTimedOut{"it has timed out"};
constexpr Error kNotResp{"it does not speak Redis's protocol"};
constexpr Error kUnwanted{"it is no longer wanted"};

}  // namespace

struct PeerClient::Socket {
  asio::io_context context{1};
  std::optional<Transport> transport;
};

PeerClient::PeerClient(Time timeout, std::function<bool()> wanted)
    : timeout_(timeout), wanted_(std::move(wanted)), socket_(std::make_unique<Socket>()) {}
PeerClient::~PeerClient() = default;

Status PeerClient::connect(const Endpoint& server, const Settings& settings) {
  const std::shared_ptr<ssl_ctx_st> tls = TRY(make_link_tls_context(settings));
  TRY(open(server, tls.get(), "", static_cast<int>(settings.tcp_keepalive)));
  return log_in(settings);
}

Status PeerClient::connect_to_file(const std::string& unix_socket, const Settings& settings) {
  TRY(open_file(unix_socket));
  return log_in(settings);
}

Status PeerClient::open(const Endpoint& server, ssl_ctx_st* tls, const std::string& tls_name,
                        int keepalive) {
  asio::io_context& context = socket_->context;
  error_code error;
  const auto found =
      tcp::resolver(context).resolve(server.host, std::to_string(server.port), error);
  if (error) return Error{error.message()};
  tcp::socket socket(context);
  asio::async_connect(socket, found,
                      [&](error_code outcome, const tcp::endpoint&) { error = outcome; });
  for (Time waited = 0;
       context.run_for(std::chrono::milliseconds(kPollInterval)), !context.stopped();
       waited += kPollInterval) {
    if (!wanted_() || waited > timeout_) return kTimedOut;
  }
  if (error) return Error{error.message()};
  const tcp protocol = socket.local_endpoint(error).protocol();
  roarkv::Socket generic(context.get_executor(), protocol, socket.release());
  tune(generic, keepalive);
  if (generic.non_blocking(true, error)) return Error{error.message()};
  socket_->transport.emplace(std::move(generic), tls, TlsSession::Side::kClient);
  if (tls != nullptr && !tls_name.empty()) socket_->transport->tls()->ask_for(tls_name);
  return {};
}

Status PeerClient::open_file(const std::string& unix_socket) {
  if (unix_socket.size() >= sizeof(sockaddr_un::sun_path)) return Error{"the path is too long"};
  roarkv::Socket socket(socket_->context.get_executor());
  error_code error;
  if (socket.connect(asio::local::stream_protocol::endpoint(unix_socket), error) ||
      socket.non_blocking(true, error))
    return Error{error.message()};
  socket_->transport.emplace(std::move(socket), nullptr, TlsSession::Side::kClient);
  return {};
}

Status PeerClient::log_in(const Settings& settings) {
  if (settings.masterauth.empty()) return {};
  return (settings.masteruser.empty() ? ask({"AUTH", settings.masterauth})
                                      : ask({"AUTH", settings.masteruser, settings.masterauth}))
      .status();
}

void PeerClient::reset_on_close() {
  const linger at_once{.l_onoff = 1, .l_linger = 0};
  setsockopt(socket_->transport->socket().native_handle(), SOL_SOCKET, SO_LINGER, &at_once,
             sizeof at_once);
}

void PeerClient::queue(std::initializer_list<std::string_view> command) {
  Reply(output, Protocol::kResp2).bulks(command);
}

Status PeerClient::flush() {
  for (;;) {
    const auto [outcome, count] = socket_->transport->write(output.view());
    if (outcome == Transfer::kFailed || outcome == Transfer::kEnded)
      return broken("the connection has failed");
    output.consume(count);
    if (output.empty()) return {};
    TRY(expect(outcome == Transfer::kNeedsInput ? POLLIN : POLLOUT));
  }
}

Result<std::string> PeerClient::read_reply() {
  constexpr size_t kLongestReply = 1 << 20;
  while (input.size() < kLongestReply) {
    std::string_view rest = input.view();
    const std::optional<ParsedReply> reply = parse_reply(rest);
    if (!reply) {
      TRY(receive());
      continue;
    }
    std::string text(reply->text);
    input.consume(input.size() - rest.size());
    if (reply->kind != ParsedReply::kError) return text;
    return Error{text, std::string_view(text).substr(0, text.find(' '))};
  }
  return kNotResp;
}

Result<std::string> PeerClient::ask(std::initializer_list<std::string_view> command) {
  TRY(send(command));
  return read_reply();
}

Result<bool> PeerClient::poll(Time milliseconds) {
  constexpr size_t kRoom = 64 << 10;
  // Wait for an incomplete reply to double in size, so that parsing it again stays linear overall.
  const size_t before = input.size();
  const size_t enough = before + std::max(before, 4 * kRoom);
  while (wanted_() && input.size() < enough) {
    char* to = input.prepare(kRoom);
    const auto [outcome, count] = socket_->transport->read({to, kRoom});
    input.commit(to + count);
    if (outcome == Transfer::kDone) continue;
    if (input.size() != before) return true;
    if (outcome == Transfer::kFailed || outcome == Transfer::kEnded)
      return broken("the connection was closed");
    if (!TRY(await(outcome == Transfer::kNeedsRoom ? POLLOUT : POLLIN,
                   std::exchange(milliseconds, 0))))
      return false;
  }
  if (!wanted_()) return kUnwanted;
  return true;
}

Status PeerClient::receive() {
  for (;;) {
    if (TRY(poll(0))) return {};
    TRY(expect(POLLIN));
  }
}

Result<std::string> PeerClient::read_line() {
  constexpr size_t kLongestLine = 4 << 10;
  for (;;) {
    input.consume(std::min(input.view().find_first_not_of('\n'), input.size()));
    if (const size_t end = input.view().substr(0, kLongestLine).find("\r\n");
        end != std::string_view::npos) {
      std::string line(input.view().substr(0, end));
      input.consume(end + 2);
      return line;
    }
    if (input.size() > kLongestLine) return kNotResp;
    TRY(receive());
  }
}

Status PeerClient::broken(std::string_view how) const {
  const std::optional<TlsSession>& tls = socket_->transport->tls();
  return tls && tls->fault() != nullptr ? fail("{}: {}", how, tls->fault()) : Error{how};
}

Result<bool> PeerClient::await(short event, Time milliseconds) {
  pollfd awaited{socket_->transport->socket().native_handle(), event, 0};
  for (; milliseconds > 0; milliseconds -= kPollInterval) {
    if (!wanted_()) return kUnwanted;
    if (::poll(&awaited, 1, static_cast<int>(std::min(milliseconds, kPollInterval))) > 0)
      return true;
  }
  return false;
}

Status PeerClient::expect(short event) {
  return TRY(await(event, timeout_)) ? Status() : kTimedOut;
}

}  // namespace roarkv
