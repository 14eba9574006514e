// A trend is counted in cells, one for each group and period that has events. A line of the answer
// merges the cells of its window, which is one period unless the trend is ROLLING.
#include <algorithm>
#include <memory>
#include <numeric>
#include <optional>

#include "core/base/excerpt.h"
#include "core/base/text.h"
#include "core/table/event_queries.h"
#include "core/table/limits.h"
#include "core/table/match.h"

namespace roarkv::tables {
namespace {

using enum Measure::Kind;
using Figure = std::optional<Wide>;

bool has_measure(const TrendQuery& query, Measure::Kind kind) {
  return std::ranges::count(query.measures, kind, &Measure::kind) != 0;
}

bool needs_details(const TrendQuery& query) {
  return std::ranges::any_of(query.measures,
                             [](const Measure& any) { return any.kind != kRows; }) ||
         std::ranges::any_of(query.by, [](const Grouping& any) { return any.field == nullptr; });
}

Status write_header(const TrendQuery& query, Grid& grid) {
  std::vector<std::string> names = {"period"};
  for (const Grouping& grouping : query.by) names.push_back(grouping.column().name);
  for (const Measure& measure : query.measures) names.push_back(measure.name);
  return grid.header(names);
}

// --- Distinct rows alone, from the bitmaps.

// The periods are cut into blocks as long as the window. A window is the end of one block and the
// start of the next, so it takes three unions however long it is.
void count_windows(const TrendQuery& query, const Periods& periods, ChunkReader& chunk,
                   std::span<uint64_t> counts) {
  const int window = query.window;
  std::vector<Part> block(window + 1);
  Part start_of_block;
  for (int period = 1 - window; period < periods.size(); ++period) {
    const int at = (period + window - 1) % window;
    if (at == 0) {
      for (int end = window - 1; end > 0; --end)
        block[end] = combine(Op::kOr, block[end], block[end + 1]);
      start_of_block = {};
    }
    block[at] = chunk.did(query.events, periods[period]);
    if (window > 1) block[at] = as_bitset_if_long(block[at]);
    start_of_block = combine(Op::kOr, start_of_block, block[at]);
    if (period < 0) continue;
    counts[period] += start_of_block.cardinality() + block[at + 1].cardinality() -
                      count_common(start_of_block, block[at + 1]);
  }
}

Status answer_from_bitmaps(const Plan& plan, Budget& budget, const TrendQuery& query,
                           const Periods& periods, Grid& grid) {
  const std::vector<uint64_t> counts = TRY(sweep_counts(
      plan, budget, query.filter, periods.size(), [&](ChunkReader& chunk, std::span<uint64_t> own) {
        count_windows(query, periods, chunk, own);
      }));
  for (int period = 0; period < periods.size(); ++period) {
    TRY(grid.line());
    grid.text(format_day(periods[period].first));
    for (size_t measure = 0; measure < query.measures.size(); ++measure) grid.count(counts[period]);
  }
  return {};
}

// --- Any measures and groups.

using CellId = uint32_t;  // 0 for none.

// Distinct rows are counted by spells: a row's events in one group, each less than a window after
// the one before. A window holds the spells that have begun, less those that ended before it.
struct Cell {
  Group group = 0;
  int period = 0;
  uint64_t events = 0;
  uint64_t spells_begun = 0;
  uint64_t spells_ended = 0;
};

// A cell's values of one property.
struct Tally {
  Summary summary;
  std::vector<int64_t> values;  // Only for a percentile.
};

// One thread's part of a trend.
class TrendCounter {
 public:
  TrendCounter(const TrendQuery& query, const Periods& periods, Budget& budget)
      : query_(query),
        periods_(periods),
        budget_(budget),
        counts_rows_(has_measure(query, kRows)),
        groups_(budget, sizeof(GroupState)),
        cell_ids_(budget, sizeof(Cell) + query.measures.size() * sizeof(Tally)),
        rows_in_groups_(budget, sizeof(CellId)) {
    for (const Measure& measure : query.measures) {
      if (measure.property == nullptr) continue;
      if (tally_index(measure) == measured_.size()) measured_.push_back({measure.property});
      measured_[tally_index(measure)].keeps_values |= measure.kind == kPercentile;
    }
    for (const Grouping& grouping : query.by) {
      if (grouping.property != nullptr) by_properties_.push_back(grouping.property->id());
    }
    tallies_.resize(measured_.size());
  }

