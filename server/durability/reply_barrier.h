#pragma once

#include <optional>

#include "server/clients/client.h"
#include "server/durability/journal.h"
#include "server/durability/saver.h"

namespace roarkv {

// Decides when the replies of one turn of a client may be sent: once the log holds all that they
// show, and the in-sync replicas hold the writes that they acknowledge.
class ReplyBarrier {
 public:
  // Before and after the turn's commands run.
  void begin_turn(const Journal& journal) { demotions_ = journal.in_sync.demotions(); }
  void end_turn(const Journal& journal, const Client& client) {
    if (client.write_replies.empty() || !journal.feed.active()) return;
    // What a replica's clients write goes to no other node.
    if (journal.provenance.has_local_writes() && journal.in_sync.demotions() == demotions_) return;
    ticket_ = journal.in_sync.ticket(demotions_);
  }

  // False means not yet. The replies of writes that can never be made safe are replaced with
  // errors. `holds_lease` is false if another node of a cluster may have become the primary.
  bool may_send(Client& client, const Journal& journal, const Saver& saver,
                FunctionRef<bool()> holds_lease, Time now);

 private:
  uint64_t demotions_ = 0;
  std::optional<InSyncReplicas::Ticket> ticket_;
};

}  // namespace roarkv
