#pragma once

#include <string>
#include <string_view>

#include "core/keyspace/entry.h"
#include "core/types/packing_limits.h"

// What DUMP returns and RESTORE takes: a value, its RDB version in two bytes, and a CRC-64.
namespace roarkv::rdb {

std::string dump_payload(const Entry& entry);

// Never null. Fails in Redis's words.
Result<Entry::Ptr> restore_payload(std::string_view payload, std::string_view key, Time deadline,
                                   const PackingLimits& limits);

}  // namespace roarkv::rdb
