#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "core/roaring/expression.h"
#include "core/table/table.h"

namespace roarkv::tables {

// A set of rows, or inside an event's brackets a set of events.
using Filter = Expression::NodeId;

// What `$name` stands for.
struct Parameter {
  std::string_view name;
  std::string_view value;
};

// Such as `login`, `*` or `purchase[amount > 10]`.
struct EventChoice {
  const EventHistory* history = nullptr;  // Null for any event.
  std::optional<Filter> condition;
};

// An operand of a filter.
struct Term {
  enum class Kind : uint8_t {
    kRows,      // Those in `rows`.
    kField,     // Those whose number in `field` is in the range.
    kDid,       // Those with one of `events` on one of `days`.
    kFirst,     // Those whose first ever of `events` was on one of `days`.
    kTotal,     // Those whose sum of `property`, or else count, over such events is in the range.
    kProperty,  // The events whose number or tag code in `property` is in the range, or else all.
  };

  bool in_range(Wide number) const { return number >= low && number <= high; }

  Kind kind;
  const Bitmap* rows = nullptr;
  const Field* field = nullptr;
  const Property* property = nullptr;
  EventChoice events;
  Days days;
  Wide low = INT64_MIN;
  Wide high = INT64_MAX;
};

// The filters of one command, resolved against a table on one day. It is of use only while the
// table stays at its version. The parameters must last through the parsing.
class Plan {
 public:
  enum class Needs : bool { kDays, kDetails };

  // `on_long_parse` is called once parsing proves to be long work, and may fail to stop it.
  Plan(const Table& table, Day today, std::span<const Parameter> parameters = {},
       std::function<Status()> on_long_parse = nullptr);

  const Table& table() const { return table_; }
  Day today() const { return today_; }
  const Horizon& horizon() const { return horizon_; }
  Result<std::string_view> parameter(std::string_view name) const;
  const Expression& expression() const { return expression_; }
  Expression& expression() { return expression_; }
  std::span<const Term> terms() const { return terms_; }

  // A failure names the `argument` and the column.
  Result<Filter> parse_filter(std::string_view text, std::string_view argument);
  Result<EventChoice> parse_event(std::string_view text, std::string_view argument);
  Result<Days> parse_days(std::string_view from, std::string_view to) const;

  Filter add(const Term& term);
  Filter all_rows() { return add({.kind = Term::Kind::kRows, .rows = &table_.rows()}); }
  Filter rows_with(const Field& field, const Input& value);

  // Whether `test` holds for the history of any chosen name.
  bool any_history(const EventChoice& events, const auto& test) const {
    if (events.history != nullptr) return test(*events.history);
    return table_.events().any_of(
        0, INT32_MAX, [&](int64_t /*code*/, const EventHistory& history) { return test(history); });
  }
  void for_each_history(const EventChoice& events, const auto& visit) const {
    any_history(events, [&](const EventHistory& history) { return visit(history), false; });
  }

  // --- These fail if what a question needs has been dropped, and name the first day kept.

  Status check_kept(const EventChoice& events, Day from, Needs needs = Needs::kDays) const;

  // For a condition on the events of every day that is kept, or with `ever` of all days.
  Status check_all_details(const EventChoice& events, bool ever) const;

  // --- The work, in about the nanoseconds that it takes one thread.

  static constexpr uint64_t kLongWork = 500'000;

  Status will_parse(uint64_t cost);

  // check_kept(), for a question that reads those days itself.
  Status will_read(const EventChoice& events, Days days, Needs needs = Needs::kDays,
                   uint64_t passes = 1);
  void will_group_by(const Field& field);
  Status will_find_firsts(const EventChoice& events, Day before);
  void will_spend(uint64_t count, uint64_t each = 1);

  bool is_long() const;              // With the filters, over all rows.
  bool is_long_for_one_row() const;  // The filters alone, for a row with few events.
  bool reads_many_events_of(Row row) const;

  // Lists the sealed data that the question may read in one chunk of rows.
  void add_extents(uint64_t key, Extents& extents) const;

 private:
  // Some days of some events.
  struct Read {
    static std::optional<Read> of(const Term& term);  // Empty if it reads no events.

    bool needs_packs() const { return needs == Needs::kDetails || events.condition; }

    EventChoice events;
    Days days;
    Needs needs = Needs::kDays;
  };

  uint64_t cost_of(const Read& read) const;

  const Table& table_;
  Day today_;
  Horizon horizon_;
  std::span<const Parameter> parameters_;
  Expression expression_{0};
  std::vector<Term> terms_;
  std::vector<Read> reads_;  // Those of the question itself, beside its filters'.
  uint64_t cost_ = 0;
  uint64_t parsing_cost_ = 0;
  std::function<Status()> on_long_parse_;
};

}  // namespace roarkv::tables