  const Groups& groups() const { return groups_; }
  const std::vector<Cell>& cells() const { return cells_; }
  uint64_t rows_of(Group group) const { return group_states_[group].rows; }

  void add(ChunkReader& chunk) {
    const bool has_members = counts_rows_ || by_properties_.size() != query_.by.size();
    if (has_members) {
      const Days all{periods_[1 - query_.window].first, periods_.whole().last};
      members_.assign(chunk.key(), chunk.did({query_.events.history}, all), query_.by, groups_,
                      budget_);
      for (size_t at = members_.size(); at-- > 0;) first_members_[members_.rows[at]] = at;
      latest_cells_.assign(by_properties_.empty() ? members_.size() : 0, 0);
      rows_in_groups_.clear();
    }
    for (period_ = 1 - query_.window; period_ < periods_.size() && !budget_.is_spent(); ++period_) {
      if (!needs_details(query_)) {
        chunk.did(query_.events, periods_[period_]).for_each([&](uint32_t row) {
          for_each_member(row, [&](size_t member) {
            count_row(cell_of(members_.groups[member]), latest_cells_[member]);
          });
        });
        continue;
      }
      chunk.scan(
          query_.events, periods_[period_], chunk.rows_to_scan(),
          [&](const EventPack& pack, const EventPack::Mask& chosen, const uint16_t* rows) {
            for (size_t block = 0; block < chosen.size(); ++block) {
              if (chosen[block] != 0)
                add_block(pack, block, chosen[block],
                          has_members ? rows + block * EventPack::kBlock : nullptr);
            }
          },
          has_members);
    }
  }

  void merge(TrendCounter& other) {
    const std::vector<Group> numbers = groups_.merge(other.groups_);
    group_states_.resize(groups_.size());
    for (Group group = 0; group < other.group_states_.size(); ++group)
      group_states_[numbers[group]].rows += other.group_states_[group].rows;
    for (CellId from = 1; from < other.cells_.size(); ++from) {
      const Cell& theirs = other.cells_[from];
      period_ = theirs.period;
      const CellId to = cell_of(numbers[theirs.group]);
      cells_[to].events += theirs.events;
      cells_[to].spells_begun += theirs.spells_begun;
      cells_[to].spells_ended += theirs.spells_ended;
      for (size_t index = 0; index < measured_.size(); ++index) {
        const Tally moved = std::move(other.tally(from, index));
        Tally& own = tally(to, index);
        own.summary.merge(moved.summary);
        own.values.insert(own.values.end(), moved.values.begin(), moved.values.end());
      }
    }
  }

  // A measure over some cells of one group, which have that many distinct rows.
  Figure measure(const Measure& measure, std::span<const CellId> cells, uint64_t rows) {
    if (measure.kind == kRows) return rows;
    Summary summary;
    const size_t index = tally_index(measure);
    for (const CellId cell : cells)
      summary.merge(measure.kind == kEvents ? Summary{cells_[cell].events}
                                            : tally(cell, index).summary);
    if (measure.kind == kEvents) return summary.count;
    if (measure.kind == kSum) return summary.sum;
    if (summary.count == 0) return std::nullopt;
    if (measure.kind == kMean) return summary.mean();
    if (measure.kind != kPercentile) return measure.kind == kMin ? summary.min : summary.max;
    if (cells.size() == 1) return measure.percentile.of(tally(cells[0], index).values, summary);
    std::vector<int64_t> gathered;
    gathered.reserve(summary.count);
    for (const CellId cell : cells) {
      const std::vector<int64_t>& values = tally(cell, index).values;
      gathered.insert(gathered.end(), values.begin(), values.end());
    }
    return measure.percentile.of(gathered, summary);
  }

 private:
  struct Measured {
    const Property* property;
    bool keeps_values = false;
  };

  struct GroupState {
    uint64_t rows = 0;  // Over the whole range.
    CellId latest_cell = 0;
    int latest_period = INT32_MIN;
  };

