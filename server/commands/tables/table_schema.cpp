// The commands that make, change and describe a table as a whole.
#include <algorithm>

#include "core/base/excerpt.h"
#include "core/base/text.h"
#include "core/table/limits.h"
#include "server/commands/shared/table.h"

namespace roarkv::tables {
namespace {

Result<Declaration> read_declaration(Args& args, std::string_view option) {
  Declaration declared{std::string(TRY(next_value(args, option, "a name and a type")))};
  if (args.done()) return next_value(args, option, "a name and a type").status();
  const auto* kind = std::ranges::find_if(Column::kKindNames,
                                          [&](std::string_view name) { return args.accept(name); });
  if (kind == std::end(Column::kKindNames))
    return unknown_option(args, "a type: TAG, TAGS, INT or DECIMAL places");
  declared.kind = static_cast<Column::Kind>(kind - Column::kKindNames);
  if (declared.kind == Column::Kind::kDecimal)
    declared.places = static_cast<int>(TRY(next_count(args, "DECIMAL", 0, kMaxPlaces)));
  return declared;
}

Result<std::optional<int32_t>> read_lifetime(Args& args, std::string_view option, int64_t min) {
  if (args.accept("UNLIMITED")) return std::nullopt;
  return static_cast<int32_t>(TRY(next_count(args, option, min, kMaxKeptDays)));
}

// Takes one of the options that RT.CREATE and RT.ALTER share, if that comes next.
Result<bool> apply_option(Args& args, Table& table) {
  Lifetimes lifetimes = table.lifetimes();
  if (args.accept("KEEP")) {
    lifetimes.events = TRY(read_lifetime(args, "KEEP", 1));
    table.set_lifetimes(lifetimes);
  } else if (args.accept("DETAIL")) {
    lifetimes.details = TRY(read_lifetime(args, "DETAIL", 0));
    table.set_lifetimes(lifetimes);
  } else if (args.accept("FIELD")) {
    TRY(table.add_field(TRY(read_declaration(args, "FIELD"))));
  } else if (args.accept("PROPERTY")) {
    TRY(table.add_property(TRY(read_declaration(args, "PROPERTY"))));
  } else if (args.accept("EVENT")) {
    TRY(table.add_event(TRY(next_value(args, "EVENT", "a name"))));
  } else {
    return false;
  }
  return true;
}

Status create(Call& call) {
  constexpr size_t kManyArguments = 500;
  if (call.args.size() > kManyArguments) TRY(call.offload(0));
  Table table;
  for (Args& args = call.args; !args.done();) {
    if (args.accept("IDS")) {
      const bool is_int = args.accept("INT");
      if (!is_int && !args.accept("TEXT"))
        return Error{"syntax error: IDS needs TEXT or INT after it"};
      table.set_ids(is_int ? Table::Ids::kInt : Table::Ids::kText);
    } else if (args.accept("TIMEZONE")) {
      table.set_zone(Zone(TRY(next_value(args, "TIMEZONE", "a zone"))));
      if (!call.db.is_replaying()) TRY(table.zone().check_known());
    } else if (!TRY(apply_option(args, table))) {
      return unknown_option(args, "IDS, TIMEZONE, KEEP, DETAIL, FIELD, PROPERTY or EVENT");
    }
  }
  if (call.db.find(call.key()) != nullptr)
    return fail("the key {} already exists: change a table with RT.ALTER", excerpt(call.key()));
  call.db.store(call.key(), table, call.command.name);
  return call.reply.ok();
}

// After DETAIL 0, details begin on the day after the latest event. One event from a wrong clock
// must not put that off for years.
Status check_details_begin_soon(Call& call, const Table& table) {
  if (table.lifetimes().details == 0 || call.db.is_replaying()) return {};
  const Day today = TRY(today_in(call, table));
  const Day latest = table.horizon_on(today).details - 1;
  if (latest <= today + 1) return {};
  return fail(
      "an event on {} has no details, so they could only begin after that day: first RT.DEL the "
      "rows of \"did(*, today+2, {})\"",
      format_day(latest), format_day(latest));
}

// It changes a clone, so that a bad option leaves the table as it was, and so that what is dropped
// goes with the old value, which is freed in the background.
Status alter(Call& call) {
  constexpr size_t kQuicklyChanged = 128 << 10;
  constexpr size_t kManyArguments = 100;
  Table table = TRY(find_table(call, call.key()))->clone();
  bool had_no_details = false;
  if (call.args.size() > kManyArguments) TRY(call.offload(0));
  for (Args& args = call.args; !args.done();) {
    had_no_details |= table.lifetimes().details == 0;
    if (args.accept("DROP")) {
      const std::string_view name = TRY(next_value(args, "DROP", "a name"));
      if (table.find_field(name) == nullptr &&
          table.events().memory_usage() + table.sealed_bytes() > kQuicklyChanged)
        TRY(call.offload(0));
      TRY(table.drop(name));
    } else if (!TRY(apply_option(args, table))) {
      return unknown_option(args, "KEEP, DETAIL, FIELD, PROPERTY, EVENT or DROP");
    }
  }
  if (had_no_details) TRY(check_details_begin_soon(call, table));
  replace_table(call, table);
  return call.reply.ok();
}

Status trim(Call& call) {
  Table table = TRY(find_table(call, call.key()))->clone();
  const Day today = TRY(today_in(call, table));
  Horizon horizon;
  for (Args& args = call.args; !args.done();) {
    const bool is_events = args.accept("EVENTS");
    if (!is_events && !args.accept("DETAIL")) return unknown_option(args, "EVENTS or DETAIL");
    const Day day =
        TRY(parse_day(TRY(next_value(args, is_events ? "EVENTS" : "DETAIL", "a day")), today));
    if (day > today && !call.db.is_replaying())
      return Error{"the first day to keep cannot be later than today"};
    (is_events ? horizon.events : horizon.details) = day;
  }
  try {
    table.trim(horizon);
  } catch (const SealedFault& fault) {
    // The sweeper has logged this, and has itself left a damaged day where it is.
    if (fault.damage.empty() || !call.db.is_replaying()) throw;
    table.move_horizon(horizon);
  }
  *TRY(edit_table(call)) = table;
  call.log_as({"RT.TRIM", call.key(), "EVENTS", format_day(horizon.events), "DETAIL",
               format_day(horizon.details)});
  return call.reply.ok();
}

template <typename T>
void reply_columns(const SharedMap<T>& columns, Reply& reply) {
  reply.map(columns.count());
  columns.for_each(
      [&](int64_t /*id*/, const T& column) { reply.field(column.name).bulk(column.type_name()); });
}

Status info(Call& call, Reading& reading) {
  constexpr size_t kManyEventNames = 32;
  const Table& table = reading.table;
  if (table.event_names().size() > kManyEventNames || table.sealed_bytes() > kManyBytes)
    TRY(call.offload(0));
  const Horizon horizon = reading.plan().horizon();
  Reply& reply = call.reply;
  const auto reply_days = [&](std::string_view name, std::optional<int32_t> days) {
    days ? reply.field(name).integer(*days) : reply.field(name).null();
  };
  const auto reply_day = [&](std::string_view name, Day day, bool is_known) {
    is_known ? reply.field(name).bulk(format_day(day)) : reply.field(name).null();
  };
  reply.map(14);
  reply.field("ids").bulk(table.ids() == Table::Ids::kInt ? "INT" : "TEXT");
  reply.field("timezone").bulk(table.zone().name());
  reply_days("keep", table.lifetimes().events);
  reply_days("detail", table.lifetimes().details);
  reply_columns(table.fields(), reply.field("fields"));
  reply_columns(table.properties(), reply.field("properties"));
  reply.field("rows").integer(static_cast<int64_t>(table.rows().cardinality()));

  Days active{kLastDay, kFirstDay};
  size_t detail_bytes = 0;
  size_t sealed_bytes = 0;
  reply.field("events").map(table.event_names().size());
  table.events().for_each([&](int64_t code, const EventHistory& history) {
    uint64_t count = 0;
    history.days().for_each([&](Day day, const DayEvents& events) {
      detail_bytes += events.details.memory_usage();
      if (table.sealed_bytes() != 0) sealed_bytes += events.count_sealed_bytes();
      if (day < horizon.events) return;
      const bool has_details = day >= horizon.details && table.lifetimes().details != 0;
      count += has_details ? events.detail_count : events.rows.cardinality();
      active = {std::min(active.first, day), std::max(active.last, day)};
    });
    Dictionary::Room room;
    reply.field(table.event_names().text(code, room)).integer(static_cast<int64_t>(count));
  });
  reply_day("first-day", active.first, active.first <= active.last);
  reply_day("last-day", active.last, active.first <= active.last);
  reply_day("kept-from", horizon.events, horizon.events != kFirstDay);
  reply_day("detail-from", horizon.details,
            horizon.details != kFirstDay && table.lifetimes().details != 0);

  const std::pair<std::string_view, size_t> parts[] = {
      {"total", table.memory_usage()},
      {"ids", table.memory_of_ids()},
      {"fields", table.fields().memory_usage()},
      {"days", table.events().memory_usage() - detail_bytes},
      {"details", table.properties().memory_usage() + detail_bytes}};
  reply.field("memory").map(std::size(parts));
  for (const auto& [name, bytes] : parts) reply.field(name).integer(static_cast<int64_t>(bytes));
  reply.field("sealed").integer(static_cast<int64_t>(sealed_bytes));
  return {};
}

constexpr Command kCommands[] = {
    {.name = "rt.create",
     .arity = -2,
     .flags = kWrite | kGrows,
     .keys = kFirstKey,
     .use = {kCreate},
     .run = create,
     .syntax =
         "table [IDS <TEXT | INT>] [TIMEZONE zone] [KEEP days] [DETAIL days] [FIELD name type ...] "
         "[PROPERTY name type ...] [EVENT name ...]",
     .summary = "Makes a table of rows, their fields and their events."},
    {.name = "rt.alter",
     .arity = -4,
     .flags = kWrite,
     .keys = kFirstKey,
     .use = {kUpdate},
     .run = alter,
     .syntax = "table [KEEP <days | UNLIMITED>] [DETAIL <days | UNLIMITED>] [FIELD name type ...] "
               "[PROPERTY name type ...] [EVENT name ...] [DROP name ...]",
     .summary =
         "Adds or drops fields, properties and events, or changes how long events are kept."},
    {.name = "rt.trim",
     .arity = -4,
     .flags = kWrite,
     .keys = kFirstKey,
     .use = {kDelete},
     .run = trim,
     .syntax = "table [EVENTS day] [DETAIL day]",
     .summary = "Drops the events, or only their times and properties, from before a day."},
    {.name = "rt.info",
     .arity = 2,
     .flags = kRead,
     .keys = kFirstKey,
     .run = with_table<info>,
     .syntax = "table",
     .summary = "Returns a table's schema, counts, days and memory."},
};

}  // namespace
}  // namespace roarkv::tables

namespace roarkv {

Family table_schema_commands() { return {"table", tables::kCommands}; }

}  // namespace roarkv
