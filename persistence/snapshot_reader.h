#pragma once

#include <string_view>

#include "core/keyspace/entry.h"
#include "persistence/recovery.h"

// Reading a snapshot's bytes. Nothing expires meanwhile, and a failure names the offset of the
// damage.
namespace roarkv {

// Into an empty keyspace, on several threads.
Status load_snapshot(std::string_view file, Keyspace& keyspace, const RecoveryOptions& options);

// Whether a table is to have its days. They are checked either way, and may not fit in memory.
enum class TableDays : bool { kDropped, kKept };

// One value at a time, of a snapshot that holds its data whole.
Status visit_snapshot(std::string_view file, TableDays days,
                      FunctionRef<void(std::string_view source)> visit_library,
                      FunctionRef<Status(int database, Entry::Ptr entry)> visit_entry);

}  // namespace roarkv
