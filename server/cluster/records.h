#pragma once

#include "server/cluster/etcd.h"
#include "server/cluster/topology.h"

// A topology's form in etcd. Each write happens only if what it was decided from is unchanged,
// and says whether it did.
namespace roarkv {

Result<Topology> read_topology(const Etcd::Listing& listing);

// The shards' members and slots.
Result<bool> write_map(Etcd& etcd, const Topology& topology);
Result<bool> write_map_without(Etcd& etcd, Topology topology, const ClusterShard& shard);

Result<bool> write_presence(Etcd& etcd, std::string_view node, const Presence& presence);
Result<bool> write_office(Etcd& etcd, const Topology& topology, const ClusterShard& shard,
                          const Office& office);

// Ends the shard's handover: the slots become the other's.
Result<bool> write_handed_over(Etcd& etcd, Topology topology, std::string_view shard);

}  // namespace roarkv
