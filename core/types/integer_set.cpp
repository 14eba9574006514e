#include "core/types/integer_set.h"

#include <cstring>

namespace roarkv {

int64_t IntegerSet::operator[](size_t index) const {
  const char* bytes = slot(index);
  uint64_t value = 0;
  for (size_t i = 0; i < width(); ++i)
    value = value >> 8 | uint64_t{static_cast<uint8_t>(bytes[i])} << 56;
  return static_cast<int64_t>(value) >> (64 - 8 * width());
}

size_t IntegerSet::rank(int64_t value) const {
  size_t low = 0;
  for (size_t high = size(); low < high;) {
    const size_t middle = (low + high) / 2;
    (*this)[middle] < value ? low = middle + 1 : high = middle;
  }
  return low;
}

bool IntegerSet::insert(int64_t value) {
  const size_t index = rank(value);
  if (holds_at(index, value)) return false;
  const size_t needed = std::bit_width(static_cast<uint64_t>(value < 0 ? ~value : value)) / 8 + 1;
  if (needed > width()) *this = rebuilt(needed);
  resize(size() + 1, width());
  std::memmove(slot(index + 1), slot(index), (size() - 1 - index) * width());
  std::memcpy(slot(index), &value, width());
  return true;
}

bool IntegerSet::erase(int64_t value) {
  const size_t index = rank(value);
  if (!holds_at(index, value)) return false;
  std::memmove(slot(index), slot(index + 1), (size() - 1 - index) * width());
  resize(size() - 1, width());
  return true;
}

IntegerSet IntegerSet::rebuilt(size_t width) const {
  IntegerSet copy;
  copy.resize(size(), width);
  for (size_t index = 0; index < size(); ++index) {
    const int64_t value = (*this)[index];
    std::memcpy(copy.slot(index), &value, width);
  }
  return copy;
}

void IntegerSet::resize(size_t count, size_t width) {
  if (bytes_for(count, width) != memory_usage())
    header_ = decltype(header_)(
        static_cast<Header*>(reallocate(header_.release(), bytes_for(count, width))));
  *header_.get() = {static_cast<uint32_t>(count), static_cast<uint32_t>(width)};
}

}  // namespace roarkv
