#include "core/table/event_scan.h"

#include <algorithm>
#include <vector>

#include "core/base/excerpt.h"
#include "core/base/text.h"

namespace roarkv::tables {
namespace {

class PageWriter {
 public:
  PageWriter(const Table& table, const EventScan& scan, Grid& grid)
      : table_(table), scan_(scan), grid_(grid), at_(scan.cursor) {}

  Result<std::optional<EventCursor>> write() {
    std::vector<std::string> names = {"id", "time", "event"};
    table_.properties().for_each([&](int64_t, const Property& each) {
      properties_.push_back(&each);
      names.push_back(each.name);
    });
    TRY(grid_.header(names));
    if (const Day first = std::max(scan_.days.first, scan_.horizon.events); at_.day < first)
      at_ = {first};
    while (!is_full()) {
      const DayEvents* events = seek();
      if (events == nullptr) return std::nullopt;
      Dictionary::Room room;
      name_ = table_.event_names().text(at_.name, room);
      const bool has_details = at_.day >= scan_.horizon.details && table_.lifetimes().details != 0;
      TRY(has_details ? write_details(*events) : write_rows(events->rows));
      if (!is_cut_) at_ = {at_.day, at_.name + 1};
    }
    return at_;
  }

 private:
  // Looking at a name's days takes about a tenth of the time that writing a line does.
  bool is_full() const { return lines_ + lookups_ / 10 >= scan_.count; }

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

  Status begin_line(Row row) {
    ++lines_;
    TRY(grid_.line());
    Dictionary::Room room;
    table_.ids() == Table::Ids::kInt ? grid_.integer(row) : grid_.text(table_.id_of_row(row, room));
    return {};
  }

  Status write_rows(const Bitmap& rows) {
    const std::string day = format_day(at_.day);
    const uint64_t lines_before = lines_;
    for (auto row = rows.find(true, at_.row); row; row = rows.find(true, *row + 1)) {
      at_ = {at_.day, at_.name, static_cast<Row>(*row)};
      is_cut_ = is_full() && lines_ != lines_before;
      if (is_cut_) break;
      TRY(begin_line(*row));
      grid_.text(day);
      grid_.text(name_);
      for (size_t left = properties_.size(); left > 0; --left) grid_.nil();
    }
    return {};
  }

  Status write_details(const DayEvents& events) {
    Status status;
    const uint64_t lines_before = lines_;
    uint64_t unwanted = at_.passed;
    events.details.any_of(key_of(at_.row), UINT16_MAX, [&](int64_t key, const ChunkEvents& chunk) {
      std::span<const EventPack> packs = chunk.packs();
      if (std::cmp_equal(key, key_of(at_.row))) {
        if (const auto own = chunk.packs_for(low_of(at_.row)); !own.empty())
          packs = packs.subspan(own.data() - packs.data());
      }
      for (size_t index = 0; index < packs.size() && status.ok(); ++index) {
        const EventPack& pack = packs[index];
        if (const Row first = id_of(key, pack.first_row()); first > at_.row) {
          at_ = {at_.day, at_.name, first};
          unwanted = 0;
        }
        is_cut_ = is_full() && lines_ != lines_before;
        if (is_cut_) break;
        const bool is_of_one_row =
            index + 1 < packs.size() && packs[index + 1].first_row() == pack.first_row();
        if (is_of_one_row && unwanted >= pack.size()) {
          unwanted -= pack.size();
        } else {
          status = write_pack(pack, key, unwanted);
        }
      }
      return is_cut_ || !status.ok();
    });
    return status;
  }

  // Leaves out the rows before the cursor's, and the first `unwanted` events of that one.
  Status write_pack(const EventPack& pack, uint64_t key, uint64_t& unwanted) {
    const UnpackedEvents events = pack.unpack();
    std::vector<const Datum*> columns;
    for (const Property* property : properties_) {
      const auto values =
          std::ranges::find(events.properties, property->id(), &UnpackedEvents::Values::property);
      columns.push_back(values != events.properties.end() ? values->data.data() : nullptr);
    }
    for (size_t at = 0; at < events.size(); ++at) {
      const Row row = id_of(key, events.rows[at]);
      if (row < at_.row) continue;
      if (row == at_.row && unwanted != 0) {
        --unwanted;
        continue;
      }
      if (row == at_.row) ++at_.passed;
      TRY(begin_line(row));
      grid_.integer(events.times[at]);
      grid_.text(name_);
      for (size_t column = 0; column < columns.size(); ++column)
        grid_.datum(*properties_[column],
                    columns[column] != nullptr ? columns[column][at] : Datum());
    }
    return {};
  }

  const Table& table_;
  const EventScan& scan_;
  Grid& grid_;
  std::vector<const Property*> properties_;
  EventCursor at_;
  std::string_view name_;
  uint64_t lines_ = 0;
  uint64_t lookups_ = 0;
  bool is_cut_ = false;  // The page has ended within a day and name.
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

Result<std::optional<EventCursor>> EventScan::write(const Table& table, Grid& grid) const {
  return PageWriter(table, *this, grid).write();
}

}  // namespace roarkv::tables
