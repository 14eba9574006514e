#include "core/table/row_queries.h"

#include <algorithm>
#include <string>

#include "core/roaring/window.h"
#include "core/table/match.h"

namespace roarkv::tables {
namespace {

// In nanoseconds.
constexpr uint64_t kCostOfCell = 300;
constexpr uint64_t kCostOfGrouping = 20;

// One row may have every value of a TAGS field.
void will_list(Plan& plan, uint64_t most_rows, std::span<const Field* const> fields) {
  const uint64_t rows = std::min(most_rows, plan.table().rows().cardinality());
  plan.will_spend(rows, (fields.size() + 1) * kCostOfCell);
  for (const Field* field : fields) {
    if (field->kind == Column::Kind::kTags)
      plan.will_spend(field->tags().size(), rows * kCostOfCell);
  }
}

// Writes the grid of RT.QUERY and RT.SCAN. After a failure it writes nothing more.
class RowLister {
 public:
  RowLister(const Table& table, std::span<const Field* const> fields, Grid& grid)
      : table_(table), fields_(fields), grid_(grid) {
    std::vector<std::string> names = {"id"};
    for (const Field* field : fields) names.push_back(field->name);
    status_ = grid.header(names);
  }

  bool ok() const { return status_.ok(); }
  Status finish(const Budget& budget) { return ok() ? budget.check() : std::move(status_); }

  void add(Row row) {
    if (ok()) status_ = grid_.line();
    if (!ok()) return;
    Dictionary::Room room;
    table_.ids() == Table::Ids::kInt ? grid_.integer(row) : grid_.text(table_.id_of_row(row, room));
    for (const Field* field : fields_) grid_.field(*field, row);
  }

