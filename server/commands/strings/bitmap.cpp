// Strings as bitmaps.
#include "core/roaring/bitmap.h"

#include "core/roaring/string_combination.h"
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

// A missing key reads as empty.
Result<StringRef> find_bits(Call& call, std::string_view key) {
  return TRY(call.db.find_string(key)).value_or(StringRef());
}

// Offloads a command that goes through these bits, if many of them are plain bytes.
Status offload_if_scan_is_long(Call& call, const StringRef& string, IndexRange bits) {
  return std::min(bits.end, 8 * string.base().size()) >= bits.begin + kManyBits ? call.offload(0)
                                                                                : Status();
}

Status setbit(Call& call) {
  const uint64_t offset = TRY(next_offset(call));
  const bool value =
      TRY(call.args.next_integer(0, 1, {"bit is not an integer or out of range"})) != 0;
  return call.reply.integer(TRY(call.db.assign_bit(call.key(), offset, value, "setbit")));
}

Status getbit(Call& call) {
  const uint64_t offset = TRY(next_offset(call));
  return call.reply.integer(TRY(find_bits(call, call.key())).bit(offset));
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
  const StringRef string = TRY(find_bits(call, call.key()));
  const IndexRange bits = scale(resolve_string_range(start, stop, 8 * string.size() / unit), unit);
  TRY(offload_if_scan_is_long(call, string, bits));
  return call.reply.integer(string.count(bits));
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

  const std::optional<StringRef> string = TRY(call.db.find_string(call.key()));
  if (!string) return call.reply.integer(-value);
  const IndexRange bits =
      scale(resolve_clamped_range(start, stop, 8 * string->size() / unit), unit);
  const size_t near_end = bits.begin + std::min(bits.size(), kManyBits);
  std::optional<uint64_t> found = string->find({bits.begin, near_end}, value != 0);
  if (!found && near_end < bits.end) {
    TRY(offload_if_scan_is_long(call, *string, bits));
    found = string->find({near_end, bits.end}, value != 0);
  }
  if (found) return call.reply.integer(*found);
  // With no end given, the string counts as padded with zero bits.
  return call.reply.integer(value == 0 && !bounded && !bits.empty() ? bits.end : -1);
}

struct ListingOptions {
  size_t unit = 8;
  uint64_t limit = UINT64_MAX;
  bool value = true;
};

Result<ListingOptions> parse_listing_options(Args& args) {
  ListingOptions options;
  while (!args.done()) {
    if (args.accept("BIT")) {
      options.unit = 1;
    } else if (args.accept("BYTE")) {
      options.unit = 8;
    } else if (args.accept("ZEROS")) {
      options.value = false;
    } else if (args.accept("LIMIT")) {
      const int64_t limit = TRY(args.next_integer());
      if (limit < 0) return kNotPositive;
      options.limit = limit;
    } else {
      return kSyntaxError;
    }
  }
  return options;
}

Status bitrangeintarray(Call& call) {
  const int64_t start = TRY(call.args.next_integer());
  const int64_t stop = TRY(call.args.next_integer());
  const ListingOptions options = TRY(parse_listing_options(call.args));
  const size_t unit = options.unit;
  const StringRef string = TRY(find_bits(call, call.key()));
  IndexRange bits = scale(resolve_string_range(start, stop, 8 * string.size() / unit), unit);
  if (options.limit == 0) return call.reply.array(0);
  TRY(offload_if_scan_is_long(call, string, bits));
  if (options.limit >= kManyElements) {
    const uint64_t ones = string.count(bits);
    const uint64_t count = std::min(options.value ? ones : bits.size() - ones, options.limit);
    const uint64_t bytes = count * (IntegerText(bits.end).view().size() + 3);
    TRY(call.check_reply_size(bytes, "page through the offsets with LIMIT"));
    TRY(offload_if_long(call, count, bytes));
    call.reply.reserve(bytes);
  }
  const size_t position = call.reply.position();
  size_t count = 0;
  string.for_each_bit(bits, options.value, [&](uint64_t offset) {
    if (offset >= bits.end) return false;
    call.reply.integer(offset);
    // A page ends with a whole unit, so that the next can start at the unit after it.
    if (++count == options.limit) bits.end = (offset / unit + 1) * unit;
    return offset + 1 < bits.end;
  });
  return call.reply.insert(position, &Reply::array, count);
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
  std::vector<StringRef> sources;
  for (const std::string_view key : call.args.rest()) sources.push_back(TRY(find_bits(call, key)));
  const StringCombination combination(*op, sources);
  if (combination.size() == 0) {
    call.db.erase(destination);
  } else {
    if (combination.cost() >= kManyBytes) TRY(call.offload(combination.memory_needed()));
    call.db.store(destination, TRY(combination.compute(call.helpers())), "set");
  }
  return call.reply.integer(combination.size());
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

// A copy of the bytes that a field lies in.
struct FieldBytes {
  FieldBytes(const StringRef& string, const BitField& in_string)
      : first(in_string.offset / 8),
        field{in_string.is_signed, in_string.width, in_string.offset % 8} {
    string.read(first, {bytes, field.end_byte()});
  }

  std::string_view view() const { return {bytes, field.end_byte()}; }
  int64_t get() const { return field.get(view()); }

  size_t first;
  BitField field;  // Within the copy.
  char bytes[9];
};

// Returns whether the string changed.
bool apply_step(const FieldStep& step, const OpenString& string, Reply& reply) {
  FieldBytes copy(string.view(), step.field);
  const int64_t old = copy.get();
  __int128_t wanted = __int128_t{old} + step.operand;
  if (step.kind == FieldStep::kSet)
    wanted = step.field.is_signed ? __int128_t{step.operand} : static_cast<uint64_t>(step.operand);
  const std::optional<int64_t> value = step.field.fit(wanted, step.overflow);
  value ? reply.integer(step.kind == FieldStep::kSet ? old : *value) : reply.null();
  if (value.value_or(old) == old) return false;
  copy.field.set(copy.bytes, *value);
  string.write(copy.first, copy.view());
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
    const StringRef string = TRY(find_bits(call, call.key()));
    for (const FieldStep& step : steps) call.reply.integer(FieldBytes(string, step.field).get());
    return {};
  }
  if (!call.command.is(kWrite)) return Error{"BITFIELD_RO only supports the GET subcommand"};
  if (const Bitmap* bits = TRY(find_bits(call, call.key())).as_bitmap()) {
    Extents extents;
    for (const FieldStep& step : steps)
      bits->add_extents(step.field.offset, 8 * step.field.end_byte() - 1, extents);
    TRY(call.prepare_to_unseal(std::move(extents)));
  }
  const OpenString string = TRY(call.db.edit_string(call.key(), written_size, "setbit"));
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
    {.name = "bitrangeintarray",
     .arity = -4,
     .flags = kRead,
     .keys = kFirstKey,
     .run = bitrangeintarray,
     .syntax = "key start end [BYTE | BIT] [LIMIT count] [ZEROS]",
     .summary = "Returns the offsets of the set bits, or the clear ones, in a range of a string."},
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
