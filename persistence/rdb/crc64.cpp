#include "persistence/rdb/crc64.h"

#include <array>

#include "core/base/bytes.h"

namespace roarkv::rdb {
namespace {

// kTables[n][byte] is the checksum of that byte and n zeros. Whole files pass through here, so it
// takes eight bytes a step, which Boost.CRC cannot.
constexpr auto kTables = [] {
  constexpr uint64_t kPolynomial = 0x95ac9329ac4bc9b5;
  std::array<std::array<uint64_t, 256>, 8> tables = {};
  for (size_t byte = 0; byte < 256; ++byte) {
    uint64_t crc = byte;
    for (auto& table : tables) {
      for (int bit = 0; bit < 8; ++bit) crc = (crc >> 1) ^ (crc % 2 * kPolynomial);
      table[byte] = crc;
    }
  }
  return tables;
}();

}  // namespace

uint64_t crc64(std::string_view bytes, uint64_t before) {
  uint64_t crc = before;
  for (; bytes.size() >= 8; bytes.remove_prefix(8)) {
    const uint64_t word = crc ^ load<uint64_t>(bytes.data());
    crc = 0;
#pragma GCC unroll 8
    for (int i = 0; i < 8; ++i) crc ^= kTables[7 - i][(word >> (8 * i)) & 0xff];
  }
  for (const char byte : bytes) crc = (crc >> 8) ^ kTables[0][(crc ^ byte) & 0xff];
  return crc;
}

}  // namespace roarkv::rdb
