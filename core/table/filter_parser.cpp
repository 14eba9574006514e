// The operands of a table's filters. docs/tables.md has the grammar.
#include <algorithm>
#include <string>

#include "core/base/excerpt.h"
#include "core/base/text.h"
#include "core/roaring/expression_parser.h"
#include "core/table/limits.h"
#include "core/table/names.h"
#include "core/table/plan.h"

namespace roarkv::tables {
namespace {

using enum Expression::Kind;
using Kind = Term::Kind;

constexpr Wide kUnbounded = Wide{1} << 126;

class FilterParser final : public ExpressionParser {
 public:
  FilterParser(Plan& plan, std::string_view text)
      : ExpressionParser(plan.expression(), text), plan_(plan), table_(plan.table()) {}

  // A whole argument needs no quotes around a name with spaces or commas.
  Result<EventChoice> whole_event() {
    TRY(check_length());
    const EventChoice events = TRY(parse_event(/*is_whole=*/true));
    if (!at_end()) return expected("'[' or the end");
    return events;
  }

 private:
  enum class Comparison : uint8_t { kAtLeast, kAtMost, kEqual, kUnequal, kAbove, kBelow };

  // --- Operands.

  Result<NodeId> parse_operand() override {
    TRY(will_add_terms(1));
    const std::string_view name = peek_name();
    if (name.empty()) {
      return expected(in_brackets_ ? "a property, a function or '('"
                                   : "a field, a function such as all(), or '('");
    }
    if (!is_call(name.size())) return parse_comparison(*TRY(parse_column()));
    using Function = Result<NodeId> (FilterParser::*)();
    constexpr size_t kForProperties = 5;
    static constexpr std::pair<std::string_view, Function> kFunctions[] = {
        {"all", &FilterParser::parse_all},         {"not", &FilterParser::parse_not},
        {"has", &FilterParser::parse_has},         {"in", &FilterParser::parse_in},
        {"between", &FilterParser::parse_between}, {"did", &FilterParser::parse_did},
        {"first", &FilterParser::parse_first},     {"times", &FilterParser::parse_times},
        {"total", &FilterParser::parse_total}};
    for (const auto& [known, parse] :
         std::span(kFunctions).first(in_brackets_ ? kForProperties : std::size(kFunctions))) {
      if (!equals_ignoring_case(name, known)) continue;
      at_ += name.size();
      TRY(expect("("));
      return (this->*parse)();
    }
    if (in_brackets_)
      return expected("a test of properties: a comparison, in, between, has or not");
    if (period_named(name))
      return expected("a list inside streak, atleast, exactly, and, or or xor, not on its own");
    return expected(
        "one of the functions all, not, has, in, between, did, first, times, total, and, or, xor, "
        "atleast, exactly and streak");
  }

  // Each of these starts after its opening bracket.

  Result<NodeId> parse_all() { return close(all()); }

  Result<NodeId> parse_not() {
    const NodeId excluded = TRY(parse_union());
    return close(expression_.add(kAnd, {all()}, {excluded}));
  }

  Result<NodeId> parse_has() { return close(has(*TRY(parse_column()))); }

  Result<NodeId> parse_in() {
    const Column& column = *TRY(parse_column());
    TRY(expect(","));
    Nodes choices;
    do {
      TRY(will_add_terms(1));
      choices.push_back(TRY(parse_equal(column)));
    } while (accept(","));
    return close(expression_.add(kOr, std::move(choices)));
  }

  Result<NodeId> parse_between() {
    const Column& column = *TRY(parse_column());
    if (!column.is_number()) return here(column.check_is_number());
    Term term = term_for(column);
    for (Wide* bound : {&term.low, &term.high}) {
      TRY(expect(","));
      *bound = TRY(parse_number_with(column.places));
    }
    return close(plan_.add(term));
  }

  Result<NodeId> parse_did() {
    Term term{.kind = Kind::kDid, .events = TRY(parse_event())};
    if (accept(")")) {
      term.days.first = plan_.horizon().events;
      TRY(here(plan_.check_all_details(term.events, false)));
      return plan_.add(term);
    }
    term.days = TRY(parse_days(term.events));
    return close(plan_.add(term));
  }

  Result<NodeId> parse_first() {
    Term term{.kind = Kind::kFirst, .events = TRY(parse_event())};
    term.days = TRY(parse_days(term.events));
    TRY(here(plan_.check_all_details(term.events, true)));
    return close(plan_.add(term));
  }

  Result<NodeId> parse_times() { return finish_total(TRY(parse_event()), nullptr); }

  Result<NodeId> parse_total() {
    const EventChoice events = TRY(parse_event());
    TRY(expect(","));
    const Property* property = TRY(parse_known(&Table::property, "a property"));
    TRY(here(property->check_is_number()));
    return finish_total(events, property);
  }

