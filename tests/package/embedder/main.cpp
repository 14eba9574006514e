// Serves a data folder on a free port, which it prints, until a client sends SHUTDOWN.
#include <cstdio>

#include "server/server.h"

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  auto server = roarkv::Server::start(
      {{"port", "auto"}, {"bind", "127.0.0.1"}, {"dir", argv[1]}, {"loglevel", "nothing"}});
  if (!server.ok()) return 1;
  std::printf("%d\n", server->port());
  std::fflush(stdout);
  return server->wait().ok() ? 0 : 1;
}
