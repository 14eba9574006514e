#pragma once

#include "persistence/recovery.h"
#include "server/durability/lineage.h"
#include "server/execution/applier.h"
#include "server/peer/peer_client.h"

namespace roarkv {

class Libraries;

// Replaces a replica's data with a copy of its primary's. Clients read the old data until the new
// is all loaded.
class FullSync {
 public:
  // Error codes: for a failure that a retry would only repeat, and for a full sync that is refused
  // because it would destroy data.
  static constexpr std::string_view kFatal = "FATAL";
  static constexpr std::string_view kRefused = "REFUSED";

  struct Plan {
    bool is_rdb;  // And not a snapshot.
    Lineage lineage;
    uint64_t offset;
    Divergence divergence;  // Unless there is none, the old data is set aside.
    bool may_discard_data;
    bool has_local_writes;  // The copy is that of a replica that has them.
  };

  // Where the copy goes.
  struct Target {
    const ExecutionContext& context;
    Folder& folder;
    Libraries& libraries;
    Applier& applier;
  };

  FullSync(const Target& target, PeerClient& peer, FunctionRef<bool()> wanted, Plan plan);

  Status run();

 private:
  Status download(File& file);
  Status load(std::string_view file);
  Status set_old_data_aside(const Keyspace& fresh);

  const ExecutionContext& context_;
  Folder& folder_;
  Libraries& libraries_;
  Applier& applier_;
  PeerClient& peer_;
  const FunctionRef<bool()> wanted_;
  const Plan plan_;
  RecoveryProgress progress_;
};

// Whether the node has any key or function. The caller holds no lock.
bool holds_data(const Keyspace& keyspace, const Libraries& libraries, Locks& locks);

}  // namespace roarkv
