// Unions, intersections and differences of sorted sets.
#include <cmath>

#include "core/types/set.h"
#include "server/commands/shared/sorted_set.h"

namespace roarkv {
namespace {

enum class Operation : uint8_t { kUnion, kIntersection, kDifference };
enum class Aggregate : uint8_t { kSum, kMin, kMax };

double zero_if_nan(double value) { return std::isnan(value) ? 0 : value; }

// A sorted set, or a set whose members all score 1.
struct Source {
  size_t size() const { return set != nullptr ? set->size() : sorted->size(); }
  size_t memory_usage() const {
    return set != nullptr ? set->memory_usage() : sorted->memory_usage();
  }

  std::optional<double> score(std::string_view member) const {
    if (set != nullptr) return set->contains(member) ? std::optional(1.0) : std::nullopt;
    return sorted->score(member);
  }

  bool contains(std::string_view member) const { return score(member).has_value(); }

  uint64_t scan(uint64_t cursor, size_t count, SortedSet::Visitor visit) const {
    if (set == nullptr) return sorted->scan(cursor, count, visit);
    return set->scan(cursor, count, [&](std::string_view member) { visit(member, 1); });
  }
  void for_each(SortedSet::Visitor visit) const { scan(0, SIZE_MAX, visit); }

  const SortedSet* sorted = nullptr;
  const Set* set = nullptr;
  double weight = 1;
};

Result<std::vector<Source>> read_sources(Call& call) {
  const int64_t count = TRY(call.args.next_integer());
  if (count < 1) return fail("at least 1 input key is needed for '{}' command", call.command.name);
  if (std::cmp_greater(count, call.args.left())) return kSyntaxError;
  std::vector<Source> sources;
  for (const std::string_view key : call.args.take(count)) {
    const Entry* entry = call.db.find(key);
    const bool plain = entry != nullptr && entry->type() == Type::kSet;
    sources.push_back(plain ? Source{.set = &entry->as<Set>()}
                            : Source{TRY(find_or_empty<SortedSet>(call, key))});
  }
  return sources;
}

class Combination {
 public:
  static Result<Combination> parse(Call& call, Operation operation, bool storing) {
    Args& args = call.args;
    Combination combination(operation, TRY(read_sources(call)));
    const bool scored = operation != Operation::kDifference;
    while (!args.done()) {
      if (scored && args.left() > combination.sources_.size() && args.accept("WEIGHTS")) {
        for (Source& source : combination.sources_)
          source.weight = TRY(args.next_double({"weight value is not a float"}));
      } else if (scored && args.accept("AGGREGATE")) {
        combination.aggregate_ = TRY(next_aggregate(args));
      } else if (storing || !args.accept_flag({{"WITHSCORES", &combination.with_scores}})) {
        return kSyntaxError;
      }
    }
    if (scored) std::ranges::stable_sort(combination.sources_, {}, &Source::size);
    std::vector<const Source*> walked;
    for (const Source& source : combination.sources_) {
      if (walked.empty() || operation == Operation::kUnion) walked.push_back(&source);
    }
    TRY(offload_if_many_in(call, std::span(walked)));
    return combination;
  }

  SortedSet compute(const PackingLimits& limits) const {
    SortedSet result;
    if (operation_ == Operation::kUnion) {
      for (const Source& source : sources_) {
        source.for_each([&](std::string_view member, double score) {
          const std::optional<double> so_far = result.score(member);
          const double weighted = zero_if_nan(score * source.weight);
          result.put(member, so_far ? merge(*so_far, weighted) : weighted, limits);
        });
      }
    } else {
      sources_.front().for_each([&](std::string_view member, double score) {
        if (const std::optional<double> kept = judge(member, score))
          result.put(member, *kept, limits);
      });
    }
    return result;
  }

  bool with_scores = false;

 private:
  Combination(Operation operation, std::vector<Source> sources)
      : operation_(operation), sources_(std::move(sources)) {}

  static Result<Aggregate> next_aggregate(Args& args) {
    if (args.accept("SUM")) return Aggregate::kSum;
    if (args.accept("MIN")) return Aggregate::kMin;
    if (args.accept("MAX")) return Aggregate::kMax;
    return kSyntaxError;
  }

  double merge(double so_far, double score) const {
    if (aggregate_ == Aggregate::kSum) return zero_if_nan(so_far + score);
    return aggregate_ == Aggregate::kMin ? std::min(so_far, score) : std::max(so_far, score);
  }

