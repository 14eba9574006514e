#pragma once

#include <functional>
#include <initializer_list>
#include <memory>
#include <string>

#include "core/base/result.h"
#include "core/types/value.h"
#include "protocol/buffer.h"

struct ssl_ctx_st;

namespace roarkv {

struct Endpoint;
struct Settings;

// A RESP client, for a thread that can wait for another server. Every wait fails soon after
// `wanted` turns false.
class PeerClient {
 public:
  explicit PeerClient(Time timeout, std::function<bool()> wanted = [] { return true; });
  ~PeerClient();

  // By the settings tls-replication, masteruser and masterauth.
  Status connect(const Endpoint& server, const Settings& settings);
  Status connect_to_file(const std::string& unix_socket, const Settings& settings);

  // These do not log in. `tls` may be null, and `tls_name` is the name to ask the server for.
  Status open(const Endpoint& server, ssl_ctx_st* tls, const std::string& tls_name, int keepalive);
  Status open_file(const std::string& unix_socket);

  // Makes the end of this object or process reset the connection, which stops a long command.
  void reset_on_close();

  void queue(std::initializer_list<std::string_view> command);
  Status flush();
  Status send(std::initializer_list<std::string_view> command) { return queue(command), flush(); }

  // The text of a reply that is no aggregate. An error reply is a failure with its code.
  Result<std::string> read_reply();
  Result<std::string> ask(std::initializer_list<std::string_view> command);

  // Adds what has come to the input, waiting for at most `milliseconds`. False if nothing has.
  Result<bool> poll(Time milliseconds);

  // These wait up to the timeout. An empty line only shows that a primary is alive.
  Status receive();
  Result<std::string> read_line();

  Time exchange_timeout(Time timeout) { return std::exchange(timeout_, timeout); }

  Buffer input;
  Buffer output;

 private:
  struct Socket;

  Status log_in(const Settings& settings);
  Status broken(std::string_view how) const;
  Result<bool> await(short event, Time milliseconds);
  Status expect(short event);

  Time timeout_;
  std::function<bool()> wanted_;
  std::unique_ptr<Socket> socket_;
};

}  // namespace roarkv