 private:
  const Table& table_;
  std::span<const Field* const> fields_;
  Grid& grid_;
  Status status_;
};

// Visits a window of the rows that have a value, in the order of their tags.
Status sort_by_tag(const Plan& plan, Budget& budget, const ListQuery& query, const Bitmap& rows,
                   Window window, FunctionRef<void(uint64_t)> visit) {
  const Grouping by{query.sort_by};
  const GroupCounts counts = TRY(count_groups(plan, budget, query.filter, {&by, 1}, nullptr));
  const Groups& groups = counts.groups();
  std::vector<Group> heap = counts.occupied();
  std::erase_if(heap, [&](Group group) { return !groups.value(group); });
  const auto is_later = [&](Group a, Group b) {
    if (!query.descending) std::swap(a, b);
    return by.field->is_before(groups.value(a), groups.value(b));
  };
  std::ranges::make_heap(heap, is_later);
  for (; !heap.empty() && !window.full() && !budget.is_spent(); heap.pop_back()) {
    std::ranges::pop_heap(heap, is_later);
    if (window.passes_over(counts.rows(heap.back()))) continue;
    const Bitmap& tagged = *by.field->rows_by_tag().find(*groups.value(heap.back()));
    window.visit(combine(Op::kAnd, tagged, rows), visit);
  }
  return {};
}

Status list_sorted(const Plan& plan, Budget& budget, const ListQuery& query,
                   FunctionRef<void(uint64_t)> visit) {
  const Field& field = *query.sort_by;
  const Bitmap rows = TRY(find_rows(plan, budget, query.filter));
  Window window{.skip = query.offset, .count = query.limit, .cancellation = budget.cancellation()};
  if (field.is_number()) {
    field.values().sort(rows, query.descending, window, visit);
  } else {
    TRY(sort_by_tag(plan, budget, query, rows, window, visit));
  }
  const uint64_t valued = count_common(rows, field.rows());
  if (!window.passes_over(valued))
    window.count -= std::min(window.count, valued - std::exchange(window.skip, 0));
  if (!window.full()) window.visit(combine(Op::kAndNot, rows, field.rows()), visit);
  return {};
}

}  // namespace

Result<uint64_t> count_rows(const Plan& plan, Budget& budget, Filter filter) {
  const auto add = [](ChunkReader& chunk, std::span<uint64_t> count) {
    count[0] += chunk.rows().cardinality();
  };
  return TRY(sweep_counts(plan, budget, filter, 1, add)).front();
}

Status EventsQuery::prepare(Plan& plan) const {
  const Days range = days.value_or(Days{plan.horizon().details});
  const uint64_t cells_of_event = 2 + plan.table().properties().count();
  uint64_t cells = 0;
  plan.any_history({}, [&](const EventHistory& history) {
    if (!row || !history.ever().contains(*row)) return false;
    return history.days().any_of(range.first, range.last, [&](int64_t, const DayEvents& day) {
      // Several packs are full of the row's events, and one has to be counted.
      const std::span<const EventPack> packs = day.packs_of(*row);
      if (packs.size() > 1) {
        cells += packs.size() * EventPack::kMaxEvents * cells_of_event;
      } else {
        for_each_pack_of_row(day, *row, [&](const EventPack&, const EventPack::Mask& own) {
          for_each_bit(own, [&](size_t) { cells += cells_of_event; });
        });
      }
      return ++cells * kCostOfCell > Plan::kLongWork;
    });
  });
  plan.will_spend(cells, kCostOfCell);
  return plan.check_kept({}, range.first, Plan::Needs::kDetails);
}

Status EventsQuery::answer(const Plan& plan, Budget& budget, Grid& grid) const {
  struct Found {
    Time time;
    Dictionary::Code name;
    uint16_t position;
    const EventPack* pack;
  };
  const Table& table = plan.table();
  const Days range = days.value_or(Days{plan.horizon().details});
  std::vector<Found> found;
  table.events().for_each([&](int64_t name, const EventHistory& history) {
    if (!row || !history.ever().contains(*row)) return;
    const auto collect = [&](const EventPack& pack, const EventPack::Mask& own) {
      Time times[EventPack::kMaxEvents];
      pack.read_times(times);
      for_each_bit(own, [&](size_t at) {
        if (budget.charge(2 * sizeof(Found)))
          found.push_back(
              {times[at], static_cast<Dictionary::Code>(name), static_cast<uint16_t>(at), &pack});
      });
    };
    history.days().for_each(range.first, range.last, [&](int64_t, const DayEvents& day) {
      for_each_pack_of_row(day, *row, collect);
    });
  });
  TRY(budget.check());
  std::ranges::stable_sort(found, {}, &Found::time);

  std::vector<std::string> names = {"time", "event"};
  table.properties().for_each([&](int64_t, const Property& each) { names.push_back(each.name); });
  TRY(grid.header(names));
  for (const Found& event : found) {
    TRY(grid.line());
    Dictionary::Room room;
    grid.integer(event.time);
    grid.text(table.event_names().text(event.name, room));
    table.properties().for_each([&](int64_t, const Property& property) {
      int64_t values[EventPack::kBlock];
      const size_t at = event.position % EventPack::kBlock;
      const uint64_t present =
          event.pack->read_values(property.id(), event.position / EventPack::kBlock, values);
      grid.datum(property, (present >> at & 1) != 0 ? Datum(values[at]) : Datum());
    });
  }
  return {};
}

Status ListQuery::prepare(Plan& plan) const {
  const uint64_t rows = plan.table().rows().cardinality();
  will_list(plan, limit, fields);
  if (sort_by == nullptr) return {};
  if (sort_by->kind == Column::Kind::kTags)
    return fail("cannot sort by {}, which is TAGS: a row has several", sort_by->name);
  plan.will_spend(sort_by->is_number() ? sort_by->memory_usage() : rows * kCostOfGrouping);
  return {};
}

Status ListQuery::answer(const Plan& plan, Budget& budget, Grid& grid) const {
  RowLister lister(plan.table(), fields, grid);
  const auto list = [&](uint64_t row) { lister.add(row); };
  if (sort_by != nullptr) {
    TRY(list_sorted(plan, budget, *this, list));
    return lister.finish(budget);
  }
  Window window{.skip = offset, .count = limit};
  ChunkReader chunk(plan, budget);
  for (uint64_t key = 0; !window.full() && lister.ok() && chunk.seek(filter, key);
       key = chunk.key() + 1)
    window.visit(chunk.key(), chunk.rows(), list);
  return lister.finish(budget);
}

Status ScanQuery::prepare(Plan& plan) const {
  will_list(plan, count, fields);
  return {};
}

Result<ScanQuery::Page> ScanQuery::find_page(const Plan& plan, Budget& budget) const {
  Page page;
  Window window{.count = count};
  ChunkReader chunk(plan, budget);
  for (uint64_t key = key_of(cursor); !window.full() && chunk.seek(filter, key);
       key = chunk.key() + 1) {
    if (chunk.key() == key_of(cursor) && low_of(cursor) != 0)
      window.skip = chunk.rows().rank(low_of(cursor) - 1);
    budget.charge(std::min<uint64_t>(window.count, chunk.rows().cardinality()) * 2 * sizeof(Row));
    window.visit(chunk.key(), chunk.rows(), [&](uint64_t row) { page.rows.push_back(row); });
  }
  TRY(budget.check());
  if (window.full() && page.rows.back() < plan.table().rows().max())
    page.next_cursor = page.rows.back() + 1;
  return page;
}

Status ScanQuery::write(const Plan& plan, const Page& page, Grid& grid) const {
  RowLister lister(plan.table(), fields, grid);
  for (const Row row : page.rows) lister.add(row);
  return lister.finish({});
}

Status StatsQuery::prepare(Plan& plan) const {
  plan.will_spend(field->memory_usage(), 1 + percentiles.size());
  return field->check_is_number();
}

Status StatsQuery::answer(const Plan& plan, Budget& budget, Grid& grid) const {
  const Bitmap rows = TRY(find_rows(plan, budget, filter));
  const IntegerIndex& values = field->values();
  const IntegerIndex::Stats stats = values.stats(rows);
  std::vector<std::string> names(std::begin(Grid::kSummaryNames), std::end(Grid::kSummaryNames));
  for (const auto& [name, percentile] : percentiles) names.push_back(name);
  TRY(grid.header(names));
  TRY(grid.line());
  grid.summary(*field, {stats.count, stats.sum, stats.min.value_or(0), stats.max.value_or(0)});
  for (const auto& [name, percentile] : percentiles) {
    Datum found;
    if (stats.count != 0 && !budget.is_spent()) {
      values.sort(rows, {.skip = percentile.position(stats.count), .count = 1},
                  [&](uint64_t row) { found = values.get(row); });
    }
    grid.datum(*field, found);
  }
  return budget.check();
}

Status GroupQuery::prepare(Plan& plan) const {
  for (const Grouping& grouping : by) plan.will_group_by(*grouping.field);
  if (summed == nullptr) return {};
  plan.will_group_by(*summed);
  return summed->check_is_number();
}

Status GroupQuery::answer(const Plan& plan, Budget& budget, Grid& grid) const {
  const GroupCounts counts = TRY(count_groups(plan, budget, filter, by, summed));
  const GroupValues values(counts.groups(), by);
  std::vector<Group> groups = counts.occupied();
  keep_largest(groups, top, values, [&](Group group) { return counts.rows(group); });

  std::vector<std::string> names;
  names.reserve(by.size());
  for (const Grouping& grouping : by) names.push_back(grouping.field->name);
  names.emplace_back("rows");
  if (summed != nullptr)
    names.insert(names.end(), std::begin(Grid::kSummaryNames), std::end(Grid::kSummaryNames));
  TRY(grid.header(names));
  for (const Group group : groups) {
    TRY(grid.line());
    values.write(group, grid);
    grid.count(counts.rows(group));
    if (summed != nullptr) grid.summary(*summed, counts.summary(group));
  }
  return {};
}

Status FacetsQuery::prepare(Plan& plan) const {
  for (const Facet& facet : facets) plan.will_group_by(*facet.by.field);
  return {};
}

Status FacetsQuery::answer(const Plan& plan, Budget& budget, Grid& grid) const {
  std::vector<GroupCounts> blank;
  blank.reserve(facets.size());
  for (const Facet& facet : facets) blank.emplace_back(std::span(&facet.by, 1), nullptr, budget);
  std::vector<std::vector<GroupCounts>> counts(count_threads(plan, budget), blank);
  std::vector<GroupedRows> scratch(counts.size());
  TRY(sweep(plan, budget, filter, [&](ChunkReader& chunk) {
    // The rows that miss the picks of no facet count everywhere, and those that miss the picks of
    // only one count there.
    std::vector<Part> missed(facets.size());
    Part missed_none = as_bitset_if_long(chunk.rows());
    Part missed_one;
    for (size_t at = 0; at < facets.size(); ++at) {
      if (!facets[at].picks) continue;
      const Part picked = as_bitset_if_long(chunk.evaluate(*facets[at].picks));
      missed[at] = combine(Op::kAndNot, missed_none, picked);
      missed_none = combine(Op::kAnd, missed_none, picked);
      missed_one = combine(Op::kOr, combine(Op::kAnd, missed_one, picked), missed[at]);
    }
    for (size_t at = 0; at < facets.size(); ++at) {
      const Part rows = combine(Op::kOr, missed_none, combine(Op::kAnd, missed_one, missed[at]));
      counts[chunk.thread()][at].add(chunk.key(), rows, scratch[chunk.thread()]);
    }
  }));

  TRY(grid.header({"field", "value", "rows"}));
  for (size_t at = 0; at < facets.size(); ++at) {
    GroupCounts& total = counts.front()[at];
    for (const std::vector<GroupCounts>& other : std::span(counts).subspan(1))
      total.merge(other[at]);
    TRY(budget.check());
    const GroupValues values(total.groups(), {&facets[at].by, 1});
    std::vector<Group> groups = total.occupied();
    std::erase_if(groups, [&](Group group) { return !total.groups().value(group); });
    keep_largest(groups, top, values, [&](Group group) { return total.rows(group); });
    for (const Group group : groups) {
      TRY(grid.line());
      grid.text(facets[at].by.field->name);
      values.write(group, grid);
      grid.count(total.rows(group));
    }
  }
  return {};
}

}  // namespace roarkv::tables
