#pragma once

#include <cstdint>
#include <string_view>

namespace roarkv {

// For tables. Seeded anew in each process, so that clients cannot aim keys at one bucket.
uint64_t hash_bytes(std::string_view bytes);

// For files: XXH3-64, the same in every process.
uint64_t checksum(std::string_view bytes, uint64_t seed = 0);

}  // namespace roarkv
