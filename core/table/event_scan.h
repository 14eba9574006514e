#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "core/table/grid.h"
#include "core/table/table.h"

namespace roarkv::tables {

// A place among a table's events, which are ordered by day, by the code of their name, by row and
// by arrival. Other events do not move it as they come and go.
struct EventCursor {
  static Result<EventCursor> parse(std::string_view text);  // "0" is the start.
  std::string to_string() const;

  Day day = kFirstDay;
  Dictionary::Code name = 0;
  Row row = 0;
  uint64_t passed = 0;  // Of that row's events.
};

// A page of all of a table's events. A day that has no details gives a line for each row and name,
// with the day as its time.
struct EventScan {
  // Writes a grid of id, time, event and each property. Returns the next cursor, unless it has
  // reached the end. It writes whole packs, and so can pass `count` by one of them.
  Result<std::optional<EventCursor>> write(const Table& table, Grid& grid) const;

  EventCursor cursor;
  Days days;
  Horizon horizon;
  uint64_t count = 10;
};

}  // namespace roarkv::tables
