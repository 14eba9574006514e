#pragma once

#include <bit>
#include <memory>
#include <utility>
#include <vector>

#include "core/base/memory.h"

namespace roarkv {

// A vector that never moves its items, and so grows without a stall. Each segment is as long as all
// the earlier ones together, and its memory is touched only as it comes into use.
template <typename T>
class SegmentedVector {
 public:
  SegmentedVector() = default;
  SegmentedVector(SegmentedVector&& other) noexcept { *this = std::move(other); }
  SegmentedVector& operator=(SegmentedVector&& other) noexcept {
    std::swap(segments_, other.segments_);
    std::swap(size_, other.size_);
    return *this;
  }
  ~SegmentedVector() {
    while (size_ != 0) pop_back();
  }

  size_t size() const { return size_; }
  size_t memory_usage() const {
    return size_ == 0 ? 0 : std::bit_ceil(size_) * sizeof(T) + segments_.capacity() * sizeof(T*);
  }

  const T& operator[](size_t index) const { return *address_of(index); }
  T& operator[](size_t index) { return *address_of(index); }

  void push_back(T item) {
    if (begins_segment(size_))
      segments_.emplace_back(static_cast<T*>(allocate((size_ + (size_ == 0)) * sizeof(T))));
    std::construct_at(address_of(size_++), std::move(item));
  }

  void pop_back() {
    std::destroy_at(address_of(--size_));
    if (begins_segment(size_)) segments_.pop_back();
  }

 private:
  static bool begins_segment(size_t index) { return index == std::bit_floor(index); }
  T* address_of(size_t index) const {
    return segments_[std::bit_width(index)].get() + (index - std::bit_floor(index));
  }

  std::vector<std::unique_ptr<T, Free>> segments_;
  size_t size_ = 0;
};

}  // namespace roarkv
