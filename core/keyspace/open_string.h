#pragma once

#include "core/roaring/large_string.h"

namespace roarkv {

// A string that a command may write to, within its size. It owns nothing.
class OpenString {
 public:
  OpenString(std::span<char> bytes, bool has_grown) : grew(has_grown), short_(bytes) {}
  OpenString(LargeString& string, bool has_grown) : grew(has_grown), large_(&string) {}

  // Valid until the next write.
  StringRef view() const {
    return large_ != nullptr ? large_->view() : std::string_view(short_.data(), short_.size());
  }

  // Returns what the bit was.
  bool set_bit(uint64_t offset, bool value) const {
    return large_ != nullptr ? large_->set_bit(offset, value)
                             : roarkv::set_bit(short_, offset, value);
  }

  void write(size_t offset, std::string_view bytes) const {
    large_ != nullptr ? large_->write(offset, bytes)
                      : void(bytes.copy(short_.data() + offset, bytes.size()));
  }

  // For a string of at most LargeString::kLongestAlwaysFlat.
  std::span<char> bytes() const { return large_ != nullptr ? large_->edit_bytes() : short_; }

  const bool grew;

 private:
  std::span<char> short_;
  LargeString* large_ = nullptr;
};

}  // namespace roarkv
