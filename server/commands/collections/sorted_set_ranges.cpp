// The commands on a range of a sorted set: by rank, by score or by name.
#include <cmath>

#include "server/commands/shared/sorted_set.h"

namespace roarkv {
namespace {

enum class By : uint8_t { kRank, kScore, kLex };

// One end of a range by score or by name.
struct Bound {
  static Result<Bound> of_score(std::string_view text) {
    const bool open = text.starts_with('(');
    // As in Redis, this accepts whatever strtod does, and reads an empty string as zero.
    const std::string number(text.substr(open));
    char* end = nullptr;
    const double score = std::strtod(number.c_str(), &end);
    if (*end != '\0' || std::isnan(score)) return Error{"min or max is not a float"};
    return Bound{open, score};
  }

  static Result<Bound> of_name(std::string_view text) {
    if (text == "-" || text == "+") return Bound{true, text == "-" ? -INFINITY : INFINITY, ""};
    if (!text.starts_with('(') && !text.starts_with('['))
      return Error{"min or max not valid string range item"};
    return Bound{text.starts_with('('), 0, text.substr(1)};
  }

  // The rank at which a range with this bound begins or ends.
  size_t rank_in(const SortedSet& set, bool is_upper) const {
    if (name && score != 0) return score < 0 ? 0 : set.size();
    const bool passes_equal = is_upper != open;
    return set.partition_point([&](std::string_view member, double its_score) {
      const std::partial_ordering order = name ? member <=> *name : its_score <=> score;
      return passes_equal ? order <= 0 : order < 0;
    });
  }

  bool open = false;
  double score = 0;  // Beside a name, an infinity stands for - or +.
  std::optional<std::string_view> name;
};

class Range {
 public:
  // A reversed range by score or name has its upper bound first.
  static Result<Range> parse(By by, std::string_view first, std::string_view second,
                             bool reverse = false) {
    Range range;
    range.reverse_ = reverse;
    if (by == By::kRank) {
      const int64_t start = TRY(to_integer(first));
      range.indexes_.emplace(start, TRY(to_integer(second)));
    } else {
      const auto parse_bound = by == By::kScore ? Bound::of_score : Bound::of_name;
      range.lower_ = TRY(parse_bound(reverse ? second : first));
      range.upper_ = TRY(parse_bound(reverse ? first : second));
    }
    return range;
  }

  // A negative count means all that are left.
  IndexRange ranks_in(const SortedSet& set, int64_t offset = 0, int64_t count = -1) const {
    if (indexes_)
      return within({0, set.size()}, resolve_range(indexes_->first, indexes_->second, set.size()));
    const size_t begin = lower_.rank_in(set, false);
    const IndexRange all{begin, std::max(begin, upper_.rank_in(set, true))};
    const size_t skipped = std::min<size_t>(offset, all.size());
    return within(all, {skipped, skipped + std::min<size_t>(count, all.size() - skipped)});
  }

 private:
  IndexRange within(IndexRange all, IndexRange part) const {
    return reverse_ ? IndexRange{all.end - part.end, all.end - part.begin}
                    : IndexRange{all.begin + part.begin, all.begin + part.end};
  }

  bool reverse_ = false;
  std::optional<std::pair<int64_t, int64_t>> indexes_;
  Bound lower_;
  Bound upper_;
};

// What ZRANGE and its older forms ask for. Those fix the kind and the direction.
struct Selection {
  Status parse(Args& args, bool storing) {
    const Argv bounds = args.take(2);
    const bool fixed = by.has_value();
    while (!args.done()) {
      if (!storing && args.accept("WITHSCORES")) {
        with_scores = true;
      } else if (args.left() > 2 && args.accept("LIMIT")) {
        offset = TRY(args.next_integer());
        count = TRY(args.next_integer());
      } else if (!fixed && !reverse && args.accept("REV")) {
        reverse = true;
      } else if (!by && args.accept("BYSCORE")) {
        by = By::kScore;
      } else if (!by && args.accept("BYLEX")) {
        by = By::kLex;
      } else {
        return kSyntaxError;
      }
    }
    if (count != -1 && by.value_or(By::kRank) == By::kRank) {
      return Error{
          "syntax error, LIMIT is only supported in combination with either BYSCORE or BYLEX"};
    }
    if (with_scores && by == By::kLex)
      return Error{"syntax error, WITHSCORES not supported in combination with BYLEX"};
    range = TRY(Range::parse(by.value_or(By::kRank), bounds[0], bounds[1], reverse));
    return {};
  }

  // Offloads the command if the range has many members.
  Result<IndexRange> ranks_in(Call& call, const SortedSet& set) const {
    const IndexRange ranks = range.ranks_in(set, offset, count);
    TRY(offload_if_many(call, set, ranks.size()));
    return ranks;
  }

