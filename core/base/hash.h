#pragma once

#include <cstdint>
#include <string_view>

#include "core/base/function_ref.h"

namespace roarkv {

// For tables. Seeded anew in each process, so that clients cannot aim keys at one bucket.
uint64_t hash_bytes(std::string_view bytes);

// For files: XXH3-64, the same in every process.
uint64_t checksum(std::string_view bytes, uint64_t seed = 0);

// The same for the pieces that `produce` passes to its argument, one after another.
using TakePiece = FunctionRef<void(std::string_view)>;
uint64_t checksum_of_pieces(FunctionRef<void(TakePiece)> produce);

}  // namespace roarkv
