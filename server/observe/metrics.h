#pragma once

#include <memory>

#include "core/base/result.h"

namespace roarkv {

struct Node;

// Serves /metrics for Prometheus, /health and /ready over HTTP, on a thread of its own.
class MetricsServer {
 public:
  explicit MetricsServer(Node& node);
  ~MetricsServer();

  Status listen(const std::string& address, uint16_t port);

 private:
  class Running;
  std::unique_ptr<Running> running_;
};

}  // namespace roarkv
