// libFuzzer's way in. ROARKV_FUZZ names the target.
#include <algorithm>
#include <cstdint>
#include <cstdlib>

#include "core/base/check.h"
#include "tests/fuzz/targets.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* bytes, size_t size) {
  static const char* const kName = std::getenv("ROARKV_FUZZ");
  const auto targets = roarkv::fuzz_targets();
  const auto target =
      std::ranges::find(targets, kName != nullptr ? kName : "", &roarkv::FuzzTarget::name);
  CHECK(target != targets.end() && "ROARKV_FUZZ must name a folder of tests/fuzz/corpus");
  target->run({reinterpret_cast<const char*>(bytes), size});
  return 0;
}
