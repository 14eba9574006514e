// The commands that evaluate expressions over bitmaps.
#include <numeric>

#include "server/commands/shared/options.h"
#include "server/commands/shared/roaring.h"
#include "server/query/query_plan.h"

namespace roarkv {
namespace {

using NodeId = Expression::NodeId;
using Nodes = Expression::Nodes;
using enum Expression::Kind;

struct Subject {
  QueryPlan plan;
  NodeId set;
};

// Reads `expression numkeys key [key ...]`.
Result<Subject> read_subject(Args& args) {
  const std::string_view text = args.take();
  QueryPlan plan = TRY(QueryPlan::read(args));
  const NodeId set = TRY(plan.expression().parse(text));
  return Subject{std::move(plan), set};
}

Status count(Call& call) {
  auto [plan, set] = TRY(read_subject(call.args));
  TRY(plan.expect_done(call.args));
  return call.reply.integer(TRY(TRY(plan.prepare(call)).count(set)));
}

Status store(Call& call) {
  auto [plan, set] = TRY(read_subject(call.args));
  TRY(plan.expect_done(call.args));
  Bitmap ids = TRY(plan.build(call, TRY(plan.prepare(call)), set));
  const auto store_ids = plan.is_wide(set) ? store_bitmap<uint64_t> : store_bitmap<uint32_t>;
  return call.reply.integer(store_ids(call, call.key(), std::move(ids)));
}

// What R.QUERY asks for.
struct Listing {
  // For a page that cannot be too long. It builds no bitmap.
  Status stream(Call& call, const Query& query) const {
    Reply& reply = call.reply;
    const size_t start = reply.position();
    size_t count = 0;
    TRY(query.page(set, after, window, [&](uint64_t id) {
      reply_id(reply, id, as_strings);
      ++count;
    }));
    return reply.insert(start, &Reply::array, count);
  }

  // A vast range takes much memory to build, but none to count.
  Status refuse_vast_range(Call& call, const Query& query) const {
    constexpr uint64_t kFewChunks = 1 << 12;
    constexpr uint64_t kShortestIdReply = 4;
    if (after || query.chunks_of_ranges(set) <= kFewChunks) return {};
    const uint64_t ids = TRY(query.count(set));
    const uint64_t listed =
        std::min({ids - std::min(window.skip, ids), window.count, uint64_t{UINT32_MAX}});
    return listed * kShortestIdReply > call.reply_room()
               ? prepare_id_reply(call, listed * kShortestIdReply)
               : Status();
  }

  Status build_and_reply(Call& call, const QueryPlan& plan, const Query& query) const {
    const IntegerIndex* index = sort_by ? query.operand(*sort_by).index : nullptr;
    TRY(refuse_vast_range(call, query));
    Bitmap ids = TRY(plan.build(call, query, set));
    if (after)
      ids.apply_range(Op::kAndNot, window.descending ? *after : 0,
                      window.descending ? UINT64_MAX : *after);
    TRY(begin_id_array(call, ids, window, as_strings));
    const auto reply_one = [&](uint64_t id) { reply_id(call.reply, id, as_strings); };
    Window page = query.cancellable(window);
    index != nullptr ? index->sort(ids, page, reply_one) : page.visit(ids, reply_one);
    return query.check_cancellation();
  }

