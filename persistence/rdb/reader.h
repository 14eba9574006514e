#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "core/base/bytes.h"
#include "core/base/result.h"
#include "persistence/rdb/encoding.h"

namespace roarkv::rdb {

constexpr Error kMalformedLzf{"a compressed string is malformed"};

// Reads the elements of the RDB format from untrusted bytes. After a failure it is of no more use.
class Reader {
 public:
  // Supplies input that is too large to hold at once.
  class Source {
   public:
    virtual ~Source() = default;
    virtual Result<std::string_view> next_piece() = 0;  // Valid until the next call.
  };

  explicit Reader(std::string_view bytes) : piece_(bytes) {}
  Reader(Source& source, uint64_t size) : source_(&source), unfetched_(size) {}

  uint64_t remaining() const { return piece_.size() + unfetched_; }
  bool done() const { return remaining() == 0; }

  Status read(std::span<char> to) {
    if (to.size() > piece_.size()) [[unlikely]]
      return read_across_pieces(to);
    piece_.remove_prefix(piece_.copy(to.data(), to.size()));
    return {};
  }

  // Little-endian, as a binary double (which may be NaN) or a time in milliseconds is.
  template <typename T>
  Result<T> fixed() {
    T value;
    TRY(read({reinterpret_cast<char*>(&value), sizeof value}));
    return value;
  }

  // Any number in the length encoding.
  Result<uint64_t> length() {
    const uint8_t first = TRY(fixed<uint8_t>());
    if (first < kLength14) return first;
    return finish_length(first);
  }

  // The number of items to come, which is refused if the input cannot hold a byte for each.
  Result<uint64_t> count();

  // These views point into the input or into `scratch`, and last as long as both do. So reading a
  // field and then its value takes two scratch strings.
  Result<std::string_view> bytes(uint64_t size, std::string& scratch) {
    if (source_ != nullptr || size > piece_.size()) [[unlikely]]
      return copy_bytes(size, scratch);
    const std::string_view taken(piece_.data(), size);
    piece_.remove_prefix(size);
    return taken;
  }
  Result<std::string_view> string(std::string& scratch) {
    const uint8_t first = TRY(fixed<uint8_t>());
    return first < kLength14 ? bytes(first, scratch) : finish_string(first, scratch);
  }

  // What comes before a string's bytes, for a caller that may read those in its own way.
  struct StringHead {
    uint8_t first;
    uint64_t size = 0;         // Unless it is an integer.
    uint64_t packed_size = 0;  // Unless it is plain.
  };
  Result<StringHead> string_head() { return finish_head(TRY(fixed<uint8_t>())); }
  Result<std::string_view> string(const StringHead& head, std::string& scratch);

  // A score of Encoding::kSortedSetText. Never NaN.
  Result<double> text_double();

  // The fields of a module's value.
  Result<uint64_t> module_unsigned();
  Result<std::string_view> module_string(std::string& scratch);
  Status expect(ModuleField field);

 private:
  Status read_across_pieces(std::span<char> to);
  Result<std::string_view> copy_bytes(uint64_t size, std::string& scratch);
  Result<uint64_t> finish_length(uint8_t first);
  Result<std::string_view> finish_string(uint8_t first, std::string& scratch);
  Result<StringHead> finish_head(uint8_t first);
  Result<std::string_view> decompress(const StringHead& head, std::string& scratch);

  std::string_view piece_;
  Source* source_ = nullptr;
  uint64_t unfetched_ = 0;
};

}  // namespace roarkv::rdb
