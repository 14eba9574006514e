// The commands that change rows and record events.
#include <algorithm>
#include <array>

#include "core/base/excerpt.h"
#include "core/base/text.h"
#include "core/table/limits.h"
#include "server/commands/shared/table.h"

namespace roarkv::tables {
namespace {

// Reads the remaining arguments as pairs of a name and a value. The view lasts until the next call.
template <typename T>
Result<std::span<const Input>> read_values(Args& args, const Table& table,
                                           Result<const T*> (Table::*find)(std::string_view)
                                               const) {
  constexpr size_t kMostKept = 1024;
  thread_local std::vector<Input> values;
  values.capacity() > kMostKept ? void(values = std::vector<Input>()) : values.clear();
  while (!args.done()) {
    const T& column = *TRY((table.*find)(args.take()));
    const Input value = TRY(column.parse(TRY(next_value(args, column.name, "a value"))));
    if (std::is_same_v<T, Property> && std::ranges::count(values, column.id(), &Input::column) != 0)
      return fail("the property {} is given twice", excerpt(column.name));
    values.push_back(value);
  }
  return std::span<const Input>(values);
}

// For a change that may have been offloaded. On a worker nothing changes in place, so a clone does.
Status change_table(Call& call, const Table& table, FunctionRef<void(Table&)> change) {
  if (call.helpers() == nullptr) return change(*TRY(edit_table(call))), Status();
  Table clone = table.clone();
  change(clone);
  replace_table(call, clone);
  return {};
}

Status set(Call& call) {
  Table& table = *TRY(edit_table(call));
  const std::string_view id = call.args.take();
  const std::span<const Input> values = TRY(read_values(call.args, table, &Table::field));
  const bool is_new = TRY(table.set(id, values));
  if (!is_new && values.empty()) call.db.unchanged();
  return call.reply.integer(is_new ? 1 : 0);
}

Status unset(Call& call) {
  constexpr uint64_t kManyValues = 1000;
  const Table& table = *TRY(find_table(call, call.key()));
  const std::optional<Row> row = TRY(table.find_row(call.args.take()));
  const Field& field = *TRY(table.field(call.args.take()));
  std::optional<Input> value;
  if (!call.args.done()) value = TRY(field.parse(call.args.take()));
  if (!call.args.done()) return unknown_option(call.args, "at most one value");
  if (!row || !field.rows().contains(*row)) return call.reply.integer(0);
  if (!value && field.count_values(*row) > kManyValues) TRY(call.offload(0));
  uint64_t removed = 0;
  TRY(change_table(call, table, [&, id = field.id()](Table& changed) {
    removed = changed.unset(*row, id, value);
  }));
  if (removed == 0) call.db.unchanged();
  return call.reply.integer(static_cast<int64_t>(removed));
}

// A log has an event's time as "milliseconds@day", so that its replay needs no clock and no zone.
struct Moment {
  static Result<Moment> read(Call& call, const Zone& zone) {
    const std::string_view text = call.args.take();
    const size_t mark = call.db.is_replaying() ? text.find('@') : std::string_view::npos;
    if (mark == std::string_view::npos) {
      TRY(zone.check_known());
      const Time time = text == "*" ? call.db.now() : TRY(parse_time(text, zone));
      return Moment{time, zone.day_of(time)};
    }
    const std::optional<Time> time = parse_decimal<Time>(text.substr(0, mark));
    const std::optional<Day> day = parse_decimal<Day>(text.substr(mark + 1));
    if (!time || !day || !is_plausible(*time, *day)) return fail("invalid time {}", excerpt(text));
    return Moment{*time, *day};
  }

  std::string_view write(std::array<char, 40>& room) const {
    char* end = std::to_chars(room.data(), room.data() + 20, time).ptr;
    *end++ = '@';
    return {room.data(), std::to_chars(end, room.data() + room.size(), day).ptr};
  }

  Time time;
  Day day;
};

Status track(Call& call) {
  Table& table = *TRY(edit_table(call));
  const std::string_view id = call.args.take();
  const std::string_view event = call.args.take();
  const Moment moment = TRY(Moment::read(call, table.zone()));
  const Argv properties = call.args.rest();
  const std::span<const Input> values = TRY(read_values(call.args, table, &Table::property));
  if (!TRY(table.track(id, event, moment.time, moment.day, values))) {
    call.db.unchanged();
    return call.reply.integer(0);
  }
  std::array<char, 40> room;
  call.log_as({"RT.TRACK", call.key(), id, event, moment.write(room)}, properties);
  return call.reply.integer(1);
}

// What that will read is not known beforehand, so it changes a clone, which can be given up.
Status erase_from_sealed(Call& call, const Table& table, std::span<const Row> rows) {
  TRY(call.offload(0));
  Table clone = table.clone();
  for (const Row row : rows) {
    clone.erase(row);
    TRY(call.check_unsealed(clone.memory_usage() -
                            std::min(clone.memory_usage(), table.memory_usage())));
  }
  replace_table(call, clone);
  return {};
}

// Each row costs a look at every day of its events, so many rows go from a clone in the background.
Status del(Call& call) {
  constexpr uint64_t kManyLookups = 20'000;
  const Table& table = *TRY(find_table(call, call.key()));
  std::vector<Row> rows;
  uint64_t lookups = 0;
  for (const std::string_view id : call.args.rest()) {
    const std::optional<Row> row = TRY(table.find_row(id));
    if (row) rows.push_back(*row);
    if (lookups >= kManyLookups || table.sealed_bytes() != 0) continue;
    lookups += row ? table.lookups_to_erase(*row) : 1;
    if (lookups >= kManyLookups) TRY(call.offload(0));
  }
  std::ranges::sort(rows);
  rows.erase(std::ranges::unique(rows).begin(), rows.end());
  if (rows.empty()) return call.reply.integer(0);
  if (table.sealed_bytes() != 0) {
    TRY(erase_from_sealed(call, table, rows));
  } else {
    TRY(change_table(call, table, [&](Table& changed) {
      for (const Row row : rows) changed.erase(row);
    }));
  }
  return call.reply.integer(static_cast<int64_t>(rows.size()));
}

constexpr Command kCommands[] = {
    {.name = "rt.set",
     .arity = -3,
     .flags = kWrite | kGrows | kFast,
     .keys = kFirstKey,
     .use = {kUpdate},
     .run = set,
     .syntax = "table id [field value ...]",
     .summary = "Sets fields of a row, and returns 1 if the row is new.",
     .prefetch = prefetch_rows},
    {.name = "rt.unset",
     .arity = -4,
     .flags = kWrite | kFast,
     .keys = kFirstKey,
     .use = {kDelete},
     .run = unset,
     .syntax = "table id field [value]",
     .summary = "Removes a field's values from a row, and returns how many went.",
     .prefetch = prefetch_rows},
    {.name = "rt.track",
     .arity = -5,
     .flags = kWrite | kGrows | kFast,
     .keys = kFirstKey,
     .use = {kInsert},
     .run = track,
     .syntax = "table id event time [property value ...]",
     .summary = "Records an event, and returns 0 if it is older than the table keeps.",
     .prefetch = prefetch_rows},
    {.name = "rt.del",
     .arity = -3,
     .flags = kWrite,
     .keys = kFirstKey,
     .use = {kDelete},
     .run = del,
     .syntax = "table id [id ...]",
     .summary = "Erases rows with their fields and events, and returns how many went."},
};

}  // namespace
}  // namespace roarkv::tables

namespace roarkv {

Family table_writes_commands() { return {"table", tables::kCommands}; }

}  // namespace roarkv
