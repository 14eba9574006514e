#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "core/table/grid.h"
#include "core/table/sweep.h"
#include "server/command/call.h"
#include "server/commands/shared/options.h"

// What the RT. commands have in common.
namespace roarkv::tables {

// These fail for a missing key, too.
Result<const Table*> find_table(Call& call, std::string_view key);
Result<Table*> edit_table(Call& call);

// Puts a changed clone in the place of the first key's table. The key keeps its deadline.
void replace_table(Call& call, const Table& table);

// The `prefetch` of the commands that name one row, after the key.
void prefetch_rows(const Entry& entry, std::span<const Argv> requests);

// Fails for a zone that this machine lacks.
Result<Day> today_in(Call& call, const Table& table);

// Writes a grid as an array of arrays.
class GridReply final : public Grid {
 public:
  explicit GridReply(Call& call, const Budget* budget = nullptr)
      : call_(call), budget_(budget), start_(call.reply.position()) {}

  Status line(size_t cells) override;
  void integer(int64_t value) override { call_.reply.integer(value); }
  void text(std::string_view value) override { call_.reply.bulk(value); }
  void nil() override { call_.reply.null(); }
  void list(size_t size) override { call_.reply.array(size); }

  Status finish() { return call_.reply.insert(start_, &Reply::array, lines_); }

 private:
  Call& call_;
  const Budget* budget_;
  size_t start_;
  size_t lines_ = 0;
};

// One run of a command that asks a table something. Its handler reads the options, then parses the
// filters and events that they may have given parameters for, and then has the query answered.
class Reading {
 public:
  Reading(Call& call, const Table& subject, Day day) : table(subject), today(day), call_(call) {}

  // Reads the remaining arguments. `take_option` returns whether the next one is among the `known`.
  // PARAM is taken here.
  Status read_options(std::string_view known, FunctionRef<Result<bool>()> take_option);
  Status read_only_parameters() {
    return read_options("", [] { return false; });
  }

  // After the options.
  Plan& plan() {
    return plan_ ? *plan_
                 : plan_.emplace(table, today, parameters_, [this] { return call_.offload(0); });
  }

  Result<const Field*> next_field(std::string_view option) {
    return table.field(TRY(next_value(call_.args, option, "a field")));
  }

  // Offloads the command if the plan is long, and returns what it may then use. `bytes` are about
  // the most memory that it will need.
  Result<Budget*> schedule(uint64_t bytes = 0);

  Status reply_with(const auto& query, uint64_t bytes = 0) {
    TRY(query.prepare(plan()));
    Budget& budget = *TRY(schedule(bytes));
    GridReply grid(call_, &budget);
    TRY(query.answer(plan(), budget, grid));
    return grid.finish();
  }

  const Table& table;
  const Day today;

 private:
  Call& call_;
  std::vector<Parameter> parameters_;
  std::optional<Plan> plan_;
  std::optional<Budget> budget_;
};

// Makes a handler of a function that reads the table of the first key.
template <Status (*kRead)(Call&, Reading&)>
Status with_table(Call& call) {
  const Table& table = *TRY(find_table(call, call.key()));
  Reading reading(call, table, TRY(today_in(call, table)));
  return kRead(call, reading);
}

}  // namespace roarkv::tables
