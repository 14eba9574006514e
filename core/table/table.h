#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/base/ref_count.h"
#include "core/table/calendar.h"
#include "core/table/column.h"
#include "core/table/event_history.h"
#include "core/table/load_records.h"
#include "core/types/value.h"

namespace roarkv::tables {

// For how many days, today included, a table keeps events and their details. Empty for ever.
struct Lifetimes {
  std::optional<int32_t> events;
  std::optional<int32_t> details;
};

// Rows, their fields and their events. A clone costs O(1) and may be used on another thread; a
// change after it copies only the few pages on its way. A failed change leaves the table as it was.
class Table {
 public:
  static constexpr Type kType = Type::kTable;
  static constexpr bool kSharesOnClone = true;
  static constexpr bool kStaysWhenEmpty = true;

  enum class Ids : bool { kText, kInt };

  Table();

  Table(const Table&) = default;
  Table(Table&& other) noexcept;  // Leaves an empty table, which the keyspace can still measure.
  Table& operator=(const Table&) = default;
  ~Table() = default;

  Table clone() const { return *this; }
  bool empty() const { return rows().empty(); }
  std::string_view encoding() const { return "columns"; }
  size_t memory_usage() const;

  // A number that no other table has had in this process, but for a clone until either changes.
  // While it stays the same, pointers into the table stay valid.
  uint64_t version() const { return state().version; }

  // --- The schema.

  Ids ids() const { return state().ids; }
  const Zone& zone() const { return state().zone; }
  const Lifetimes& lifetimes() const { return state().lifetimes; }

  // In the order of their declaration.
  const SharedMap<Field>& fields() const { return state().fields; }
  const SharedMap<Property>& properties() const { return state().properties; }

  // The histories have the codes of their names as keys.
  const Dictionary& event_names() const { return state().event_names; }
  const SharedMap<EventHistory>& events() const { return state().events; }

  // These fail for an unknown name, and suggest the nearest.
  Result<const Field*> field(std::string_view name) const;
  Result<const Property*> property(std::string_view name) const;
  Result<const EventHistory*> event(std::string_view name) const;

  Status unknown_column(std::string_view name) const;  // Neither a field nor a property.

  // Null for an unknown name.
  const Field* find_field(std::string_view name) const;
  const Property* find_property(std::string_view name) const;

  // Only for a table with no rows yet.
  void set_ids(Ids ids) { edit_state().ids = ids; }
  void set_zone(Zone zone);

  Status add_field(Declaration declaration);
  Status add_property(Declaration declaration);
  Status add_event(std::string_view name);  // It may be there already.
  Status drop(std::string_view name);       // A field or property, or else an event.
  void set_lifetimes(const Lifetimes& lifetimes);

  // --- Rows.

  const Bitmap& rows() const {
    return ids() == Ids::kInt ? state().int_rows : state().text_ids.codes();
  }
  size_t memory_of_ids() const {
    return state().int_rows.memory_usage() + state().text_ids.memory_usage();
  }

  // Fails for a text that cannot be an id. Empty if there is no such row.
  Result<std::optional<Row>> find_row(std::string_view id) const;
  Result<std::vector<std::optional<Row>>> find_rows(
      std::span<const std::string_view> row_ids) const;
  std::string_view id_of_row(Row row, Dictionary::Room& room) const;

  void prefetch_rows(std::span<const std::string_view> row_ids) const {
    if (ids() == Ids::kText) state().text_ids.prefetch_for(row_ids);
  }

  // Returns whether the row is new.
  Result<bool> set(std::string_view id, std::span<const Input> values);
  uint64_t unset(Row row, ColumnId field, const std::optional<Input>& value);

  // Returns false for a day before the horizon, and then changes nothing.
  Result<bool> track(std::string_view id, std::string_view event, Time time, Day day,
                     std::span<const Input> values);

  // Removes every trace of the row, whose number is then free. It looks at every field, and at
  // every day of the events that the row has had.
  void erase(Row row);
  uint64_t lookups_to_erase(Row row) const;

  // How far each bulk load has got. See batch.h.
  const LoadRecords& loads() const { return state().loads; }

  // --- Sealing, as the concept Sealable describes it. Only days are sealed.

  bool is_sealable() const { return true; }
  size_t sealed_bytes() const { return state().sealed_bytes; }  // As of the latest sealing.
  bool has_dropped_values() const { return state().drops != state().finished_drops; }
  Table sealed(Sealer& sealer) const;
  uint64_t take_sealed(const Table& before, const Table& after, uint64_t step);

  // Adds what new events of the rows from `first` to `last` would read.
  void add_extents(Dictionary::Code event, Day day, Row first, Row last, Extents& extents) const;

  // For a repair. After the first, and any further changes, the second must be called.
  void erase_day(std::string_view event, Day day);
  void recount_tags();

  // --- Dropping old days. Only trim() moves the horizon that writes go by, and it is logged, so
  // that a replay needs no clock.

  // The horizon that the lifetimes call for on that day. It never moves back.
  Horizon horizon_on(Day today) const;

  // Moves the horizon up to that one, and frees about a millisecond's worth of what lies before it.
  // A SealedFault leaves the table as it was.
  void trim(Horizon horizon);
  void move_horizon(Horizon horizon) { trim(horizon, 0); }  // This frees and reads nothing.

  // When horizon_on() will next differ from the table's own, less a millisecond, or kNever.
  Time next_move() const { return state().next_move; }
  bool has_more_to_free() const { return state().has_more_to_free; }
  Time next_expiry() const { return has_more_to_free() ? 0 : next_move(); }

 private:
  friend class BatchWriter;
  friend class StoredForm;

  struct State {
    State clone() const { return *this; }
    bool keeps_details_of(Day day) const {
      return day >= horizon.details && lifetimes.details != 0;
    }

    uint64_t version = 0;
    Ids ids = Ids::kText;
    Zone zone;
    Lifetimes lifetimes;
    Horizon horizon;
    Time next_move = kNever;
    bool has_more_to_free = false;

    Dictionary text_ids;
    Bitmap int_rows;

    uint32_t declarations = 0;
    SharedMap<Field> fields;
    SharedMap<Property> properties;
    Dictionary event_names;
    SharedMap<EventHistory> events;
    LoadRecords loads;

    size_t sealed_bytes = 0;

    // The values of a dropped property stay in sealed packs until those are sealed again, since
    // they need not fit in memory. These count the drops, and those that no such pack predates.
    uint32_t drops = 0;
    uint32_t finished_drops = 0;
    uint64_t next_purge_step = 0;  // Of a take_sealed() that will finish them.
  };

  static const CopyOnWrite<State>& empty_state();

  const State& state() const { return state_.get(); }
  State& edit_state();

  Status check_new_column(const Declaration& declaration) const;
  Result<std::optional<Row>> find_row_to_write(std::string_view id) const;
  Row next_row(std::string_view id) const;  // What add_row() would return.
  Row add_row(std::string_view id);
  void release_tags(const UnpackedEvents& removed);
  void trim(Horizon horizon, int64_t budget);
  void note_next_move();

  CopyOnWrite<State> state_;
};

}  // namespace roarkv::tables
