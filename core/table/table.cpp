#include "core/table/table.h"

#include <algorithm>
#include <atomic>

#include "core/base/excerpt.h"
#include "core/base/text.h"
#include "core/table/limits.h"
#include "core/table/names.h"

namespace roarkv::tables {
namespace {

template <typename T>
const T* find_column(const SharedMap<T>& columns, std::string_view name) {
  const T* found = nullptr;
  columns.any_of(0, kMaxDeclarations, [&](int64_t /*id*/, const T& column) {
    if (column.name == name) found = &column;
    return found != nullptr;
  });
  return found;
}

template <typename T>
NearestName& consider_columns(const SharedMap<T>& columns, NearestName& nearest) {
  columns.for_each([&](int64_t /*id*/, const T& column) { nearest.consider(column.name); });
  return nearest;
}

NearestName& consider_events(const Dictionary& names, NearestName& nearest) {
  Dictionary::Room room;
  names.codes().for_each([&](uint64_t code) { nearest.consider(names.text(code, room)); });
  return nearest;
}

template <typename T>
Status declare(SharedMap<T>& columns, size_t limit, uint32_t& declarations,
               Declaration declaration) {
  if (columns.count() >= limit)
    return fail("a table has at most {} fields and {} properties", kMaxFields, kMaxProperties);
  const ColumnId id = declarations++;
  columns.edit(id, [&](T& column) { column = T(id, std::move(declaration)); });
  return {};
}

// The keys of the values that pass a test, so that the map can then be changed.
template <typename T>
std::vector<int64_t> keys_where(const SharedMap<T>& map, const auto& test) {
  std::vector<int64_t> keys;
  map.for_each([&](int64_t key, const T& value) {
    if (test(value)) keys.push_back(key);
  });
  return keys;
}

Status check_text_id(std::string_view id) {
  if (!id.empty() && id.size() <= kMaxIdSize) return {};
  return fail("an id has 1 to {} bytes", kMaxIdSize);
}

// Threads take versions in blocks, so that a write touches no shared counter.
uint64_t next_version() {
  constexpr uint64_t kBlock = 1 << 12;
  static std::atomic<uint64_t> untaken = kBlock;
  thread_local uint64_t next = 0;
  if (next % kBlock == 0) next = untaken.fetch_add(kBlock, std::memory_order_relaxed);
  return next++;
}

}  // namespace

Table::Table() : state_(State{.version = next_version()}) {}

Table::Table(Table&& other) noexcept : state_(std::exchange(other.state_, empty_state())) {}

const CopyOnWrite<Table::State>& Table::empty_state() {
  static const Table kEmpty;
  return kEmpty.state_;
}

Table::State& Table::edit_state() {
  State& state = state_.edit();
  state.version = next_version();
  return state;
}

size_t Table::memory_usage() const {
  return CopyOnWrite<State>::kOverhead + memory_of_ids() + fields().memory_usage() +
         properties().memory_usage() + event_names().memory_usage() + events().memory_usage() +
         loads().memory_usage();
}

const Field* Table::find_field(std::string_view name) const { return find_column(fields(), name); }

const Property* Table::find_property(std::string_view name) const {
  return find_column(properties(), name);
}

Result<const Field*> Table::field(std::string_view name) const {
  if (const Field* found = find_field(name)) return found;
  if (find_property(name) != nullptr)
    return fail("{} is a property of events, and a field is needed here", excerpt(name));
  NearestName nearest(name);
  return consider_columns(fields(), nearest).error("field", "declare it with RT.ALTER and FIELD");
}

Result<const Property*> Table::property(std::string_view name) const {
  if (const Property* found = find_property(name)) return found;
  if (find_field(name) != nullptr)
    return fail("{} is a field of rows, and a property is needed here", excerpt(name));
  NearestName nearest(name);
  return consider_columns(properties(), nearest)
      .error("property", "declare it with RT.ALTER and PROPERTY");
}

Result<const EventHistory*> Table::event(std::string_view name) const {
  if (const std::optional<Dictionary::Code> code = event_names().find(name))
    return events().find(*code);
  NearestName nearest(name);
  return consider_events(event_names(), nearest)
      .error("event", "track one, or declare it with RT.ALTER and EVENT");
}

Status Table::unknown_column(std::string_view name) const {
  NearestName nearest(name);
  return consider_columns(properties(), consider_columns(fields(), nearest))
      .error("field or property", "declare it with RT.ALTER");
}

void Table::set_zone(Zone zone) {
  edit_state().zone = std::move(zone);
  note_next_move();
}

Status Table::check_new_column(const Declaration& declaration) const {
  TRY(check_column_name(declaration.name));
  if (find_field(declaration.name) != nullptr || find_property(declaration.name) != nullptr)
    return fail("the table already has a field or property {}", excerpt(declaration.name));
  if (state().declarations >= kMaxDeclarations)
    return fail("a table has at most {} fields and properties in its life", kMaxDeclarations);
  return {};
}

Status Table::add_field(Declaration declaration) {
  TRY(check_new_column(declaration));
  State& state = edit_state();
  return declare(state.fields, kMaxFields, state.declarations, std::move(declaration));
}

Status Table::add_property(Declaration declaration) {
  TRY(check_new_column(declaration));
  if (declaration.kind == Declaration::Kind::kTags)
    return Error{"only a field can be TAGS: a property is TAG, INT or DECIMAL"};
  State& state = edit_state();
  return declare(state.properties, kMaxProperties, state.declarations, std::move(declaration));
}

Status Table::add_event(std::string_view name) {
  if (event_names().find(name)) return {};
  TRY(check_event_name(name));
  if (event_names().size() >= kMaxEventNames)
    return fail("a table has at most {} event names", kMaxEventNames);
  State& state = edit_state();
  state.events.edit(state.event_names.add(name), [](EventHistory& /*empty*/) {});
  return {};
}

Status Table::drop(std::string_view name) {
  if (const Field* field = find_field(name)) {
    const ColumnId id = field->id();
    edit_state().fields.erase(id);
  } else if (const Property* property = find_property(name)) {
    const ColumnId id = property->id();
    State& state = edit_state();
    state.properties.erase(id);
    ++state.drops;
    for (const int64_t code : keys_where(state.events, [](const EventHistory&) { return true; }))
      state.events.edit(code, [id](EventHistory& history) { history.erase_property(id); });
  } else if (const std::optional<Dictionary::Code> code = event_names().find(name)) {
    const auto has_tags = [](const Property& any) { return any.tags().size() != 0; };
    EventHistory history = *events().find(*code);
    int64_t budget = keys_where(properties(), has_tags).empty() ? 0 : INT64_MAX;
    history.trim({kFirstDay, kLastDay + 1}, budget,
                 [this](const UnpackedEvents& removed) { release_tags(removed); });
    edit_state().events.erase(*code);
    edit_state().event_names.erase(*code);
  } else {
    NearestName nearest(name);
    consider_columns(properties(), consider_columns(fields(), nearest));
    return consider_events(event_names(), nearest).error("name", "the table has none to drop");
  }
  return {};
}

void Table::set_lifetimes(const Lifetimes& lifetimes) {
  State& state = edit_state();
  // Under DETAIL 0, every day that has an event lacks details, even one that is still to come.
  if (lifetimes.details == 0 || state.lifetimes.details == 0) {
    state.horizon.details = state.horizon.events;
    state.events.for_each([&](int64_t /*code*/, const EventHistory& history) {
      if (history.days().empty()) return;
      state.horizon.details = std::max<Day>(state.horizon.details, history.days().back().key + 1);
      state.has_more_to_free = true;
    });
  }
  state.lifetimes = lifetimes;
  note_next_move();
}

Result<std::optional<Row>> Table::find_row(std::string_view id) const {
  if (ids() == Ids::kText) {
    TRY(check_text_id(id));
    return state().text_ids.find(id);
  }
  const std::optional<Row> row = parse_decimal<Row>(id);
  if (!row) {
    return fail("invalid id {}: the table has IDS INT, which are from 0 to {}", excerpt(id),
                UINT32_MAX);
  }
  return rows().contains(*row) ? row : std::nullopt;
}

Result<std::vector<std::optional<Row>>> Table::find_rows(
    std::span<const std::string_view> row_ids) const {
  if (ids() == Ids::kText) {
    for (const std::string_view id : row_ids) TRY(check_text_id(id));
    return state().text_ids.find_all(row_ids);
  }
  std::vector<std::optional<Row>> found;
  found.reserve(row_ids.size());
  for (const std::string_view id : row_ids) found.push_back(TRY(find_row(id)));
  return found;
}

std::string_view Table::id_of_row(Row row, Dictionary::Room& room) const {
  if (ids() == Ids::kText) return state().text_ids.text(row, room);
  return {room.data(), std::to_chars(room.data(), room.data() + room.size(), row).ptr};
}

Result<std::optional<Row>> Table::find_row_to_write(std::string_view id) const {
  const std::optional<Row> row = TRY(find_row(id));
  if (!row && rows().cardinality() >= kMaxRows)
    return fail("a table has at most {} rows", kMaxRows);
  return row;
}

Row Table::next_row(std::string_view id) const {
  return ids() == Ids::kText ? state().text_ids.free_code() : *parse_decimal<Row>(id);
}

Row Table::add_row(std::string_view id) {
  if (ids() == Ids::kText) return edit_state().text_ids.add(id);
  const Row row = *parse_decimal<Row>(id);
  edit_state().int_rows.add(row);
  return row;
}

Result<bool> Table::set(std::string_view id, std::span<const Input> values) {
  const std::optional<Row> found = TRY(find_row_to_write(id));
  const Row row = found ? *found : add_row(id);
  for (const Input& value : values)
    edit_state().fields.edit(value.column, [&](Field& field) { field.set(row, value); });
  return !found;
}

uint64_t Table::unset(Row row, ColumnId field, const std::optional<Input>& value) {
  return edit_state().fields.edit(field, [&](Field& held) { return held.unset(row, value); });
}

Result<bool> Table::track(std::string_view id, std::string_view event, Time time, Day day,
                          std::span<const Input> values) {
  const std::optional<Row> found = TRY(find_row_to_write(id));
  std::optional<Dictionary::Code> code = event_names().find(event);
  if (!code) TRY(check_event_name(event));
  if (day < state().horizon.events) return false;
  if (code && sealed_bytes() != 0) {
    thread_local Extents extents;
    extents.clear();
    const Row row = found ? *found : next_row(id);
    add_extents(*code, day, row, row, extents);
    fetch(extents);
  }
  if (!code) {
    TRY(add_event(event));
    code = event_names().find(event);
  }
  const Row row = found ? *found : add_row(id);

  State& state = edit_state();
  const bool keeps_details = state.keeps_details_of(day);
  Event::Value coded[kMaxProperties];
  size_t count = 0;
  for (const Input& value : values.first(keeps_details ? values.size() : 0)) {
    const auto use_tag = [&](Property& property) { return property.use_tag(value.text); };
    coded[count++] = {value.column, state.properties.find(value.column)->is_number()
                                        ? value.number
                                        : state.properties.edit(value.column, use_tag)};
  }
  const Event details{low_of(row), time, {coded, count}};
  state.events.edit(*code, [&](EventHistory& history) {
    history.add(row, day, keeps_details ? &details : nullptr);
  });
  return true;
}

void Table::erase(Row row) {
  State& state = edit_state();
  const auto has_trace = [row](const Field& field) { return field.has_trace_of(row); };
  for (const int64_t id : keys_where(state.fields, has_trace))
    state.fields.edit(id, [row](Field& field) { field.erase(row); });
  const auto has_event = [row](const EventHistory& history) {
    return history.ever().contains(row);
  };
  for (const int64_t code : keys_where(state.events, has_event)) {
    state.events.edit(code, [&](EventHistory& history) {
      history.erase_row(row, [this](const UnpackedEvents& removed) { release_tags(removed); });
    });
  }
  ids() == Ids::kText ? state.text_ids.erase(row) : void(state.int_rows.remove(row));
}

uint64_t Table::lookups_to_erase(Row row) const {
  constexpr uint64_t kLookupsOfField = 8;
  constexpr uint64_t kLookupsOfPack = 16;
  constexpr uint64_t kCellsOfLookup = 4;
  uint64_t lookups = kLookupsOfField + event_names().size();
  fields().for_each([&](int64_t /*id*/, const Field& field) {
    lookups += 1 + kLookupsOfField * field.count_values(row);
  });
  events().for_each([&](int64_t /*code*/, const EventHistory& history) {
    if (!history.ever().contains(row)) return;
    history.days().for_each([&](int64_t /*day*/, const DayEvents& day) {
      ++lookups;
      for (const EventPack& pack : day.packs_of(row))
        lookups += kLookupsOfPack + pack.count_cells() / kCellsOfLookup;
    });
  });
  return lookups;
}

void Table::release_tags(const UnpackedEvents& removed) {
  for (const UnpackedEvents::Values& values : removed.properties) {
    const Property* declared = properties().find(values.property);
    if (declared == nullptr || declared->is_number()) continue;
    edit_state().properties.edit(values.property, [&](Property& property) {
      for (const Datum& code : values.data) {
        if (code) property.release_tag(*code);
      }
    });
  }
}

Horizon Table::horizon_on(Day today) const {
  const auto first_kept = [today](std::optional<int32_t> days) {
    return days.value_or(0) == 0 ? kFirstDay : today - *days + 1;
  };
  const Day events = std::max(state().horizon.events, first_kept(lifetimes().events));
  return {events, std::max({events, state().horizon.details, first_kept(lifetimes().details)})};
}

void Table::trim(Horizon horizon) {
  constexpr int64_t kValuesAtOnce = 40'000;
  if (sealed_bytes() == 0) return trim(horizon, kValuesAtOnce);
  Table trimmed = *this;
  trimmed.trim(horizon, kValuesAtOnce);
  *this = trimmed;
}

void Table::trim(Horizon horizon, int64_t budget) {
  State& state = edit_state();
  state.horizon.events = std::max(state.horizon.events, horizon.events);
  state.horizon.details = std::max({state.horizon.details, state.horizon.events, horizon.details});
  note_next_move();

  const auto has_old_days = [&](const EventHistory& history) {
    return history.has_day_in({kFirstDay, state.horizon.details - 1});
  };
  state.has_more_to_free =
      !std::ranges::all_of(keys_where(state.events, has_old_days), [&](int64_t code) {
        return state.events.edit(code, [&](EventHistory& history) {
          return history.trim(state.horizon, budget,
                              [this](const UnpackedEvents& removed) { release_tags(removed); });
        });
      });
}

void Table::note_next_move() {
  State& state = edit_state();
  const auto end_of = [&](Day first_kept, std::optional<int32_t> days) {
    if (days.value_or(0) == 0 || !state.zone.check_known().ok()) return kNever;
    return std::max<Time>(state.zone.from_wall_clock((first_kept + *days) * kDayLength) - 1, 0);
  };
  state.next_move = std::min(end_of(state.horizon.events, state.lifetimes.events),
                             end_of(state.horizon.details, state.lifetimes.details));
}

}  // namespace roarkv::tables
