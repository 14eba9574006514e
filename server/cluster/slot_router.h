#pragma once

#include "server/cluster/cluster.h"
#include "server/execution/router.h"

namespace roarkv {

// Routes requests by the slots of their keys, and by one thread's copy of the cluster's routes.
class SlotRouter final : public Router {
 public:
  explicit SlotRouter(Cluster& cluster) : cluster_(cluster) {}

  void refresh() override;
  bool holds_lease() const override { return holds_lease_; }
  bool follows_a_primary() const override { return routes_->follows_a_primary(); }

  Status route(const Client& client, const Request& request) override;
  bool must_take(const Request& request) const override;
  bool needs_recheck() const override { return moving_ || !cluster_.is_current(routes_.get()); }
  Status recheck(Client& client, const Request& request, Transaction& transaction) override;

  Status route_from_script(const KnownCommand& command, Argv argv) const override;
  void broadcast(std::string_view channel, std::string_view message) override {
    cluster_.broadcast.send(*routes_, channel, message);
  }

 private:
  Status follow_move(Client& client, const Request& request, Transaction& transaction);

  Cluster& cluster_;
  std::shared_ptr<const Routes> routes_;
  bool holds_lease_ = false;
  bool moving_ = false;  // Whether the last routed request's slot is leaving this shard.
};

}  // namespace roarkv
