// Stands in for each codec whose file does not exist, since no key can hold that type either.
#include "core/base/check.h"
#include "persistence/rdb/codecs.h"

#define MISSING(T, read, ...)                                                   \
  Result<T> read(__VA_ARGS__) { return Error{#T " values are not supported"}; } \
  void write(Writer&, const T&) { CHECK(false && #T " has no codec"); }

namespace roarkv::rdb {

#ifdef MISSING_list
MISSING(List, read_list, Reader&, Encoding, const PackingLimits&)
#endif
#ifdef MISSING_set
MISSING(Set, read_set, Reader&, Encoding, const PackingLimits&)
#endif
#ifdef MISSING_sorted_set
MISSING(SortedSet, read_sorted_set, Reader&, Encoding, const PackingLimits&)
#endif
#ifdef MISSING_hash
MISSING(Hash, read_hash, Reader&, Encoding, const PackingLimits&)
#endif
#ifdef MISSING_stream
MISSING(Stream, read_stream, Reader&, Encoding, const PackingLimits&)
#endif
#ifdef MISSING_roaring
MISSING(Bitmap32, read_bitmap32, Reader&)
MISSING(Bitmap64, read_bitmap64, Reader&)
#endif
#ifdef MISSING_integer_index
MISSING(IntegerIndex, read_integer_index, Reader&)
#endif

}  // namespace roarkv::rdb