  size_t tally_index(const Measure& measure) const {
    return std::ranges::find(measured_, measure.property, &Measured::property) - measured_.begin();
  }
  Tally& tally(CellId cell, size_t index) { return tallies_[cell * measured_.size() + index]; }

  // In the current period.
  CellId cell_of(Group group) {
    if (group < group_states_.size() && group_states_[group].latest_period == period_) [[likely]]
      return group_states_[group].latest_cell;
    return enter_cell(group);
  }

  [[gnu::noinline]] CellId enter_cell(Group group) {
    const CellId cell = cell_ids_.find_or_add(group, period_);
    if (cell == cells_.size()) {
      cells_.push_back({group, period_});
      tallies_.resize(cells_.size() * measured_.size());
    }
    group_states_.resize(groups_.size());
    group_states_[group].latest_period = period_;
    return group_states_[group].latest_cell = cell;
  }

  void for_each_member(uint16_t row, const auto& visit) const {
    for (size_t at = first_members_[row]; at < members_.size() && members_.rows[at] == row; ++at)
      visit(at);
  }

  // `latest` is where the row was last counted in the cell's group.
  void count_row(CellId cell, CellId& latest) {
    if (latest == cell) return;
    if (latest == 0) ++group_states_[cells_[cell].group].rows;
    const bool goes_on =
        query_.window > 1 && latest != 0 && period_ - cells_[latest].period < query_.window;
    goes_on ? --cells_[latest].spells_ended : ++cells_[cell].spells_begun;
    ++cells_[cell].spells_ended;
    latest = cell;
  }

  // `rows` is null if it does not matter whose the events are. A row with several TAGS is several
  // members, and its events go round once for each.
  void add_block(const EventPack& pack, size_t block, uint64_t chosen, const uint16_t* rows) {
    uint32_t members[EventPack::kBlock];
    if (rows != nullptr)
      for_each_bit(chosen, [&](size_t at) { members[at] = first_members_[rows[at]]; });
    while (chosen != 0) {
      Group groups[EventPack::kBlock] = {};
      if (rows != nullptr)
        for_each_bit(chosen, [&](size_t at) { groups[at] = members_.groups[members[at]]; });
      for (const ColumnId property : by_properties_) {
        int64_t values[EventPack::kBlock];
        const uint64_t present = pack.read_values(property, block, values);
        for_each_bit(chosen & present,
                     [&](size_t at) { groups[at] = groups_.find_or_add(groups[at], values[at]); });
        for_each_bit(chosen & ~present,
                     [&](size_t at) { groups[at] = groups_.find_or_add(groups[at], {}); });
      }
      CellId cells[EventPack::kBlock];
      for_each_bit(chosen, [&](size_t at) {
        cells[at] = cell_of(groups[at]);
        ++cells_[cells[at]].events;
      });
      for (size_t index = 0; index < measured_.size(); ++index)
        add_values(pack, block, chosen, cells, index);
      if (rows == nullptr) return;
      for_each_bit(chosen, [&](size_t at) {
        if (counts_rows_) count_row(cells[at], latest_cell_of(members[at], groups[at]));
        ++members[at];
        if (members[at] == members_.size() || members_.rows[members[at]] != rows[at])
          chosen &= ~(uint64_t{1} << at);
      });
    }
  }

  CellId& latest_cell_of(size_t member, Group group) {
    if (by_properties_.empty()) return latest_cells_[member];
    const size_t pair = rows_in_groups_.find_or_add(group, members_.rows[member]);
    latest_cells_.resize(rows_in_groups_.size());
    return latest_cells_[pair];
  }

  void add_values(const EventPack& pack, size_t block, uint64_t chosen, const CellId* cells,
                  size_t index) {
    int64_t values[EventPack::kBlock];
    chosen &= pack.read_values(measured_[index].property->id(), block, values);
    for_each_bit(chosen, [&, keeps_values = measured_[index].keeps_values,
                          stride = measured_.size(), tallies = &tallies_[index]](size_t at) {
      Tally& own = tallies[cells[at] * stride];
      own.summary.add(values[at]);
      if (!keeps_values) return;
      // A vector doubles, and its values may be gathered once more for a window or for TOP.
      const size_t size = own.values.size();
      if (size < own.values.capacity() || budget_.charge(2 * (size + 1) * sizeof(int64_t)))
        own.values.push_back(values[at]);
    });
  }

