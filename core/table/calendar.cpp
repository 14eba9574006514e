#include "core/table/calendar.h"

#include <cctz/time_zone.h>

#include <algorithm>
#include <chrono>
#include <optional>

#include "core/base/excerpt.h"
#include "core/base/text.h"
#include "core/table/limits.h"
#include "core/table/number.h"

namespace roarkv::tables {
namespace {

constexpr cctz::civil_day kEpoch(1970, 1, 1);
constexpr int kDaysFromMondayToEpoch = 3;

constexpr bool is_digit(char c) { return c >= '0' && c <= '9'; }

// The library would also open any file that a name leads to.
bool is_zone_name(std::string_view name) {
  constexpr size_t kLongestName = 64;
  const auto is_letter = [](char c) { return to_lower(c) >= 'a' && to_lower(c) <= 'z'; };
  return !name.empty() && name.size() <= kLongestName && is_letter(name[0]) &&
         name != "localtime" && std::ranges::all_of(name, [&](char c) {
           return is_letter(c) || is_digit(c) || c == '/' || c == '_' || c == '+' || c == '-';
         });
}

// Reads the parts of an ISO 8601 time from left to right.
class IsoReader {
 public:
  explicit IsoReader(std::string_view text) : rest_(text) {}

  bool done() const { return rest_.empty(); }

  std::optional<Day> date() {
    const int year = number(4, 9999);
    const int month = accept("-") ? number(2, 12) : -1;
    const int day = accept("-") ? number(2, 31) : -1;
    if (std::min({year, month, day}) < 1) return std::nullopt;
    const std::chrono::year_month_day date = std::chrono::year(year) / month / day;
    if (!date.ok()) return std::nullopt;
    return static_cast<Day>(std::chrono::sys_days(date).time_since_epoch().count());
  }

  // With the separator before it. Digits past the millisecond are ignored.
  std::optional<Time> time_of_day() {
    const int hour = accept("Tt ") ? number(2, 23) : -1;
    const int minute = accept(":") ? number(2, 59) : -1;
    const int second = accept(":") ? number(2, 59) : 0;
    if (std::min({hour, minute, second}) < 0) return std::nullopt;
    Time time = ((hour * 60 + minute) * 60 + second) * Time{1000};
    if (!accept(".,")) return time;
    if (!at_digit()) return std::nullopt;
    for (int weight = 100; at_digit(); weight /= 10) time += weight * number(1, 9);
    return time;
  }

  std::optional<Time> offset() {
    accept(" ");
    if (accept("Zz")) return 0;
    const bool is_behind = accept("-");
    const int hours = is_behind || accept("+") ? number(2, 23) : -1;
    const int minutes = accept(":") || !done() ? number(2, 59) : 0;
    if (std::min(hours, minutes) < 0) return std::nullopt;
    return (hours * 60 + minutes) * Time{is_behind ? -60'000 : 60'000};
  }

 private:
  bool at_digit() const { return !done() && is_digit(rest_[0]); }

  bool accept(std::string_view any_of) {
    const bool found = !done() && std::ranges::count(any_of, rest_[0]) != 0;
    rest_.remove_prefix(found ? 1 : 0);
    return found;
  }

  // -1 if there is no such number.
  int number(int digits, int highest) {
    int value = 0;
    for (; digits > 0 && at_digit(); --digits, rest_.remove_prefix(1))
      value = value * 10 + (rest_[0] - '0');
    return digits == 0 && value <= highest ? value : -1;
  }

  std::string_view rest_;
};

// Remembers a zone's offset on the days that do not change it, which is far quicker than asking.
class SteadyOffsets {
 public:
  Time get(const cctz::time_zone& zone, Time time, const auto& look_up) {
    const int64_t day = floor_divide(time, kDayLength);
    Known& known = known_[static_cast<uint64_t>(day) % std::size(known_)];
    if (known.day == day && known.zone == zone) return known.offset;
    const Time offset = look_up(day * kDayLength);
    if (look_up((day + 1) * kDayLength - 1) != offset) return look_up(time);
    known = {zone, static_cast<Day>(day), static_cast<int32_t>(offset)};
    return offset;
  }

 private:
  struct Known {
    cctz::time_zone zone;
    Day day = INT32_MAX;
    int32_t offset = 0;
  };

