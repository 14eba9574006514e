#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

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
  uint64_t passed = 0;  // Of the full packs that the row has to itself.
};

// Goes through all of a table's events in pages. A day that has no details gives a line for each
// row and name, with the day as its time.
struct EventScan {
  // It points into the table.
  struct Page {
    // A pack's events from some row on or, with no pack, only that row.
    struct Part {
      EventCursor start;
      const EventPack* pack = nullptr;
    };

    // Writes a grid of id, time, event and each property.
    Status write(const Table& table, Grid& grid) const;

    std::vector<Part> parts;
    std::optional<EventCursor> next;  // Empty at the end.
  };

  // It takes whole packs, and so can pass `count` by most of one.
  Page find_page(const Table& table) const;

  EventCursor cursor;
  Days days;
  Horizon horizon;
  uint64_t count = 10;
};

}  // namespace roarkv::tables