  // The score in an intersection or difference of a member of the first source.
  std::optional<double> judge(std::string_view member, double score) const {
    score = zero_if_nan(score * sources_.front().weight);
    for (const Source& other : std::span(sources_).subspan(1)) {
      const std::optional<double> its_score = other.score(member);
      if (its_score.has_value() != (operation_ == Operation::kIntersection)) return std::nullopt;
      if (its_score) score = merge(score, *its_score * other.weight);
    }
    return score;
  }

  Operation operation_;
  std::vector<Source> sources_;
  Aggregate aggregate_ = Aggregate::kSum;
};

template <Operation kOperation>
Status reply_result(Call& call) {
  const Combination combination = TRY(Combination::parse(call, kOperation, false));
  // The result is only for the reply, so packing it would waste time, and would turn -0 into 0.
  const SortedSet result = combination.compute({.zset_max_listpack_entries = 0});
  reply_range(result, {0, result.size()}, false, combination.with_scores, call.reply);
  return {};
}

template <Operation kOperation>
Status store_result(Call& call) {
  return store_sorted_set(call, call.key(),
                          TRY(Combination::parse(call, kOperation, true)).compute(call.limits()),
                          call.command.name);
}

Status zintercard(Call& call) {
  const std::vector<Source> sources = TRY(read_sources(call));
  const int64_t limit = TRY(parse_count_limit(call.args));
  std::vector<const Source*> sets;
  sets.reserve(sources.size());
  for (const Source& source : sources) sets.push_back(&source);
  return call.reply.integer(TRY(count_intersection(call, std::move(sets), limit)));
}

constexpr Keys kCounted{.count_at = 1};
constexpr Keys kDestinationAndCounted{.first = 1, .count_at = 2};
constexpr std::string_view kReplying =
    "numkeys key [key ...] [WEIGHTS weight [weight ...]] [AGGREGATE <SUM | MIN | MAX>] "
    "[WITHSCORES]";
constexpr std::string_view kStoring =
    "destination numkeys key [key ...] [WEIGHTS weight [weight ...]] [AGGREGATE <SUM | MIN | MAX>]";

constexpr Command kCommands[] = {
    {.name = "zunion",
     .arity = -3,
     .flags = kRead,
     .keys = kCounted,
     .run = reply_result<Operation::kUnion>,
     .syntax = kReplying,
     .summary = "Returns the members of any of the sets, with their scores combined."},
    {.name = "zinter",
     .arity = -3,
     .flags = kRead,
     .keys = kCounted,
     .run = reply_result<Operation::kIntersection>,
     .syntax = kReplying,
     .summary = "Returns the members of all of the sets, with their scores combined."},
    {.name = "zdiff",
     .arity = -3,
     .flags = kRead,
     .keys = kCounted,
     .run = reply_result<Operation::kDifference>,
     .syntax = "numkeys key [key ...] [WITHSCORES]",
     .summary = "Returns the members of the first sorted set that no other has."},
    {.name = "zunionstore",
     .arity = -4,
     .flags = kWrite | kGrows,
     .keys = kDestinationAndCounted,
     .use = {kOverwrite, kAccess},
     .run = store_result<Operation::kUnion>,
     .syntax = kStoring,
     .summary = "Stores what ZUNION returns."},
    {.name = "zinterstore",
     .arity = -4,
     .flags = kWrite | kGrows,
     .keys = kDestinationAndCounted,
     .use = {kOverwrite, kAccess},
     .run = store_result<Operation::kIntersection>,
     .syntax = kStoring,
     .summary = "Stores what ZINTER returns."},
    {.name = "zdiffstore",
     .arity = -4,
     .flags = kWrite | kGrows,
     .keys = kDestinationAndCounted,
     .use = {kOverwrite, kAccess},
     .run = store_result<Operation::kDifference>,
     .syntax = "destination numkeys key [key ...]",
     .summary = "Stores what ZDIFF returns."},
    {.name = "zintercard",
     .arity = -3,
     .flags = kRead,
     .keys = kCounted,
     .run = zintercard,
     .syntax = "numkeys key [key ...] [LIMIT limit]",
     .summary = "Counts the members that are in all of the sorted sets."},
};

}  // namespace

Family sorted_set_algebra_commands() { return {"sorted-set", kCommands}; }

}  // namespace roarkv
