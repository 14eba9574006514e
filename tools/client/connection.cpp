#include "tools/client/connection.h"

#include <algorithm>
#include <chrono>
#include <thread>

#include "core/base/text.h"
#include "protocol/reply.h"
#include "server/config/settings.h"
#include "server/peer/peer_client.h"

namespace roarkv::client {
namespace {

using namespace std::chrono_literals;

constexpr Time kConnectTimeout = 10'000;
constexpr int kKeepaliveSeconds = 15;
constexpr auto kClusterPatience = 30s;
constexpr auto kRetryPause = 50ms;

Buffer encode(const Command& command) {
  Buffer request;
  Reply(request, Protocol::kResp2).bulks(command);
  return request;
}

void move_text(ParsedReply& reply, const char* from, const char* to) {
  if (!reply.text.empty()) reply.text = {to + (reply.text.data() - from), reply.text.size()};
  for (ParsedReply& element : reply.elements) move_text(element, from, to);
}

Result<Response> read_response(PeerClient& peer) {
  for (;;) {
    const std::string_view input = peer.input.view();
    std::string_view rest = input;
    if (std::optional<ParsedReply> reply = parse_reply(rest)) {
      const size_t size = input.size() - rest.size();
      Response response{std::move(*reply), std::make_unique_for_overwrite<char[]>(size)};
      input.copy(response.bytes.get(), size);
      move_text(response, input.data(), response.bytes.get());
      peer.input.consume(size);
      return response;
    }
    TRY(peer.receive());
  }
}

Result<Response> exchange(PeerClient& peer, std::string_view request) {
  peer.output.append(request);
  TRY(peer.flush());
  return read_response(peer);
}

std::string_view error_code(const ParsedReply& reply) {
  return reply.kind == ParsedReply::kError ? reply.text.substr(0, reply.text.find(' ')) : "";
}

Result<Response> unless_error(Response response) {
  if (response.kind == ParsedReply::kError) return Error{response.text, error_code(response)};
  return response;
}

// The command has not run, and may if it is sent again.
bool asks_to_resend(const ParsedReply& reply) {
  const std::string_view code = error_code(reply);
  return code == "MOVED" || code == "ASK" || code == "TRYAGAIN" || code == "CLUSTERDOWN";
}

// A node that names no host is on the same one.
ServerOptions at_node(ServerOptions server, std::string_view host, std::string_view port) {
  if (!host.empty()) server.host = host;
  server.port = parse_decimal<uint16_t>(port).value_or(0);
  server.socket.clear();
  return server;
}

// From such as "MOVED 3999 10.0.0.7:6379".
ServerOptions target_of(const ParsedReply& redirect, const ServerOptions& server) {
  const std::string_view address = redirect.text.substr(redirect.text.rfind(' ') + 1);
  const size_t colon = address.rfind(':');
  return at_node(server, address.substr(0, colon), address.substr(colon + 1));
}

Status connect(PeerClient& peer, const ServerOptions& server) {
  if (!server.socket.empty()) return peer.open_file(server.socket);
  const std::string& name = server.tls_name.empty() ? server.host : server.tls_name;
  std::shared_ptr<ssl_ctx_st> tls;
  if (server.uses_tls) tls = TRY(make_client_tls_context(server.tls, name));
  return peer.open({server.host, server.port}, tls.get(), name, kKeepaliveSeconds);
}

Status log_in(PeerClient& peer, const ServerOptions& server) {
  Command hello{"HELLO", "3"};
  if (!server.password.empty() || !server.user.empty())
    hello.insert(hello.end(),
                 {"AUTH", server.user.empty() ? "default" : server.user, server.password});
  Response greeting = TRY(exchange(peer, encode(hello).view()));
  if (error_code(greeting) == "NOAUTH")
    return Error{"it needs a password, in REDISCLI_AUTH or after -a"};
  TRY(unless_error(std::move(greeting)));
  if (server.database == 0) return {};
  return peer.ask({"SELECT", IntegerText(server.database)}).status();
}

}  // namespace

const ParsedReply* find_in_map(const ParsedReply& map, std::string_view key) {
  for (size_t i = 0; i + 1 < map.elements.size(); i += 2) {
    if (map.elements[i].text == key) return &map.elements[i + 1];
  }
  return nullptr;
}

Connection::Connection(ServerOptions server, std::function<bool()> wanted)
    : first_(std::move(server)), current_(first_), wanted_(std::move(wanted)) {}
Connection::~Connection() = default;

Result<Response> Connection::ask(const Command& command) {
  TRY(send(command));
  return receive();
}

Status Connection::send(const Command& command) { return send(encode(command)); }

Status Connection::send(Buffer request) {
  if (const Status written = write(request.view()); !written.ok()) return disconnect(written);
  exchanges_.push_back({std::move(request)});
  return {};
}

Result<Response> Connection::receive() {
  if (exchanges_.empty()) return Error{"no command awaits a reply", kDisconnected};
  Result<Response> response = take_oldest();
  if (!response.ok()) return disconnect(response.status());
  return unless_error(std::move(*response));
}

Result<std::vector<ServerOptions>> Connection::primaries() {
  const Response hello = TRY(ask({"HELLO", "3"}));
  const ParsedReply* mode = find_in_map(hello, "mode");
  if (mode == nullptr || mode->text != "cluster") return std::vector{current_};

  std::vector<ServerOptions> found;
  const Response ranges = TRY(ask({"CLUSTER", "SLOTS"}));
  for (const ParsedReply& range : ranges.elements) {
    const std::vector<ParsedReply>& primary = range.elements.at(2).elements;
    ServerOptions node = at_node(current_, primary.at(0).text, primary.at(1).text);
    if (std::ranges::count(found, node.address(), &ServerOptions::address) == 0)
      found.push_back(std::move(node));
  }
  return found;
}

Result<std::unique_ptr<PeerClient>> Connection::open(const ServerOptions& server) const {
  auto peer = std::make_unique<PeerClient>(kConnectTimeout, wanted_);
  Status status = connect(*peer, server);
  if (status.ok()) status = log_in(*peer, server);
  if (!status.ok())
    return fail_as(kDisconnected, "cannot connect to {}: {}", server.address(), status.message());
  peer->reset_on_close();
  peer->exchange_timeout(std::numeric_limits<Time>::max());
  return peer;
}

Status Connection::write(std::string_view request) {
  if (peer_ == nullptr) peer_ = TRY(open(current_));
  peer_->output.append(request);
  return peer_->flush();
}

Result<Response> Connection::take_oldest() {
  Exchange oldest = std::move(exchanges_.front());
  exchanges_.pop_front();
  if (!oldest.response) oldest.response = TRY(read_response(*peer_));
  if (!asks_to_resend(*oldest.response)) return std::move(*oldest.response);

  // The later replies come first, so that the socket is free for the second try.
  for (Exchange& later : exchanges_) {
    if (!later.response) later.response = TRY(read_response(*peer_));
  }
  return follow(oldest.request.view(), std::move(*oldest.response));
}

Result<Response> Connection::follow(std::string_view request, Response response) {
  const auto deadline = std::chrono::steady_clock::now() + kClusterPatience;
  for (int tries = 0; asks_to_resend(response) && std::chrono::steady_clock::now() < deadline;
       ++tries) {
    if (tries > 0) std::this_thread::sleep_for(kRetryPause);
    if (error_code(response) == "ASK") {
      const std::unique_ptr<PeerClient> importer = TRY(open(target_of(response, current_)));
      TRY(importer->ask({"ASKING"}));
      response = TRY(exchange(*importer, request));
      continue;
    }
    if (error_code(response) == "MOVED") {
      if (ServerOptions owner = target_of(response, current_);
          owner.address() != current_.address()) {
        current_ = std::move(owner);
        peer_.reset();
      }
    }
    TRY(write(request));
    response = TRY(read_response(*peer_));
  }
  return response;
}

Status Connection::disconnect(const Status& cause) {
  const std::string address = std::exchange(current_, first_).address();
  peer_.reset();
  exchanges_.clear();
  if (cause.code() == kDisconnected) return cause.copy();
  return fail_as(kDisconnected, "lost {}: {}", address, cause.message());
}

}  // namespace roarkv::client
