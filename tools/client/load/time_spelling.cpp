#include "tools/client/load/time_spelling.h"

#include <algorithm>
#include <array>
#include <chrono>
#include <vector>

#include <fmt/ranges.h>

#include "core/base/text.h"
#include "core/table/limits.h"
#include "tools/client/load/number_spelling.h"

namespace roarkv::client {
namespace {

using enum TimeFormat;
using tables::Day;
using tables::kDayLength;
using tables::Wide;

constexpr std::string_view kMonths[] = {"january",   "february", "march",    "april",
                                        "may",       "june",     "july",     "august",
                                        "september", "october",  "november", "december"};
constexpr std::string_view kWeekdays[] = {"monday", "tuesday",  "wednesday", "thursday",
                                          "friday", "saturday", "sunday"};

constexpr bool is_letter(char c) { return to_lower(c) >= 'a' && to_lower(c) <= 'z'; }

// One of the three parts of a date.
struct Part {
  int value = 0;
  int digits = 0;  // None for a month's name.
};

std::optional<Day> day_of(Part year, Part month, Part day) {
  constexpr int kFirstShortYear = 69;  // As POSIX has it.
  if ((year.digits != 2 && year.digits != 4) || month.digits > 2 || day.digits < 1 ||
      day.digits > 2)
    return std::nullopt;
  if (year.digits == 2) year.value += year.value < kFirstShortYear ? 2000 : 1900;
  const std::chrono::year_month_day date = std::chrono::year(year.value) / month.value / day.value;
  if (!date.ok()) return std::nullopt;
  return static_cast<Day>(std::chrono::sys_days(date).time_since_epoch().count());
}

// A date, and perhaps a time of day and an offset, in any usual spelling.
class Spelling {
 public:
  explicit Spelling(std::string_view text) : rest_(text) {}

  bool read() {
    if (take_name(kWeekdays) != 0) skip(" ,.");
    if (!read_date()) return false;
    skip(" ,:");
    if (!take_word("T") && take_word("at")) skip(" ");
    if (!rest_.empty() && !has_clock_ && !(read_clock() && read_offset())) return false;
    const bool names_zone = (rest_.starts_with('(') && rest_.ends_with(')')) ||
                            (rest_.starts_with('[') && rest_.ends_with(']'));
    return rest_.empty() || (names_zone && offset);
  }

  std::optional<Day> day(TimeFormat order) const {
    const auto [a, b, c] = parts_;
    return order == kDmy ? day_of(c, b, a) : order == kMdy ? day_of(c, a, b) : day_of(a, b, c);
  }

  // Whether only the order of its numbers can tell what they are.
  bool needs_order() const {
    return parts_[0].digits != 0 && parts_[0].digits != 4 && parts_[1].digits != 0;
  }
  TimeFormat own_order() const {
    return parts_[0].digits == 4 ? kYmd : parts_[0].digits == 0 ? kMdy : kDmy;
  }

  char separator = 0;
  Time clock = 0;
  std::optional<Time> offset;

 private:
  void skip(std::string_view any_of) {
    rest_.remove_prefix(std::min(rest_.find_first_not_of(any_of), rest_.size()));
  }
  bool take(std::string_view text) {
    const bool found = rest_.starts_with(text);
    rest_.remove_prefix(found ? text.size() : 0);
    return found;
  }
  std::string_view word() const {
    return {rest_.begin(), std::ranges::find_if_not(rest_, is_letter)};
  }
  bool take_word(std::string_view wanted) {
    return equals_ignoring_case(word(), wanted) && take(word());
  }

  // Three letters or more of a name. Returns its position from 1, or 0.
  int take_name(std::span<const std::string_view> names) {
    const size_t size = word().size();
    for (size_t at = 0; at < names.size() && size >= 3; ++at) {
      if (take_word(names[at].substr(0, size))) return static_cast<int>(at) + 1;
    }
    return 0;
  }

  size_t digits_ahead() const { return std::ranges::find_if_not(rest_, is_digit) - rest_.begin(); }
  Part number(int most_digits) {
    Part part;
    for (; part.digits < most_digits && !rest_.empty() && is_digit(rest_[0]);
         rest_.remove_prefix(1))
      part = {part.value * 10 + (rest_[0] - '0'), part.digits + 1};
    return part;
  }

