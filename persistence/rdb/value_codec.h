#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "core/keyspace/entry.h"
#include "core/types/packing_limits.h"
#include "persistence/rdb/hash_templates.h"
#include "persistence/rdb/reader.h"
#include "persistence/rdb/writer.h"

namespace roarkv::tables {
struct DayEvents;
}

// A value of any type in RDB's encoding, for snapshots, DUMP payloads and RDB files.
namespace roarkv::rdb {

// The type byte and the value.
void write_value(Writer& out, const Entry& entry);

// Returns a function that writes the value as it is now. It may be called once, on any thread and
// with no lock, whatever has become of the entry. This takes about as long as one small write.
std::function<void(Writer&)> write_value_later(const Entry& entry);

// Reads the values of one source, and keeps scratch space between them.
class ValueReader {
 public:
  // `version` is the source's RDB version. The limits must outlive this.
  ValueReader(int version, const PackingLimits& limits) : version_(version), limits_(limits) {}

  // Reads what follows the type byte. Null for an empty collection, which no key may hold.
  Result<Entry::Ptr> read(Reader& in, uint8_t type, std::string_view key, Time deadline);

  HashTemplates hash_templates;  // Those that the source has defined so far.

  // Gets each day of a table as soon as it has been read, since they need not all fit in memory.
  std::function<void(tables::DayEvents&)> on_day = [](tables::DayEvents&) {};

 private:
  int version_;
  const PackingLimits& limits_;
  std::string scratch_;
};

std::string module_name(uint64_t id);

}  // namespace roarkv::rdb
