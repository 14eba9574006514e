// Strings as bitmaps.
#include "core/base/worker_pool.h"
#include "core/roaring/bit_string.h"
#include "server/command/call.h"

namespace roarkv {
namespace {

constexpr Error kBadOffset{"bit offset is not an integer or out of range"};
constexpr size_t kManyBits = 16 * kManyBytes;  // Higher, since reading is cheaper than copying.

// An offset of "#n" means n fields of this width.
Result<uint64_t> next_offset(Call& call, int field_width = 0) {
  std::string_view text = TRY(call.args.next());
  const bool in_fields = field_width != 0 && text.starts_with('#');
  const __int128_t offset = __int128_t{TRY(to_integer(text.substr(in_fields), kBadOffset))} *
                            (in_fields ? field_width : 1);
  if (offset < 0 || offset / 8 >= call.max_string_size()) return kBadOffset;
  return static_cast<uint64_t>(offset);
}

Status setbit(Call& call) {
  const uint64_t offset = TRY(next_offset(call));
  const bool value =
      TRY(call.args.next_integer(0, 1, {"bit is not an integer or out of range"})) != 0;
  const Db::OpenString string = TRY(call.db.edit_string(call.key(), offset / 8 + 1, "setbit"));
  const bool old = set_bit(string, offset, value);
  if (old == value && !string.grew) call.db.unchanged();
  return call.reply.integer(old);
}

Status getbit(Call& call) {
  const uint64_t offset = TRY(next_offset(call));
  return call.reply.integer(get_bit(TRY(call.db.find_string(call.key())).value_or(""), offset));
}

// Reads the rest of the arguments, and returns the bits that each index counts.
Result<size_t> parse_unit(Args& args) {
  const bool in_bits = args.accept("BIT");
  if (!in_bits) args.accept("BYTE");
  TRY(args.expect_done());
  return in_bits ? 1 : 8;
}

IndexRange scale(IndexRange range, size_t unit) { return {range.begin * unit, range.end * unit}; }

Status bitcount(Call& call) {
  if (call.args.left() == 1 || call.args.left() > 3) return kSyntaxError;
  const bool whole = call.args.done();
  const int64_t start = whole ? 0 : TRY(call.args.next_integer());
  const int64_t stop = whole ? -1 : TRY(call.args.next_integer());
  const size_t unit = TRY(parse_unit(call.args));
  const std::string_view bytes = TRY(call.db.find_string(call.key())).value_or("");
  const IndexRange bits = scale(resolve_string_range(start, stop, 8 * bytes.size() / unit), unit);
  if (bits.size() >= kManyBits) TRY(call.offload(0));
  return call.reply.integer(count_bits(bytes, bits));
}

Status bitpos(Call& call) {
  const int64_t value = TRY(call.args.next_integer());
  if (value != 0 && value != 1) return Error{"The bit argument must be 1 or 0."};
  if (call.args.left() > 3) return kSyntaxError;
  const int64_t start = call.args.done() ? 0 : TRY(call.args.next_integer());
  const bool bounded = !call.args.done();
  const std::string_view stop_text = bounded ? call.args.take() : "-1";
  const size_t unit = TRY(parse_unit(call.args));
  const int64_t stop = TRY(to_integer(stop_text));

  const std::optional<std::string_view> bytes = TRY(call.db.find_string(call.key()));
  if (!bytes) return call.reply.integer(-value);
  const IndexRange bits = scale(resolve_clamped_range(start, stop, 8 * bytes->size() / unit), unit);
  const size_t near_end = bits.begin + std::min(bits.size(), kManyBits);
  std::optional<uint64_t> found = find_bit(*bytes, {bits.begin, near_end}, value != 0);
  if (!found && near_end < bits.end) {
    TRY(call.offload(0));
    found = find_bit(*bytes, {near_end, bits.end}, value != 0);
  }
  if (found) return call.reply.integer(*found);
  // With no end given, the string counts as padded with zero bits.
  return call.reply.integer(value == 0 && !bounded && !bits.empty() ? bits.end : -1);
}

void combine_in_slices(BitOp op, std::span<const std::string_view> sources, std::span<char> result,
                       WorkerPool& helpers) {
  constexpr size_t kSlice = 1 << 20;
  helpers.for_each((result.size() + kSlice - 1) / kSlice, [&](size_t index) {
    const size_t begin = index * kSlice;
    std::vector<std::string_view> slices;
    slices.reserve(sources.size());
    for (const std::string_view source : sources)
      slices.push_back(source.substr(std::min(begin, source.size()), kSlice));
    combine_bits(op, slices, result.subspan(begin, std::min(kSlice, result.size() - begin)));
  });
}

Status bitop(Call& call) {
  const std::optional<BitOp> op = parse_bit_op(call.args.take());
  if (!op) return kSyntaxError;
  const std::string_view destination = call.args.take();
  if (op == BitOp::kNot && call.args.left() != 1)
    return Error{"BITOP NOT must be called with a single source key."};
  if ((op == BitOp::kDiff || op == BitOp::kDiff1 || op == BitOp::kAndOr) && call.args.left() < 2) {
    return fail("BITOP {} must be called with at least two source keys.", to_upper(call.args[1]));
  }
  std::vector<std::string_view> sources;
  for (const std::string_view key : call.args.rest())
    sources.push_back(TRY(call.db.find_string(key)).value_or(""));
  const size_t size = std::ranges::max(sources, {}, &std::string_view::size).size();
  if (size == 0) {
    call.db.erase(destination);
  } else {
    if (size * sources.size() >= kManyBytes) TRY(call.offload(size));
    LargeString result = LargeString::uninitialized(size);
    call.helpers() != nullptr ? combine_in_slices(*op, sources, result.edit(), *call.helpers())
                              : combine_bits(*op, sources, result.edit());
    call.db.store(destination, std::move(result), "set");
  }
  return call.reply.integer(size);
}

struct FieldStep {
  enum Kind : uint8_t { kGet, kSet, kIncrement };

