#pragma once

#include <map>
#include <memory>
#include <mutex>

#include "server/cluster/routes.h"

namespace roarkv {

class Config;

// Carries PUBLISH to the cluster's other nodes, in order and at most once. One that is slow or out
// of reach loses messages, and delays nobody else. Thread-safe.
class Broadcast {
 public:
  explicit Broadcast(const Config& config);
  ~Broadcast();

  void send(const Routes& routes, std::string_view channel, std::string_view message);

  // Ends the connections to nodes that are not alive in this.
  void keep_only(const Topology& topology);

 private:
  class Outbox;

  const Config& config_;
  std::mutex mutex_;
  std::map<std::string, std::unique_ptr<Outbox>> outboxes_;  // By node.
};

}  // namespace roarkv
