#include "core/base/bytes.h"

#include <gtest/gtest.h>

namespace roarkv {
namespace {

TEST(SameBytes, SeesADifferenceAnywhereAtEverySize) {
  for (size_t size = 0; size <= 20; ++size) {
    const std::string text(size, 'a');
    EXPECT_TRUE(same_bytes(text, std::string(size, 'a')));
    EXPECT_FALSE(same_bytes(text, text + 'a'));
    for (size_t at = 0; at < size; ++at) {
      std::string other = text;
      other[at] = 'b';
      EXPECT_FALSE(same_bytes(text, other)) << other;
    }
  }
}

}  // namespace
}  // namespace roarkv
