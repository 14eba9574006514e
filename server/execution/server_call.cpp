#include "server/execution/server_call.h"

#include "server/execution/executor.h"
#include "server/query/long_command.h"

namespace roarkv {

void ServerCall::log(Argv head, Argv tail) {
  has_logged = true;
  executor.transaction().record(db.index(), head, tail);
}

void ServerCall::count_as_change() {
  executor.transaction().changed = true;
  executor.stats().changes.add();
}

std::shared_ptr<Suspension> ServerCall::suspend() {
  CHECK(mode == Mode::kDirect);
  return client.suspend();
}

void ServerCall::defer(std::function<void()> action) {
  executor.transaction().defer(std::move(action));
}

Status ServerCall::wait(Wait wait) {
  is_waiting = true;
  BlockedClients& blocked = executor.context().blocked;
  if (mode == Mode::kDirect) {
    suspend();
    blocked.add(client, db.index(), std::move(wait));
  } else {
    for (Wait::Retry& retry : wait.retries)
      blocked.set_alarm({db.index(), std::move(retry.key)}, retry.alarm);
  }
  return {};
}

// A command that has been offloaded in vain too often runs here, under its locks.
Status ServerCall::offload(uint64_t /*bytes*/) {
  wants_offload = (mode == Mode::kDirect || mode == Mode::kApplied) && client.offload == nullptr &&
                  !has_released_locks_ && !executor.locks().holds_everything();
  return wants_offload ? Error{"the command goes on in the background"} : Status();
}

Status ServerCall::offload_once(uint64_t bytes) {
  is_repeatable = false;
  return offload(bytes);
}

// A client that caches must be registered for its keys before they can change.
bool ServerCall::may_release_locks() const {
  return mode == Mode::kDirect && command.is(kRead) && client.caching == nullptr &&
         settings().threads > 1 && client.disk_waits == 0 && !executor.locks().holds_everything();
}

void ServerCall::release_locks() {
  executor.transaction().commit();  // Looking the keys up may have expired some.
  client.log_offset = std::max(client.log_offset, executor.locks().version());
  executor.locks().release_shards();
  has_released_locks_ = true;
}

const Cancellation* ServerCall::cancellation() {
  if (settings().query_timeout == 0 || db.is_replaying()) return nullptr;
  cancellation_.emplace().deadline = query_deadline(settings());
  return &*cancellation_;
}

}  // namespace roarkv