  bool read_date() {
    if (digits_ahead() >= 8) {
      parts_ = {number(4), number(2), number(2)};
      return true;
    }
    for (size_t at = 0; at < parts_.size(); ++at) {
      if (at == 1 && !rest_.empty()) separator = rest_[0];
      if (at != 0) skip(" ,./-");
      // As in "Wed Mar  4 09:30:00 UTC 2026".
      if (at == 2 && parts_[0].digits == 0 && rest_.substr(digits_ahead()).starts_with(':') &&
          digits_ahead() <= 2 && !(read_clock() && read_offset()))
        return false;
      parts_[at] = number(4);
      if (parts_[at].digits == 0) parts_[at].value = take_name(kMonths);
      if (parts_[at].digits == 0 && parts_[at].value == 0) return false;
      for (const std::string_view ordinal : {"st", "nd", "rd", "th"}) take_word(ordinal);
    }
    return digits_ahead() == 0;
  }

  bool read_clock() {
    has_clock_ = true;
    const bool is_compact = digits_ahead() == 4 || digits_ahead() == 6;
    Part hour = number(2);
    const Part minute = is_compact || take(":") ? number(2) : Part();
    const bool has_seconds = is_compact ? digits_ahead() != 0 : take(":");
    const Part second = has_seconds ? number(2) : Part{0, 2};
    if (has_seconds && (take(".") || take(","))) {
      for (int weight = 100; digits_ahead() != 0; weight /= 10) clock += weight * number(1).value;
    }
    if (!take("\u202f") && !take("\u00a0")) skip(" ");
    const bool is_pm = take_word("pm") || take("p.m.");
    const bool has_half = is_pm || take_word("am") || take("a.m.");
    if (hour.digits == 0 || hour.value > (has_half ? 12 : 23) || minute.value > 59 ||
        second.value > 59 || second.digits != 2 || minute.digits == 1 ||
        (minute.digits == 0 && !has_half))
      return false;
    if (has_half) hour.value = hour.value % 12 + (is_pm ? 12 : 0);
    clock += ((hour.value * 60 + minute.value) * 60 + second.value) * Time{1000};
    return true;
  }

  bool read_offset() {
    skip(" ");
    if (take_word("Z") || take_word("UTC") || take_word("GMT")) offset = 0;
    if (const bool is_behind = take("-"); is_behind || take("+")) {
      const Part hours = number(digits_ahead() == 3 ? 1 : 2);
      take(":");
      const Part minutes = number(2);
      if (hours.digits == 0 || hours.value > 23 || minutes.value > 59) return false;
      offset = (hours.value * 60 + minutes.value) * Time{is_behind ? -60'000 : 60'000};
      skip(" ");
      if (word().size() >= 3) take(word());  // The zone's name, as in Go's "+0100 CET".
    }
    skip(" ");
    return true;
  }

