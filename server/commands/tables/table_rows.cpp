// The commands that ask about rows and their fields.
#include <algorithm>
#include <string>

#include "core/base/text.h"
#include "core/table/limits.h"
#include "core/table/match.h"
#include "core/table/row_queries.h"
#include "core/types/set.h"
#include "server/commands/shared/scan.h"
#include "server/commands/shared/table.h"

namespace roarkv::tables {
namespace {

Status get(Call& call) {
  const Table& table = *TRY(find_table(call, call.key()));
  const std::optional<Row> row = TRY(table.find_row(call.args.take()));
  if (!row) return call.reply.null();
  const size_t start = call.reply.position();
  size_t count = 0;
  uint64_t values = 0;
  table.fields().for_each(
      [&](int64_t /*id*/, const Field& field) { values += field.count_values(*row); });
  constexpr uint64_t kElementsOfValue = 8;  // Tags are sorted.
  TRY(offload_if_long(call, values * kElementsOfValue, 0));
  GridReply cells(call);
  table.fields().for_each([&](int64_t /*id*/, const Field& field) {
    if (!field.rows().contains(*row)) return;
    cells.text(field.name);
    cells.field(field, *row);
    ++count;
  });
  return call.reply.insert(start, &Reply::map, count);
}

Status events(Call& call, Reading& reading) {
  EventsQuery query{TRY(reading.table.find_row(call.args.take()))};
  if (!call.args.done()) {
    if (call.args.left() != 2) return Error{"syntax error: expected two days, or none"};
    query.days = TRY(reading.plan().parse_days(call.args[3], call.args[4]));
  }
  return reading.reply_with(query);
}

// Reads `filter [PARAM name value]...`.
Result<Filter> read_filter(Call& call, Reading& reading) {
  const std::string_view text = call.args.take();
  TRY(reading.read_only_parameters());
  return reading.plan().parse_filter(text, "filter");
}

// A thread's latest RT.MATCH filter. A pipeline often tests many rows against one, and parsing it
// costs as much as testing a row.
class LatestFilter {
 public:
  // `arguments` are the filter and its parameters.
  bool is_for(const Table& table, Day today, Argv arguments) const {
    return table_ == &table && version_ == table.version() && plan_->today() == today &&
           std::ranges::equal(arguments_, arguments);
  }

  // Keeps only a short filter, so that a thread holds little memory.
  void keep(Plan& plan, Filter filter, Argv arguments) {
    constexpr size_t kMostTerms = 512;
    constexpr size_t kMostBytes = 4096;
    size_t bytes = 0;
    for (const std::string_view argument : arguments) bytes += argument.size() + 1;
    if (bytes > kMostBytes || plan.terms().size() > kMostTerms) return;
    table_ = &plan.table();
    version_ = table_->version();
    arguments_.assign(arguments.begin(), arguments.end());
    plan_.emplace(std::move(plan));
    filter_ = filter;
  }

  const Plan& plan() const { return *plan_; }
  Filter filter() const { return filter_; }

