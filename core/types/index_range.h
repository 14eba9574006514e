#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>

// Redis's indexes: they count from 0, or from the end if negative, and a range includes its stop.
namespace roarkv {

// The positions [begin, end) of a sequence.
struct IndexRange {
  size_t begin = 0;
  size_t end = 0;

  constexpr size_t size() const { return end - begin; }
  constexpr bool empty() const { return begin == end; }
  constexpr bool operator==(const IndexRange&) const = default;
};

// Nothing if the index lies outside the sequence.
constexpr std::optional<size_t> resolve_index(int64_t index, size_t size) {
  const size_t position = index < 0 ? size + index : index;  // Wraps around if before the first.
  return position < size ? std::optional(position) : std::nullopt;
}

// The part of start..stop that lies within a collection, or {0, 0}.
constexpr IndexRange resolve_range(int64_t start, int64_t stop, size_t size) {
  const auto length = static_cast<int64_t>(size);
  start = std::max<int64_t>(start < 0 ? start + length : start, 0);
  stop = std::min(stop < 0 ? stop + length : stop, length - 1);
  if (start > stop) return {};
  return {static_cast<size_t>(start), static_cast<size_t>(stop + 1)};
}

// As BITPOS reads a range: a stop before the first position means the first position.
constexpr IndexRange resolve_clamped_range(int64_t start, int64_t stop, size_t size) {
  return resolve_range(start, std::max(stop, -static_cast<int64_t>(size)), size);
}

// As GETRANGE and BITCOUNT read one: the same, unless two negative indexes are out of order.
constexpr IndexRange resolve_string_range(int64_t start, int64_t stop, size_t size) {
  return start < 0 && stop < start ? IndexRange() : resolve_clamped_range(start, stop, size);
}

}  // namespace roarkv
