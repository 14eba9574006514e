// Backing up a whole cluster. Every key is in exactly one shard's snapshot, provided that no slot
// moves between the first snapshot and the last, and that each comes from the shard's current
// primary.
#include "tools/admin/cluster_backup.h"

#include <filesystem>

#include "core/base/counted.h"
#include "core/base/text.h"
#include "persistence/whole_file.h"
#include "server/cluster/records.h"
#include "server/peer/peer_client.h"
#include "tools/admin/cluster.h"
#include "tools/admin/tasks.h"

namespace roarkv::admin {
namespace {

using namespace std::chrono_literals;
using std::chrono::steady_clock;

bool keeps_primary(const Topology& now, const ClusterShard& shard) {
  const ClusterShard* same = now.shard_of_node(shard.leadership.node);
  return same != nullptr && same->primary() != nullptr &&
         same->leadership.term == shard.leadership.term;
}

Status lost_primary(const ClusterShard& shard) {
  return fail("shard {:.8} has lost its primary meanwhile", shard.id);
}

}  // namespace

Status ClusterAdmin::backup(const std::string& path) {
  const Topology topology = TRY(read_steady());
  const std::unique_ptr<Folder> folder = TRY(open_folder(path));
  if (!TRY(folder->list()).empty()) return fail("{} is not empty", quote(path));
  const auto copy_shards = [&]() -> Status {
    for (size_t index = 0; index < topology.shards.size(); ++index)
      TRY(back_up_shard(topology.shards[index], shard_folder(path, index)));
    TRY(confirm_map(topology));
    return write_whole_file(*folder, kBackupMap, encode_state(topology));
  };
  if (const Status copied = copy_shards(); !copied.ok()) {
    std::error_code ignored;
    for (size_t index = 0; index < topology.shards.size(); ++index)
      std::filesystem::remove_all(shard_folder(path, index), ignored);
    return fail("{}. No backup was made", copied.message());
  }
  fmt::print("Backed up {}.\n", counted(topology.shards.size(), "shard"));
  return {};
}

// A snapshot may take any time, so the wait ends only if the shard loses its primary.
Status ClusterAdmin::back_up_shard(const ClusterShard& shard, const std::string& path) {
  auto checked = steady_clock::now();
  bool deposed = false;
  PeerClient peer(kNever, [&] {
    if (steady_clock::now() - checked > 1s) {
      const Result<Topology> now = read();
      deposed |= now.ok() && !keeps_primary(*now, shard);
      checked = steady_clock::now();
    }
    return !deposed;
  });
  const Endpoint& primary = shard.primary()->address;
  const Status copied = make_backup(path, [&](File& file) -> Status {
    TRY(peer.connect(primary, settings_));
    return download_snapshot(peer, file);
  });
  if (!copied.ok() && !deposed) return fail("{}: {}", to_text(primary), copied.message());
  return deposed ? lost_primary(shard) : confirm_primary(shard);
}

// The cluster's topology, if every shard has a primary and no slot is moving.
Result<Topology> ClusterAdmin::read_steady() {
  Topology topology = TRY(read());
  if (topology.shards.empty()) return fail("there is no cluster {}", quote(settings_.cluster_name));
  if (topology.slots_to_move() != 0)
    return Error{"slots are being moved: try again once `rebalance` has ended"};
  for (const ClusterShard& shard : topology.shards) {
    if (shard.primary() == nullptr) return fail("shard {:.8} has no primary", shard.id);
  }
  return topology;
}

// Fails unless the shard has had the same primary since it was read. The node is asked too, since
// etcd shows a primary that has crashed, and may have come back empty, until its lease lapses.
Status ClusterAdmin::confirm_primary(const ClusterShard& shard) {
  const Member& primary = *shard.primary();
  const bool leads = keeps_primary(TRY(read()), shard) &&
                     TRY(ask(primary.address, {"CLUSTER", "MYID"})) == primary.id &&
                     report(primary.address, {"INFO", "replication"}, "role") == "master";
  return leads ? Status() : lost_primary(shard);
}

Status ClusterAdmin::confirm_map(const Topology& topology) {
  const bool is_same = TRY(read()).ancestry == topology.ancestry;
  return is_same ? Status() : Error{"the cluster's map has changed meanwhile"};
}

}  // namespace roarkv::admin
