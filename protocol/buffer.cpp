#include "protocol/buffer.h"

#include <algorithm>

namespace roarkv {

Buffer::~Buffer() { delete[] memory_; }

void Buffer::make_room(size_t bytes) {
  constexpr size_t kSmallest = 256;
  const size_t used = size();
  // Sliding down is worth it only when it frees as much as it copies.
  if (used + bytes <= capacity() && used <= static_cast<size_t>(begin_ - memory_)) {
    std::copy(begin_, end_, memory_);
  } else {
    const size_t grown = std::max(used + bytes + kSmallest, 2 * used);
    char* fresh = new char[grown];
    std::copy(begin_, end_, fresh);
    delete[] std::exchange(memory_, fresh);
    limit_ = memory_ + grown;
  }
  begin_ = memory_;
  end_ = memory_ + used;
}

}  // namespace roarkv
