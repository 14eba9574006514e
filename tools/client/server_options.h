#pragma once

#include <cstdint>
#include <string>

#include "core/base/result.h"
#include "server/peer/tls.h"

namespace roarkv::client {

// Where the server is, and how to log in.
struct ServerOptions {
  // Takes what a URL such as rediss://user:password@host:port/database says, and leaves the rest.
  Status apply_url(const std::string& url);

  // For messages: host:port, or the socket.
  std::string address() const;

  std::string host = "127.0.0.1";
  uint16_t port = 6379;
  std::string socket;  // If it is given, the host, the port and TLS are not used.
  std::string user;
  std::string password;
  uint32_t database = 0;
  bool uses_tls = false;
  ClientTls tls;
  std::string tls_name;  // The host, if it is empty.
};

}  // namespace roarkv::client