  Known known_[512];
};

int period_of(Day day, Per per) {
  if (per == Per::kWeek) return static_cast<int>(floor_divide(day + kDaysFromMondayToEpoch, 7));
  if (per == Per::kMonth)
    return static_cast<int>(cctz::civil_month(kEpoch + day) - cctz::civil_month(kEpoch));
  return per == Per::kDay ? day : 0;
}

Day start_of(int period, Per per) {
  if (per == Per::kWeek) return 7 * period - kDaysFromMondayToEpoch;
  if (per == Per::kMonth)
    return static_cast<Day>(cctz::civil_day(cctz::civil_month(kEpoch) + period) - kEpoch);
  return period;
}

}  // namespace

Result<Days> Days::between(Day first, Day last) {
  if (first <= last) return Days{first, last};
  return fail("the range starts on {}, after its end on {}", format_day(first), format_day(last));
}

struct Zone::Rules {
  cctz::time_zone zone;
};

Zone::Zone(std::string_view name) : name_(name) {
  Rules rules;
  if (name_ != "UTC" && is_zone_name(name) && cctz::load_time_zone(name_, &rules.zone))
    rules_ = std::make_shared<Rules>(rules);
}

Status Zone::check_known() const {
  if (rules_ != nullptr || name_ == "UTC") return {};
  return fail(
      "unknown time zone {}: expected a name such as Europe/Berlin, from the tzdata package",
      excerpt(name_));
}

Day Zone::day_of(Time time) const {
  if (rules_ == nullptr) return static_cast<Day>(floor_divide(time, kDayLength));
  thread_local SteadyOffsets offsets;
  const Time offset = offsets.get(rules_->zone, time, [this](Time at) {
    const cctz::time_point<cctz::seconds> instant(cctz::seconds(floor_divide(at, 1000)));
    return rules_->zone.lookup(instant).offset * Time{1000};
  });
  return static_cast<Day>(floor_divide(time + offset, kDayLength));
}

Time Zone::from_wall_clock(Time reading) const {
  if (rules_ == nullptr) return reading;
  thread_local SteadyOffsets offsets;
  return reading - offsets.get(rules_->zone, reading, [this](Time at) {
    const int64_t seconds = floor_divide(at, 1000);
    const auto instant = rules_->zone.lookup(cctz::civil_second(kEpoch) + seconds).pre;
    return (seconds - instant.time_since_epoch().count()) * 1000;
  });
}

std::string format_day(Day day) {
  const cctz::civil_day date = kEpoch + day;
  return fmt::format("{:04}-{:02}-{:02}", date.year(), date.month(), date.day());
}

Result<Day> parse_day(std::string_view text, Day today) {
  constexpr std::string_view kToday = "today";
  if (equals_ignoring_case(text.substr(0, kToday.size()), kToday)) {
    const std::string_view shift = text.substr(kToday.size());
    if (shift.empty()) return today;
    const std::optional<uint32_t> days = parse_decimal<uint32_t>(shift.substr(1));
    if (days && (shift[0] == '-' || shift[0] == '+')) {
      const int64_t day = today + (shift[0] == '-' ? -int64_t{*days} : int64_t{*days});
      if (day >= kFirstDay && day <= kLastDay) return static_cast<Day>(day);
    }
  } else {
    IsoReader reader(text);
    if (const std::optional<Day> day = reader.date(); day && reader.done()) return *day;
  }
  return fail("expected a day such as 2026-11-01, today or today-7, not {}", excerpt(text));
}

std::optional<Time> parse_iso_time(std::string_view text, const Zone& zone) {
  IsoReader reader(text);
  const std::optional<Day> day = reader.date();
  const std::optional<Time> time_of_day = reader.done() ? 0 : reader.time_of_day();
  if (!day || !time_of_day) return std::nullopt;
  const Time reading = *day * kDayLength + *time_of_day;
  if (reader.done()) return zone.from_wall_clock(reading);
  const std::optional<Time> offset = reader.offset();
  if (!offset || !reader.done()) return std::nullopt;
  return reading - *offset;
}

Result<Time> parse_time(std::string_view text, const Zone& zone) {
  constexpr Time kLeastMilliseconds = 100'000'000'000;
  std::optional<Time> time = parse_decimal<Time>(text);
  if (time && *time < kLeastMilliseconds)
    return fail("the time {} looks like seconds: expected Unix milliseconds", *time);
  if (!time) time = parse_iso_time(text, zone);
  if (!time) {
    return fail(
        "expected a time as *, Unix milliseconds or ISO 8601 such as 2026-11-01T09:30:00Z, not {}",
        excerpt(text));
  }
  if (*time < kFirstTime || *time > kLastTime)
    return fail("the time {} is outside the years 1 to 9999", excerpt(text));
  return *time;
}

Result<Time> parse_duration(std::string_view text) {
  constexpr std::pair<std::string_view, Time> kUnits[] = {
      {"ms", 1}, {"s", 1000}, {"m", 60'000}, {"h", 3'600'000}, {"d", kDayLength}};
  const size_t digits = std::ranges::find_if_not(text, is_digit) - text.begin();
  const std::optional<Time> count = parse_decimal<Time>(text.substr(0, digits));
  for (const auto& [unit, length] : kUnits) {
    if (!count || !equals_ignoring_case(text.substr(digits), unit)) continue;
    if (*count > kMaxKeptDays * kDayLength / length)
      return fail("a duration is at most {} days", kMaxKeptDays);
    return *count * length;
  }
  return fail("expected a duration such as 90s, 15m, 2h or 7d, not {}", excerpt(text));
}

Periods::Periods(Days range, Per per)
    : range_(range),
      per_(per),
      first_(period_of(range.first, per)),
      size_(period_of(range.last, per) - first_ + 1) {}

Result<Periods> Periods::over(Days range, Per per) {
  const Periods periods(range, per);
  if (std::cmp_greater(periods.size(), kMaxPeriods))
    return fail("the range has {} periods, and the limit is {}", periods.size(), kMaxPeriods);
  return periods;
}

Days Periods::operator[](int number) const {
  if (per_ == Per::kAll) return range_;
  return {start_of(first_ + number, per_), start_of(first_ + number + 1, per_) - 1};
}

}  // namespace roarkv::tables
