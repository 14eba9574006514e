#pragma once

#include <span>
#include <string>

#include "core/base/bytes.h"
#include "core/roaring/large_string.h"

// LZF for strings that are too long to hold whole, which liblzf cannot do by itself.
namespace roarkv::rdb {

std::string lzf_compress_in_pieces(const StringRef& string);

// Decompresses untrusted bytes, which must outlive it.
class LzfReader {
 public:
  explicit LzfReader(std::string_view packed) : in_(packed) {}

  Status read(std::span<char> out);  // At most LargeString::kLongestPiece.
  bool done() const { return in_.done() && taken_ == decoded_; }

 private:
  static constexpr size_t kFarthestMatch = 8 << 10;
  static constexpr size_t kLongestMatch = 264;

  Status decode_item();

  ByteReader in_;
  std::string window_ =
      std::string(kFarthestMatch + LargeString::kLongestPiece + kLongestMatch, '\0');
  size_t taken_ = 0;  // Positions in the window.
  size_t decoded_ = 0;
};

}  // namespace roarkv::rdb
