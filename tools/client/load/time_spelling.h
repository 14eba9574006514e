#pragma once

#include <bitset>
#include <cstdint>
#include <optional>
#include <string_view>

#include "core/table/calendar.h"
#include "tools/client/load/options.h"
#include "tools/client/load/sighting.h"

namespace roarkv::client {

// Reads the times of one file. A date such as 03/04/2026 takes its order from the file's other
// dates.
class TimeReader {
 public:
  static constexpr Time kUnsettled = kNever;

  TimeReader(tables::Zone zone, std::optional<TimeFormat> format);

  // Gives kUnsettled for a date that must be read again after settle().
  Result<Time> read(std::string_view text, uint64_t line);

  // After the last line. Fails if nothing has told the order.
  Status settle();

  // Whether the file has dates such as 13.01.2026.
  bool has_dotted_dates() const { return has_only_dots_ && deciding_; }

 private:
  Result<Time> read_any(std::string_view text, uint64_t line);
  Result<Time> read_number(std::string_view text) const;
  Result<Time> read_words(std::string_view text, uint64_t line);

  tables::Zone zone_;
  std::optional<TimeFormat> format_;
  std::bitset<3> orders_;  // Which of kDmy, kMdy and kYmd all dates so far allow.
  Sighting deciding_;      // The date that last ruled one out.
  Sighting unsettled_;
  bool has_only_dots_ = true;
};

}  // namespace roarkv::client
