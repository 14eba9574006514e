#pragma once

#include "server/execution/server_call.h"
#include "server/execution/transaction.h"

namespace roarkv {

// Takes one thread's commands to SLOWLOG, LATENCY, COMMANDLOG and HOTKEYS. All of them together
// cost a command one comparison, unless it is slow or one of the last two is on.
class Profiler {
 public:
  explicit Profiler(Transaction& transaction) : transaction_(transaction) {}

  // Before each batch.
  void refresh(bool settings_changed) {
    if (settings_changed || hot_keys_version_ != transaction_.context.stats.hot_keys.version())
      choose_commands();
  }

  bool wants(int64_t nanoseconds) const { return nanoseconds >= least_nanoseconds_; }
  void note(const ServerCall& call, int64_t nanoseconds, size_t reply_bytes);

 private:
  void choose_commands();
  void log(CommandLog& log, const ServerCall& call, int64_t figure, int64_t least,
           int64_t most_entries);

  Transaction& transaction_;
  int64_t least_nanoseconds_ = 0;
  uint64_t hot_keys_version_ = 0;
  std::shared_ptr<HotKeyTally> hot_keys_;  // Null unless they are being tracked.
};

}  // namespace roarkv