 private:
  const Table* table_ = nullptr;  // It may have gone, or changed, and the plan is then of no use.
  uint64_t version_ = 0;
  std::vector<std::string> arguments_;
  std::optional<Plan> plan_;
  Filter filter_ = 0;
};

Status reply_match(Call& call, const Plan& plan, Filter filter, std::optional<Row> row,
                   bool is_long) {
  if (!row) return call.reply.integer(0);
  if (!is_long && !plan.reads_many_events_of(*row))
    return call.reply.integer(matches(plan, filter, *row) ? 1 : 0);
  TRY(call.offload(0));
  const Cancellation* cancellation = call.cancellation();
  const bool passes = matches(plan, filter, *row, cancellation);
  if (cancellation != nullptr) TRY(cancellation->check());
  return call.reply.integer(passes ? 1 : 0);
}

Status match(Call& call, Reading& reading) {
  thread_local LatestFilter latest;
  const std::optional<Row> row = TRY(reading.table.find_row(call.args.take()));
  const Argv arguments = call.args.rest();
  if (latest.is_for(reading.table, reading.today, arguments))
    return reply_match(call, latest.plan(), latest.filter(), row, false);
  const Filter filter = TRY(read_filter(call, reading));
  const bool is_long = reading.plan().is_long_for_one_row();
  TRY(reply_match(call, reading.plan(), filter, row, is_long));
  if (!is_long) latest.keep(reading.plan(), filter, arguments);
  return {};
}

Status count(Call& call, Reading& reading) {
  const Filter filter = TRY(read_filter(call, reading));
  return call.reply.integer(TRY(count_rows(reading.plan(), *TRY(reading.schedule()), filter)));
}

// A log has the day after the filter, so that its replay needs no clock and no zone.
Status store(Call& call) {
  constexpr uint64_t kCostOfMember = 300;
  constexpr uint64_t kBytesOfMember = 48;
  Args& args = call.args;
  const Table& table = *TRY(find_table(call, args.take(2)[1]));
  const std::string_view text = args.take();
  const Day today = call.db.is_replaying() && args.accept("TODAY")
                        ? TRY(parse_day(TRY(args.next()), 0))
                        : TRY(today_in(call, table));
  const Argv parameters = args.rest();
  Reading reading(call, table, today);
  TRY(reading.read_only_parameters());
  const Filter filter = TRY(reading.plan().parse_filter(text, "filter"));
  const bool makes_set = table.ids() == Table::Ids::kText;
  if (makes_set) reading.plan().will_spend(table.rows().cardinality(), kCostOfMember);
  Budget& budget = *TRY(reading.schedule());
  Bitmap rows = TRY(find_rows(reading.plan(), budget, filter));
  const uint64_t size = rows.cardinality();
  if (makes_set) {
    const uint64_t bytes =
        size * (kBytesOfMember + table.memory_of_ids() / (table.rows().cardinality() + 1));
    TRY(call.check_memory(bytes));
    TRY(offload_if_long(call, size, bytes));
    Set ids;
    Dictionary::Room room;
    for (auto chunk = rows.begin(); chunk != rows.end() && !budget.is_spent(); ++chunk) {
      chunk->view().for_each([&](uint32_t low) {
        ids.add(table.id_of_row(id_of(chunk->key(), low), room), call.limits());
      });
    }
    TRY(budget.check());
    call.db.store(call.key(), std::move(ids), call.command.name);
  } else {
    call.db.store(call.key(), Bitmap32{std::move(rows)}, call.command.name);
  }
  call.log_as({"RT.STORE", call.key(), args[2], text, "TODAY", format_day(today)}, parameters);
  return call.reply.integer(static_cast<int64_t>(size));
}

Result<bool> take_return(Call& call, Reading& reading, std::vector<const Field*>& fields) {
  if (!call.args.accept("RETURN")) return false;
  TRY(check_room(fields.size(), kMaxFields, "RETURN"));
  fields.push_back(TRY(reading.next_field("RETURN")));
  return true;
}

// About the bytes of that many lines of a reply, or of that many groups.
uint64_t memory_for(uint64_t lines, uint64_t columns) {
  constexpr uint64_t kBytesOfCell = 48;
  return lines * (columns + 1) * kBytesOfCell;
}

Status query(Call& call, Reading& reading) {
  Args& args = call.args;
  const std::string_view filter = args.take();
  ListQuery query;
  TRY(reading.read_options("RETURN, SORTBY, OFFSET, LIMIT", [&]() -> Result<bool> {
    if (args.accept("SORTBY")) {
      if (query.sort_by != nullptr) return Error{"SORTBY is given twice: rows sort by one field"};
      query.sort_by = TRY(reading.next_field("SORTBY"));
      query.descending = !args.accept("ASC") && args.accept("DESC");
    } else if (args.accept("OFFSET")) {
      query.offset = TRY(next_count(args, "OFFSET", 0));
    } else if (args.accept("LIMIT")) {
      query.limit = TRY(next_count(args, "LIMIT", 0));
      if (!args.done() && parse_integer(args.rest()[0])) return kLimitTakesOneNumber;
    } else {
      return take_return(call, reading, query.fields);
    }
    return true;
  }));
  query.filter = TRY(reading.plan().parse_filter(filter, "filter"));
  const uint64_t lines = std::min(query.limit, reading.table.rows().cardinality());
  return reading.reply_with(query, memory_for(lines, query.fields.size()));
}

Status scan(Call& call, Reading& reading) {
  Args& args = call.args;
  ScanQuery query{.cursor = TRY(parse_cursor(args.take()))};
  const std::string_view filter = args.take();
  TRY(reading.read_options("RETURN, COUNT", [&]() -> Result<bool> {
    if (!args.accept("COUNT")) return take_return(call, reading, query.fields);
    query.count = TRY(next_count(args, "COUNT", 1));
    return true;
  }));
  query.filter = TRY(reading.plan().parse_filter(filter, "filter"));
  TRY(query.prepare(reading.plan()));
  const uint64_t lines = std::min(query.count, reading.table.rows().cardinality());
  Budget& budget = *TRY(reading.schedule(memory_for(lines, query.fields.size())));
  const ScanQuery::Page page = TRY(query.find_page(reading.plan(), budget));
  call.reply.array(2);
  call.reply.bulk(IntegerText(page.next_cursor));
  GridReply grid(call, &budget);
  TRY(query.write(reading.plan(), page, grid));
  return grid.finish();
}

Status stats(Call& call, Reading& reading) {
  Args& args = call.args;
  const std::string_view filter = args.take();
  StatsQuery query{.field = TRY(reading.table.field(args.take()))};
  TRY(reading.read_options("PERCENTILE", [&]() -> Result<bool> {
    if (!args.accept("PERCENTILE")) return false;
    TRY(check_room(query.percentiles.size(), kMaxMeasures, "PERCENTILE"));
    const std::string_view text = TRY(next_value(args, "PERCENTILE", "a number"));
    const Percentile percentile = TRY(Percentile::parse(text));
    query.percentiles.emplace_back(fmt::format("p{}", text), percentile);
    return true;
  }));
  query.filter = TRY(reading.plan().parse_filter(filter, "filter"));
  return reading.reply_with(query);
}

Status read_bucket(Args& args, Grouping& grouping) {
  TRY(grouping.field->check_is_number());
  grouping.bucket = TRY(grouping.field->parse(TRY(next_value(args, "BUCKET", "a width")))).number;
  return grouping.bucket > 0 ? Status() : Error{"BUCKET: the width must be above 0"};
}

Status group(Call& call, Reading& reading) {
  Args& args = call.args;
  const std::string_view filter = args.take();
  GroupQuery query;
  TRY(reading.read_options("BY, BUCKET after a BY, STATS, TOP", [&]() -> Result<bool> {
    if (args.accept("BY")) {
      TRY(check_room(query.by.size(), kMaxGroupings, "BY"));
      query.by.push_back({TRY(reading.next_field("BY"))});
      if (args.accept("BUCKET")) TRY(read_bucket(args, query.by.back()));
    } else if (args.accept("STATS")) {
      query.summed = TRY(reading.next_field("STATS"));
    } else if (args.accept("TOP")) {
      query.top = TRY(next_count(args, "TOP", 0));
    } else {
      return false;
    }
    return true;
  }));
  if (query.by.empty()) return Error{"syntax error: RT.GROUP needs BY and a field"};
  query.filter = TRY(reading.plan().parse_filter(filter, "filter"));
  return reading.reply_with(query,
                            memory_for(most_groups(query.by, reading.table), query.by.size() + 2));
}

Status facets(Call& call, Reading& reading) {
  Args& args = call.args;
  const std::string_view filter = args.take();
  FacetsQuery query;
  std::vector<std::vector<Input>> picks;
  TRY(reading.read_options("FACET, PICK after a FACET, TOP", [&]() -> Result<bool> {
    if (args.accept("TOP")) {
      query.top = TRY(next_count(args, "TOP", 0));
      return true;
    }
    if (!args.accept("FACET")) return false;
    const Field* field = TRY(reading.next_field("FACET"));
    if (std::ranges::any_of(query.facets,
                            [&](const auto& facet) { return facet.by.field == field; }))
      return fail("FACET {} is given twice", field->name);
    query.facets.push_back({{field}});
    for (picks.emplace_back(); args.accept("PICK");)
      picks.back().push_back(TRY(field->parse(TRY(next_value(args, "PICK", "a value")))));
    return true;
  }));
  Plan& plan = reading.plan();
  query.filter = TRY(plan.parse_filter(filter, "filter"));
  uint64_t groups = 0;
  for (size_t at = 0; FacetsQuery::Facet & facet : query.facets) {
    Expression::Nodes picked;
    for (const Input& value : picks[at++]) {
      TRY(check_room(plan.terms().size(), kMaxFilterTerms, "PICK"));
      picked.push_back(plan.rows_with(*facet.by.field, value));
    }
    if (!picked.empty())
      facet.picks = plan.expression().add(Expression::Kind::kOr, std::move(picked));
    groups += most_groups({&facet.by, 1}, reading.table);
  }
  return reading.reply_with(query, memory_for(groups, 2));
}

constexpr Command kCommands[] = {
    {.name = "rt.get",
     .arity = 3,
     .flags = kRead | kFast,
     .keys = kFirstKey,
     .run = get,
     .syntax = "table id",
     .summary = "Returns the fields of a row.",
     .prefetch = prefetch_rows},
    {.name = "rt.events",
     .arity = -3,
     .flags = kRead,
     .keys = kFirstKey,
     .run = with_table<events>,
     .syntax = "table id [from to]",
     .summary = "Returns the events of a row, oldest first."},
    {.name = "rt.match",
     .arity = -4,
     .flags = kRead | kFast,
     .keys = kFirstKey,
     .run = with_table<match>,
     .syntax = "table id filter [PARAM name value ...]",
     .summary = "Returns whether a row passes a filter.",
     .prefetch = prefetch_rows},
    {.name = "rt.count",
     .arity = -3,
     .flags = kRead,
     .keys = kFirstKey,
     .run = with_table<count>,
     .syntax = "table filter [PARAM name value ...]",
     .summary = "Counts the rows that pass a filter."},
    {.name = "rt.store",
     .arity = -4,
     .flags = kWrite | kGrows,
     .keys = kTwoKeys,
     .use = {kOverwrite, kAccess},
     .run = store,
     .syntax = "destination table filter [PARAM name value ...]",
     .summary = "Stores the ids that pass a filter as a set or a roaring bitmap, and returns their "
                "count."},
    {.name = "rt.query",
     .arity = -3,
     .flags = kRead,
     .keys = kFirstKey,
     .run = with_table<query>,
     .syntax =
         "table filter [RETURN field ...] [SORTBY field [ASC | DESC]] [OFFSET count] [LIMIT count] "
         "[PARAM name value ...]",
     .summary = "Returns the rows that pass a filter, or a sorted page of them."},
    {.name = "rt.scan",
     .arity = -4,
     .flags = kRead,
     .keys = kFirstKey,
     .run = with_table<scan>,
     .syntax = "table cursor filter [RETURN field ...] [COUNT count] [PARAM name value ...]",
     .summary = "Goes through the rows that pass a filter, a page at a time."},
    {.name = "rt.stats",
     .arity = -4,
     .flags = kRead,
     .keys = kFirstKey,
     .run = with_table<stats>,
     .syntax = "table filter field [PERCENTILE p ...] [PARAM name value ...]",
     .summary = "Returns the count, sum, min, max, mean and percentiles of a field."},
    {.name = "rt.group",
     .arity = -3,
     .flags = kRead,
     .keys = kFirstKey,
     .run = with_table<group>,
     .syntax = "table filter <BY field [BUCKET width] ...> [STATS field] [TOP count] [PARAM name "
               "value ...]",
     .summary = "Counts rows by the values of fields."},
    {.name = "rt.facets",
     .arity = -3,
     .flags = kRead,
     .keys = kFirstKey,
     .run = with_table<facets>,
     .syntax = "table filter [FACET field [PICK value ...] ...] [TOP count] [PARAM name value ...]",
     .summary = "Counts each field's values under a filter and the picks of the other fields."},
};

}  // namespace
}  // namespace roarkv::tables

namespace roarkv {

Family table_rows_commands() { return {"table", tables::kCommands}; }

}  // namespace roarkv
