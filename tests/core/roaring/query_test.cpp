#include "core/roaring/query.h"

#include <algorithm>
#include <functional>
#include <map>

#include <gmock/gmock.h>

#include "core/roaring/formats.h"
#include "tests/core/roaring/model.h"

namespace roarkv {
namespace {

// An expression's text, and whether each id of the universe is in it.
struct Term {
  std::string text;
  std::vector<char> holds;
};

// Operands of every type, and random expressions over them. k7 is an integer index; k8 is missing.
class World {
 public:
  explicit World(uint64_t seed) : random_(seed) {
    for (int i = 0; i < 3; ++i) sets_.push_back(random_ids(random_, {0, 1, UINT16_MAX}));
    for (int i = 0; i < 2; ++i) sets_.push_back(random_ids(random_, {0, kLastKey}));
    sets_.push_back(random_ids(random_, {0, 1}));
    sets_.push_back(random_ids(random_, {1}));
    sets_.emplace_back();
    for (const Ids& ids : sets_) bitmaps_.push_back(Bitmap::of(ids));
    bits_ = kBitmapFormat.to_string(bitmaps_[5], Width::k32);
    for (const uint64_t id : sets_[6]) index.set(id, values[id] = random_value());
    for (int i = 0; i < 5; ++i) operands.push_back({&bitmaps_[i]});
    operands.insert(operands.end(), {{.bits = bits_}, {&index.ids(), &index}, {}});

    for (const auto& [first, last] : kRanges) {
      for (uint64_t offset = 0; offset <= last - first; ++offset)
        universe_.push_back(first + offset);
    }
    for (const Ids& ids : sets_) universe_.insert(universe_.end(), ids.begin(), ids.end());
    std::ranges::sort(universe_);
    universe_.erase(std::ranges::unique(universe_).begin(), universe_.end());
    for (size_t i = 0; i < sets_.size(); ++i) {
      keys_.push_back(where(fmt::format("k{}", i + 1),
                            [&](size_t at) { return bitmaps_[i].contains(universe_[at]); }));
    }
  }

  Term term(int depth) {
    if (depth == 0) return leaf();
    std::vector<Term> list(2 + random_.below(random_.one_in(4) ? 10 : 3));
    std::string arguments;
    for (Term& item : list)
      arguments += (arguments.empty() ? "" : ", ") +
                   (item = term(static_cast<int>(random_.below(depth)))).text;
    const size_t n = 1 + random_.below(3);
    const auto count = [&](size_t at) -> size_t {
      return std::ranges::count_if(list, [&](const Term& item) { return item.holds[at]; });
    };
    const auto has_streak = [&](size_t at) {
      size_t length = 0;
      return std::ranges::any_of(list, [&](const Term& item) {
        return (length = item.holds[at] != 0 ? length + 1 : 0) == n;
      });
    };
    const Term& a = list[0];
    const Term& b = list[1];
    const Term& c = list.back();
    switch (random_.below(8)) {
      case 0:
        return where("and(" + arguments + ")", [&](size_t at) { return count(at) == list.size(); });
      case 1:
        return where("OR(" + arguments + ")", [&](size_t at) { return count(at) != 0; });
      case 2:
        return where("xor(" + arguments + ")", [&](size_t at) { return count(at) % 2 != 0; });
      case 3:
        return where(fmt::format("atleast({}, {})", n, arguments),
                     [&](size_t at) { return count(at) >= n; });
      case 4:
        return where(fmt::format("exactly({}, {})", n, arguments),
                     [&](size_t at) { return count(at) == n; });
      case 5:
        return where(fmt::format("streak({}, {})", n, arguments), has_streak);
      case 6:
        return where(fmt::format("({} | {} - {})", a.text, b.text, c.text),
                     [&](size_t at) { return a.holds[at] | (b.holds[at] & ~c.holds[at]); });
      default:
        return where(fmt::format("({}^{}&{})", a.text, b.text, c.text),
                     [&](size_t at) { return a.holds[at] ^ (b.holds[at] & c.holds[at]); });
    }
  }

  Ids members(const Term& term) const {
    Ids ids;
    for (size_t at = 0; at < universe_.size(); ++at) {
      if (term.holds[at] != 0) ids.push_back(universe_[at]);
    }
    return ids;
  }

  Random& random() { return random_; }

  std::vector<Operand> operands;
  IntegerIndex index;
  std::map<uint64_t, int64_t> values;

