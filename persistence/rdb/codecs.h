#pragma once

#include "core/keyspace/visit.h"
#include "core/types/packing_limits.h"
#include "persistence/rdb/reader.h"
#include "persistence/rdb/writer.h"

// How each value class is read from and written to RDB.
//
// A read validates all that it takes (order, duplicates, NaN, counts), reserves no more than the
// input can fill, and expires nothing. It may return an empty value. Reads run on many threads at
// once. A write may run on any thread.
namespace roarkv::rdb {

// The type byte has been read, and is one of this class's.
Result<List> read_list(Reader& in, Encoding encoding, const PackingLimits& limits);
Result<Set> read_set(Reader& in, Encoding encoding, const PackingLimits& limits);
Result<SortedSet> read_sorted_set(Reader& in, Encoding encoding, const PackingLimits& limits);
Result<Hash> read_hash(Reader& in, Encoding encoding, const PackingLimits& limits);
Result<Hash> read_valkey_hash(Reader& in, const PackingLimits& limits);  // With deadlines.
Result<Stream> read_stream(Reader& in, Encoding encoding, const PackingLimits& limits);

// Each starts with begin_value(), naming the oldest encoding that holds the value.
void write(Writer& out, const List& list);
void write(Writer& out, const Set& set);
void write(Writer& out, const SortedSet& set);
void write(Writer& out, const Hash& hash);
void write(Writer& out, const Stream& stream);
void write(Writer& out, const Set::Frozen& set);
void write(Writer& out, const SortedSet::Frozen& set);
void write(Writer& out, const Hash::Frozen& hash);

// Strings. The first reads RDB's own encoding, with `scratch` for a short one, and the second reads
// Redis 8.12's native bitmap. The write starts with begin_value().
Result<Entry::Ptr> read_string(Reader& in, std::string_view key, Time deadline,
                               std::string& scratch);
Result<LargeString> read_native_bitmap(Reader& in);
void write(Writer& out, const StringRef& string);
void write_sparse_string(Writer& out, const StringRef& string);  // Only for roarkv.

// Module types read and write only their fields. The caller sees to the envelope around them: the
// type byte, the module's id and the end mark.
Result<Bitmap32> read_bitmap32(Reader& in);
Result<Bitmap64> read_bitmap64(Reader& in);
Result<IntegerIndex> read_integer_index(Reader& in);
Result<tables::Table> read_table(Reader& in, FunctionRef<void(tables::DayEvents&)> on_day);
Result<LargeString> read_sparse_string(Reader& in);  // With its end mark.

void write(Writer& out, const Bitmap32& bitmap);
void write(Writer& out, const Bitmap64& bitmap);
void write(Writer& out, const IntegerIndex& index);
void write(Writer& out, const tables::Table& table);

}  // namespace roarkv::rdb
