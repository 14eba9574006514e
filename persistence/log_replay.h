#pragma once

#include "persistence/recovery.h"

namespace roarkv {

// Gives the failure for a record that cannot be replayed, from its position and the reason.
using ExplainDamage = FunctionRef<Status(size_t position, std::string_view reason)>;

// Replays a segment's records up to the first broken one, and returns the size of those.
Result<size_t> replay_records(std::string_view records, const RecoveryOptions& options,
                              ExplainDamage explain);

}  // namespace roarkv
