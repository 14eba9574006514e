#pragma once

#include <bit>
#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>

#include "core/base/result.h"

// Little-endian fields and LEB128 varints, in memory and in files.
namespace roarkv {

static_assert(std::endian::native == std::endian::little);

template <typename T>
T load(const void* from) {
  T value;
  std::memcpy(static_cast<void*>(&value), from, sizeof value);
  return value;
}

template <typename T>
void store(void* to, T value) {
  std::memcpy(to, static_cast<const void*>(&value), sizeof value);
}

template <typename T>
void append_fixed(std::string& out, T value) {
  out.append(reinterpret_cast<const char*>(&value), sizeof value);
}

// As `a == b`, but without a call for up to 16 bytes, which most keys and names are.
inline bool same_bytes(std::string_view a, std::string_view b) {
  const size_t size = a.size();
  if (size != b.size()) return false;
  const auto same_ends = [&]<typename Word>(Word) {
    const size_t last = size - sizeof(Word);
    return load<Word>(a.data()) == load<Word>(b.data()) &&
           load<Word>(a.data() + last) == load<Word>(b.data() + last);
  };
  if (size > 16 || size < 2) return a == b;
  return size >= 8   ? same_ends(uint64_t())
         : size >= 4 ? same_ends(uint32_t())
                     : same_ends(uint16_t());
}

constexpr size_t kMaxVarintSize = 10;

constexpr size_t varint_size(uint64_t value) { return (std::bit_width(value | 1) + 6) / 7; }

// Returns the end of what it wrote.
inline char* store_varint(char* to, uint64_t value) {
  for (; value >= 0x80; value >>= 7) *to++ = static_cast<char>(value | 0x80);
  *to++ = static_cast<char>(value);
  return to;
}

// Reads trusted memory, and moves `from` past the varint.
inline uint64_t load_varint(const char*& from) {
  uint64_t value = 0;
  for (int shift = 0;; shift += 7) {
    const auto byte = static_cast<uint8_t>(*from++);
    value |= uint64_t{byte & 0x7fU} << shift;
    if (byte < 0x80) return value;
  }
}

inline void append_varint(std::string& out, uint64_t value) {
  char bytes[kMaxVarintSize];
  out.append(bytes, store_varint(bytes, value) - bytes);
}

// Reads untrusted bytes from the front. The views that it returns point into them.
class ByteReader {
 public:
  static constexpr Error kTruncated{"the data is truncated"};

  explicit ByteReader(std::string_view bytes) : rest_(bytes) {}

  std::string_view rest() const { return rest_; }
  bool done() const { return rest_.empty(); }

  Result<std::string_view> bytes(uint64_t count) {
    if (count > rest_.size()) return kTruncated;
    const std::string_view taken(rest_.data(), count);
    rest_.remove_prefix(count);
    return taken;
  }

  template <typename T>
  Result<T> fixed() {
    return load<T>(TRY(bytes(sizeof(T))).data());
  }

  Result<uint64_t> varint() {
    uint64_t value = 0;
    for (int shift = 0; shift < 64; shift += 7) {
      const uint8_t byte = TRY(fixed<uint8_t>());
      value |= uint64_t{byte & 0x7fU} << shift;
      if (byte < 0x80) return value;
    }
    return Error{"a number is too long"};
  }

 private:
  std::string_view rest_;
};

}  // namespace roarkv
