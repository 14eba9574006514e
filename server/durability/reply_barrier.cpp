#include "server/durability/reply_barrier.h"

namespace roarkv {

bool ReplyBarrier::may_send(Client& client, const Journal& journal, const Saver& saver,
                            FunctionRef<bool()> holds_lease, Time now) {
  constexpr std::string_view kNoSnapshot = "no snapshot could be saved";
  if (client.log_offset > journal.log.committed()) {
    if (!journal.log.failed()) return false;
    client.fail_write_replies("MISCONF", journal.log.failure());
  }
  client.log_offset = 0;

  if (client.awaited_snapshot != 0) [[unlikely]] {
    if (saver.ended() < client.awaited_snapshot) return false;
    if (saver.landed() < std::exchange(client.awaited_snapshot, 0))
      client.fail_write_replies("MISCONF", kNoSnapshot);
  }

  if (!client.write_replies.empty()) {
    const Result<bool> replicated = ticket_ ? journal.in_sync.may_acknowledge(*ticket_, now) : true;
    if (!holds_lease()) {
      client.fail_write_replies("NOLEASE", "this node's lease in etcd ran out meanwhile");
    } else if (!replicated.ok()) {
      client.fail_write_replies(replicated.status().code(), replicated.status().message());
    } else if (!*replicated) {
      return false;
    } else if (journal.has_unsaved_full_sync() && !journal.provenance.has_local_writes()) {
      // This node has just been promoted, and a crash would bring back its data from before the
      // sync. A writable replica's own writes do not outlive a crash anyway.
      if (!saver.failing()) return false;
      client.fail_write_replies("MISCONF", kNoSnapshot);
    }
  }
  client.write_replies.clear();
  ticket_.reset();
  return true;
}

}  // namespace roarkv
