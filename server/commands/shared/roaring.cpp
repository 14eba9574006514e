#include "server/commands/shared/roaring.h"

#include "core/roaring/formats.h"

namespace roarkv {

Status check_reply_size(uint64_t bytes) {
  if (bytes <= Reply::kMaxSize) return {};
  return Error{
      "the reply would be over 512 MB: page through the ids with R.RANGEINTARRAY, or with R.QUERY "
      "and LIMIT"};
}

Result<uint64_t> count_for_reply(const Bitmap& bitmap, const Window& window, bool as_strings) {
  constexpr uint64_t kLongestId = 27;
  const uint64_t skipped = std::min(window.skip, bitmap.cardinality());
  const uint64_t count = std::min(window.count, bitmap.cardinality() - skipped);
  if (count * kLongestId > Reply::kMaxSize) {
    const uint64_t begin = window.descending ? bitmap.cardinality() - skipped - count : skipped;
    TRY(check_reply_size(count_digits(bitmap, begin, begin + count) +
                         count * (as_strings ? 6 : 3)));
  }
  return count;
}

}  // namespace roarkv
