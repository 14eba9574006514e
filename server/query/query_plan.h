#pragma once

#include "core/roaring/query.h"
#include "server/command/call.h"

namespace roarkv {

// Redis's error, followed by the key, what it holds and what was `expected`.
Status wrong_type(const Entry& entry, std::string_view expected);

// Fails if a command may not make that many full chunks.
Status check_new_chunks(const Call& call, uint64_t chunks);

// Offloads a query if it is long, and gives it the call's helpers and cancellation. It reads `cost`
// bytes, `passes` times.
Status schedule(Call& call, Query& query, uint64_t cost, uint64_t passes = 1);

// Builds a set for a command, unless its ranges would take too much memory.
Result<Bitmap> build_within_limits(Call& call, const Query& query,
                                   std::span<const Operand> operands, Expression::NodeId set);

// A query command's keys, and the sets that it defines over them.
class QueryPlan {
 public:
  using NodeId = Expression::NodeId;

  // Reads `numkeys key [key ...]`.
  static Result<QueryPlan> read(Args& args);

  Argv keys() const { return keys_; }
  Expression& expression() { return expression_; }

  // The error for an argument after the keys that is not among the `known`, or for their end. It
  // says where the keys stop, since a wrong numkeys is the usual cause.
  Status unexpected(Args& args, std::string_view known = "no more arguments") const;
  Status expect_done(Args& args) const { return args.done() ? Status() : unexpected(args); }

  // An operand, such as "k2", that must be an integer index or missing.
  Result<NodeId> parse_index(std::string_view text);

  // Finds the keys and schedules the query, which refers to this plan.
  Result<Query> prepare(Call& call, uint64_t passes = 1);

  Result<Bitmap> build(Call& call, const Query& query, NodeId set) const {
    return build_within_limits(call, query, operands_, set);
  }

  // At most how many ids a set has. After prepare().
  uint64_t most_ids(const Query& query, NodeId set) const;

  // Whether a set can have ids of more than 32 bits. After prepare().
  bool is_wide(NodeId id) const;

 private:
  explicit QueryPlan(Argv keys) : keys_(keys), expression_(keys.size()) {}

  Status find_entries(Db& db);
  void note_operands();

  Argv keys_;
  Expression expression_;
  std::vector<NodeId> indexes_;
  std::vector<const Entry*> entries_;
  std::vector<Entry::Ptr> copies_;
  std::vector<Operand> operands_;
};

}  // namespace roarkv