  std::optional<By> by;
  bool reverse = false;
  bool with_scores = false;
  int64_t offset = 0;
  int64_t count = -1;
  Range range;
};

Status reply_selection(Call& call, Selection selection) {
  TRY(selection.parse(call.args, false));
  const SortedSet& set = *TRY(find_or_empty<SortedSet>(call, call.key()));
  reply_range(set, TRY(selection.ranks_in(call, set)), selection.reverse, selection.with_scores,
              call.reply);
  return {};
}

Status zrange(Call& call) { return reply_selection(call, {}); }

template <By kBy, bool kReverse>
Status fixed_range(Call& call) {
  return reply_selection(call, {kBy, kReverse});
}

Status zrangestore(Call& call) {
  const Argv keys = call.args.take(2);
  Selection selection;
  TRY(selection.parse(call.args, true));
  const SortedSet& source = *TRY(find_or_empty<SortedSet>(call, keys[1]));
  SortedSet result;
  source.for_each(
      TRY(selection.ranks_in(call, source)), false,
      [&](std::string_view member, double score) { result.put(member, score, call.limits()); });
  return store_sorted_set(call, keys[0], std::move(result), call.command.name);
}

template <By kBy>
Status count_range(Call& call) {
  const Range range = TRY(Range::parse(kBy, call.args[2], call.args[3]));
  return call.reply.integer(
      range.ranks_in(*TRY(find_or_empty<SortedSet>(call, call.key()))).size());
}

template <By kBy>
Status remove_range(Call& call) {
  const Range range = TRY(Range::parse(kBy, call.args[2], call.args[3]));
  SortedSet* set = TRY(call.db.edit_or_create<SortedSet>(call.key(), call.command.name));
  const IndexRange ranks = range.ranks_in(*set);
  ranks.empty() ? call.db.unchanged() : set->erase(ranks);
  return call.reply.integer(ranks.size());
}

constexpr Command kCommands[] = {
    {.name = "zrange",
     .arity = -4,
     .flags = kRead,
     .keys = kFirstKey,
     .run = zrange,
     .syntax = "key start stop [BYSCORE | BYLEX] [REV] [LIMIT offset count] [WITHSCORES]",
     .summary = "Returns a range of members, by rank, score or name."},
    {.name = "zrangestore",
     .arity = -5,
     .flags = kWrite | kGrows,
     .keys = kTwoKeys,
     .use = {kOverwrite, kAccess},
     .run = zrangestore,
     .syntax = "destination source start stop [BYSCORE | BYLEX] [REV] [LIMIT offset count]",
     .summary = "Stores what ZRANGE returns."},
    {.name = "zrevrange",
     .arity = -4,
     .flags = kRead,
     .keys = kFirstKey,
     .run = fixed_range<By::kRank, true>,
     .syntax = "key start stop [WITHSCORES]",
     .summary = "Returns members by rank, from the highest."},
    {.name = "zrangebyscore",
     .arity = -4,
     .flags = kRead,
     .keys = kFirstKey,
     .run = fixed_range<By::kScore, false>,
     .syntax = "key min max [WITHSCORES] [LIMIT offset count]",
     .summary = "Returns members by score."},
    {.name = "zrevrangebyscore",
     .arity = -4,
     .flags = kRead,
     .keys = kFirstKey,
     .run = fixed_range<By::kScore, true>,
     .syntax = "key max min [WITHSCORES] [LIMIT offset count]",
     .summary = "Returns members by score, from the highest."},
    {.name = "zrangebylex",
     .arity = -4,
     .flags = kRead,
     .keys = kFirstKey,
     .run = fixed_range<By::kLex, false>,
     .syntax = "key min max [LIMIT offset count]",
     .summary = "Returns members of one score by name."},
    {.name = "zrevrangebylex",
     .arity = -4,
     .flags = kRead,
     .keys = kFirstKey,
     .run = fixed_range<By::kLex, true>,
     .syntax = "key max min [LIMIT offset count]",
     .summary = "Returns members of one score by name, from the last."},
    {.name = "zcount",
     .arity = 4,
     .flags = kRead | kFast,
     .keys = kFirstKey,
     .run = count_range<By::kScore>,
     .syntax = "key min max",
     .summary = "Counts the members in a range of scores."},
    {.name = "zlexcount",
     .arity = 4,
     .flags = kRead | kFast,
     .keys = kFirstKey,
     .run = count_range<By::kLex>,
     .syntax = "key min max",
     .summary = "Counts the members in a range of names."},
    {.name = "zremrangebyrank",
     .arity = 4,
     .flags = kWrite,
     .keys = kFirstKey,
     .use = {kDelete},
     .run = remove_range<By::kRank>,
     .syntax = "key start stop",
     .summary = "Removes the members in a range of ranks."},
    {.name = "zremrangebyscore",
     .arity = 4,
     .flags = kWrite,
     .keys = kFirstKey,
     .use = {kDelete},
     .run = remove_range<By::kScore>,
     .syntax = "key min max",
     .summary = "Removes the members in a range of scores."},
    {.name = "zremrangebylex",
     .arity = 4,
     .flags = kWrite,
     .keys = kFirstKey,
     .use = {kDelete},
     .run = remove_range<By::kLex>,
     .syntax = "key min max",
     .summary = "Removes the members in a range of names."},
};

}  // namespace

Family sorted_set_ranges_commands() { return {"sorted-set", kCommands}; }

}  // namespace roarkv