  Result<NodeId> finish_total(const EventChoice& events, const Property* property) {
    const Days days = TRY(parse_days(events, Plan::Needs::kDetails));
    TRY(expect(")"));
    const Comparison comparison = TRY(parse_symbol());
    const NodeId node =
        compare({.kind = Kind::kTotal, .property = property, .events = events, .days = days},
                comparison, TRY(parse_number_with(property != nullptr ? property->places : 0)));
    return comparison == Comparison::kUnequal ? expression_.add(kAnd, {all()}, {node}) : node;
  }

  Result<NodeId> parse_comparison(const Column& column) {
    skip_space();
    const size_t start = at_;
    const Comparison comparison = TRY(parse_symbol());
    if (comparison == Comparison::kEqual) return parse_equal(column);
    if (comparison == Comparison::kUnequal)
      return expression_.add(kAnd, {has(column)}, {TRY(parse_equal(column))});
    if (!column.is_number()) {
      at_ = start;
      return expected(fmt::format("== or !=, since {} is {}", column.name, column.type_name()));
    }
    return compare(term_for(column), comparison, TRY(parse_number_with(column.places)));
  }

  Result<NodeId> parse_equal(const Column& column) {
    if (column.is_number())
      return compare(term_for(column), Comparison::kEqual, TRY(parse_number_with(column.places)));
    const std::optional<std::string_view> text = TRY(accept_text());
    if (!text) return expected("a text in single quotes, or a $parameter");
    const Input tag{column.id(), *text};
    if (!in_brackets_) return plan_.rows_with(static_cast<const Field&>(column), tag);
    return compare(term_for(column), Comparison::kEqual, column.find(tag).value_or(-1));
  }

  Result<bool> accept_members(Nodes& list) override {
    const std::string_view name = peek_name();
    const std::optional<Per> per = period_named(name);
    if (in_brackets_ || !per || !is_call(name.size())) return false;
    at_ += name.size();
    TRY(expect("("));
    const EventChoice events = TRY(parse_event());
    const Periods periods = TRY(here(Periods::over(TRY(parse_days(events)), *per)));
    TRY(here(plan_.check_kept(events, periods.whole().first)));
    TRY(will_add_terms(periods.size()));
    for (int period = 0; period < periods.size(); ++period)
      list.push_back(plan_.add({.kind = Kind::kDid, .events = events, .days = periods[period]}));
    TRY(expect(")"));
    return true;
  }

  Result<uint64_t> parse_count() override {
    const std::optional<std::string_view> text = TRY(accept_parameter());
    if (!text) return ExpressionParser::parse_count();
    if (const uint64_t count = parse_decimal<uint64_t>(*text).value_or(0)) return count;
    return here(fail("expected an integer from 1 up, not {}", excerpt(*text)));
  }

  // --- Making terms.

  Term term_for(const Column& column) const {
    if (in_brackets_)
      return {.kind = Kind::kProperty, .property = static_cast<const Property*>(&column)};
    return {.kind = Kind::kField, .field = static_cast<const Field*>(&column)};
  }

  NodeId all() { return in_brackets_ ? plan_.add({.kind = Kind::kProperty}) : plan_.all_rows(); }

  NodeId has(const Column& column) {
    const Term term = term_for(column);
    return plan_.add(in_brackets_ ? term : Term{.kind = Kind::kRows, .rows = &term.field->rows()});
  }

  // Comparison::kUnequal gives the equal ones.
  NodeId compare(Term term, Comparison comparison, Wide number) {
    using enum Comparison;
    term.low = comparison == kAtMost || comparison == kBelow ? -kUnbounded
                                                             : number + (comparison == kAbove);
    term.high = comparison == kAtLeast || comparison == kAbove ? kUnbounded
                                                               : number - (comparison == kBelow);
    return plan_.add(term);
  }

  Result<NodeId> close(NodeId node) {
    TRY(expect(")"));
    return node;
  }

  // --- Arguments.

  Result<EventChoice> parse_event(bool is_whole = false) {
    EventChoice events;
    std::optional<std::string_view> name = TRY(accept_text());
    const bool is_quoted = name && text_[token_] == '\'';
    if (!name) {
      const std::string_view rest = text_.substr(at_);
      name = {rest.begin(), std::ranges::find_if(rest, [is_whole](char c) {
                return c == '[' ||
                       (!is_whole && (c == ',' || c == '(' || c == ')' || c == ']' || is_space(c)));
              })};
      name = name->substr(0, name->find_last_not_of(' ') + 1);
      if (name->empty()) return expected("an event's name, or *");
      at_ += name->size();
      if (!peek_name().empty()) return expected("single quotes around a name with spaces");
    }
    if (*name != "*" || is_quoted) {
      events.history = TRY(here(table_.event(*name)));
    } else {
      constexpr uint64_t kCostOfName = 20;
      TRY(plan_.will_parse(table_.event_names().size() * kCostOfName));
    }
    if (!accept("[")) return events;
    const size_t start = token_;
    in_brackets_ = true;
    events.condition = TRY(parse_union());
    in_brackets_ = false;
    token_ = start;
    TRY(expect("]"));
    return events;
  }