 private:
  static constexpr std::pair<uint64_t, uint64_t> kRanges[] = {{0, 0},
                                                              {65'535, 65'536},
                                                              {64'000, 66'000},
                                                              {UINT32_MAX - 9, UINT32_MAX + 9ULL},
                                                              {UINT64_MAX - 9, UINT64_MAX}};

  int64_t random_value() {
    constexpr int64_t kExtremes[] = {INT64_MIN, INT64_MAX, -1, 0};
    return random_.one_in(50) ? kExtremes[random_.below(4)]
                              : static_cast<int64_t>(random_.below(40)) - 20;
  }

  Term where(std::string text, const std::function<bool(size_t)>& holds) const {
    Term term{std::move(text), std::vector<char>(universe_.size())};
    for (size_t at = 0; at < universe_.size(); ++at) term.holds[at] = static_cast<char>(holds(at));
    return term;
  }

  Term leaf() {
    if (!random_.one_in(3)) return keys_[random_.below(keys_.size())];
    if (random_.one_in(3)) {
      const std::pair range = kRanges[random_.below(std::size(kRanges))];
      return where(fmt::format("range({}, {})", range.first, range.second), [&](size_t at) {
        return universe_[at] >= range.first && universe_[at] <= range.second;
      });
    }
    const int64_t x = random_value();
    const int64_t y = random_value();
    const size_t kind = random_.below(7);
    constexpr const char* kSymbols[] = {"<", "<=", "==", "!=", ">=", ">"};
    return where(kind == 6 ? fmt::format("between(k7, {}, {})", x, y)
                           : fmt::format("k7 {} {}", kSymbols[kind], x),
                 [&](size_t at) {
                   if (keys_[6].holds[at] == 0) return false;
                   const int64_t v = values.at(universe_[at]);
                   return std::array{
                       v < x, v <= x, v == x, v != x, v >= x, v > x, v >= x && v <= y}[kind];
                 });
  }

