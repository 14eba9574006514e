#include "core/roaring/expression.h"

#include <algorithm>

#include "core/base/text.h"
#include "core/roaring/expression_parser.h"

namespace roarkv {
namespace {

using NodeId = Expression::NodeId;
using Nodes = Expression::Nodes;
using enum Expression::Kind;

// Expressions over keys.
// operand = key [comparison number] | "range(" bounds ")" | "between(" key "," bounds ")"
// members = key ".." key
class KeyParser final : public ExpressionParser {
 public:
  using ExpressionParser::ExpressionParser;

  Result<Nodes> whole_key_range() {
    Nodes keys;
    if (!TRY(accept_members(keys))) keys.push_back(TRY(parse_key()));
    if (!at_end()) return expected("'..' or the end");
    return keys;
  }

 private:
  Result<NodeId> parse_operand() override {
    if (at_key()) return parse_comparison(TRY(parse_key()));
    const std::string_view name = peek_word();
    const bool is_range = equals_ignoring_case(name, "range");
    if (!is_range && !equals_ignoring_case(name, "between")) {
      if (!is_list_function(name)) return expected("a key such as k1, a function or '('");
      at_ += name.size();
      return expected("'('");
    }
    at_ += name.size();
    TRY(expect("("));
    const NodeId node = TRY(is_range ? parse_range() : parse_between());
    TRY(expect(")"));
    return node;
  }

  Result<NodeId> parse_range() {
    const auto [low, high] = TRY(parse_bounds<uint64_t>());
    return expression_.add({.kind = kRange, .low = low, .high = high});
  }

  Result<NodeId> parse_between() {
    const NodeId key = TRY(parse_key());
    TRY(expect(","));
    const auto [low, high] = TRY(parse_bounds<int64_t>());
    return between(key, low, high);
  }

  Result<NodeId> parse_comparison(NodeId key) {
    constexpr std::string_view kSymbols[] = {">=", "<=", "==", "!=", ">", "<"};
    const auto* symbol = std::ranges::find_if(
        kSymbols, [&](std::string_view candidate) { return accept(candidate); });
    if (symbol == std::end(kSymbols)) return key;
    const int64_t value = TRY(parse_whole_number<int64_t>());
    // The strict comparisons are the complements of the others.
    const bool from_value = *symbol != "<=" && *symbol != ">";
    const bool up_to_value = *symbol != ">=" && *symbol != "<";
    const NodeId matches =
        between(key, from_value ? value : INT64_MIN, up_to_value ? value : INT64_MAX);
    return *symbol == "!=" || symbol->size() == 1 ? expression_.add(kAnd, {key}, {matches})
                                                  : matches;
  }

  Result<bool> accept_members(Nodes& list) override {
    if (!at_key()) return false;
    const size_t start = at_;
    const NodeId first = TRY(parse_key());
    if (!accept("..")) {
      at_ = start;
      return false;
    }
    const NodeId last = TRY(parse_key(first));
    terms_ += last - first + 1;
    if (terms_ > Expression::kMaxTerms)
      return fail("the expression lists more than {} keys", Expression::kMaxTerms);
    for (NodeId key = first; key <= last; ++key) list.push_back(key);
    return true;
  }

  Result<NodeId> parse_key(NodeId lowest = 0) {
    const std::string_view word = peek_word();
    const size_t number = at_key() ? parse_decimal<size_t>(word.substr(1)).value_or(0) : 0;
    if (expression_.operand_count() == 0) return expected("no key, since none was given");
    if (number <= lowest || number > expression_.operand_count()) {
      return expected(
          fmt::format("a key from k{} to k{}", lowest + 1, expression_.operand_count()));
    }
    at_ += word.size();
    return static_cast<NodeId>(number - 1);
  }

  template <typename T>
  Result<std::pair<T, T>> parse_bounds() {
    const T low = TRY(parse_whole_number<T>());
    TRY(expect(","));
    return std::pair(low, TRY(parse_whole_number<T>()));
  }

  NodeId between(NodeId key, int64_t low, int64_t high) {
    return expression_.add(
        {kBetween, {key}, {}, static_cast<uint64_t>(low), static_cast<uint64_t>(high)});
  }

  bool at_key() {
    const std::string_view word = peek_word();
    return word.size() > 1 && to_lower(word[0]) == 'k' && word[1] >= '0' && word[1] <= '9';
  }

  size_t terms_ = 0;
};

}  // namespace

NodeId Expression::add(Node node) {
  nodes_.push_back(std::move(node));
  return nodes_.size() - 1;
}

NodeId Expression::add(Kind kind, Nodes children, Nodes excluded) {
  if (children.size() == 1 && excluded.empty()) return children.front();
  // A long list becomes a tree, so that whole branches with nothing in a chunk are passed over.
  constexpr size_t kBranches = 16;
  if (kind != kAnd && children.size() > kBranches) {
    Nodes branches;
    for (size_t at = 0; at < children.size(); at += kBranches) {
      branches.push_back(
          add(kind, Nodes(children.begin() + at,
                          children.begin() + std::min(at + kBranches, children.size()))));
    }
    return add(kind, std::move(branches));
  }
  return add({kind, std::move(children), std::move(excluded)});
}

Result<NodeId> Expression::parse(std::string_view text) {
  return KeyParser(*this, text).whole_expression();
}

Result<Nodes> Expression::parse_operands(std::string_view text) {
  return KeyParser(*this, text).whole_key_range();
}

}  // namespace roarkv
