#pragma once

#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "core/base/result.h"

struct ssl_ctx_st;
struct ssl_st;

namespace roarkv {

struct Settings;

// Reads the certificates that the `tls-*` settings name. Null if there is no tls-port.
Result<std::shared_ptr<ssl_ctx_st>> make_tls_context(const Settings& settings);

// The same for a replica's link, on which it checks its primary. Null without tls-replication.
Result<std::shared_ptr<ssl_ctx_st>> make_link_tls_context(const Settings& settings);

// How a client program checks a server, and proves who it is itself.
struct ClientTls {
  std::string ca_file;
  std::string ca_folder;
  std::string certificate;
  std::string key;
  bool insecure = false;  // Accept any server.
};

// For the server of that name. Without a CA of its own, the client trusts the system's. Those sign
// for anybody, so the certificate must then bear the name as well.
Result<std::shared_ptr<ssl_ctx_st>> make_client_tls_context(const ClientTls& options,
                                                            const std::string& server_name);

// The outcome of a read or write on a non-blocking socket.
struct Transfer {
  enum Outcome : uint8_t { kDone, kNeedsInput, kNeedsRoom, kEnded, kFailed };

  Outcome outcome;
  size_t bytes = 0;
};

// One side of a TLS connection. The first transfer makes the handshake.
class TlsSession {
 public:
  enum class Side : bool { kServer, kClient };

  TlsSession(ssl_ctx_st& context, int socket, Side side);
  TlsSession(const TlsSession&) = delete;
  ~TlsSession();

  // Takes one record, so the room must be at least 16 KB. The socket keeps any others.
  Transfer read(std::span<char> room);
  Transfer write(std::string_view bytes);

  // Tells a server with several names which one is meant. Call it before the first transfer.
  void ask_for(const std::string& server_name);

  // Why a transfer has failed, or null.
  const char* fault() const { return fault_; }

 private:
  Transfer failure();

  ssl_st* session_;
  const char* fault_ = nullptr;
};

}  // namespace roarkv
