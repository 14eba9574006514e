#pragma once

#include <string_view>

#include "persistence/recovery.h"

namespace roarkv {

// Loads a snapshot's bytes into an empty keyspace, on several threads, expiring nothing. A failure
// names the offset of the damage.
Status load_snapshot(std::string_view file, Keyspace& keyspace, const RecoveryOptions& options);

}  // namespace roarkv
