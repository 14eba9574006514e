#pragma once

#include <string>
#include <string_view>

#include "core/keyspace/entry.h"
#include "core/types/packing_limits.h"
#include "persistence/rdb/target.h"

// What DUMP returns and RESTORE takes: a value, its RDB version in two bytes, and a CRC-64.
namespace roarkv::rdb {

std::string dump_payload(const Entry& entry, Target target = Target::kAny);

// The same for another roarkv, which is sent a sparse string's chunks and not its bytes.
std::string own_payload(const Entry& entry);

// A measure, in bytes, of the time and memory that dump_payload() takes.
size_t dump_cost(const Entry& entry);

// The length of the string in a payload, which LZF can make far shorter. 0 for any other type.
uint64_t string_size_in(std::string_view payload);

// Never null. Fails in Redis's words.
Result<Entry::Ptr> restore_payload(std::string_view payload, std::string_view key, Time deadline,
                                   const PackingLimits& limits);

// The same for FUNCTION DUMP, which holds the sources of libraries.
std::string dump_libraries(std::span<const std::string> sources);
Result<std::vector<std::string>> restore_libraries(std::string_view payload);

}  // namespace roarkv::rdb
