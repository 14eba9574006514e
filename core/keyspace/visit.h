#pragma once

#include "core/keyspace/entry.h"
#include "core/roaring/bitmap.h"
#include "core/roaring/integer_index.h"
#include "core/roaring/large_string.h"
#include "core/table/table.h"
#include "core/types/hash.h"
#include "core/types/list.h"
#include "core/types/set.h"
#include "core/types/sorted_set.h"
#include "core/types/stream.h"

namespace roarkv {

// Calls `visitor` with the Value object of an entry that is not short.
// This is the one list of value classes.
template <typename AnyEntry, typename Visitor>
decltype(auto) visit(AnyEntry& entry, const Visitor& visitor) {
  switch (entry.type()) {
    case Type::kString:
      return visitor(entry.template as<LargeString>());
    case Type::kList:
      return visitor(entry.template as<List>());
    case Type::kSet:
      return visitor(entry.template as<Set>());
    case Type::kSortedSet:
      return visitor(entry.template as<SortedSet>());
    case Type::kHash:
      return visitor(entry.template as<Hash>());
    case Type::kStream:
      return visitor(entry.template as<Stream>());
    case Type::kRoaring:
      return visitor(entry.template as<Bitmap32>());
    case Type::kRoaring64:
      return visitor(entry.template as<Bitmap64>());
    case Type::kIntegerIndex:
      return visitor(entry.template as<IntegerIndex>());
    case Type::kTable:
      return visitor(entry.template as<tables::Table>());
  }
  __builtin_unreachable();
}

}  // namespace roarkv
