#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "core/base/result.h"
#include "core/types/value.h"

// Times, days and periods, and the time zones that relate them.
namespace roarkv::tables {

using Day = int32_t;  // Counted from 1970-01-01.

constexpr Time kDayLength = 86'400'000;
constexpr Day kFirstDay = -719'162;  // 0001-01-01.
constexpr Day kLastDay = 2'932'896;  // 9999-12-31.

// A day short of those at either end, so that a time has a day in every zone.
constexpr Time kFirstTime = (kFirstDay + 1) * kDayLength;
constexpr Time kLastTime = kLastDay * kDayLength - 1;

// Whether a time and a day could belong together in some zone.
constexpr bool is_plausible(Time time, int64_t day) {
  return day >= kFirstDay && day <= kLastDay && time >= (day - 1) * kDayLength &&
         time < (day + 2) * kDayLength;
}

// Both ends are included.
struct Days {
  static Result<Days> between(Day first, Day last);  // Fails if they are the wrong way round.

  Day first = kFirstDay;
  Day last = kLastDay;
};

// A zone of the IANA database. Stored data may name one that this machine lacks, and still loads.
class Zone {
 public:
  Zone() = default;  // UTC.
  explicit Zone(std::string_view name);

  const std::string& name() const { return name_; }
  Status check_known() const;

  // An unknown zone counts as UTC in these.
  Day day_of(Time time) const;
  Time from_wall_clock(Time reading) const;  // Uses the offset from before a change of the clocks.

 private:
  struct Rules;

  std::string name_ = "UTC";
  std::shared_ptr<const Rules> rules_;  // Null for UTC, or for an unknown zone.
};

std::string format_day(Day day);

// "2026-11-01", "today", "today-7" or "today+1".
Result<Day> parse_day(std::string_view text, Day today);

// Unix milliseconds or ISO 8601.
Result<Time> parse_time(std::string_view text, const Zone& zone);
std::optional<Time> parse_iso_time(std::string_view text, const Zone& zone);

// "500ms", "90s", "15m", "2h" or "7d".
Result<Time> parse_duration(std::string_view text);

enum class Per : uint8_t { kDay, kWeek, kMonth, kAll };

// The periods that hold a day of some range, each taken whole.
class Periods {
 public:
  static Result<Periods> over(Days range, Per per);

  int size() const { return size_; }

  // The first period is number 0. Unless they are Per::kAll, any other number will do too.
  Days operator[](int number) const;

  Days whole() const { return {(*this)[0].first, (*this)[size_ - 1].last}; }

 private:
  Periods(Days range, Per per);

  Days range_;
  Per per_;
  int first_;  // Counted from the period that holds 1970-01-01.
  int size_;
};

}  // namespace roarkv::tables
