// What a ServerCall does when its handler could not read sealed data.
#include "core/base/messages.h"
#include "server/execution/executor.h"

namespace roarkv {
namespace {

// If memory cannot even hold all that one request reads, the request waits under its locks.
constexpr int kMostDiskWaits = 64;

// The log lacks the change, so a restart has the value as it was.
[[noreturn]] void stop_for(std::string_view damage) {
  message::error("Stopping, since a value has been left half changed: {}", damage);
  std::_Exit(EXIT_FAILURE);
}

}  // namespace

bool ServerCall::has_changed_data() const {
  return executor.transaction().changed && !db.is_replaying();
}

Status ServerCall::after_fault(SealedFault fault) {
  SealedReads::take_hole();
  if (fault.is_mid_change || has_changed_data()) stop_for(fault.damage);
  executor.db().finish_edits(false);
  executor.db().count_lookups(false);
  if (!fault.damage.empty() && !has_released_locks_) return explain(fault);

  executor.stats().disk_waits.add();
  // A read can go on in the background. A write in place cannot, and so is run again.
  if (command.is(kRead) && command.run.on_data != nullptr) TRY(offload(0));
  const bool can_give_up =
      (mode == Mode::kDirect || mode == Mode::kApplied) && client.offload == nullptr;
  if (can_give_up && (client.disk_waits < kMostDiskWaits || has_released_locks_)) {
    missed = std::make_unique<SealedFault>(std::move(fault));
    wants_offload = true;
    return Error{"the command waits for the disk"};
  }
  const SealedReads reads(SealedReads::Wait::kForDisk);
  start_again();
  return run_handler();
}

// A file was cut, or failed, in the moment between its check and its use.
Status ServerCall::after_hole() {
  constexpr Error kHole{"a sealed file changed or failed while it was being read"};
  if (command.is(kWrite)) stop_for(kHole.message);
  return kHole;
}

}  // namespace roarkv
