#include "core/base/random.h"

#include <unistd.h>

#include "core/base/check.h"

namespace roarkv {

Random Random::from_entropy() {
  uint64_t seed = 0;
  CHECK(getentropy(&seed, sizeof seed) == 0);
  return Random(seed);
}

}  // namespace roarkv
