#pragma once

#include "server/cluster/cluster.h"
#include "server/services/services.h"

namespace roarkv {

constexpr Error kNoCluster{"This instance has cluster support disabled"};

// The handler of a command that only a cluster's node has.
template <Status (*kRun)(ServerCall&, const Routes&)>
Status in_cluster(ServerCall& call) {
  const Cluster* cluster = call.server.cluster;
  if (cluster == nullptr) return kNoCluster;
  return kRun(call, *cluster->routes());
}

}  // namespace roarkv
