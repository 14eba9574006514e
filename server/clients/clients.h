#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "core/base/spin_lock.h"
#include "core/types/value.h"
#include "server/clients/mailbox.h"

namespace roarkv {

// What other threads may know of a client.
struct Profile {
  bool is(char flag) const { return flags.find(flag) != std::string::npos; }
  int64_t memory_usage() const { return input_bytes + output_bytes + queued_bytes; }
  std::string host() const;          // Its address without the port.
  std::string line(Time now) const;  // As in CLIENT LIST.

  uint64_t id = 0;
  std::string address;
  std::string local_address;
  int descriptor = -1;
  Time created = 0;

  // The rest is as of the end of the client's last turn.
  std::string name;
  std::string library_name;
  std::string library_version;
  std::string user;
  std::string flags;         // Redis's letters.
  std::string capabilities;  // Valkey's letters.
  std::string_view last_command = "NULL";
  Time last_active = 0;
  int database = 0;
  int protocol = 2;
  uint32_t subscriptions[3] = {};
  uint32_t watches = 0;
  int64_t queued_commands = -1;
  int64_t redirect = -1;
  int64_t input_bytes = 0;
  int64_t output_bytes = 0;
  int64_t queued_bytes = 0;
};

// A profile that its client's thread changes, and may read without the lock.
struct SharedProfile : Profile {
  mutable SpinLock lock;
};

// Every connected client. Thread-safe.
class Clients {
 public:
  struct Listing {
    Profile profile;
    std::shared_ptr<Mailbox> mailbox;
  };

  // Gives the client its id. The profile must stay until it is removed.
  void add(SharedProfile& profile, std::shared_ptr<Mailbox> mailbox);
  void remove(uint64_t id);

  std::vector<Listing> list() const;  // By id.
  std::shared_ptr<Mailbox> find(uint64_t id) const;

  // Wakes every client, so that even an idle one notices a change of its rights.
  void wake_all() const;

  // Disconnects the clients with the largest buffers until the total fits, and returns how many.
  size_t evict_to(int64_t bytes) const;

 private:
  mutable std::mutex mutex_;
  std::map<uint64_t, std::pair<const SharedProfile*, std::shared_ptr<Mailbox>>> clients_;
  uint64_t last_id_ = 0;
};

}  // namespace roarkv
