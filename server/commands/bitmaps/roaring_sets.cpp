// The commands that combine or compare roaring bitmaps of one width.
#include "core/roaring/string_combination.h"
#include "server/commands/shared/roaring.h"
#include "server/query/query_plan.h"

namespace roarkv {
namespace {

template <typename Id>
Result<uint64_t> store_combination(Call& call, BitOp op, std::string_view destination, Argv keys,
                                   std::optional<uint64_t> last = {}) {
  std::vector<BitmapRef> sources;
  std::vector<Operand> operands;
  for (const std::string_view key : keys)
    operands.push_back({&*sources.emplace_back(TRY(find_bitmap<Id>(call, key)))});
  if (op == BitOp::kNot) {
    const Bitmap& source = *operands.front().bitmap;
    if (!source.empty()) last = std::max(last.value_or(0), source.max());
    if (!last) return store_bitmap<Id>(call, destination, {});
  }
  Expression expression(operands.size());
  const Expression::NodeId result = express(op, expression, last.value_or(0));
  Query query(expression, operands, call.max_new_chunks());
  TRY(schedule(call, query, query.cost()));
  return store_bitmap<Id>(call, destination,
                          TRY(build_within_limits(call, query, operands, result)));
}

bool is_not(Argv argv) { return equals_ignoring_case(argv[1], "NOT"); }

template <typename Id>
Status bitop(Call& call) {
  const std::optional<BitOp> op = parse_bit_op(call.args.take());
  if (!op) return kSyntaxError;
  const std::string_view destination = call.args.take();
  const Argv keys = call.args.take(op == BitOp::kNot ? 1 : call.args.left());
  if (call.args.left() > 1) return wrong_arity(call.command.name);
  std::optional<uint64_t> last;
  if (!call.args.done()) last = TRY(to_id<Id>(call.args.take(), "last"));
  return call.reply.integer(TRY(store_combination<Id>(call, *op, destination, keys, last)));
}

// NOT's last argument may be an id.
void find_further_sources(Argv argv, FunctionRef<void(size_t)> found) {
  for (size_t position = 4; position < argv.size() && !is_not(argv); ++position) found(position);
}

template <typename Id>
Status diff(Call& call) {
  const std::string_view destination = call.args.take();
  TRY(store_combination<Id>(call, BitOp::kDiff, destination, call.args.rest()));
  return call.reply.ok();
}

struct Overlap {
  uint64_t a;
  uint64_t b;
  uint64_t common;
};

template <typename Id>
Result<Overlap> measure_overlap(Call& call) {
  const BitmapRef a = TRY(find_bitmap<Id>(call, call.args[1]));
  const BitmapRef b = TRY(find_bitmap<Id>(call, call.args[2]));
  if (std::min(a->data_size(), b->data_size()) >= kManyBytes) TRY(call.offload(0));
  return Overlap{a->cardinality(), b->cardinality(), count_common(*a, *b)};
}

template <typename Id>
Status contains(Call& call) {
  if (call.args.size() > 4) return wrong_arity(call.command.name);
  const std::string mode = call.args.size() == 4 ? to_upper(call.args[3]) : "NONE";
  if (mode != "NONE" && mode != "ALL" && mode != "ALL_STRICT" && mode != "EQ") {
    return Error{"invalid mode: must be ALL, ALL_STRICT or EQ"};
  }
  const auto [a, b, common] = TRY(measure_overlap<Id>(call));
  if (mode == "NONE") return call.reply.integer(common != 0);
  return call.reply.integer(common == b && (mode == "ALL" || (a == b) == (mode == "EQ")));
}

template <typename Id>
Status jaccard(Call& call) {
  const auto [a, b, common] = TRY(measure_overlap<Id>(call));
  return call.reply.bulk(a + b == 0 ? "-1"
                                    : format_double(static_cast<double>(common) /
                                                    static_cast<double>(a + b - common)));
}

template <typename Id>
constexpr auto kRows = std::to_array<Command>({
    {.name = kNameFor<Id, "bitop">,
     .arity = -4,
     .flags = kWrite | kGrows,
     .keys = {.first = 2, .last = 3, .find = find_further_sources},
     .use = {kOverwrite, kAccess},
     .run = bitop<Id>,
     .syntax = "<<AND | OR | XOR | DIFF | DIFF1 | ANDOR | ONE> destination key [key ...] | NOT "
               "destination key [last]>",
     .summary = "Combines bitmaps, stores the result and returns its count."},
    {.name = kNameFor<Id, "diff">,
     .arity = 4,
     .flags = kWrite | kGrows,
     .keys = {.first = 1, .last = 3},
     .use = {kOverwrite, kAccess},
     .run = diff<Id>,
     .syntax = "destination a b",
     .summary = "Stores the members of a that are not in b."},
    {.name = kNameFor<Id, "contains">,
     .arity = -3,
     .flags = kRead,
     .keys = kTwoKeys,
     .run = contains<Id>,
     .syntax = "a b [ALL | ALL_STRICT | EQ]",
     .summary = "Tells whether b overlaps a, or is a subset, a proper subset or equal."},
    {.name = kNameFor<Id, "jaccard">,
     .arity = 3,
     .flags = kRead,
     .keys = kTwoKeys,
     .run = jaccard<Id>,
     .syntax = "a b",
     .summary = "Divides the size of the intersection by that of the union; -1 if both are empty."},
});

constexpr auto kCommands = both_widths(kRows<uint32_t>, kRows<uint64_t>);

}  // namespace

Family roaring_sets_commands() { return {"roaring", kCommands}; }

}  // namespace roarkv
