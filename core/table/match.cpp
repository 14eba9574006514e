#include "core/table/match.h"

#include <algorithm>

namespace roarkv::tables {
namespace {

using enum Expression::Kind;

// Works out an expression for up to 64 rows or events at once, with a bit for each.
template <typename TestTerm>
class BitEvaluator {
 public:
  BitEvaluator(const Plan& plan, const TestTerm& test) : plan_(plan), test_(test) {}

  // Returns those of the candidates that pass.
  uint64_t evaluate(Filter filter, uint64_t candidates) const {
    if (candidates == 0) return 0;
    const Expression::Node& node = plan_.expression()[filter];
    if (node.kind == kTerm) return candidates & test_(plan_.terms()[node.low]);
    if (node.kind == kCounted || node.kind == kStreak) return count(node, candidates);
    uint64_t passed = node.kind == kAnd ? candidates : 0;
    for (const Filter child : node.children) {
      if (node.kind == kAnd) {
        passed = evaluate(child, passed);
      } else {
        passed ^= evaluate(child, node.kind == kOr ? candidates & ~passed : candidates);
      }
    }
    for (const Filter child : node.excluded) passed &= ~evaluate(child, passed);
    return passed;
  }

 private:
  uint64_t count(const Expression::Node& node, uint64_t candidates) const {
    uint32_t counts[64];
    std::fill_n(counts, std::bit_width(candidates), 0);
    uint64_t passed = 0;
    for (const Filter child : node.children) {
      const uint64_t members = evaluate(child, candidates);
      if (node.kind == kStreak)
        for_each_bit(candidates & ~members, [&](size_t at) { counts[at] = 0; });
      for_each_bit(members, [&](size_t at) {
        const uint64_t bit = uint64_t{1} << at;
        if (++counts[at] == node.low) passed |= bit;
        if (counts[at] > node.high) passed &= ~bit;
      });
      if (node.high == UINT64_MAX) candidates &= ~passed;
    }
    return passed;
  }

  const Plan& plan_;
  const TestTerm& test_;
};

class RowTest {
 public:
  RowTest(const Plan& plan, Row row, const Cancellation* cancellation)
      : plan_(plan), row_(row), cancellation_(cancellation) {}

  bool operator()(const Term& term) const {
    if (is_cancelled()) return false;
    switch (term.kind) {
      case Term::Kind::kRows:
        return term.rows->contains(row_);
      case Term::Kind::kField: {
        const Datum number = term.field->values().get(row_);
        return number && term.in_range(*number);
      }
      case Term::Kind::kDid:
        return did(term.events, term.days);
      case Term::Kind::kFirst:
        return did(term.events, term.days) && !did_before(term.events, term.days.first);
      default:
        return term.in_range(total(term));
    }
  }

 private:
  bool is_cancelled() const { return cancellation_ != nullptr && cancellation_->is_due(); }

  bool did(const EventChoice& events, Days days) const {
    return plan_.any_history(events, [&](const EventHistory& history) {
      if (!events.condition && history.is_all_within(days)) return history.ever().contains(row_);
      if (days.first != days.last && !history.ever().contains(row_)) return false;
      return history.days().any_of(days.first, days.last, [&](int64_t, const DayEvents& day) {
        if (!events.condition) return day.rows.contains(row_);
        bool found = false;
        scan(events, day, [&](const EventPack&, const EventPack::Mask& chosen) {
          found |= chosen != EventPack::Mask();
        });
        return found;
      });
    });
  }

  bool did_before(const EventChoice& events, Day day) const {
    const auto on_dropped_day = [&](const EventHistory& all) {
      return all.dropped().contains(row_);
    };
    return plan_.any_history(events, on_dropped_day) || did(events, {kFirstDay, day - 1});
  }

  Wide total(const Term& term) const {
    Wide sum = 0;
    const auto add = [&](const EventPack& pack, const EventPack::Mask& chosen) {
      if (term.property == nullptr) return for_each_bit(chosen, [&](size_t) { ++sum; });
      for_each_value(pack, chosen, term.property->id(),
                     [&](size_t, int64_t value) { sum += value; });
    };
    plan_.for_each_history(term.events, [&](const EventHistory& history) {
      if (!history.ever().contains(row_)) return;
      history.days().for_each(term.days.first, term.days.last,
                              [&](int64_t, const DayEvents& day) { scan(term.events, day, add); });
    });
    return sum;
  }

  void scan(const EventChoice& events, const DayEvents& day, const auto& visit) const {
    for_each_pack_of_row(day, row_, [&](const EventPack& pack, EventPack::Mask& chosen) {
      if (is_cancelled()) return;
      apply_condition(plan_, events, pack, chosen);
      visit(pack, chosen);
    });
  }

  const Plan& plan_;
  Row row_;
  const Cancellation* cancellation_;
};

}  // namespace

bool matches(const Plan& plan, Filter filter, Row row, const Cancellation* cancellation) {
  const RowTest test(plan, row, cancellation);
  return BitEvaluator(plan, test).evaluate(filter, 1) != 0;
}

void apply_condition(const Plan& plan, const EventChoice& events, const EventPack& pack,
                     EventPack::Mask& chosen) {
  for (size_t block = 0; events.condition && block < chosen.size(); ++block) {
    const auto test = [&](const Term& term) {
      if (term.property == nullptr) return UINT64_MAX;
      int64_t values[EventPack::kBlock];
      uint64_t passed = 0;
      for_each_bit(chosen[block] & pack.read_values(term.property->id(), block, values),
                   [&](size_t at) { passed |= uint64_t{term.in_range(values[at])} << at; });
      return passed;
    };
    chosen[block] = BitEvaluator(plan, test).evaluate(*events.condition, chosen[block]);
  }
}

void for_each_pack_of_row(const DayEvents& day, Row row,
                          FunctionRef<void(const EventPack&, EventPack::Mask&)> visit) {
  for (const EventPack& pack : day.packs_of(row)) {
    uint16_t rows[EventPack::kMaxEvents];
    pack.read_rows(rows);
    EventPack::Mask own = {};
    for (size_t at = 0; at < pack.size(); ++at) {
      if (rows[at] == low_of(row))
        own[at / EventPack::kBlock] |= uint64_t{1} << at % EventPack::kBlock;
    }
    visit(pack, own);
  }
}

}  // namespace roarkv::tables
