#include "server/commands/shared/table.h"

#include <algorithm>

#include "core/base/excerpt.h"
#include "core/base/text.h"
#include "server/query/query_plan.h"

namespace roarkv::tables {
namespace {

Status not_a_table(std::string_view key, const Entry* entry) {
  if (entry == nullptr) return fail("no such table {}: make it with RT.CREATE", excerpt(key));
  return wrong_type(*entry, type_name(Type::kTable));
}

}  // namespace

Result<const Table*> find_table(Call& call, std::string_view key) {
  const Entry* entry = call.db.find(key);
  if (entry == nullptr || entry->type() != Type::kTable) return not_a_table(key, entry);
  return &entry->as<Table>();
}

Result<Table*> edit_table(Call& call) {
  const Result<Table*> table = call.db.edit<Table>(call.key(), call.command.name);
  if (!table.ok() || *table == nullptr) return not_a_table(call.key(), call.db.find(call.key()));
  return *table;
}

void replace_table(Call& call, const Table& table) {
  call.db.store(call.key(), table, call.command.name, call.db.find(call.key())->deadline());
}

void prefetch_rows(const Entry& entry, std::span<const Argv> requests) {
  if (entry.type() != Type::kTable) return;
  std::vector<std::string_view> ids;
  ids.reserve(requests.size());
  for (const Argv argv : requests) ids.push_back(argv[2]);
  entry.as<Table>().prefetch_rows(ids);
}

Result<Day> today_in(Call& call, const Table& table) {
  if (!call.db.is_replaying()) TRY(table.zone().check_known());
  return table.zone().day_of(call.db.now());
}

Status GridReply::line(size_t cells) {
  constexpr size_t kLinesBetweenChecks = 256;
  TRY(call_.check_reply_size(call_.reply.position() - start_,
                             "ask for less with LIMIT, TOP or a shorter range, or use RT.SCAN"));
  if (++lines_ % kLinesBetweenChecks == 0 && budget_ != nullptr) TRY(budget_->check());
  return call_.reply.array(cells);
}

Status Reading::read_options(std::string_view known, FunctionRef<Result<bool>()> take_option) {
  constexpr size_t kMaxParameters = 1024;
  Args& args = call_.args;
  while (!args.done()) {
    if (TRY(take_option())) continue;
    if (!args.accept("PARAM"))
      return unknown_option(args, known.empty() ? "PARAM" : fmt::format("{} or PARAM", known));
    TRY(check_room(parameters_.size(), kMaxParameters, "PARAM"));
    const std::string_view name = TRY(next_value(args, "PARAM", "a name and a value"));
    if (std::ranges::count(parameters_, name, &Parameter::name) != 0)
      return fail("PARAM {} is given twice", excerpt(name));
    parameters_.push_back({name, TRY(next_value(args, "PARAM", "a name and a value"))});
  }
  return {};
}

Result<Budget*> Reading::schedule(uint64_t bytes) {
  if (plan().is_long()) TRY(call_.offload(bytes));
  const int64_t memory = call_.db.is_replaying() ? INT64_MAX : call_.settings().work_memory_limit();
  return &budget_.emplace(call_.helpers(), call_.cancellation(), memory);
}

}  // namespace roarkv::tables
