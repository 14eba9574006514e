#include "tests/fuzz/table_targets.h"

#include <vector>

#include "core/table/batch.h"
#include "core/table/event_queries.h"
#include "core/table/event_scan.h"
#include "core/table/match.h"
#include "core/table/row_queries.h"
#include "tests/core/table/sample.h"

namespace roarkv {
namespace {

using namespace tables;

class IgnoredGrid final : public Grid {
 public:
  Status line(size_t /*cells*/) override { return {}; }
  void integer(int64_t /*value*/) override {}
  void text(std::string_view /*value*/) override {}
  void nil() override {}
  void list(size_t /*size*/) override {}
};

void compare_ways(const Plan& plan, Filter filter) {
  Budget budget;
  const Bitmap rows = find_rows(plan, budget, filter).value();
  CHECK(count_common(rows, plan.table().rows()) == rows.cardinality());
  plan.table().rows().for_each(
      [&](uint64_t row) { CHECK(matches(plan, filter, row) == rows.contains(row)); });
}

void ask_questions(const Table& table) {
  Plan plan(table, kToday);
  const auto ask = [&](const auto& query) {
    Budget budget(nullptr, nullptr, 64 << 20);
    IgnoredGrid grid;
    if (query.prepare(plan).ok()) std::ignore = query.answer(plan, budget, grid);
  };
  for (const char* text : {"did(*)", "times(*, today-9, today) > 1", "first(*, today-5, today)"}) {
    if (const Result<Filter> filter = plan.parse_filter(text, ""); filter.ok())
      compare_ways(plan, *filter);
  }
  const EventQuery recent{{kToday - 9, kToday}, Per::kDay, plan.all_rows()};
  table.fields().for_each([&](int64_t /*id*/, const Field& field) {
    ask(ListQuery{recent.filter, {&field}, &field});
    ask(GroupQuery{recent.filter, {{&field}}});
    ask(FunnelQuery{recent, {{"*"}, {"*"}}, kDayLength, {{&field}}});
  });
  table.properties().for_each([&](int64_t /*id*/, const Property& property) {
    ask(TrendQuery{recent, {}, 2, {Measure()}, {{nullptr, &property}}});
  });
  table.rows().for_each([&](uint64_t row) { ask(EventsQuery{row}); });
  IgnoredGrid grid;
  EventScan scan{.horizon = plan.horizon()};
  for (std::optional<EventCursor> next = scan.cursor; next;) {
    scan.cursor = *next;
    const EventScan::Page page = scan.find_page(table);
    CHECK(page.write(table, grid).ok());
    next = page.next;
  }
}

// The parts are ids, times, events, and then pairs of a name and a column.
Status write_parts(Table& table, std::string_view list) {
  std::vector<std::string_view> parts;
  TRY(split_texts(list, parts));
  if (parts.size() < 3) return Error{"too few parts"};
  Batch batch{.ids = TRY(TextColumn::read(parts[0])), .times = parts[1], .progress = {{"load", 0}}};
  std::string days;
  if (!parts[2].empty()) {
    batch.events = TRY(TextColumn::read(parts[2]));
    batch.days = days = TRY(batch.days_in(table.zone()));
  }
  for (size_t at = 3; at + 1 < parts.size(); at += 2)
    batch.values.push_back({parts[at], TRY(TextColumn::read(parts[at + 1]))});
  return write_batch(table, batch, [](const Extents&) { return Status(); }).status();
}

}  // namespace

void fuzz_filter(std::string_view input) {
  constexpr size_t kMostTerms = 2000;
  static const Table kTable = [] {
    Table table = empty_sample(Table::Ids::kInt);
    Random random(1);
    for (int write = 0; write < 200; ++write) write_sample(table, random, 24, 8000);
    table.trim({kToday - 17, kToday - 14});
    return table;
  }();
  const Parameter parameters[] = {
      {"text", "DE"}, {"number", "7"}, {"day", "today-3"}, {"event", "login"}};
  Plan plan(kTable, kToday, parameters);
  std::ignore = plan.parse_event(input, "event");
  std::ignore = Measure::parse(kTable, input);
  std::ignore = parse_time(input, kTable.zone());
  const Result<Filter> filter = plan.parse_filter(input, "filter");
  if (filter.ok() && plan.terms().size() <= kMostTerms) compare_ways(plan, *filter);
}

void fuzz_table(std::string_view input) {
  constexpr uint64_t kMostRows = 1000;
  Result<Table> loaded = load_table(input);
  if (!loaded.ok() || loaded->rows().cardinality() > kMostRows) return;
  Table& table = *loaded;
  CHECK(stored_form_of(load_table(stored_form_of(table)).value()) == stored_form_of(table));
  ask_questions(table);
  std::ignore = table.track("7", "login", kToday * kDayLength, kToday, {});
  table.set_lifetimes({15, 10});
  table.trim(table.horizon_on(kToday));
  CHECK(load_table(stored_form_of(table)).ok());
  const Bitmap rows = table.rows();
  rows.for_each([&](uint64_t row) { table.erase(row); });
  table.fields().for_each(
      [](int64_t /*id*/, const Field& field) { CHECK(field.tags().size() == 0); });
  table.properties().for_each(
      [](int64_t /*id*/, const Property& each) { CHECK(each.tags().size() == 0); });
  CHECK(table.rows().empty() && load_table(stored_form_of(table)).ok());
}

void fuzz_batch(std::string_view input) {
  for (const Table::Ids ids : {Table::Ids::kText, Table::Ids::kInt}) {
    Table table = empty_sample(ids);
    table.trim({kToday - 17, kToday - 14});
    const std::string before = stored_form_of(table);
    const bool is_taken = write_parts(table, input).ok();
    const std::string after = stored_form_of(table);
    CHECK(is_taken || after == before);
    CHECK(write_parts(table, input).ok() == is_taken && stored_form_of(table) == after);
    CHECK(load_table(after).ok());
    fuzz_table(after);
  }
}

}  // namespace roarkv
