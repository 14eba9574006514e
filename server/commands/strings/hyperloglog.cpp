#include "core/types/hyperloglog.h"

#include "server/command/call.h"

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

// Stores what `change(sketch, max_sparse_size)` makes of a sketch, if it returns true.
//
// Clients can read and edit a sketch as a string, so a replay must give the same bytes whatever
// hll-sparse-max-bytes is by then. A replay therefore uses the default, and leaves a sketch sparse
// that is past the default already. When the setting gives other bytes, the log gets those bytes.
bool change_sketch(Call& call, std::optional<std::string_view> found, const auto& change) {
  constexpr size_t kDefault = PackingLimits().hll_sparse_max_bytes;
  std::string sketch = found ? std::string(*found) : hll::make_empty();
  const size_t in_replay = sketch.size() > kDefault ? SIZE_MAX : kDefault;
  const size_t in_force = call.db.is_replaying() ? in_replay : call.limits().hll_sparse_max_bytes;
  std::optional<std::string> replayed;
  if (in_force != in_replay) change(replayed.emplace(sketch), in_replay);
  if (!change(sketch, in_force) && found) return false;
  call.db.store_string(call.key(), sketch, "pfadd", Db::kKeepDeadline);
  if (replayed && *replayed != sketch) call.log_as({"SET", call.key(), sketch, "KEEPTTL"});
  return true;
}

Status pfadd(Call& call) {
  const std::optional<std::string_view> found = TRY(find_sketch(call, call.key()));
  bool changed = false;
  if (found && hll::is_dense(*found)) {
    const std::span<char> sketch = TRY(call.db.edit_string(call.key(), 0, "pfadd"));
    for (const std::string_view element : call.args.rest())
      changed |= hll::add_to_dense(sketch, hll::observe(element));
    if (!changed) call.db.unchanged();
  } else {
    changed = change_sketch(call, found, [&](std::string& sketch, size_t max_sparse_size) {
      bool rose = false;
      for (const std::string_view element : call.args.rest())
        rose |= hll::add(sketch, hll::observe(element), max_sparse_size);
      return rose;
    });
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
  const std::optional<std::string_view> found = TRY(call.db.find_string(call.key()));
  change_sketch(call, found, [&](std::string& sketch, size_t max_sparse_size) {
    sketch = all.to_sketch(sketch, max_sparse_size);
    return true;
  });
  return call.reply.ok();
}

constexpr Command kCommands[] = {
    {.name = "pfadd",
     .arity = -2,
     .flags = kWrite | kGrows | kFast,
     .keys = kFirstKey,
     .use = {kInsert},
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
     .flags = kWrite | kGrows,
     .keys = kAllKeys,
     .use = {kAccess | kInsert, kAccess},
     .run = pfmerge,
     .syntax = "destination [source ...]",
     .summary = "Adds sketches to another."},
};

}  // namespace

Family hyperloglog_commands() { return {"hyperloglog", kCommands}; }

}  // namespace roarkv
