#include "core/base/text.h"

#include <cmath>

#include <gtest/gtest.h>

namespace roarkv {
namespace {

TEST(Text, IntegersMustBeCanonical) {
  EXPECT_EQ(parse_integer("0"), 0);
  EXPECT_EQ(parse_integer("-9223372036854775808"), INT64_MIN);
  for (const char* bad : {"", "-", "-0", "007", "+1", " 1", "1 ", "1.0", "9223372036854775808"}) {
    EXPECT_EQ(parse_integer(bad), std::nullopt) << bad;
  }
}

TEST(Text, DoublesFollowStrtod) {
  EXPECT_EQ(parse_double("+1.5e3"), 1500);
  EXPECT_EQ(parse_double("0x10"), 16);
  EXPECT_EQ(parse_double("-inf"), -INFINITY);
  for (const char* bad : {"", "nan", " 1", "1 ", "1e999", "1e-999", "1x"}) {
    EXPECT_EQ(parse_double(bad), std::nullopt) << bad;
  }
}

TEST(Text, LongDoublesPrintWithoutExponentOrTrailingZeros) {
  EXPECT_EQ(format_long_double(2.5e3L), "2500");
  EXPECT_EQ(format_long_double(10.6L), "10.6");
  EXPECT_EQ(format_long_double(-1e-30L), "0");
}

TEST(Text, GlobTakesTheWholeSyntax) {
  EXPECT_TRUE(glob_matches("h?l*o", "hello"));
  EXPECT_TRUE(glob_matches("[z-a][^0-9]\\*", "qx*"));
  EXPECT_TRUE(glob_matches("**", ""));
  EXPECT_FALSE(glob_matches("a[bc", "ad"));
  EXPECT_FALSE(glob_matches("*a*a*a*a*a*a*a*a*a*a*a*a*b", std::string(1000, 'a')));
}

TEST(Text, QuotingKeepsAnyBytesOnOneLine) { EXPECT_EQ(quote("a\"\n\xff"), R"("a\"\n\xff")"); }

}  // namespace
}  // namespace roarkv