  std::string_view rest_;
  std::array<Part, 3> parts_;
  bool has_clock_ = false;
};

// Unix time from 1979 to 2286 tells its unit by its size.
std::optional<TimeFormat> unit_of(Wide number) {
  for (const TimeFormat unit : {kSeconds, kMillis, kMicros, kNanos}) {
    if (number >= 300'000'000 && number < 10'000'000'000) return unit;
    number /= 1000;
  }
  return std::nullopt;
}

// Such as 20260304, 202603040930 or 20260304093000.
bool is_compact_date(std::string_view text) {
  return (text.size() == 8 || text.size() == 12 || text.size() == 14) &&
         (text.starts_with("19") || text.starts_with("20")) && std::ranges::all_of(text, is_digit);
}

Status not_a_time(std::string_view text) {
  return fail(
      "{} is no time: expected such as 2026-03-04 09:30:00, with no zone or with Z, UTC or +01:00",
      shown(text));
}

}  // namespace

TimeReader::TimeReader(tables::Zone zone, std::optional<TimeFormat> format)
    : zone_(std::move(zone)), format_(format) {
  format && *format <= kYmd ? orders_.set(static_cast<size_t>(*format)) : orders_.set();
}

Result<Time> TimeReader::read(std::string_view text, uint64_t line) {
  const std::optional<Time> iso = tables::parse_iso_time(text, zone_);
  const Time time = iso ? *iso : TRY(read_any(text, line));
  if (time != kUnsettled && (time < tables::kFirstTime || time > tables::kLastTime))
    return fail("the time {} is outside the years 1 to 9999", shown(text));
  return time;
}

Result<Time> TimeReader::read_any(std::string_view text, uint64_t line) {
  if (is_shortened(text) && text.size() < std::string_view("1.234567890e+12").size()) {
    return fail("the time {} has been shortened by a spreadsheet: save the column as text",
                shown(text));
  }
  const std::string_view whole = whole_number_in(text);
  if (format_ < kSeconds && is_compact_date(whole)) return read_words(whole, line);
  const size_t digits = std::ranges::find_if_not(text, is_digit) - text.begin();
  const bool is_number = !whole.empty() || format_ >= kSeconds ||
                         (digits > 4 && (text[digits] == '.' || text[digits] == ',')) ||
                         is_shortened(text);
  return is_number ? read_number(text) : read_words(text, line);
}

Result<Time> TimeReader::read_number(std::string_view text) const {
  constexpr Day kExcelEpoch = -25'569;  // 1899-12-30.
  const size_t mark = text.find_first_of(".,");
  const bool has_comma = mark != std::string_view::npos && text[mark] == ',';
  const std::optional<SpelledNumber> number =
      SpelledNumber::read(mark == std::string_view::npos || is_shortened(text)
                              ? text
                              : text.substr(0, mark + 1 + tables::kMaxPlaces),
                          has_comma ? DecimalMark::kComma : DecimalMark::kPoint);
  if (!number || number->places > tables::kMaxPlaces) return not_a_time(text);
  const std::optional<TimeFormat> unit =
      format_ >= kSeconds ? format_ : unit_of(number->in_places(0));
  if (!unit) {
    return fail(
        "the time {} could be in any unit: give --time-format s, ms, us or ns for Unix time, or "
        "excel for a spreadsheet's days",
        shown(text));
  }
  const auto bounded = [](Wide time) {
    return static_cast<Time>(
        std::clamp<Wide>(time, tables::kFirstTime - kDayLength, tables::kLastTime + kDayLength));
  };
  if (unit == kExcel) {
    // A day's fraction is seldom written finely enough for milliseconds.
    const Wide seconds =
        (std::clamp<Wide>(number->billionths, INT64_MIN, INT64_MAX) * 86'400 + kBillion / 2) /
        kBillion;
    return zone_.from_wall_clock(bounded(seconds * 1000 + kExcelEpoch * kDayLength));
  }
  Wide per_millisecond = kBillion / 1000;
  for (int finer = static_cast<int>(*unit) - static_cast<int>(kSeconds); finer > 0; --finer)
    per_millisecond *= 1000;
  return bounded(number->billionths / per_millisecond);
}

Result<Time> TimeReader::read_words(std::string_view text, uint64_t line) {
  Spelling spelling(text);
  if (!spelling.read()) return not_a_time(text);
  std::optional<Day> day;
  if (spelling.needs_order()) {
    std::bitset<3> allowed;
    bool is_unsettled = false;
    for (const TimeFormat order : {kDmy, kMdy, kYmd}) {
      // The year may come first in 26/03/04 and 26-03-04, but hardly in 26.03.04.
      if (order == kYmd && spelling.separator == '.' && format_ != kYmd) continue;
      const std::optional<Day> reading = spelling.day(order);
      const auto bit = static_cast<size_t>(order);
      if (!reading || !orders_[bit]) continue;
      allowed.set(bit);
      is_unsettled |= day && day != reading;
      day = reading;
    }
    if (allowed.none() && (spelling.day(kDmy) || spelling.day(kMdy))) {
      if (!deciding_) return fail("{} does not fit the --time-format", shown(text));
      return fail("{} has its day and month in another order than {} on line {}", shown(text),
                  deciding_.text, deciding_.line);
    }
    if (allowed.any() && std::exchange(orders_, allowed) != allowed)
      deciding_ = {line, shown(text)};
    has_only_dots_ &= spelling.separator == '.';
    if (is_unsettled) return unsettled_.note(line, text), kUnsettled;
  } else {
    day = spelling.day(spelling.own_order());
  }
  if (!day) return fail("{} is no date of the calendar", shown(text));
  const Time reading = *day * kDayLength + spelling.clock;
  return spelling.offset ? reading - *spelling.offset : zone_.from_wall_clock(reading);
}

Status TimeReader::settle() {
  if (!unsettled_ || orders_.count() == 1) return {};
  if (!has_only_dots_) {
    std::vector<std::string_view> names;
    for (size_t order = 0; order < orders_.size(); ++order) {
      if (orders_[order]) names.push_back(kTimeFormatNames[order]);
    }
    return unsettled_.fault("could have its parts in more than one order: give --time-format {}",
                            fmt::join(names, " or "));
  }
  orders_.reset().set(static_cast<size_t>(kDmy));  // Those who write 03.04.2026 put the day first.
  return {};
}

}  // namespace roarkv::client
