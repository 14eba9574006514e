#include "server/query/query_plan.h"

#include "core/base/excerpt.h"
#include "core/roaring/string_combination.h"

namespace roarkv {
namespace {

// In the bytes that a query reads. The first takes about as long as cloning its operands does, and
// the second as handing it to a worker and back. A store also pins, watches and locks twice.
constexpr uint64_t kWorthUnlocking = 128 << 10;
constexpr uint64_t kWorthOffloading = 2 << 20;
constexpr uint64_t kWorthOffloadingStore = kManyBytes;

// A full chunk takes 20 bytes, and is made twice over on its way into a bitmap.
constexpr uint64_t kBytesToMakeChunk = 40;

std::optional<Operand> operand_of(const Entry& entry) {
  switch (entry.type()) {
    case Type::kRoaring:
    case Type::kRoaring64:
      return Operand{&entry.bitmap()};
    case Type::kIntegerIndex:
      return Operand{&entry.as<IntegerIndex>().ids(), &entry.as<IntegerIndex>()};
    case Type::kString:
      return roarkv::operand_of(entry.string());
    default:
      return std::nullopt;
  }
}

struct Totals {
  uint64_t most_ids = 0;
  uint64_t bytes = 0;
  uint64_t largest_bytes = 0;  // Of one operand.
};

Totals measure(std::span<const Operand> operands) {
  Totals totals;
  for (const auto& [bitmap, index, bits] : operands) {
    const uint64_t bytes = bitmap != nullptr ? bitmap->data_size() : bits.stored_bytes();
    totals.most_ids += bitmap != nullptr ? bitmap->cardinality() : 8 * bits.size();
    totals.bytes += bytes;
    totals.largest_bytes = std::max(totals.largest_bytes, bytes);
  }
  return totals;
}

}  // namespace

Status wrong_type(const Entry& entry, std::string_view expected) {
  return fail_as(kWrongType.code, "{}: {} is of type {}, and must be {}", kWrongType.message,
                 excerpt(entry.key()), type_name(entry.type()), expected);
}

Status schedule(Call& call, Query& query, uint64_t cost, uint64_t passes) {
  const uint64_t least = call.command.is(kWrite) ? kWorthOffloadingStore : kWorthOffloading;
  if (cost > least / passes) TRY(call.offload(0));
  query.spread_over(call.helpers());
  query.stop_at(call.cancellation());
  return {};
}

Status check_new_chunks(const Call& call, uint64_t chunks) {
  if (chunks > call.max_new_chunks()) return kTooManyChunks;
  return call.check_memory(chunks * kBytesToMakeChunk);
}

Result<Bitmap> build_within_limits(Call& call, const Query& query,
                                   std::span<const Operand> operands, Expression::NodeId set) {
  const uint64_t new_chunks = query.chunks_of_ranges(set);
  TRY(check_new_chunks(call, new_chunks));
  const bool is_on_worker = call.helpers() != nullptr;
  if (is_on_worker) {
    // A result is seldom much larger than its largest operand.
    const Totals totals = measure(operands);
    TRY(call.offload(std::min(totals.bytes, 2 * totals.largest_bytes) +
                     new_chunks * kBytesToMakeChunk));
  }
  return query.build(set);
}

Result<QueryPlan> QueryPlan::read(Args& args) {
  const std::string_view text = TRY(args.next());
  const std::optional<int64_t> parsed = parse_integer(text);
  if (!parsed)
    return fail("expected numkeys, the count of the keys after it, not {}", excerpt(text));
  const int64_t count = *parsed;
  if (count < 0) return Error{"Number of keys can't be negative"};
  if (std::cmp_greater(count, args.left()))
    return fail("Number of keys can't be greater than number of args: numkeys is {}, and {} follow",
                count, args.left());
  return QueryPlan(args.take(count));
}

Status QueryPlan::unexpected(Args& args, std::string_view known) const {
  return fail("syntax error at {}: expected {}; numkeys is {}, so {}",
              args.done() ? "the end" : excerpt(args.take()), known, keys_.size(),
              keys_.empty() ? "there are no keys" : "the last key is " + excerpt(keys_.back()));
}

Result<QueryPlan::NodeId> QueryPlan::parse_index(std::string_view text) {
  const Expression::Nodes operands = TRY(expression_.parse_operands(text));
  if (operands.size() != 1) return Error{"syntax error: expected one key, such as k1"};
  return indexes_.emplace_back(operands.front());
}

Status QueryPlan::find_entries(Db& db) {
  entries_.reserve(keys_.size());
  for (const std::string_view key : keys_) {
    const Entry*& entry = entries_.emplace_back(db.find(key));
    if (entry != nullptr && entry->is_short() && is_bitmap(entry->type()))
      entry = copies_.emplace_back(entry->expanded()).get();
    if (entry != nullptr && !operand_of(*entry))
      return wrong_type(*entry, "roaring, roaring64, roaring-int or string");
  }
  for (NodeId id = keys_.size(); id < expression_.size(); ++id) {
    if (expression_[id].kind == Expression::Kind::kBetween)
      indexes_.push_back(expression_[id].children.front());
  }
  for (const NodeId id : indexes_) {
    if (entries_[id] != nullptr && entries_[id]->type() != Type::kIntegerIndex)
      return wrong_type(*entries_[id], "roaring-int to be compared, sorted by or summed");
  }
  return {};
}

void QueryPlan::note_operands() {
  operands_.resize(entries_.size());
  std::ranges::transform(entries_, operands_.begin(), [](const Entry* entry) {
    return entry != nullptr ? operand_of(*entry).value_or(Operand()) : Operand();
  });
}

Result<Query> QueryPlan::prepare(Call& call, uint64_t passes) {
  constexpr uint64_t kCostOfClone = 4 << 10;
  TRY(find_entries(call.db));
  note_operands();
  Query query(expression_, operands_, call.max_new_chunks());
  const uint64_t cost = query.cost();
  TRY(schedule(call, query, cost, passes));
  // Otherwise the readers of a popular key would run one at a time.
  if (call.may_release_locks() && cost > kWorthUnlocking + kCostOfClone * entries_.size()) {
    for (const Entry*& entry : entries_) {
      if (entry != nullptr) entry = copies_.emplace_back(entry->clone({}, kNever)).get();
    }
    note_operands();
    call.release_locks();
  }
  return query;
}

uint64_t QueryPlan::most_ids(const Query& query, NodeId set) const {
  return (std::min<uint64_t>(query.chunks_of_ranges(set), UINT32_MAX) << 16) +
         measure(operands_).most_ids;
}

bool QueryPlan::is_wide(NodeId id) const {
  if (id < entries_.size()) {
    const Entry* entry = entries_[id];
    if (entry != nullptr && entry->type() == Type::kString)
      return entry->string().size() > (size_t{UINT32_MAX} + 1) / 8;
    return entry != nullptr && entry->type() == Type::kRoaring64;
  }
  const Expression::Node& node = expression_[id];
  const auto any_wide = [&](const Expression::Nodes& nodes) {
    return std::ranges::any_of(nodes, [&](NodeId child) { return is_wide(child); });
  };
  return (node.kind == Expression::Kind::kRange && node.high > UINT32_MAX) ||
         any_wide(node.children) || any_wide(node.excluded);
}

}  // namespace roarkv
