#include "core/types/hyperloglog.h"

#include "server/dispatch/call.h"

namespace roarkv {
namespace {

namespace hll = hyperloglog;

Result<std::optional<std::string_view>> find_sketch(Call& call, std::string_view key) {
  const std::optional<std::string_view> sketch = TRY(call.db.find_string(key));
  if (sketch) TRY(hll::validate(*sketch));
  return sketch;
}

Result<hll::Union> unite(Call& call, Argv keys) {
  hll::Union all;
  for (const std::string_view key : keys) {
    if (const std::optional<std::string_view> sketch = TRY(find_sketch(call, key)))
      all.add(*sketch);
  }
  return all;
}

Status pfadd(Call& call) {
  const std::optional<std::string_view> found = TRY(find_sketch(call, call.key()));
  bool changed = !found;
  if (found && hll::is_dense(*found)) {
    const std::span<char> sketch = TRY(call.db.edit_string(call.key(), 0, "pfadd"));
    for (const std::string_view element : call.args.rest())
      changed |= hll::add_to_dense(sketch, hll::observe(element));
    if (!changed) call.db.unchanged();
  } else {
    std::string sketch = found ? std::string(*found) : hll::make_empty();
    for (const std::string_view element : call.args.rest())
      changed |= hll::add(sketch, hll::observe(element), call.limits().hll_sparse_max_bytes);
    if (changed) call.db.store_string(call.key(), sketch, "pfadd", Db::kKeepDeadline);
  }
  return call.reply.integer(changed);
}

Status pfcount(Call& call) {
  if (call.args.left() > 1) return call.reply.integer(TRY(unite(call, call.args.rest())).count());
  const std::optional<std::string_view> sketch = TRY(find_sketch(call, call.key()));
  return call.reply.integer(sketch ? hll::count(*sketch) : 0);
}

Status pfmerge(Call& call) {
  const hll::Union all = TRY(unite(call, call.args.rest()));
  const std::string empty = hll::make_empty();
  const std::string_view replaced = TRY(call.db.find_string(call.key())).value_or(empty);
  call.db.store_string(call.key(), all.to_sketch(replaced, call.limits().hll_sparse_max_bytes),
                       "pfadd", Db::kKeepDeadline);
  return call.reply.ok();
}

constexpr Command kCommands[] = {
    {.name = "pfadd",
     .arity = -2,
     .flags = kWrite | kGrows | kFast | kBlind,
     .keys = kFirstKey,
     .run = pfadd,
     .syntax = "key [element ...]",
     .summary = "Adds elements to a sketch, and tells whether it changed."},
    {.name = "pfcount",
     .arity = -2,
     .flags = kRead,
     .keys = kAllKeys,
     .run = pfcount,
     .syntax = "key [key ...]",
     .summary = "Estimates how many distinct elements the sketches have seen."},
    {.name = "pfmerge",
     .arity = -2,
     .flags = kWrite | kGrows | kOthersUnchanged,
     .keys = kAllKeys,
     .run = pfmerge,
     .syntax = "destination [source ...]",
     .summary = "Adds sketches to another."},
};

}  // namespace

Family hyperloglog_commands() { return {"hyperloglog", kCommands}; }

}  // namespace roarkv
