#pragma once

#include <span>
#include <string_view>

namespace roarkv {

// Feeds bytes to a parser, and aborts if what that made of them breaks an invariant. Checksums are
// put right first, so that a fuzzer gets past them.
struct FuzzTarget {
  std::string_view name;  // Of its folder in tests/fuzz/corpus.
  void (*run)(std::string_view input);
};

std::span<const FuzzTarget> fuzz_targets();

}  // namespace roarkv
