#pragma once

#include "server/cluster/topology.h"
#include "server/replication/feed.h"

// Who is to fill a vacant office. Every member works that out alike, and etcd lets one take it.
namespace roarkv {

// A primary names its history by its term and where that began, so a position alone gives a rank.
std::string history_id(const ClusterShard& shard, uint64_t start);
Rank rank_of(const ClusterShard& shard, const Feed::Report& feed);

// Null while the shard has to wait for more of its members.
const Member* choose_primary(const ClusterShard& shard, size_t sync_replicas);

int64_t next_term(const ClusterShard& shard);

}  // namespace roarkv
