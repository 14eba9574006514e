#pragma once

#include "server/services/services.h"

namespace roarkv {

// Owns all that a server's threads share, without its sockets: wires the parts together, and takes
// them from loading to closing. No part knows of it.
struct Node {
  Node(const Settings& settings, Folder& folder, const Clock& clock, Host& host);
  ~Node();

  // Applies rename-command, before any client is served.
  Status rename_commands();

  // Recovers the data and opens the log. Until it returns, data commands answer LOADING.
  Status load();

  std::string name() const;  // How its primary knows it.

  // Moves on what depends on the time. To be called ten times a second.
  void tick();

  // Gets every change to disk, for a shutdown. No command may be running.
  Status persist(std::optional<bool> save);

  // Lets the next start go on in the same history, if the disk holds all of the data.
  void keep_position();

  // Ends all use of the folder and the host, without the wait of freeing the data.
  void close();

  Config config;
  CommandTable client_commands;
  Stats stats;
  Users users;
  Denials denials;
  Clients clients;
  Pause pause;
  Monitors monitors;
  Role role;
  RecoveryProgress progress;
  std::vector<std::string> imported_files;  // Redis's, which no snapshot held at start-up.

  Sealing sealing;
  Keyspace keyspace;
  std::atomic<int64_t> eviction_ceiling = 0;
  Registry<std::atomic<bool>> watchers;
  BlockedClients blocked;
  PubSub pubsub;
  Tracking tracking{clients, pubsub};
  Interpreter interpreter;
  Scripts scripts{interpreter};
  Libraries libraries{interpreter};
  Journal journal;
  Saver saver;
  Scheduler scheduler;
  Services services;
  Follower follower;
  std::unique_ptr<Cluster> cluster;  // Null for a single server.

 private:
  Services make_services(Folder& folder, const Clock& clock, Host& host);
  void apply_settings();
  Status take_role(Locks& locks);
};

}  // namespace roarkv
