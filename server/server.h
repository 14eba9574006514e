#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "core/base/result.h"

namespace roarkv {

struct Settings;

// A roarkv server inside your program. It runs on threads of its own, and every method may be
// called from any thread.
//
//   auto server = roarkv::Server::start({{"port", "auto"}, {"dir", "data"}});
//   if (!server.ok()) return complain(server.status().message());
//   use(server->port());
//   roarkv::Status stopped = server->stop();
class Server {
 public:
  // Names and values, as CONFIG SET takes them.
  using Directives = std::vector<std::pair<std::string, std::string>>;

  // Returns once the data is loaded and clients are served.
  static Result<Server> start(const Directives& directives);

  // Returns once the addresses and the data folder are taken. Loading goes on in the background,
  // and wait() reports its failure.
  static Result<Server> launch(Settings settings);

  Server(Server&&) noexcept;
  ~Server();  // Stops the server, even if its data cannot be saved.

  uint16_t port() const;

  // Returns once the data is loaded, or with the reason why it cannot be.
  Status wait_until_ready();

  // Shuts down as SHUTDOWN does. If the data cannot be saved, it says so and the server goes on.
  Status stop();

  // Returns when the server has stopped, by stop() or by a client's SHUTDOWN.
  Status wait();

 private:
  class Running;
  explicit Server(std::unique_ptr<Running> running);

  std::unique_ptr<Running> running_;
};

}  // namespace roarkv
