#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "core/base/shared_map.h"
#include "core/roaring/bitmap.h"
#include "core/table/calendar.h"
#include "core/table/event_pack.h"

namespace roarkv::tables {

// Hears of the events that are removed, so that the tags that they use can be released.
using OnRemoved = FunctionRef<void(const UnpackedEvents&)>;

// The events of one name and day in one chunk of rows. Each pack holds the rows from its own first
// row up to the next pack's. A row with too many events for one has several that start at it.
class ChunkEvents {
 public:
  ChunkEvents() = default;
  explicit ChunkEvents(std::span<EventPack> packs);  // Moves from them.

  bool empty() const { return packs_.empty(); }
  size_t memory_usage() const { return bytes_ + packs_.memory_usage(); }

  std::span<const EventPack> packs() const { return packs_; }
  std::span<const EventPack> packs_for(uint16_t row) const;  // Those that can hold its events.

  size_t packs_up_to(uint16_t row) const;  // How many start at that row or before it.

  void add(const Event& event);
  void insert(size_t at, EventPack pack);
  void erase_row(uint16_t row, OnRemoved on_removed);
  void erase_pack(size_t at);
  void replace(size_t at, EventPack pack);

 private:
  SharedVector<EventPack> packs_;
  size_t bytes_ = 0;
};

// Whether a property has been dropped from its table.
using IsDropped = FunctionRef<bool(ColumnId)>;

// The pack without the values of those properties. Empty if it has none.
std::optional<EventPack> without(const EventPack& pack, IsDropped is_dropped);

// The events of one name and day.
struct DayEvents {
  bool empty() const { return rows.empty(); }
  size_t memory_usage() const { return rows.memory_usage() + details.memory_usage(); }

  std::span<const EventPack> packs_of(Row row) const {
    const ChunkEvents* chunk = rows.contains(row) ? details.find(key_of(row)) : nullptr;
    return chunk != nullptr ? chunk->packs_for(low_of(row)) : std::span<const EventPack>();
  }

  size_t count_sealed_bytes() const;

  void add_extents(Row first, Row last, Extents& extents) const;  // As Table's.

  // As in the concept Sealable. The packs in memory lose the values of dropped properties on their
  // way, and with `checks_all` so do those that are sealed already.
  DayEvents sealed(Sealer& sealer, IsDropped is_dropped, bool checks_all) const;
  void take_sealed(const DayEvents& before, const DayEvents& after);

  // Whether it is a copy of the other, and neither has changed since.
  bool is_same_as(const DayEvents& other) const;

  Bitmap rows;  // Its chunks favor speed while they have details, beside which they are small.
  SharedMap<ChunkEvents> details;  // By the chunk's key. Empty once DETAIL has dropped them.
  uint64_t detail_count = 0;
};

// The first days of which a table has kept who did what, and times and properties.
struct Horizon {
  bool operator==(const Horizon&) const = default;

  Day events = kFirstDay;
  Day details = kFirstDay;  // Never before `events`.
};

// All events of one name. Days before the table's horizon stay here until trim() reaches them.
class EventHistory {
 public:
  size_t memory_usage() const {
    return days_.memory_usage() + ever_.memory_usage() + dropped_.memory_usage();
  }

  const SharedMap<DayEvents>& days() const { return days_; }
  const Bitmap& ever() const { return ever_; }        // The rows with an event, kept or not.
  const Bitmap& dropped() const { return dropped_; }  // Those with one on a day that has gone.

  bool has_day_in(Days range) const {
    return days_.any_of(range.first, range.last, [](int64_t, const DayEvents&) { return true; });
  }
  bool is_all_within(Days range) const {
    return dropped_.empty() &&
           (days_.empty() || (days_.front().key >= range.first && days_.back().key <= range.last));
  }
  bool has_lost_days(const Horizon& horizon) const {
    return !dropped_.empty() || (!days_.empty() && days_.front().key < horizon.events);
  }

  // Many events of one day and chunk. `rows` are theirs, in ascending order. `details` gives each
  // event in its order of arrival, and is not called without `has_details`.
  void add_many(Day day, const std::vector<uint64_t>& rows, bool has_details,
                FunctionRef<Event(size_t)> details);

  // With no details, it notes only that the row had an event on that day.
  void add(Row row, Day day, const Event* details);
  void erase_row(Row row, OnRemoved on_removed);
  void erase_property(ColumnId property);  // From the packs that are not sealed.

  // Frees what lies before the horizon, and takes about a unit from `budget` for each time, row
  // and value.
  // Returns whether it got to the end.
  bool trim(const Horizon& horizon, int64_t& budget, OnRemoved on_removed);

 private:
  friend class StoredForm;
  friend class Table;

  SharedMap<DayEvents> days_;
  Bitmap ever_;
  Bitmap dropped_;
  Day no_details_before_ = kLastDay + 1;
};

}  // namespace roarkv::tables
