#include "core/base/hash.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "core/base/random.h"

namespace roarkv {
namespace {

const uint64_t kSeed = Random::from_entropy().next();

}  // namespace

uint64_t hash_bytes(std::string_view bytes) {
  return XXH3_64bits_withSeed(bytes.data(), bytes.size(), kSeed);
}

uint64_t checksum(std::string_view bytes, uint64_t seed) {
  return XXH3_64bits_withSeed(bytes.data(), bytes.size(), seed);
}

uint64_t checksum_of_pieces(FunctionRef<void(TakePiece)> produce) {
  XXH3_state_t state{};
  XXH3_64bits_reset(&state);
  produce([&](std::string_view piece) { XXH3_64bits_update(&state, piece.data(), piece.size()); });
  return XXH3_64bits_digest(&state);
}

}  // namespace roarkv
