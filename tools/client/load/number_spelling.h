#pragma once

#include <optional>
#include <string_view>

#include "core/table/number.h"
#include "tools/client/load/options.h"

namespace roarkv::client {

constexpr tables::Wide kBillion = 1'000'000'000;

// A number as spreadsheets and programs write it: 1,234.5, 1 234,5, (12.50), $3 or 1e-05.
struct SpelledNumber {
  static std::optional<SpelledNumber> read(std::string_view text, DecimalMark mark);

  // As a count of its last place. It must need no more places than that.
  tables::Wide in_places(int count) const;

  tables::Wide billionths = 0;  // Beyond any column's range if the number is.
  int places = 0;               // That it needs. With more than 9, `billionths` is not exact.
  int written_places = 0;       // 2 for 12.50, but 0 for 12.0, which is how floats write 12.
  std::string_view currency;
  bool is_code = false;  // Such as 007 or +4930123456, which as a number would lose something.
};

constexpr bool is_digit(char c) { return c >= '0' && c <= '9'; }

// The digits of a whole number that is written as 12, -12 or 12.0. Empty for any other text.
std::string_view whole_number_in(std::string_view text);

// Whether it is such as 1.2E+17, which is what a spreadsheet leaves of a long code.
bool is_shortened(std::string_view text);

// Whether it is such as 192.168.100.200, whose dots separate no thousands.
bool is_ip_address(std::string_view text);

// Whether it is such as #REF!, which a spreadsheet shows for a formula that has failed.
bool is_formula_error(std::string_view text);

// Whether it is such as NA, NaN or NULL, which programs write for a missing value.
bool is_placeholder(std::string_view text);

}  // namespace roarkv::client
