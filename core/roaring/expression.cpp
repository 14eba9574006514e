#include "core/roaring/expression.h"

#include <algorithm>
#include <cctype>

#include "core/base/text.h"

namespace roarkv {
namespace {

using NodeId = Expression::NodeId;
using Nodes = Expression::Nodes;
using enum Expression::Kind;

// union        = parity {"|" parity}
// parity       = intersection {"^" intersection}
// intersection = term {("&" | "-") term}
// term         = "(" union ")" | function | key [comparison number]
class Parser {
 public:
  Parser(Expression& expression, std::string_view text) : expression_(expression), text_(text) {}

  Result<NodeId> whole_expression() {
    const NodeId root = TRY(parse_union());
    if (!at_end()) return expected("an operator or the end");
    return root;
  }

  Result<Nodes> whole_key_range() {
    Nodes keys;
    if (!TRY(accept_key_range(keys))) keys.push_back(TRY(parse_key()));
    if (!at_end()) return expected("'..' or the end");
    return keys;
  }

 private:
  Result<NodeId> parse_union() {
    if (depth_++ > Expression::kMaxDepth)
      return fail("the expression is nested more than {} deep", Expression::kMaxDepth);
    const NodeId node = TRY(parse_chain(kOr, "|", &Parser::parse_parity));
    --depth_;
    return node;
  }

  Result<NodeId> parse_parity() { return parse_chain(kXor, "^", &Parser::parse_intersection); }

  Result<NodeId> parse_chain(Expression::Kind kind, std::string_view symbol,
                             Result<NodeId> (Parser::*parse_link)()) {
    Nodes links;
    do {
      links.push_back(TRY((this->*parse_link)()));
    } while (accept(symbol));
    return expression_.add(kind, std::move(links));
  }

  Result<NodeId> parse_intersection() {
    Nodes included;
    Nodes excluded;
    for (Nodes* side = &included; side != nullptr;) {
      side->push_back(TRY(parse_term()));
      side = accept("&") ? &included : nullptr;
      if (side == nullptr && accept("-")) side = &excluded;
    }
    return expression_.add(kAnd, std::move(included), std::move(excluded));
  }

  Result<NodeId> parse_term() {
    if (at_key()) return parse_comparison(TRY(parse_key()));
    const NodeId node = TRY(accept("(") ? parse_union() : parse_function());
    TRY(expect(")"));
    return node;
  }

  Result<NodeId> parse_comparison(NodeId key) {
    constexpr std::string_view kSymbols[] = {">=", "<=", "==", "!=", ">", "<"};
    const auto* symbol = std::ranges::find_if(
        kSymbols, [&](std::string_view candidate) { return accept(candidate); });
    if (symbol == std::end(kSymbols)) return key;
    const int64_t value = TRY(parse_number<int64_t>());
    // The strict comparisons are the complements of the others.
    const bool from_value = *symbol != "<=" && *symbol != ">";
    const bool up_to_value = *symbol != ">=" && *symbol != "<";
    const NodeId matches =
        between(key, from_value ? value : INT64_MIN, up_to_value ? value : INT64_MAX);
    return *symbol == "!=" || symbol->size() == 1 ? expression_.add(kAnd, {key}, {matches})
                                                  : matches;
  }

  // Up to its closing bracket.
  Result<NodeId> parse_function() {
    const std::string name = to_lower(peek_word());
    constexpr std::string_view kNames[] = {"and",     "or",     "xor",   "atleast",
                                           "exactly", "streak", "range", "between"};
    if (std::ranges::count(kNames, name) == 0)
      return expected("a key such as k1, a function or '('");
    at_ += name.size();
    TRY(expect("("));
    if (name == "and") return expression_.add(kAnd, TRY(parse_list()));
    if (name == "or") return expression_.add(kOr, TRY(parse_list()));
    if (name == "xor") return expression_.add(kXor, TRY(parse_list()));
    if (name == "range") {
      const auto [low, high] = TRY(parse_bounds<uint64_t>());
      return expression_.add({.kind = kRange, .low = low, .high = high});
    }
    if (name == "between") {
      const NodeId key = TRY(parse_key());
      TRY(expect(","));
      const auto [low, high] = TRY(parse_bounds<int64_t>());
      return between(key, low, high);
    }
    const uint64_t count = TRY(parse_number<uint64_t>(1));
    TRY(expect(","));
    Nodes list = TRY(parse_list());
    return expression_.add({name == "streak" ? kStreak : kCounted,
                            std::move(list),
                            {},
                            count,
                            name == "exactly" ? count : UINT64_MAX});
  }

  Result<Nodes> parse_list() {
    Nodes list;
    do {
      if (!TRY(accept_key_range(list))) list.push_back(TRY(parse_union()));
    } while (accept(","));
    return list;
  }

  Result<bool> accept_key_range(Nodes& list) {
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
    const T low = TRY(parse_number<T>());
    TRY(expect(","));
    return std::pair(low, TRY(parse_number<T>()));
  }

  template <typename T>
  Result<T> parse_number(T lowest = std::numeric_limits<T>::min()) {
    skip_space();
    T value = 0;
    const auto [end, error] =
        std::from_chars(text_.data() + at_, text_.data() + text_.size(), value);
    if (error != std::errc() || value < lowest) {
      return expected(
          fmt::format("an integer from {} to {}", lowest, std::numeric_limits<T>::max()));
    }
    at_ = end - text_.data();
    return value;
  }

  NodeId between(NodeId key, int64_t low, int64_t high) {
    return expression_.add(
        {kBetween, {key}, {}, static_cast<uint64_t>(low), static_cast<uint64_t>(high)});
  }

  void skip_space() { at_ = std::min(text_.find_first_not_of(" \t\r\n", at_), text_.size()); }

  bool at_end() {
    skip_space();
    return at_ == text_.size();
  }

  std::string_view peek_word() {
    skip_space();
    const std::string_view rest = text_.substr(at_);
    return {rest.begin(),
            std::ranges::find_if(rest, [](unsigned char c) { return std::isalnum(c) == 0; })};
  }

  bool at_key() {
    const std::string_view word = peek_word();
    return word.size() > 1 && to_lower(word[0]) == 'k' && word[1] >= '0' && word[1] <= '9';
  }

  bool accept(std::string_view symbol) {
    skip_space();
    const bool found = text_.substr(at_).starts_with(symbol);
    at_ += found ? symbol.size() : 0;
    return found;
  }

  Status expect(std::string_view symbol) {
    return accept(symbol) ? Status() : expected(fmt::format("'{}'", symbol));
  }

  Status expected(std::string_view what) const {
    return fail("syntax error at column {}: expected {}", at_ + 1, what);
  }

  Expression& expression_;
  std::string_view text_;
  size_t at_ = 0;
  size_t depth_ = 0;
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
  constexpr size_t kBranches = 32;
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
  if (text.size() > kMaxText)
    return fail("the expression is longer than 64 KB ({} bytes)", kMaxText);
  return Parser(*this, text).whole_expression();
}

Result<Nodes> Expression::parse_operands(std::string_view text) {
  return Parser(*this, text).whole_key_range();
}

}  // namespace roarkv
