#pragma once

#include "persistence/recovery.h"
#include "server/config/settings.h"

namespace roarkv {

// Loads the files that a Redis or Valkey server left in the folder, and leaves them as they are.
// False if there are none.
Result<bool> import_redis_files(Folder& folder, const Settings& settings, Keyspace& keyspace,
                                const RecoveryOptions& options);

}  // namespace roarkv