  NodeId set;
  Window window;
  std::optional<uint64_t> after;
  std::optional<NodeId> sort_by;
  bool as_strings = false;
};

Status query(Call& call) {
  Args& args = call.args;
  auto [plan, set] = TRY(read_subject(args));
  Listing listing{set};
  while (!args.done()) {
    if (args.accept("AFTER")) {
      listing.after = TRY(to_id<uint64_t>(TRY(next_value(args, "AFTER", "an id")), "value"));
    } else if (args.accept("OFFSET")) {
      listing.window.skip = TRY(next_count(args, "OFFSET", 0));
    } else if (args.accept("LIMIT")) {
      listing.window.count = TRY(next_count(args, "LIMIT", 0));
      if (!args.done() && parse_integer(args.rest().front())) return kLimitTakesOneNumber;
    } else if (args.accept("SORTBY")) {
      listing.sort_by = TRY(plan.parse_index(TRY(next_value(args, "SORTBY", "a key such as k2"))));
    } else if (args.accept("REV")) {
      listing.window.descending = true;
    } else if (args.accept("STRINGS")) {
      listing.as_strings = true;
    } else if (args.accept("ASC") || args.accept("DESC")) {
      return Error{
          "syntax error: ASC and DESC are not options; the order is ascending, or descending with "
          "REV"};
    } else {
      return plan.unexpected(args, "AFTER, OFFSET, LIMIT, REV, SORTBY or STRINGS");
    }
  }
  if (listing.sort_by && listing.after)
    return Error{"AFTER cannot be used with SORTBY: page with OFFSET"};
  if (listing.sort_by) listing.set = plan.expression().add(kAnd, {listing.set, *listing.sort_by});

  // A few bytes of runs can stand for a long reply.
  const Query query = TRY(plan.prepare(call, listing.window.count > 10'000 ? 64 : 1));
  const uint64_t limit = std::min(listing.window.count, plan.most_ids(query, listing.set));
  if (listing.sort_by || listing.window.count == UINT64_MAX ||
      limit > call.reply_room() / kLongestIdReply)
    return listing.build_and_reply(call, plan, query);
  if (limit >= 8 * kManyElements) TRY(prepare_id_reply(call, limit * kLongestIdReply));
  return listing.stream(call, query);
}

struct Grid {
  Grid(Expression& expression, Nodes row_sets, Nodes column_sets, std::optional<NodeId> where = {})
      : rows(std::move(row_sets)), columns(std::move(column_sets)), filter(where) {
    Nodes bounds = {expression.add(kOr, rows), expression.add(kOr, columns)};
    if (filter) bounds.push_back(*filter);
    guide = expression.add(kAnd, std::move(bounds));
  }

  Result<std::vector<uint64_t>> count(Call& call, QueryPlan& plan) const {
    constexpr uint64_t kBytesOfCell = 16;  // Its count, and a short reply.
    const uint64_t cells = rows.size() * columns.size();
    TRY(call.check_memory(cells * kBytesOfCell));
    TRY(offload_if_long(call, cells, cells * kBytesOfCell));
    const Query query =
        TRY(plan.prepare(call, std::max<size_t>(std::min(rows.size(), columns.size()), 1)));
    return query.cross(rows, columns, filter, guide);
  }

  Nodes rows;
  Nodes columns;
  std::optional<NodeId> filter;
  NodeId guide = 0;
};

void reply_counts(std::span<const uint64_t> counts, Reply& reply) {
  reply.array(counts.size());
  for (const uint64_t count : counts) reply.integer(static_cast<int64_t>(count));
}

void reply_top(std::span<const uint64_t> counts, Argv names, uint64_t top, Reply& reply) {
  std::vector<size_t> order(counts.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, [&](size_t a, size_t b) { return counts[a] > counts[b]; });
  order.resize(std::min(top, order.size()));
  reply.array(order.size());
  for (const size_t at : order) {
    reply.array(2);
    reply.bulk(names[at]);
    reply.integer(static_cast<int64_t>(counts[at]));
  }
}

Status facet(Call& call) {
  auto [plan, set] = TRY(read_subject(call.args));
  if (!call.args.accept("BY")) return plan.unexpected(call.args, "BY");
  const Grid grid(plan.expression(), {set},
                  TRY(plan.expression().parse_operands(
                      TRY(next_value(call.args, "BY", "keys such as k1..k3")))));
  std::optional<uint64_t> top;
  if (call.args.accept("TOP")) top = TRY(next_count(call.args, "TOP", 0));
  TRY(plan.expect_done(call.args));
  const std::vector<uint64_t> counts = TRY(grid.count(call, plan));
  top ? reply_top(counts, plan.keys().subspan(grid.columns.front(), grid.columns.size()), *top,
                  call.reply)
      : reply_counts(counts, call.reply);
  return {};
}

Status cross(Call& call) {
  constexpr size_t kMaxCells = 1 << 22;
  const Argv sides = call.args.take(2);
  QueryPlan plan = TRY(QueryPlan::read(call.args));
  Expression& expression = plan.expression();
  Nodes rows = TRY(expression.parse_operands(sides[0]));
  Nodes columns = TRY(expression.parse_operands(sides[1]));
  std::optional<NodeId> filter;
  if (call.args.accept("WHERE"))
    filter = TRY(expression.parse(TRY(next_value(call.args, "WHERE", "an expression"))));
  TRY(plan.expect_done(call.args));
  if (rows.size() * columns.size() > kMaxCells)
    return fail("the grid would have more than {} cells", kMaxCells);

  const Grid grid(expression, std::move(rows), std::move(columns), filter);
  const std::vector<uint64_t> counts = TRY(grid.count(call, plan));
  call.reply.array(grid.rows.size());
  for (size_t at = 0; at < counts.size(); at += grid.columns.size())
    reply_counts({&counts[at], grid.columns.size()}, call.reply);
  return {};
}

Status reply_stats(const IntegerIndex::Stats& stats, Reply& reply) {
  if (stats.sum < INT64_MIN || stats.sum > INT64_MAX)
    return Error{"the sum does not fit a signed 64-bit integer"};
  const std::pair<std::string_view, std::optional<int64_t>> figures[] = {
      {"count", stats.count},
      {"sum", static_cast<int64_t>(stats.sum)},
      {"min", stats.min},
      {"max", stats.max}};
  reply.map(std::size(figures));
  for (const auto& [name, figure] : figures) {
    reply.bulk(name);
    figure ? reply.integer(*figure) : reply.null();
  }
  return {};
}

Status stats(Call& call) {
  const std::string_view name = call.args.take();
  auto [plan, set] = TRY(read_subject(call.args));
  TRY(plan.expect_done(call.args));
  const NodeId operand = TRY(plan.parse_index(name));
  const NodeId valued = plan.expression().add(kAnd, {set, operand});
  const Query query = TRY(plan.prepare(call));
  const IntegerIndex* index = query.operand(operand).index;
  return reply_stats(
      index != nullptr ? index->stats(TRY(plan.build(call, query, valued))) : IntegerIndex::Stats(),
      call.reply);
}

constexpr Command kCommands[] = {
    {.name = "r.count",
     .arity = -3,
     .flags = kRead,
     .keys = {.count_at = 2},
     .run = count,
     .syntax = "expression numkeys [key ...]",
     .summary = "Counts the ids of an expression."},
    {.name = "r.query",
     .arity = -3,
     .flags = kRead,
     .keys = {.count_at = 2},
     .run = query,
     .syntax = "expression numkeys [key ...] [AFTER id] [OFFSET count] [LIMIT count] [REV] [SORTBY "
               "kN] [STRINGS]",
     .summary = "Returns the ids of an expression, or a page of them."},
    {.name = "r.store",
     .arity = -4,
     .flags = kWrite | kGrows,
     .keys = {.first = 1, .count_at = 3},
     .use = {kOverwrite, kAccess},
     .run = store,
     .syntax = "destination expression numkeys [key ...]",
     .summary = "Stores the ids of an expression, and returns their count."},
    {.name = "r.facet",
     .arity = -6,
     .flags = kRead,
     .keys = {.count_at = 2},
     .run = facet,
     .syntax = "expression numkeys key [key ...] BY kA..kB [TOP count]",
     .summary = "Counts the ids that each of some keys shares with an expression."},
    {.name = "r.cross",
     .arity = -5,
     .flags = kRead,
     .keys = {.count_at = 3},
     .run = cross,
     .syntax = "kA..kB kC..kD numkeys key [key ...] [WHERE expression]",
     .summary = "Counts the ids that each of some keys shares with each of some others."},
    {.name = "ri.stats",
     .arity = -5,
     .flags = kRead,
     .keys = {.count_at = 3},
     .run = stats,
     .syntax = "kN expression numkeys key [key ...]",
     .summary = "Returns the count, sum, min and max of an integer index over an expression."},
};

}  // namespace

Family roaring_query_commands() { return {"roaring", kCommands}; }

}  // namespace roarkv
