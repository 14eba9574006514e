// Retention, lifecycle and stickiness, which need only each period's set of rows.
#include <algorithm>
#include <string>

#include "core/roaring/slices.h"
#include "core/table/event_queries.h"

namespace roarkv::tables {
namespace {

// For one period or cell in one chunk, in nanoseconds.
constexpr uint64_t kCostOfCell = 500;

void will_fill(Plan& plan, uint64_t cells) {
  plan.will_spend(cells, kCostOfCell * (plan.table().rows().chunk_count() + 1));
}

}  // namespace

Status RetentionQuery::prepare(Plan& plan) const {
  const Periods cohorts = TRY(periods());
  const Days whole = cohorts.whole();
  will_fill(plan, cohorts.size() * (last_cell + 1ULL));
  TRY(plan.will_read(start, whole));
  TRY(plan.will_read(
      comeback, {whole.first, on_or_after ? kLastDay : cohorts[cohorts.size() + last_cell].last}));
  return first_ever ? plan.will_find_firsts(start, whole.first) : Status();
}

Status RetentionQuery::answer(const Plan& plan, Budget& budget, Grid& grid) const {
  const Periods cohorts = TRY(periods());
  const size_t width = last_cell + 2;
  const int period_count = cohorts.size() + last_cell;
  const bool is_one_event =
      start.history == comeback.history && !start.condition && !comeback.condition && !on_or_after;
  const uint64_t chunk_bytes =
      std::min<uint64_t>(kChunkBytes, plan.table().events().memory_usage());
  budget.charge(count_threads(plan, budget) * period_count * chunk_bytes);
  const auto count = [&](ChunkReader& chunk, std::span<uint64_t> counts) {
    std::vector<Part> returned(period_count + 1);
    if (on_or_after) returned.back() = chunk.did(comeback, {cohorts[period_count].first, kLastDay});
    for (int period = period_count - 1; period >= 0; --period) {
      const Part rows = as_bitset_if_long(chunk.did(comeback, cohorts[period]));
      returned[period] = on_or_after ? combine(Op::kOr, rows, returned[period + 1]) : rows;
    }
    Part seen = first_ever ? chunk.did_before(start, cohorts[0].first) : Part();
    for (int period = 0; period < cohorts.size(); ++period) {
      Part cohort =
          is_one_event ? returned[period] : as_bitset_if_long(chunk.did(start, cohorts[period]));
      if (first_ever) {
        cohort = combine(Op::kAndNot, cohort, seen);
        seen = combine(Op::kOr, seen, cohort);
      }
      counts[period * width] += cohort.cardinality();
      for (int cell = 0; cell <= last_cell && !cohort.empty(); ++cell)
        counts[period * width + 1 + cell] += count_common(cohort, returned[period + cell]);
    }
  };
  const std::vector<uint64_t> counts =
      TRY(sweep_counts(plan, budget, filter, cohorts.size() * width, count));

  std::vector<std::string> names = {"period", "rows"};
  for (int cell = 0; cell <= last_cell; ++cell) names.push_back(std::to_string(cell));
  TRY(grid.header(names));
  for (int period = 0; period < cohorts.size(); ++period) {
    TRY(grid.line());
    grid.text(format_day(cohorts[period].first));
    grid.count(counts[period * width]);
    for (int cell = 0; cell <= last_cell; ++cell) {
      const bool has_begun = cohorts[period + cell].first <= plan.today();
      has_begun ? grid.count(counts[period * width + 1 + cell]) : grid.nil();
    }
  }
  return {};
}

Status LifecycleQuery::prepare(Plan& plan) const {
  const Periods lines = TRY(periods());
  will_fill(plan, 4ULL * lines.size());
  TRY(plan.will_read(events, {lines[-1].first, lines.whole().last}));
  return plan.will_find_firsts(events, lines[-1].first);
}

Status LifecycleQuery::answer(const Plan& plan, Budget& budget, Grid& grid) const {
  constexpr size_t kWidth = 4;
  const Periods lines = TRY(periods());
  const auto count = [&](ChunkReader& chunk, std::span<uint64_t> counts) {
    Part previous = as_bitset_if_long(chunk.did(events, lines[-1]));
    Part seen = combine(Op::kOr, previous, chunk.did_before(events, lines[-1].first));
    for (int period = 0; period < lines.size(); ++period) {
      Part active = as_bitset_if_long(chunk.did(events, lines[period]));
      const uint64_t seen_before = seen.cardinality();
      seen = combine(Op::kOr, seen, active);
      const uint64_t fresh = seen.cardinality() - seen_before;
      const uint64_t returning = count_common(active, previous);
      const uint64_t found[kWidth] = {fresh, returning, active.cardinality() - fresh - returning,
                                      previous.cardinality() - returning};
      for (size_t cell = 0; cell < kWidth; ++cell) counts[period * kWidth + cell] += found[cell];
      previous = std::move(active);
    }
  };
  const std::vector<uint64_t> counts =
      TRY(sweep_counts(plan, budget, filter, lines.size() * kWidth, count));

  TRY(grid.header({"period", "new", "returning", "resurrected", "dormant"}));
  for (int period = 0; period < lines.size(); ++period) {
    TRY(grid.line());
    grid.text(format_day(lines[period].first));
    for (size_t cell = 0; cell < kWidth; ++cell) grid.count(counts[period * kWidth + cell]);
  }
  return {};
}

Status StickinessQuery::prepare(Plan& plan) const {
  const Periods all = TRY(periods());
  will_fill(plan, 8ULL * all.size());
  return plan.will_read(events, all.whole());
}

Status StickinessQuery::answer(const Plan& plan, Budget& budget, Grid& grid) const {
  const Periods all = TRY(periods());
  const auto count = [&](ChunkReader& chunk, std::span<uint64_t> counts) {
    Occurrences active_periods;
    for (int period = 0; period < all.size(); ++period)
      active_periods.add(chunk.did(events, all[period]));
    active_periods.finish().histogram(
        chunk.rows(), [&](uint64_t active, uint32_t rows) { counts[active] += rows; });
  };
  const std::vector<uint64_t> counts =
      TRY(sweep_counts(plan, budget, filter, all.size() + 1, count));

  TRY(grid.header({"periods", "rows"}));
  for (int active = 1; active <= all.size(); ++active) {
    TRY(grid.line());
    grid.integer(active);
    grid.count(counts[active]);
  }
  return {};
}

}  // namespace roarkv::tables
