#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/table/column.h"

namespace roarkv::client {

// A --field or a --property: NAME[=COLUMN][:TYPE].
struct ValueOption {
  static Result<ValueOption> parse(std::string_view text, bool is_field);

  // How to spell the option with that type, for a message.
  std::string with_type(std::string_view type) const;

  bool is_field = true;
  std::string name;    // In the table.
  std::string column;  // In the files.
  std::optional<tables::Column::Kind> kind;
  std::optional<int> places;
};

enum class DecimalMark : uint8_t { kPoint, kComma };
constexpr std::string_view kDecimalMarkNames[] = {"point", "comma"};

// The order of the parts of a date such as 03/04/2026, or the unit of a time that is a number.
enum class TimeFormat : uint8_t { kDmy, kMdy, kYmd, kSeconds, kMillis, kMicros, kNanos, kExcel };
constexpr std::string_view kTimeFormatNames[] = {"dmy", "mdy", "ymd", "s",
                                                 "ms",  "us",  "ns",  "excel"};

struct LoadOptions {
  bool has_events() const { return !event.empty() || !event_name.empty(); }

  std::string table;
  std::vector<std::string> files;

  // The names of columns. Empty for those that are not given.
  std::string id;
  std::string time;
  std::string event;
  std::vector<ValueOption> values;

  std::optional<bool> has_int_ids;
  std::string event_name;
  std::string timezone;
  std::string encoding;
  std::vector<std::string> nulls;
  std::optional<DecimalMark> decimal;
  std::optional<TimeFormat> time_format;
  std::optional<bool> has_quotes;
  bool is_exact = false;
  std::string again;
};

// Takes a ":TYPE" off the end, and returns it in capitals, if it starts with one of the types.
std::string take_type(std::string_view& text, std::initializer_list<std::string_view> types);

}  // namespace roarkv::client