  const TrendQuery& query_;
  const Periods& periods_;
  Budget& budget_;
  bool counts_rows_;
  std::vector<Measured> measured_;
  std::vector<ColumnId> by_properties_;

  Groups groups_;
  std::vector<GroupState> group_states_;
  Groups cell_ids_;  // By group and period.
  std::vector<Cell> cells_{1};
  std::vector<Tally> tallies_;

  // For the current chunk.
  int period_ = 0;
  GroupedRows members_;
  std::vector<uint32_t> first_members_ = std::vector<uint32_t>(kChunkIds);
  Groups rows_in_groups_;             // Takes the place of members when grouping by properties.
  std::vector<CellId> latest_cells_;  // For each member.
};

// Turns the cells into the lines of the answer.
class TrendLines {
 public:
  TrendLines(const TrendQuery& query, const Periods& periods, TrendCounter& counted, Budget& budget)
      : query_(query),
        periods_(periods),
        counted_(counted),
        budget_(budget),
        values_(counted.groups(), query.by) {}

  Status write(Grid& grid) {
    const std::vector<Cell>& cells = counted_.cells();
    std::vector<CellId> order(cells.size() - 1);
    std::iota(order.begin(), order.end(), 1);
    std::ranges::sort(order, {},
                      [&](CellId id) { return std::pair(cells[id].group, cells[id].period); });
    const auto cells_of = [&](Group group) {
      return std::span<const CellId>(
          std::ranges::equal_range(order, group, {}, [&](CellId id) { return cells[id].group; }));
    };
    std::vector<Group> groups(query_.by.empty() ? 1 : 0);
    for (const CellId id : order) {
      if (groups.empty() || groups.back() != cells[id].group) groups.push_back(cells[id].group);
    }
    if (!query_.by.empty() && query_.top < groups.size()) {
      std::vector<Figure> sizes(counted_.groups().size());
      for (const Group group : groups)
        sizes[group] =
            counted_.measure(query_.measures[0], cells_of(group), counted_.rows_of(group));
      keep_largest(groups, query_.top, values_, [&](Group group) { return sizes[group]; });
    }
    for (const Group group : groups) TRY(add_lines(group, cells_of(group)));
    std::ranges::sort(lines_, [&](const Line& a, const Line& b) {
      if (a.period != b.period) return a.period < b.period;
      const Figure& of_a = figures_[a.first_figure];
      const Figure& of_b = figures_[b.first_figure];
      return of_a != of_b ? of_a > of_b : values_.is_before(a.group, b.group);
    });
    for (const Line& line : lines_) TRY(write_line(line, grid));
    return {};
  }

 private:
  struct Line {
    int period;
    Group group;
    size_t first_figure;
  };

  // The group's cells are in the order of their periods.
  Status add_lines(Group group, std::span<const CellId> own) {
    const auto cell = [&](size_t at) -> const Cell& { return counted_.cells()[own[at]]; };
    size_t begin = 0;
    size_t end = 0;
    uint64_t rows = 0;
    for (int period = 0; period < periods_.size(); ++period) {
      for (; end < own.size() && cell(end).period <= period; ++end) rows += cell(end).spells_begun;
      for (; begin < end && cell(begin).period <= period - query_.window; ++begin)
        rows -= cell(begin).spells_ended;
      if (begin == end && !query_.by.empty()) {
        if (end == own.size()) break;
        period = cell(end).period - 1;
        continue;
      }
      budget_.charge(2 * (sizeof(Line) + query_.measures.size() * sizeof(Figure)));
      TRY(budget_.check());
      lines_.push_back({period, group, figures_.size()});
      for (const Measure& measure : query_.measures)
        figures_.push_back(counted_.measure(measure, own.subspan(begin, end - begin), rows));
    }
    return {};
  }

  Status write_line(const Line& line, Grid& grid) const {
    TRY(grid.line());
    grid.text(format_day(periods_[line.period].first));
    values_.write(line.group, grid);
    for (size_t at = line.first_figure; const Measure& measure : query_.measures) {
      const Figure& figure = figures_[at++];
      if (!figure) {
        grid.nil();
      } else if (measure.property == nullptr) {
        grid.count(static_cast<uint64_t>(*figure));
      } else {
        measure.kind == kMean ? grid.mean(*measure.property, *figure)
                              : grid.number(*measure.property, *figure);
      }
    }
    return {};
  }

