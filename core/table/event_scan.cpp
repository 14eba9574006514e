#include "core/table/event_scan.h"

#include <algorithm>
#include <vector>

#include "core/base/excerpt.h"
#include "core/base/text.h"

namespace roarkv::tables {
namespace {

class PageFinder {
 public:
  PageFinder(const Table& table, const EventScan& scan)
      : table_(table), scan_(scan), at_(scan.cursor) {}

  EventScan::Page find() && {
    if (const Day first = std::max(scan_.days.first, scan_.horizon.events); at_.day < first)
      at_ = {first};
    while (!is_full()) {
      const DayEvents* events = seek();
      if (events == nullptr) return {std::move(parts_)};
      const bool has_details = at_.day >= scan_.horizon.details && table_.lifetimes().details != 0;
      const bool is_cut = has_details ? take_packs(*events) : take_rows(events->rows);
      if (!is_cut) at_ = {at_.day, at_.name + 1};
    }
    return {std::move(parts_), at_};
  }

 private:
  // Looking at a name's days takes about a tenth of the time that writing a line does.
  bool is_full() const { return lines_ != 0 && lines_ + lookups_ / 10 >= scan_.count; }

  // Moves on to the next day and name that have events.
  const DayEvents* seek() {
    const DayEvents* found = nullptr;
    table_.events().any_of(at_.name, INT32_MAX, [&](int64_t name, const EventHistory& history) {
      ++lookups_;
      found = history.days().find(at_.day);
      if (found != nullptr && name != at_.name)
        at_ = {at_.day, static_cast<Dictionary::Code>(name)};
      return found != nullptr;
    });
    if (found == nullptr) {
      EventCursor next{scan_.days.last + 1};
      table_.events().for_each([&](int64_t name, const EventHistory& history) {
        ++lookups_;
        history.days().any_of(at_.day + 1, next.day - 1, [&](Day day, const DayEvents& events) {
          next = {day, static_cast<Dictionary::Code>(name)};
          found = &events;
          return true;
        });
      });
      at_ = next;
    }
    return at_.day <= scan_.days.last ? found : nullptr;
  }

  // These two return whether the page has ended before the day and name have.

  bool take_rows(const Bitmap& rows) {
    for (auto row = rows.find(true, at_.row); row; row = rows.find(true, *row + 1)) {
      at_ = {at_.day, at_.name, static_cast<Row>(*row)};
      if (is_full()) return true;
      parts_.push_back({at_});
      ++lines_;
    }
    return false;
  }

  bool take_packs(const DayEvents& events) {
    return events.details.any_of(
        key_of(at_.row), UINT16_MAX, [&](uint64_t key, const ChunkEvents& chunk) {
          std::span<const EventPack> packs = chunk.packs();
          if (const auto own = chunk.packs_for(low_of(at_.row));
              key == key_of(at_.row) && !own.empty())
            packs = packs.subspan(own.data() - packs.data() +
                                  std::min<uint64_t>(at_.passed, own.size() - 1));
          for (const EventPack& pack : packs) {
            if (const Row first = id_of(key, pack.first_row()); first > at_.row)
              at_ = {at_.day, at_.name, first};
            if (is_full()) return true;
            parts_.push_back({at_, &pack});
            lines_ += pack.size();
            ++at_.passed;
          }
          return false;
        });
  }

  const Table& table_;
  const EventScan& scan_;
  EventCursor at_;
  std::vector<EventScan::Page::Part> parts_;
  uint64_t lines_ = 0;
  uint64_t lookups_ = 0;
};

class PageWriter {
 public:
  PageWriter(const Table& table, Grid& grid) : table_(table), grid_(grid) {}

  Status write(std::span<const EventScan::Page::Part> parts) {
    std::vector<std::string> names = {"id", "time", "event"};
    table_.properties().for_each([&](int64_t, const Property& each) {
      properties_.push_back(&each);
      names.push_back(each.name);
    });
    TRY(grid_.header(names));
    for (const auto& [start, pack] : parts) {
      Dictionary::Room room;
      const std::string_view name = table_.event_names().text(start.name, room);
      TRY(pack != nullptr ? write_pack(*pack, start.row, name) : write_day(start, name));
    }
    return {};
  }

 private:
  Status begin_line(Row row) {
    TRY(grid_.line());
    Dictionary::Room room;
    table_.ids() == Table::Ids::kInt ? grid_.integer(row) : grid_.text(table_.id_of_row(row, room));
    return {};
  }

  Status write_day(const EventCursor& place, std::string_view name) {
    TRY(begin_line(place.row));
    grid_.text(format_day(place.day));
    grid_.text(name);
    for (size_t left = properties_.size(); left > 0; --left) grid_.nil();
    return {};
  }

  Status write_pack(const EventPack& pack, Row first_row, std::string_view name) {
    const UnpackedEvents events = pack.unpack();
    std::vector<const Datum*> columns;
    for (const Property* property : properties_) {
      const auto values =
          std::ranges::find(events.properties, property->id(), &UnpackedEvents::Values::property);
      columns.push_back(values != events.properties.end() ? values->data.data() : nullptr);
    }
    for (size_t at = 0; at < events.size(); ++at) {
      if (events.rows[at] < low_of(first_row)) continue;
      TRY(begin_line(id_of(key_of(first_row), events.rows[at])));
      grid_.integer(events.times[at]);
      grid_.text(name);
      for (size_t column = 0; column < columns.size(); ++column)
        grid_.datum(*properties_[column],
                    columns[column] != nullptr ? columns[column][at] : Datum());
    }
    return {};
  }

  const Table& table_;
  Grid& grid_;
  std::vector<const Property*> properties_;
};

}  // namespace

Result<EventCursor> EventCursor::parse(std::string_view text) {
  if (text == "0") return EventCursor();
  std::string_view rest = text;
  const auto next = [&]<typename T>(T& part) {
    const std::string_view digits = rest.substr(0, rest.find(':'));
    rest.remove_prefix(std::min(digits.size() + 1, rest.size()));
    const std::optional<T> number = parse_decimal<T>(digits);
    part = number.value_or(0);
    return number.has_value();
  };
  EventCursor cursor;
  if (next(cursor.day) && next(cursor.name) && next(cursor.row) && next(cursor.passed) &&
      rest.empty() && cursor.day <= kLastDay)
    return cursor;
  return fail("invalid cursor {}", excerpt(text));
}

std::string EventCursor::to_string() const {
  return fmt::format("{}:{}:{}:{}", day, name, row, passed);
}

EventScan::Page EventScan::find_page(const Table& table) const {
  return PageFinder(table, *this).find();
}

Status EventScan::Page::write(const Table& table, Grid& grid) const {
  return PageWriter(table, grid).write(parts);
}

}  // namespace roarkv::tables
