#pragma once

#include <cstdint>
#include <memory>

#include "core/base/memory.h"
#include "core/base/slim_variant.h"

namespace roarkv {

// Ascending integers in one allocation, each in as many bytes as the widest needs. A lookup is
// O(log n), and a change O(n).
class IntegerSet {
 public:
  IntegerSet clone() const { return rebuilt(width()); }

  size_t size() const { return header_.get() != nullptr ? header_->count : 0; }
  size_t memory_usage() const { return header_.get() != nullptr ? bytes_for(size(), width()) : 0; }

  int64_t operator[](size_t index) const;
  bool contains(int64_t value) const { return holds_at(rank(value), value); }

  bool insert(int64_t value);
  bool erase(int64_t value);

 private:
  struct Header {
    uint32_t count : 28;
    uint32_t width : 4;
  };

  static size_t bytes_for(size_t count, size_t width) {
    return allocation_size(sizeof(Header) + count * width);
  }

  size_t width() const { return header_.get() != nullptr ? header_->width : 1; }
  char* slot(size_t index) const {
    return reinterpret_cast<char*>(header_.get() + 1) + index * width();
  }
  size_t rank(int64_t value) const;
  bool holds_at(size_t index, int64_t value) const {
    return index < size() && (*this)[index] == value;
  }
  IntegerSet rebuilt(size_t width) const;
  void resize(size_t count, size_t width);

  TaggedPointer<Header, 2, Free> header_;  // The tag is for Set.
};

}  // namespace roarkv
