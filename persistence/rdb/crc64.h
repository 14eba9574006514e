#pragma once

#include <cstdint>
#include <string_view>

namespace roarkv::rdb {

// Redis's checksum (Jones's polynomial, reflected), continued from that of the bytes before.
uint64_t crc64(std::string_view bytes, uint64_t before = 0);

}  // namespace roarkv::rdb
