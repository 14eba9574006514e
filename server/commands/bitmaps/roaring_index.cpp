// The commands that keep an integer index.
#include "core/roaring/integer_index.h"
#include "server/commands/shared/roaring.h"

namespace roarkv {
namespace {

// Opens the key's index, which is made if need be, for a change of these ids.
Result<IntegerIndex*> edit(Call& call, const std::vector<uint64_t>& ids) {
  IntegerIndex* index = TRY(call.db.edit_or_create<IntegerIndex>(call.key(), call.command.name));
  if (index->sealed_bytes() == 0) return index;
  Extents extents;
  index->add_extents(Bitmap::of(ids), extents);
  TRY(call.prepare_to_unseal(std::move(extents)));
  return index;
}

Status set(Call& call) {
  if (call.args.left() % 2 != 0) return wrong_arity(call.command.name);
  std::vector<uint64_t> ids;
  std::vector<int64_t> values;
  while (!call.args.done()) {
    ids.push_back(TRY(to_id<uint32_t>(call.args.take(), "id")));
    const std::optional<int64_t> value = parse_decimal<int64_t>(call.args.take());
    if (!value) return kNotAnInteger;
    values.push_back(*value);
  }
  IntegerIndex* index = TRY(edit(call, ids));
  int64_t added = 0;
  for (size_t at = 0; at < ids.size(); ++at) added += index->set(ids[at], values[at]);
  return call.reply.integer(added);
}

Status get(Call& call) {
  const std::vector<uint64_t> ids = TRY(to_ids<uint32_t>(call.args.rest(), "id"));
  const IntegerIndex* index = TRY(call.db.find<IntegerIndex>(call.key()));
  call.reply.array(ids.size());
  for (const uint64_t id : ids) {
    const std::optional<int64_t> value = index != nullptr ? index->get(id) : std::nullopt;
    value ? call.reply.integer(*value) : call.reply.null();
  }
  return {};
}

Status del(Call& call) {
  const std::vector<uint64_t> ids = TRY(to_ids<uint32_t>(call.args.rest(), "id"));
  IntegerIndex* index = TRY(edit(call, ids));
  const auto removed = std::ranges::count_if(ids, [&](uint64_t id) { return index->erase(id); });
  if (removed == 0) call.db.unchanged();
  return call.reply.integer(removed);
}

constexpr Command kCommands[] = {
    {.name = "ri.set",
     .arity = -4,
     .flags = kWrite | kGrows,
     .keys = kFirstKey,
     .run = set,
     .syntax = "key id value [id value ...]",
     .summary = "Gives ids their values, and counts those that had none."},
    {.name = "ri.get",
     .arity = -3,
     .flags = kRead,
     .keys = kFirstKey,
     .run = get,
     .syntax = "key id [id ...]",
     .summary = "Returns each id's value, or nil."},
    {.name = "ri.del",
     .arity = -3,
     .flags = kWrite,
     .keys = kFirstKey,
     .run = del,
     .syntax = "key id [id ...]",
     .summary = "Removes ids, and counts those that had a value."},
};

}  // namespace

Family roaring_index_commands() { return {"roaring", kCommands}; }

}  // namespace roarkv
