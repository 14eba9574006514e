#include "core/table/plan.h"

#include <algorithm>

#include "core/base/excerpt.h"

namespace roarkv::tables {
namespace {

constexpr uint64_t kCostOfLookup = 50;

Status dropped_details(const Plan& plan) {
  if (plan.table().lifetimes().details == 0)
    return Error{"this needs the times or properties of events, and DETAIL 0 keeps none"};
  return fail("this needs times or properties that have been dropped: the first day kept is {}",
              format_day(plan.horizon().details));
}

}  // namespace

Plan::Plan(const Table& table, Day today, std::span<const Parameter> parameters,
           std::function<Status()> on_long_parse)
    : table_(table),
      today_(today),
      horizon_(table.horizon_on(today)),
      parameters_(parameters),
      on_long_parse_(std::move(on_long_parse)) {
  constexpr size_t kUsualTerms = 6;
  terms_.reserve(kUsualTerms);
  expression_.reserve(2 * kUsualTerms);
}

Result<Days> Plan::parse_days(std::string_view from, std::string_view to) const {
  const auto day_of = [&](std::string_view text) -> Result<Day> {
    return parse_day(text.starts_with('$') ? TRY(parameter(text.substr(1))) : text, today_);
  };
  const Day first = TRY(day_of(from));
  return Days::between(first, TRY(day_of(to)));
}

Result<std::string_view> Plan::parameter(std::string_view name) const {
  const auto found = std::ranges::find(parameters_, name, &Parameter::name);
  if (found == parameters_.end()) return fail("no PARAM gives a value for {}", excerpt(name));
  return found->value;
}

Filter Plan::add(const Term& term) {
  terms_.push_back(term);
  return expression_.add({.kind = Expression::Kind::kTerm, .low = terms_.size() - 1});
}

Filter Plan::rows_with(const Field& field, const Input& value) {
  static const Bitmap kNoRows;
  if (field.is_number())
    return add(
        {.kind = Term::Kind::kField, .field = &field, .low = value.number, .high = value.number});
  const Datum code = field.find(value);
  return add(
      {.kind = Term::Kind::kRows, .rows = code ? field.rows_by_tag().find(*code) : &kNoRows});
}

Status Plan::check_kept(const EventChoice& events, Day from, Needs needs) const {
  from = std::max(from, kFirstDay);
  const bool needs_details = needs == Needs::kDetails || events.condition;
  if (needs_details && (table_.lifetimes().details == 0 ||
                        (from < horizon_.details && horizon_.details > horizon_.events)))
    return dropped_details(*this);
  if (from >= horizon_.events) return {};
  return fail("this needs the events of {}, which have been dropped: the first day kept is {}",
              format_day(from), format_day(horizon_.events));
}

Status Plan::check_all_details(const EventChoice& events, bool ever) const {
  if (!events.condition) return {};
  const auto lacks_some = [&](const EventHistory& history) {
    return (ever && history.has_lost_days(horizon_)) ||
           history.has_day_in({horizon_.events, horizon_.details - 1});
  };
  if (table_.lifetimes().details == 0 || any_history(events, lacks_some))
    return dropped_details(*this);
  return {};
}

Status Plan::will_parse(uint64_t cost) {
  parsing_cost_ += cost;
  if (parsing_cost_ < kLongWork || on_long_parse_ == nullptr) return {};
  return std::exchange(on_long_parse_, nullptr)();
}

Status Plan::will_read(const EventChoice& events, Days days, Needs needs, uint64_t passes) {
  will_spend(cost_of(reads_.emplace_back(Read{events, days, needs})), passes);
  return check_kept(events, days.first, needs);
}

// A row can be a group of its own, and with TAGS any number of groups.
void Plan::will_group_by(const Field& field) {
  constexpr uint64_t kCostOfGroup = 300;
  will_spend(table_.rows().cardinality(), kCostOfGroup);
  if (field.kind == Column::Kind::kTags)
    cost_ += cost_ * std::min<uint64_t>(field.tags().size(), kLongWork);
  cost_ = std::min(cost_, kLongWork);
}

Status Plan::will_find_firsts(const EventChoice& events, Day before) {
  will_spend(cost_of(reads_.emplace_back(Read{events, {kFirstDay, before}})));
  return check_all_details(events, true);
}

void Plan::will_spend(uint64_t count, uint64_t each) {
  cost_ = std::min(cost_ + std::min(count, kLongWork) * std::min(each, kLongWork), kLongWork);
}

std::optional<Plan::Read> Plan::Read::of(const Term& term) {
  switch (term.kind) {
    case Term::Kind::kDid:
      return Read{term.events, term.days};
    case Term::Kind::kFirst:
      return Read{term.events, {kFirstDay, term.days.last}};
    case Term::Kind::kTotal:
      return Read{term.events, term.days, Needs::kDetails};
    default:
      return std::nullopt;
  }
}

// It stops counting once the work is long.
uint64_t Plan::cost_of(const Read& read) const {
  constexpr uint64_t kCostOfEvent = 10;
  const EventChoice& events = read.events;
  const Days days = read.days;
  const uint64_t per_event = (read.needs == Needs::kDetails ? kCostOfEvent : 0) +
                             (events.condition ? 2 * terms_.size() : 0);
  const uint64_t per_lookup = kCostOfLookup * table_.rows().chunk_count();
  uint64_t cost = 0;
  any_history(events, [&](const EventHistory& history) {
    cost += per_lookup;
    return history.days().any_of(days.first, days.last, [&](int64_t, const DayEvents& day) {
      cost += per_lookup + day.rows.data_size() / 2 + per_event * day.detail_count;
      return cost >= kLongWork;
    });
  });
  return cost;
}

bool Plan::is_long() const {
  constexpr uint64_t kCostOfCombining = 1000;
  uint64_t cost = cost_ + expression_.size() * table_.rows().chunk_count() * kCostOfCombining;
  for (auto term = terms_.begin(); term != terms_.end() && cost < kLongWork; ++term) {
    if (term->kind == Term::Kind::kField) {
      cost += term->field->memory_usage() / 4;
    } else if (const std::optional<Read> read = Read::of(*term)) {
      cost += cost_of(*read);
    }
  }
  return cost >= kLongWork;
}

bool Plan::is_long_for_one_row() const {
  uint64_t lookups = 0;
  return std::ranges::any_of(terms_, [&](const Term& term) {
    const std::optional<Read> read = Read::of(term);
    if (!read) return false;
    return any_history(term.events, [&](const EventHistory& history) {
      if (history.days().empty()) return ++lookups * kCostOfLookup >= kLongWork;
      const int64_t days = std::min<int64_t>(read->days.last, history.days().back().key) -
                           std::max<int64_t>(read->days.first, history.days().front().key);
      lookups += 1 + std::max<int64_t>(days, 0);
      return lookups * kCostOfLookup >= kLongWork;
    });
  });
}

bool Plan::reads_many_events_of(Row row) const {
  uint64_t cost = 0;
  return std::ranges::any_of(terms_, [&](const Term& term) {
    const std::optional<Read> read = Read::of(term);
    if (!read || !read->needs_packs()) return false;
    const Days days = read->days;
    return any_history(term.events, [&](const EventHistory& history) {
      if (!history.ever().contains(row)) return false;
      return history.days().any_of(days.first, days.last, [&](int64_t, const DayEvents& day) {
        for (const EventPack& pack : day.packs_of(row)) cost += 2 * pack.size() * terms_.size();
        return cost >= kLongWork;
      });
    });
  });
}

void Plan::add_extents(uint64_t key, Extents& extents) const {
  const Row first = id_of(key, 0);
  const Row last = id_of(key, UINT16_MAX);
  const auto add = [&](const Read& read, const EventHistory& history) {
    history.days().for_each(read.days.first, read.days.last, [&](int64_t, const DayEvents& day) {
      read.needs_packs() ? day.add_extents(first, last, extents)
                         : day.rows.add_extents(first, last, extents);
    });
  };
  for (const Read& read : reads_)
    for_each_history(read.events, [&](const EventHistory& history) { add(read, history); });
  for (const Term& term : terms_) {
    const std::optional<Read> read = Read::of(term);
    if (!read) continue;
    // A filter on all of a name's days uses `ever` instead.
    for_each_history(read->events, [&](const EventHistory& history) {
      if (read->needs_packs() || !history.is_all_within(term.days)) add(*read, history);
    });
  }
}

}  // namespace roarkv::tables
