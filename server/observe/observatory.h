#pragma once

#include <map>
#include <string>
#include <vector>

#include "server/dispatch/clients.h"
#include "server/dispatch/command_table.h"
#include "server/dispatch/registry.h"
#include "server/observe/history.h"

// What operators watch commands with: the slow log, latency spikes and monitors. All thread-safe.
namespace roarkv {

struct SlowCommand {
  // Keeps only the start of a long command.
  static SlowCommand of(const KnownCommand& command, Argv argv, const Profile& client, Time now,
                        int64_t microseconds);

  int64_t id = 0;
  Time time = 0;
  int64_t microseconds = 0;
  std::vector<std::string> words;
  std::string address;
  std::string client_name;
};

// For each kind of work, its longest time in each of the latest seconds in which it was slow.
class LatencySpikes {
 public:
  struct Spike {
    int64_t second;
    int64_t milliseconds;
  };
  struct Series {
    std::deque<Spike> spikes;  // Oldest first.
    int64_t worst = 0;
  };
  using ByEvent = std::map<std::string, Series, std::less<>>;

  void add(std::string_view event, Time now, int64_t milliseconds);
  ByEvent all() const;
  size_t reset(Argv events);  // All of them, if none is named.

 private:
  mutable std::mutex mutex_;
  ByEvent series_;
};

struct Monitors : Registry<Mailbox> {
  Monitors() : Registry(1) {}

  void show(const KnownCommand& command, Argv argv, int database, std::string_view address);
};

}  // namespace roarkv
