#pragma once

#include "server/execution/context.h"

namespace roarkv {

// Decides whether one thread may run a request: by its user, its slot and the state of the node. A
// failure is the client's reply.
class Admission {
 public:
  Admission(const ExecutionContext& context, const std::shared_ptr<const Settings>& settings,
            Router* router)
      : context_(context), settings_(settings), router_(router) {}

  // Whether eviction has failed to make room for the request that comes next.
  void set_out_of_memory(bool is_out) { out_of_memory_ = is_out; }

  Status admit(Client& client, const Request& request);

  // Under the request's locks, since the node may have become a replica after admit().
  Status check_role(const Client& client, const Request& request) const {
    const bool is_demoted = context_.role.is_replica.load(std::memory_order_relaxed) &&
                            request.command->is(kWrite | kRunsQueue);
    return is_demoted ? admit_writes_of(client, request) : Status();
  }

  // A refusal goes in the ACL log, under `place`.
  Status authorize(Client& client, const KnownCommand& command, Argv argv, std::string_view place) {
    if (client.user->unchecked.load(std::memory_order_relaxed)) [[likely]]
      return {};
    return check_rights(client, command, argv, place);
  }

  Status admit_write(bool grows) const;
  Status check_disk() const;

  // Suspends the client if a pause applies to its request.
  bool hold_if_paused(Client& client, const Request& request) const;

 private:
  Status check_rights(Client& client, const KnownCommand& command, Argv argv,
                      std::string_view place);
  Status admit_to_replica(const Client& client, const Request& request) const;
  Status admit_write_to_replica(bool grows) const;
  Status admit_writes_of(const Client& client, const Request& request) const;
  bool has_enough_replicas() const;

  const ExecutionContext& context_;
  const std::shared_ptr<const Settings>& settings_;
  Router* const router_;  // Null outside a cluster.
  bool out_of_memory_ = false;
};

}  // namespace roarkv
