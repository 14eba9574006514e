// The commands that take and give many rows and events at once, for `roarkv load` and `export`.
#include "core/table/batch.h"
#include "core/table/event_scan.h"
#include "core/table/limits.h"
#include "server/commands/shared/table.h"

namespace roarkv::tables {
namespace {

Result<TextColumn> read_column(std::string_view name, std::string_view bytes) {
  Result<TextColumn> column = TextColumn::read(bytes);
  if (!column.ok()) return fail("{}: {}", name, column.status().message());
  return column;
}

// A log has each event's day as well, so that its replay needs no zone.
Result<Batch> read_batch(Call& call) {
  Args& args = call.args;
  Batch batch{TRY(read_column("ids", args.take()))};
  size_t values = 0;
  while (!args.done()) {
    if (args.accept("TIMES")) {
      batch.times = TRY(next_value(args, "TIMES", "times"));
    } else if (!batch.events && args.accept("EVENTS")) {
      batch.events = TRY(read_column("EVENTS", TRY(next_value(args, "EVENTS", "a column"))));
    } else if (args.accept("VALUES")) {
      TRY(check_room(batch.values.size(), kMaxFields + kMaxProperties, "VALUES"));
      const std::string_view name = TRY(next_value(args, "VALUES", "a name and a column"));
      const std::string_view bytes = TRY(next_value(args, "VALUES", "a name and a column"));
      batch.values.push_back({name, TRY(read_column("VALUES", bytes))});
      values += batch.values.back().column.lines();
      if (values > kMaxBatchValues) return fail("a batch has at most {} values", kMaxBatchValues);
    } else if (args.accept("PROGRESS")) {
      const std::string_view load =
          TRY(next_value(args, "PROGRESS", "a name and a count of lines"));
      batch.progress = {load, static_cast<uint64_t>(TRY(next_count(args, "PROGRESS", 0)))};
    } else if (call.db.is_replaying() && args.accept("DAYS")) {
      batch.days = TRY(args.next());
    } else {
      return unknown_option(args, "TIMES, EVENTS, VALUES or PROGRESS");
    }
  }
  return batch;
}

Status load_batch(Call& call) {
  Table& table = *TRY(edit_table(call));
  Batch batch = TRY(read_batch(call));
  std::string days;
  if (batch.events && batch.days.empty()) {
    TRY(table.zone().check_known());
    batch.days = days = TRY(batch.days_in(table.zone()));
  }
  const auto prepare = [&](const Extents& extents) { return call.prepare_to_unseal(extents); };
  const BatchOutcome outcome = TRY(write_batch(table, batch, prepare));
  if (outcome.lines == 0) {
    call.db.unchanged();
  } else if (!days.empty()) {
    call.log_as({"RT.LOAD", call.key(), call.args[2], "DAYS", days}, call.args.all().subspan(3));
  }
  call.reply.array(3);
  for (const uint64_t count : {outcome.new_rows, outcome.events, outcome.old_events})
    call.reply.integer(static_cast<int64_t>(count));
  return {};
}

Status loads(Call& call) {
  const Table& table = *TRY(find_table(call, call.key()));
  const std::string_view prefix = call.args.done() ? "" : call.args.take();
  TRY(call.args.expect_done());
  const size_t start = call.reply.position();
  size_t count = 0;
  table.loads().for_each([&](std::string_view name, uint64_t lines) {
    if (!name.starts_with(prefix)) return;
    call.reply.bulk(name);
    call.reply.integer(static_cast<int64_t>(lines));
    ++count;
  });
  return call.reply.insert(start, &Reply::map, count);
}

Status scan_events(Call& call, Reading& reading) {
  constexpr int64_t kMostLines = 1'000'000;
  constexpr uint64_t kBytesOfCell = 48;
  Args& args = call.args;
  Plan& plan = reading.plan();
  EventScan scan{.cursor = TRY(EventCursor::parse(args.take())), .horizon = plan.horizon()};
  while (!args.done()) {
    if (args.accept("FROM")) {
      scan.days.first = TRY(parse_day(TRY(next_value(args, "FROM", "a day")), reading.today));
      TRY(plan.check_kept({}, scan.days.first));
    } else if (args.accept("TO")) {
      scan.days.last = TRY(parse_day(TRY(next_value(args, "TO", "a day")), reading.today));
    } else if (args.accept("COUNT")) {
      scan.count = TRY(next_count(args, "COUNT", 1, kMostLines));
    } else {
      return unknown_option(args, "FROM, TO or COUNT");
    }
  }
  TRY(Days::between(scan.days.first, scan.days.last));
  const uint64_t cells =
      (scan.count + EventPack::kMaxEvents) * (3 + reading.table.properties().count());
  TRY(offload_if_long(call, cells, cells * kBytesOfCell));
  const EventScan::Page page = scan.find_page(reading.table);
  call.reply.array(2);
  call.reply.bulk(page.next ? page.next->to_string() : "0");
  GridReply grid(call);
  TRY(page.write(reading.table, grid));
  return grid.finish();
}

constexpr Command kCommands[] = {
    {.name = "rt.load",
     .arity = -3,
     .flags = kWrite | kGrows,
     .keys = kFirstKey,
     .use = {kUpdate},
     .run = load_batch,
     .syntax = "table ids [TIMES times] [EVENTS column] [VALUES name column ...] "
               "[PROGRESS name lines]",
     .summary = "Writes a batch of rows and events, given as binary columns."},
    {.name = "rt.loads",
     .arity = -2,
     .flags = kRead,
     .keys = kFirstKey,
     .run = loads,
     .syntax = "table [prefix]",
     .summary = "Returns how many lines a table has taken of each load."},
    {.name = "rt.scanevents",
     .arity = -3,
     .flags = kRead,
     .keys = kFirstKey,
     .run = with_table<scan_events>,
     .syntax = "table cursor [FROM day] [TO day] [COUNT count]",
     .summary = "Goes through a table's events, a page at a time."},
};

}  // namespace
}  // namespace roarkv::tables

namespace roarkv {

Family table_bulk_commands() { return {"table", tables::kCommands}; }

}  // namespace roarkv