  Random random_;
  std::vector<Ids> sets_;
  std::vector<Bitmap> bitmaps_;
  std::string bits_;
  Ids universe_;
  std::vector<Term> keys_;
};

Ids cut(Ids ids, const Window& window) {
  if (window.descending) std::ranges::reverse(ids);
  ids.erase(ids.begin(), ids.begin() + std::min(window.skip, ids.size()));
  ids.resize(std::min(window.count, ids.size()));
  return ids;
}

using QueryTest = OnEachTarget;
ROARKV_ON_EACH_TARGET(QueryTest);

TEST_P(QueryTest, RandomExpressionsMatchAPlainModel) {
  WorkerPool workers(2, WorkerPool::Priority::kNormal);
  for (int round = 0; round < 4; ++round) {
    World world(GetParam() + round);
    Random& random = world.random();
    for (int i = 0; i < 14; ++i) {
      const Term term = world.term(i % 3);
      SCOPED_TRACE(term.text);
      Expression expression(world.operands.size());
      const Expression::NodeId set = *expression.parse(term.text);
      Query query(expression, world.operands);
      if (random.one_in(2)) query.spread_over(&workers);
      Ids expected = world.members(term);
      ASSERT_EQ(*query.count(set), expected.size());
      ASSERT_EQ(ids_of(*query.build(set)), expected);

      const Window window{random.below(expected.size() / 2 + 1), random.below(200),
                          random.one_in(2)};
      const uint64_t after = expected.empty() ? 0 : expected[random.below(expected.size())];
      std::erase_if(expected,
                    [&](uint64_t id) { return window.descending ? id >= after : id <= after; });
      Ids page;
      ASSERT_TRUE(query.page(set, after, window, [&](uint64_t id) { page.push_back(id); }).ok());
      ASSERT_EQ(page, cut(expected, window));
    }
  }
}

// Chunk 0 has every form, chunk 1 only lists, and the others a few ids, on several pages.
TEST_P(QueryTest, WideUnionsAndParitiesMatchThoseOfPairs) {
  Random random(GetParam());
  std::vector<Bitmap> bitmaps(90);
  std::vector<Operand> operands;
  for (Bitmap& bitmap : bitmaps) {
    bitmap = Bitmap::of(random_ids(random, {0}));
    for (uint64_t id = kChunkIds; (id += 1 + random.below(300)) < id_of(2, 0);) bitmap.add(id);
    for (uint64_t key = 2; key < 700; key += operands.size() < 2 ? 1 : 1 + random.below(100))
      bitmap.add(id_of(key, random.below(8)));
    operands.push_back({&bitmap});
  }
  for (const Op op : {Op::kOr, Op::kXor}) {
    Bitmap expected = bitmaps.front();
    for (size_t count = 2; count <= bitmaps.size(); ++count) {
      expected = combine(op, expected, bitmaps[count - 1]);
      if (count > 4 && count != 17 && count != 64 && count != bitmaps.size()) continue;
      Expression expression(operands.size());
      const Expression::NodeId set =
          *expression.parse(fmt::format("{}(k1..k{})", op == Op::kOr ? "or" : "xor", count));
      const Query query(expression, operands);
      ASSERT_EQ(*query.count(set), expected.cardinality());
      ASSERT_EQ(ids_of(*query.build(set)), ids_of(expected));
    }
  }
}

TEST(Query, CrossCountsEachPairWithinTheFilter) {
  World world(7);
  Expression expression(world.operands.size());
  const Expression::Nodes keys = *expression.parse_operands("k1..k8");
  const Expression::NodeId filter = *expression.parse("k1 | k4 | k6");
  const std::vector<uint64_t> grid =
      *Query(expression, world.operands).cross(keys, keys, filter, filter);
  for (const Expression::NodeId row : keys) {
    for (const Expression::NodeId column : keys) {
      const Expression::NodeId cell = expression.add(Expression::Kind::kAnd, {row, column, filter});
      EXPECT_EQ(grid[row * keys.size() + column], *Query(expression, world.operands).count(cell));
    }
  }
}

TEST(Query, StopsWhenCancelledOrOutOfTime) {
  Cancellation cancellation;
  Expression expression(0);
  const Expression::NodeId set = *expression.parse("range(0, 999999999999)");
  Query query(expression, {});
  query.stop_at(&cancellation);
  cancellation.deadline = Cancellation::Clock::now();
  EXPECT_EQ(query.count(set).status().code(), "TIMEOUT");
  cancellation.requested = true;
  EXPECT_EQ(query.count(set).status().message(), "the query was cancelled");
}

TEST(IntegerIndex, SortsAndSumsAsAMapDoes) {
  for (int round = 0; round < 12; ++round) {
    World world(round);
    Random& random = world.random();
    std::erase_if(world.values, [&](const auto& pair) {
      return random.one_in(5) && world.index.erase(pair.first);
    });
    const Bitmap among = Bitmap::of(random_ids(random, {1}));
    Ids ids = ids_of(combine(Op::kAnd, among, world.index.ids()));
    std::ranges::stable_sort(ids, {}, [&](uint64_t id) { return world.values.at(id); });
    for (const Window window :
         {Window(), Window{ids.size() / 3, 50, true}, Window{ids.size() / 2, 7}}) {
      Ids page;
      world.index.sort(among, window, [&](uint64_t id) { page.push_back(id); });
      ASSERT_EQ(page, cut(ids, window));
    }
    __int128_t sum = 0;
    for (const uint64_t id : ids) sum += world.values.at(id);
    const IntegerIndex::Stats stats = world.index.stats(among);
    EXPECT_TRUE(stats.sum == sum);
    EXPECT_EQ(stats.count, ids.size());
    EXPECT_EQ(stats.min, ids.empty() ? std::nullopt : std::optional(world.values.at(ids.front())));
    EXPECT_EQ(stats.max, ids.empty() ? std::nullopt : std::optional(world.values.at(ids.back())));
  }
}

TEST(Expression, NamesTheColumnAndWhatWasExpected) {
  const auto refusal = [](const std::string& text) {
    return std::string(Expression(3).parse(text).status().message());
  };
  EXPECT_EQ(refusal("k1 &"),
            "syntax error at column 5: expected a key such as k1, a function or '('");
  EXPECT_EQ(refusal("k1 | k4"), "syntax error at column 6: expected a key from k1 to k3");
  EXPECT_EQ(refusal("or(k3..k2)"), "syntax error at column 8: expected a key from k3 to k3");
  EXPECT_EQ(refusal("(k1 k2"), "syntax error at column 5: expected ')'");
  EXPECT_EQ(refusal("k1..k2"), "syntax error at column 3: expected an operator or the end");
  EXPECT_THAT(refusal("atleast(0, k1)"),
              testing::HasSubstr("column 9: expected an integer from 1"));
  EXPECT_EQ(refusal(std::string(64, '(') + "k1" + std::string(64, ')')), "");
  EXPECT_EQ(refusal(std::string(65, '(') + "k1" + std::string(65, ')')),
            "the expression is nested more than 64 deep");
  EXPECT_THAT(refusal("k1" + std::string(64 << 10, ' ')), testing::HasSubstr("64 KB"));
}

}  // namespace
}  // namespace roarkv
