#pragma once

#include "server/cluster/cluster.h"
#include "server/services/services.h"

namespace roarkv {

// The handler of a command that only a cluster's node has.
template <Status (*kRun)(ServerCall&, const Routes&)>
Status in_cluster(ServerCall& call) {
  const Cluster* cluster = call.server.cluster;
  if (cluster == nullptr) return Error{"This instance has cluster support disabled"};
  return kRun(call, *cluster->routes());
}

}  // namespace roarkv