  const TrendQuery& query_;
  const Periods& periods_;
  TrendCounter& counted_;
  Budget& budget_;
  GroupValues values_;
  std::vector<Line> lines_;
  std::vector<Figure> figures_;
};

std::string_view trim_spaces(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(' '), text.size()));
  return text.substr(0, text.find_last_not_of(' ') + 1);
}

}  // namespace

Result<Measure> Measure::parse(const Table& table, std::string_view text) {
  constexpr std::string_view kNames[] = {"rows", "events", "sum",       "min",
                                         "max",  "mean",   "percentile"};
  const size_t bracket = text.find('(');
  const std::string_view word = trim_spaces(text.substr(0, bracket));
  const auto* found = std::ranges::find_if(
      kNames, [&](std::string_view known) { return equals_ignoring_case(word, known); });
  Measure measure{std::string(text), static_cast<Kind>(found - kNames)};
  const bool has_property = bracket != std::string_view::npos;
  const size_t comma = text.find(',');
  if (found == std::end(kNames) || has_property != (measure.kind >= kSum) ||
      has_property != text.ends_with(')') ||
      (comma != std::string_view::npos) != (measure.kind == kPercentile)) {
    return fail(
        "expected a measure: rows, events, sum(x), min(x), max(x), mean(x) or percentile(x, p), "
        "not {}",
        excerpt(text));
  }
  if (!has_property) return measure;
  text.remove_suffix(1);
  measure.property = TRY(table.property(trim_spaces(text.substr(0, comma).substr(bracket + 1))));
  TRY(measure.property->check_is_number());
  if (measure.kind == kPercentile)
    measure.percentile = TRY(Percentile::parse(trim_spaces(text.substr(comma + 1))));
  return measure;
}

Status TrendQuery::prepare(Plan& plan) const {
  constexpr uint64_t kCostOfPeriod = 1000;
  const Periods lines = TRY(periods());
  plan.will_spend(lines.size() + window, kCostOfPeriod * (plan.table().rows().chunk_count() + 1));
  for (const Grouping& grouping : by) {
    if (grouping.field != nullptr) plan.will_group_by(*grouping.field);
  }
  const bool is_plain = by.empty() && !needs_details(*this);
  return plan.will_read(events, {lines[1 - window].first, lines.whole().last},
                        needs_details(*this) ? Plan::Needs::kDetails : Plan::Needs::kDays,
                        is_plain ? 1 : window * (measures.size() + 4 * by.size()));
}

uint64_t TrendQuery::most_memory(const Table& table) const {
  constexpr uint64_t kBytesOfFigure = 128;
  constexpr uint64_t kUnpackedToPacked = 4;
  const uint64_t packed =
      (events.history != nullptr ? events.history->memory_usage() : table.events().memory_usage()) +
      table.sealed_bytes();
  const uint64_t cells =
      std::min(most_groups(by, table) * (days.last - days.first + window), packed);
  return cells * (by.size() + measures.size()) * kBytesOfFigure +
         (has_measure(*this, kPercentile) ? kUnpackedToPacked * packed : 0);
}

Status TrendQuery::answer(const Plan& plan, Budget& budget, Grid& grid) const {
  const Periods lines = TRY(periods());
  TRY(write_header(*this, grid));
  if (by.empty() && !needs_details(*this))
    return answer_from_bitmaps(plan, budget, *this, lines, grid);
  std::vector<TrendCounter> counters;
  counters.reserve(count_threads(plan, budget));
  while (counters.size() < count_threads(plan, budget)) counters.emplace_back(*this, lines, budget);
  TRY(sweep(plan, budget, filter,
            [&](ChunkReader& chunk) { counters[chunk.thread()].add(chunk); }));
  for (; counters.size() > 1; counters.pop_back()) counters.front().merge(counters.back());
  TRY(budget.check());
  return TrendLines(*this, lines, counters.front(), budget).write(grid);
}

}  // namespace roarkv::tables
