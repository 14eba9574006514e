// The commands that read or change some ids of one roaring bitmap.
#include "server/commands/shared/roaring.h"

#include "server/query/query_plan.h"

namespace roarkv {
namespace {

// Garnet's four commands have their own words for a bad argument.
template <typename Id>
Result<Id> next_offset(Args& args, std::string_view what) {
  if (const std::optional<Id> id = parse_decimal<Id>(args.take())) return *id;
  return fail("{} offset is not an unsigned {}-bit integer", what, kBitsOf<Id>);
}

Result<bool> next_bit(Args& args, const Error& error) {
  const std::string_view text = args.take();
  if (text != "0" && text != "1") return error;
  return text == "1";
}

// Each returns how the cardinality of the key's bitmap changed, which is made if need be.
template <typename Id>
Result<int64_t> edit(Call& call, const auto& add_extents, const auto& change,
                     bool may_keep_cardinality = false) {
  Bitmap* bitmap = TRY(call.db.edit_or_create<BitmapOf<Id>>(call.key(), call.command.name));
  Extents extents;
  add_extents(*bitmap, extents);
  TRY(call.prepare_to_unseal(std::move(extents)));
  const uint64_t before = bitmap->cardinality();
  change(*bitmap);
  if (bitmap->cardinality() == before && !may_keep_cardinality) call.db.unchanged();
  return static_cast<int64_t>(bitmap->cardinality() - before);
}

template <typename Id>
Result<int64_t> apply(Call& call, Op op, const Bitmap& ids) {
  return edit<Id>(
      call, [&](const Bitmap& bitmap, Extents& extents) { bitmap.add_extents(ids, extents); },
      [&](Bitmap& bitmap) { bitmap.apply(op, ids); });
}

template <typename Id>
Status setbit(Call& call) {
  const Id id = TRY(next_offset<Id>(call.args, "bit"));
  const bool bit = TRY(next_bit(call.args, {"bit value must be 0 or 1"}));
  return call.reply.integer(
      TRY(call.db.assign_id(call.key(), BitmapOf<Id>::kType, id, bit, call.command.name)));
}

// Answers a question that a ShortBitmap can, without making a Bitmap of one.
template <typename Id>
Status reply_about(Call& call, const auto& ask) {
  const Entry* entry = TRY(call.db.find(call.key(), BitmapOf<Id>::kType));
  return call.reply.integer(entry != nullptr && entry->is_short() ? ask(entry->short_bitmap())
                                                                  : ask(*BitmapRef(entry)));
}

template <typename Id>
Status getbit(Call& call) {
  const Id id = TRY(next_offset<Id>(call.args, "bit"));
  return reply_about<Id>(call, [id](const auto& ids) { return ids.contains(id); });
}

template <typename Id>
Status bitcount(Call& call) {
  if (call.args.done())
    return reply_about<Id>(call, [](const auto& ids) { return ids.cardinality(); });
  if (call.args.left() != 2) return wrong_arity(call.command.name);
  const Id start = TRY(to_id<Id>(call.args.take(), "start"));
  const Id end = TRY(to_id<Id>(call.args.take(), "end"));
  const BitmapRef bitmap = TRY(find_bitmap<Id>(call, call.key()));
  return call.reply.integer(
      start > end ? 0 : bitmap->rank(end) - (start == 0 ? 0 : bitmap->rank(start - 1)));
}

template <typename Id>
Status bitpos(Call& call) {
  if (call.args.left() > 2) return wrong_arity(call.command.name);
  const bool bit = TRY(next_bit(call.args, {"bit must be 0 or 1"}));
  const Id from = call.args.done() ? 0 : TRY(next_offset<Id>(call.args, "from"));
  const std::optional<uint64_t> id = TRY(find_bitmap<Id>(call, call.key()))->find(bit, from);
  return id && std::in_range<Id>(*id) ? reply_id(call.reply, *id) : call.reply.integer(-1);
}

template <typename Id>
Status rank(Call& call) {
  const Id id = TRY(to_id<Id>(call.args.take(), "value"));
  return call.reply.integer(TRY(find_bitmap<Id>(call, call.key()))->rank(id));
}

template <typename Id, uint64_t (Bitmap::*kExtreme)() const>
Status extreme(Call& call) {
  const BitmapRef bitmap = TRY(find_bitmap<Id>(call, call.key()));
  return bitmap->empty() ? call.reply.integer(-1) : reply_id(call.reply, (*bitmap.*kExtreme)());
}

template <typename Id>
Status getbits(Call& call) {
  const std::vector<uint64_t> ids = TRY(to_ids<Id>(call.args.rest(), "offset"));
  const BitmapRef bitmap = TRY(find_bitmap<Id>(call, call.key()));
  if (bitmap->empty()) return call.reply.array(0);
  call.reply.array(ids.size());
  for (const uint64_t id : ids) call.reply.integer(bitmap->contains(id));
  return {};
}

template <typename Id>
Status clearbits(Call& call) {
  const bool counted =
      call.args.left() > 1 && equals_ignoring_case(call.args.all().back(), "COUNT");
  const Bitmap ids =
      Bitmap::of(TRY(to_ids<Id>(call.args.take(call.args.left() - counted), "offset")));
  if (TRY(find_bitmap<Id>(call, call.key()))->empty()) return call.reply.null();
  const int64_t gained = TRY(apply<Id>(call, Op::kAndNot, ids));
  return counted ? call.reply.integer(-gained) : call.reply.ok();
}

template <typename Id, Op kOp>
Status change_ids(Call& call) {
  const Bitmap ids = Bitmap::of(TRY(to_ids<Id>(call.args.rest(), "value")));
  TRY(apply<Id>(call, kOp, ids));
  return call.reply.ok();
}

// An end is excluded, so it may be one more than the largest id.
template <typename Id>
Result<__uint128_t> to_end(std::string_view text) {
  const std::string_view digits = text.substr(std::min(text.find_first_not_of('0'), text.size()));
  if (digits == (kBitsOf<Id> == 32 ? "4294967296" : "18446744073709551616"))
    return __uint128_t{1} << kBitsOf<Id>;
  return TRY(to_id<Id>(text, "end"));
}

template <typename Id, Op kOp>
Status change_range(Call& call) {
  const Id start = TRY(to_id<Id>(call.args.take(), "start"));
  const __uint128_t end = TRY(to_end<Id>(call.args.take()));
  if (end < start) return Error{"invalid end: must be >= start"};
  const bool empty = end == start;
  if (!empty && kOp != Op::kAndNot)
    TRY(check_new_chunks(call, key_of(end - 1) - key_of(start) + 1));
  const auto change = [&](Bitmap& bitmap) {
    if (!empty) bitmap.apply_range(kOp, start, end - 1);
  };
  const auto add_extents = [&](const Bitmap& bitmap, Extents& extents) {
    if (empty) return;
    if (kOp == Op::kXor) return bitmap.add_extents(start, end - 1, extents);
    for (const uint64_t id : {uint64_t{start}, static_cast<uint64_t>(end - 1)})
      bitmap.add_extents(id, id, extents);
  };
  TRY(edit<Id>(call, add_extents, change, kOp == Op::kXor && !empty));
  return call.reply.ok();
}

template <typename Id>
Status reply_window(Call& call, Window window) {
  const BitmapRef bitmap = TRY(find_bitmap<Id>(call, call.key()));
  TRY(begin_id_array(call, *bitmap, window));
  window.visit(*bitmap, [&](uint64_t id) { reply_id(call.reply, id); });
  return {};
}

template <typename Id>
Status getintarray(Call& call) {
  return reply_window<Id>(call, {});
}

template <typename Id>
Status rangeintarray(Call& call) {
  const uint64_t start = TRY(to_id<Id>(call.args.take(), "start"));
  const uint64_t end = TRY(to_id<Id>(call.args.take(), "end"));
  return reply_window<Id>(call,
                          {start, start > end ? 0 : std::min(end - start, UINT64_MAX - 1) + 1});
}

template <typename Id>
constexpr auto kRows = std::to_array<Command>({
    {.name = kNameFor<Id, "setbit">,
     .arity = 4,
     .flags = kWrite | kGrows | kFast,
     .keys = kFirstKey,
     .run = setbit<Id>,
     .syntax = "key offset value",
     .summary = "Adds an id (1) or removes it (0), and returns the old bit."},
    {.name = kNameFor<Id, "getbit">,
     .arity = 3,
     .flags = kRead | kFast,
     .keys = kFirstKey,
     .run = getbit<Id>,
     .syntax = "key offset",
     .summary = "Returns 1 if an id is a member, or 0."},
    {.name = kNameFor<Id, "bitcount">,
     .arity = -2,
     .flags = kRead | kFast,
     .keys = kFirstKey,
     .run = bitcount<Id>,
     .syntax = "key [start end]",
     .summary = "Counts the members, or those from start to end, both included."},
    {.name = kNameFor<Id, "bitpos">,
     .arity = -3,
     .flags = kRead,
     .keys = kFirstKey,
     .run = bitpos<Id>,
     .syntax = "key bit [from]",
     .summary = "Finds the first member (1) or non-member (0), or returns -1."},
    {.name = kNameFor<Id, "rank">,
     .arity = 3,
     .flags = kRead | kFast,
     .keys = kFirstKey,
     .run = rank<Id>,
     .syntax = "key id",
     .summary = "Counts the members that are not greater than an id."},
    {.name = kNameFor<Id, "min">,
     .arity = 2,
     .flags = kRead | kFast,
     .keys = kFirstKey,
     .run = extreme<Id, &Bitmap::min>,
     .syntax = "key",
     .summary = "Returns the smallest member, or -1."},
    {.name = kNameFor<Id, "max">,
     .arity = 2,
     .flags = kRead | kFast,
     .keys = kFirstKey,
     .run = extreme<Id, &Bitmap::max>,
     .syntax = "key",
     .summary = "Returns the largest member, or -1."},
    {.name = kNameFor<Id, "getbits">,
     .arity = -3,
     .flags = kRead,
     .keys = kFirstKey,
     .run = getbits<Id>,
     .syntax = "key offset [offset ...]",
     .summary = "Returns 1 or 0 for each id; for a missing key, an empty array."},
    {.name = kNameFor<Id, "clearbits">,
     .arity = -3,
     .flags = kWrite,
     .keys = kFirstKey,
     .run = clearbits<Id>,
     .syntax = "key offset [offset ...] [COUNT]",
     .summary = "Removes ids, and with COUNT says how many; for a missing key, nil."},
    {.name = kNameFor<Id, "appendintarray">,
     .arity = -3,
     .flags = kWrite | kGrows,
     .keys = kFirstKey,
     .use = {kInsert},
     .run = change_ids<Id, Op::kOr>,
     .syntax = "key id [id ...]",
     .summary = "Adds ids."},
    {.name = kNameFor<Id, "deleteintarray">,
     .arity = -3,
     .flags = kWrite,
     .keys = kFirstKey,
     .use = {kDelete},
     .run = change_ids<Id, Op::kAndNot>,
     .syntax = "key id [id ...]",
     .summary = "Removes ids."},
    {.name = kNameFor<Id, "setrange">,
     .arity = 4,
     .flags = kWrite | kGrows,
     .keys = kFirstKey,
     .use = {kUpdate},
     .run = change_range<Id, Op::kOr>,
     .syntax = "key start end",
     .summary = "Adds the ids from start up to, but not including, end."},
    {.name = kNameFor<Id, "clearrange">,
     .arity = 4,
     .flags = kWrite,
     .keys = kFirstKey,
     .use = {kDelete},
     .run = change_range<Id, Op::kAndNot>,
     .syntax = "key start end",
     .summary = "Removes the ids from start up to, but not including, end."},
    {.name = kNameFor<Id, "fliprange">,
     .arity = 4,
     .flags = kWrite | kGrows,
     .keys = kFirstKey,
     .use = {kUpdate},
     .run = change_range<Id, Op::kXor>,
     .syntax = "key start end",
     .summary = "Flips the ids from start up to, but not including, end."},
    {.name = kNameFor<Id, "getintarray">,
     .arity = 2,
     .flags = kRead,
     .keys = kFirstKey,
     .run = getintarray<Id>,
     .syntax = "key",
     .summary = "Returns every member, in ascending order."},
    {.name = kNameFor<Id, "rangeintarray">,
     .arity = 4,
     .flags = kRead,
     .keys = kFirstKey,
     .run = rangeintarray<Id>,
     .syntax = "key start end",
     .summary = "Returns the members whose ranks, counted from 0, are start to end."},
});

constexpr auto kCommands = both_widths(kRows<uint32_t>, kRows<uint64_t>);

}  // namespace

Family roaring_commands() { return {"roaring", kCommands}; }

}  // namespace roarkv
