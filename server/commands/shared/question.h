#pragma once

#include <functional>
#include <vector>

#include "core/roaring/query.h"
#include "server/dispatch/call.h"

namespace roarkv {

// A query command's keys, and the sets that it defines over them.
class Question {
 public:
  using NodeId = Expression::NodeId;

  // It may run later and on another thread, so it must own what it captures.
  using Answer = std::function<Status(const Query&, Reply&)>;

  // Reads `numkeys key [key ...]`.
  static Result<Question> read(Args& args);

  Argv keys() const { return keys_; }
  Expression& expression() { return expression_; }

  // An operand, such as "k2", that must be an integer index or missing.
  Result<NodeId> parse_index(std::string_view text);

  // Replies at once if that is quick or the caller cannot wait. Otherwise it clones the operands,
  // and answers from the workers once the locks are released. `passes` scales the estimated work.
  Status answer(Call& call, Answer answer, uint64_t passes = 1) &&;

  // Stores a set under the locks, and returns its cardinality.
  Result<uint64_t> store(Call& call, NodeId set, std::string_view destination);

 private:
  explicit Question(Argv keys) : keys_(keys), expression_(keys.size()) {}

  Result<std::vector<const Entry*>> find_entries(Db& db);
  bool is_wide(NodeId id, std::span<const Entry* const> entries) const;

  Argv keys_;
  Expression expression_;
  std::vector<NodeId> indexes_;
};

}  // namespace roarkv