  // With the comma before each day.
  Result<Days> parse_days(const EventChoice& events, Plan::Needs needs = Plan::Needs::kDays) {
    const Day first = TRY(parse_next_day());
    const size_t start = token_;
    const Day last = TRY(parse_next_day());
    token_ = start;
    const Days days = TRY(here(Days::between(first, last)));
    TRY(here(plan_.check_kept(events, first, needs)));
    return days;
  }

  Result<Day> parse_next_day() {
    TRY(expect(","));
    std::optional<std::string_view> text = TRY(accept_text());
    if (!text) {
      const std::string_view rest = text_.substr(at_);
      text = {rest.begin(),
              std::ranges::find_if(rest, [](char c) { return c == ',' || c == ')'; })};
      at_ += text->size();
      if (std::ranges::any_of(*text, is_space)) {
        std::erase_if(unquoted_ = *text, is_space);
        text = unquoted_;
      }
    }
    return here(parse_day(*text, plan_.today()));
  }

  Result<const Column*> parse_column() {
    if (in_brackets_) return TRY(parse_known(&Table::property, "a property"));
    return TRY(parse_known(&Table::field, "a field"));
  }

  template <typename T>
  Result<const T*> parse_known(Result<const T*> (Table::*find)(std::string_view) const,
                               std::string_view what) {
    const std::string_view name = peek_name();
    if (name.empty()) return expected(what);
    token_ = std::exchange(at_, at_ + name.size());
    return here((table_.*find)(name));
  }

  Result<Comparison> parse_symbol() {
    constexpr std::string_view kSymbols[] = {">=", "<=", "==", "!=", ">", "<"};
    for (size_t index = 0; index < std::size(kSymbols); ++index) {
      if (accept(kSymbols[index])) return static_cast<Comparison>(index);
    }
    return expected("a comparison: ==, !=, <, <=, > or >=");
  }

  Result<int64_t> parse_number_with(int places) {
    std::optional<std::string_view> text = TRY(accept_parameter());
    if (!text) {
      std::ignore = accept("-") || accept("+");
      const size_t length = peek_name().size();
      if (length == 0) return at_ = token_, expected("a number");
      at_ += length;
      text = text_.substr(token_, at_ - token_);
    }
    return here(parse_number(*text, places));
  }

  // A text in quotes, or a parameter. The view lasts until the next call.
  Result<std::optional<std::string_view>> accept_text() {
    if (const std::optional<std::string_view> value = TRY(accept_parameter())) return value;
    if (!accept("'")) return std::nullopt;
    unquoted_.clear();
    while (true) {
      const size_t end = text_.find('\'', at_);
      if (end == std::string_view::npos) return at_ = text_.size(), expected("a closing quote");
      unquoted_ += text_.substr(at_, end - at_);
      at_ = end + 1;
      if (at_ == text_.size() || text_[at_] != '\'') return std::string_view(unquoted_);
      unquoted_ += text_[at_++];
    }
  }

  Result<std::optional<std::string_view>> accept_parameter() {
    skip_space();
    token_ = at_;
    if (!accept("$")) return std::nullopt;
    const std::string_view name = peek_name();
    if (name.empty()) return expected("a parameter's name");
    at_ += name.size();
    return TRY(here(plan_.parameter(name)));
  }

  std::string_view peek_name() {
    skip_space();
    const std::string_view rest = text_.substr(at_);
    return {rest.begin(), std::ranges::find_if_not(rest, is_name_character)};
  }

  static std::optional<Per> period_named(std::string_view name) {
    if (equals_ignoring_case(name, "days")) return Per::kDay;
    if (equals_ignoring_case(name, "weeks")) return Per::kWeek;
    if (equals_ignoring_case(name, "months")) return Per::kMonth;
    return std::nullopt;
  }

  // --- Errors.

  // Adds the column of the latest token to a failure.
  template <typename Outcome>
  Outcome here(Outcome outcome) const {
    if (outcome.ok()) return outcome;
    return fail("error at column {}: {}", token_ + 1, std::move(outcome).status().message());
  }

  Status will_add_terms(size_t count) {
    constexpr uint64_t kCostOfTerm = 300;
    if (plan_.terms().size() + count <= kMaxFilterTerms)
      return plan_.will_parse(count * kCostOfTerm);
    return fail("the filters have more than {} terms, counting each period of a list",
                kMaxFilterTerms);
  }

  Plan& plan_;
  const Table& table_;
  bool in_brackets_ = false;  // Of an event, where names are those of properties.
  size_t token_ = 0;          // Where the latest name or value starts.
  std::string unquoted_;
};

template <typename T>
Result<T> name_argument(Result<T> outcome, std::string_view argument) {
  if (outcome.ok()) return outcome;
  return fail("{}: {}", argument, outcome.status().message());
}

}  // namespace

Result<Filter> Plan::parse_filter(std::string_view text, std::string_view argument) {
  return name_argument(FilterParser(*this, text).whole_expression(), argument);
}

Result<EventChoice> Plan::parse_event(std::string_view text, std::string_view argument) {
  return name_argument(FilterParser(*this, text).whole_event(), argument);
}

}  // namespace roarkv::tables