  Kind kind;
  BitField field;
  BitField::Overflow overflow;
  int64_t operand;
};

Result<BitField> next_field(Call& call) {
  const std::string_view type = call.args.take();
  const bool is_signed = type.starts_with('i');
  const int64_t width =
      is_signed || type.starts_with('u') ? parse_integer(type.substr(1)).value_or(0) : 0;
  if (width < 1 || width > (is_signed ? 64 : 63)) {
    return Error{
        "Invalid bitfield type. Use something like i16 u8. Note that u64 is not supported but i64 "
        "is."};
  }
  return BitField{is_signed, static_cast<int>(width),
                  TRY(next_offset(call, static_cast<int>(width)))};
}

Result<BitField::Overflow> next_overflow(Args& args) {
  if (args.accept("WRAP")) return BitField::Overflow::kWrap;
  if (args.accept("SAT")) return BitField::Overflow::kSaturate;
  if (args.accept("FAIL")) return BitField::Overflow::kFail;
  return Error{"Invalid OVERFLOW type specified"};
}

Result<std::vector<FieldStep>> parse_steps(Call& call) {
  Args& args = call.args;
  std::vector<FieldStep> steps;
  BitField::Overflow overflow = BitField::Overflow::kWrap;
  while (!args.done()) {
    FieldStep::Kind kind = FieldStep::kGet;
    if (args.left() > 1 && args.accept("OVERFLOW")) {
      overflow = TRY(next_overflow(args));
      continue;
    }
    if (args.left() > 3 && args.accept("SET")) {
      kind = FieldStep::kSet;
    } else if (args.left() > 3 && args.accept("INCRBY")) {
      kind = FieldStep::kIncrement;
    } else if (args.left() <= 2 || !args.accept("GET")) {
      return kSyntaxError;
    }
    const BitField field = TRY(next_field(call));
    steps.push_back(
        {kind, field, overflow, kind == FieldStep::kGet ? 0 : TRY(args.next_integer())});
  }
  return steps;
}

// Returns whether the string changed.
bool apply_step(const FieldStep& step, std::span<char> bytes, Reply& reply) {
  const int64_t old = step.field.get({bytes.data(), bytes.size()});
  __int128_t wanted = __int128_t{old} + step.operand;
  if (step.kind == FieldStep::kSet)
    wanted = step.field.is_signed ? __int128_t{step.operand} : static_cast<uint64_t>(step.operand);
  const std::optional<int64_t> value = step.field.fit(wanted, step.overflow);
  value ? reply.integer(step.kind == FieldStep::kSet ? old : *value) : reply.null();
  if (value.value_or(old) == old) return false;
  step.field.set(bytes, *value);
  return true;
}

Status bitfield(Call& call) {
  const std::vector<FieldStep> steps = TRY(parse_steps(call));
  size_t written_size = 0;
  for (const FieldStep& step : steps) {
    if (step.kind != FieldStep::kGet) written_size = std::max(written_size, step.field.end_byte());
  }
  call.reply.array(steps.size());
  if (written_size == 0) {
    const std::string_view bytes = TRY(call.db.find_string(call.key())).value_or("");
    for (const FieldStep& step : steps) call.reply.integer(step.field.get(bytes));
    return {};
  }
  if (!call.command.is(kWrite)) return Error{"BITFIELD_RO only supports the GET subcommand"};
  const Db::OpenString string = TRY(call.db.edit_string(call.key(), written_size, "setbit"));
  bool changed = string.grew;
  for (const FieldStep& step : steps) changed |= apply_step(step, string, call.reply);
  if (!changed) call.db.unchanged();
  return {};
}

uint8_t use_of_bitfield(Argv argv) {
  const Argv steps = argv.subspan(2);
  return has_word(steps, "SET") || has_word(steps, "INCRBY") ? kAccess | kUpdate : kAccess;
}

constexpr Command kCommands[] = {
    {.name = "setbit",
     .arity = 4,
     .flags = kWrite | kGrows,
     .keys = kFirstKey,
     .run = setbit,
     .syntax = "key offset value",
     .summary = "Sets or clears one bit of a string, and returns what it was."},
    {.name = "getbit",
     .arity = 3,
     .flags = kRead | kFast,
     .keys = kFirstKey,
     .run = getbit,
     .syntax = "key offset",
     .summary = "Returns one bit of a string."},
    {.name = "bitcount",
     .arity = -2,
     .flags = kRead,
     .keys = kFirstKey,
     .run = bitcount,
     .syntax = "key [start end [BYTE | BIT]]",
     .summary = "Counts the set bits of a string."},
    {.name = "bitpos",
     .arity = -3,
     .flags = kRead,
     .keys = kFirstKey,
     .run = bitpos,
     .syntax = "key bit [start [end [BYTE | BIT]]]",
     .summary = "Finds the first set or clear bit of a string."},
    {.name = "bitop",
     .arity = -4,
     .flags = kWrite | kGrows,
     .keys = {.first = 2, .last = -1},
     .use = {kOverwrite, kAccess},
     .run = bitop,
     .syntax = "<AND | OR | XOR | NOT | DIFF | DIFF1 | ANDOR | ONE> destination key [key ...]",
     .summary = "Combines strings bit by bit, and stores the result."},
    {.name = "bitfield",
     .arity = -2,
     .flags = kWrite | kGrows,
     .keys = kFirstKey,
     .use = {.first = kAccess | kUpdate, .of_request = use_of_bitfield},
     .run = bitfield,
     .syntax = "key [<GET type offset | SET type offset value | INCRBY type offset increment | "
               "OVERFLOW <WRAP | SAT | FAIL>> ...]",
     .summary = "Reads and changes integers at any bits of a string."},
    {.name = "bitfield_ro",
     .arity = -2,
     .flags = kRead | kFast,
     .keys = kFirstKey,
     .run = bitfield,
     .syntax = "key [GET type offset ...]",
     .summary = "Reads integers at any bits of a string."},
};

}  // namespace

Family bitmap_commands() { return {"bitmap", kCommands}; }

}  // namespace roarkv
