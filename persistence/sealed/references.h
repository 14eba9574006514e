#pragma once

#include <map>

#include "core/keyspace/entry.h"
#include "persistence/rdb/reader.h"
#include "persistence/rdb/writer.h"
#include "persistence/sealed/store.h"

// How a snapshot lists its sealed files, and refers to them from its values.
namespace roarkv::sealed {

// The entry is one that Pass::add() has returned.
void write_references(rdb::Writer& out, const Entry& entry);

std::string list_files(const std::map<uint64_t, Store::Hold>& files);

// Once it has been made, any number of threads may use it.
class ReferenceReader {
 public:
  // Opens the files of a list.
  static Result<ReferenceReader> open(std::string_view list, Store& store);

  Result<Entry::Ptr> read(rdb::Reader& in, uint8_t tag, std::string_view key, Time deadline) const;

 private:
  Result<Extent> read_extent(ByteReader& in, uint32_t size) const;

  std::map<uint64_t, const MappedFile*> files_;
};

}  // namespace roarkv::sealed
