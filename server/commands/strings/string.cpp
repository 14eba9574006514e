// The commands that read strings, or write parts of them.
#include <ranges>

#include "core/types/common_subsequence.h"
#include "server/commands/strings/inflation.h"

namespace roarkv {
namespace {

constexpr Error kTooLong{"string exceeds maximum allowed size (proto-max-bulk-len)"};

Status get(Call& call) { return reply_value(call).status(); }

Status mget(Call& call) {
  std::vector<std::optional<StringRef>> values;
  values.reserve(call.args.left());
  size_t total = 0;
  for (const std::string_view key : call.args.rest()) {
    const Entry* entry = call.db.find(key);
    const bool is_string = entry != nullptr && entry->type() == Type::kString;
    total += values.emplace_back(is_string ? std::optional(entry->string()) : std::nullopt)
                 .value_or(StringRef())
                 .size();
  }
  TRY(call.check_reply_size(total));
  TRY(offload_if_long(call, 1, total));
  call.reply.array(values.size());
  for (const auto& value : values)
    value ? reply_bytes(call.reply, *value, {0, value->size()}) : call.reply.null();
  return {};
}

// --- Parts of a string.

// A missing key reads as empty.
Result<StringRef> find_text(Call& call, std::string_view key) {
  return TRY(call.db.find_string(key)).value_or(StringRef());
}

Status length(Call& call) { return call.reply.integer(TRY(find_text(call, call.key())).size()); }

Status getrange(Call& call) {
  const int64_t start = TRY(call.args.next_integer());
  const int64_t end = TRY(call.args.next_integer());
  const StringRef text = TRY(find_text(call, call.key()));
  const IndexRange bytes = resolve_string_range(start, end, text.size());
  TRY(prepare_to_read(call, text, bytes.size()));
  return reply_bytes(call.reply, text, bytes);
}

Status write_at(Call& call, size_t offset, std::string_view bytes, std::string_view event) {
  const size_t end = offset + bytes.size();
  if (end > call.max_string_size()) return kTooLong;
  const OpenString text = TRY(call.db.edit_string(call.key(), end, event, bytes.size()));
  text.write(offset, bytes);
  return call.reply.integer(text.view().size());
}

Status setrange(Call& call) {
  const int64_t offset = TRY(call.args.next_integer());
  if (offset < 0) return Error{"offset is out of range"};
  const std::string_view bytes = call.args.take();
  const size_t size = TRY(find_text(call, call.key())).size();
  if (bytes.empty()) return call.reply.integer(size);
  return write_at(call, offset, bytes, "setrange");
}

Status append(Call& call) {
  const std::string_view bytes = call.args.take();
  if (const auto text = TRY(call.db.find_string(call.key()))) {
    return write_at(call, text->size(), bytes, "append");
  }
  call.db.store_string(call.key(), bytes, "append");
  return call.reply.integer(bytes.size());
}

// --- LCS.

struct LcsOptions {
  bool length_only = false;
  bool positions = false;
  bool with_sizes = false;
  int64_t min_size = 0;
};

Result<LcsOptions> parse_lcs_options(Args& args) {
  LcsOptions options;
  while (!args.done()) {
    if (args.accept("len")) {
      options.length_only = true;
    } else if (args.accept("idx")) {
      options.positions = true;
    } else if (args.accept("withmatchlen")) {
      options.with_sizes = true;
    } else if (args.accept("minmatchlen")) {
      options.min_size = TRY(args.next_integer());
    } else {
      return kSyntaxError;
    }
  }
  if (options.length_only && options.positions) {
    return Error{"If you want both the length and indexes, please just use IDX."};
  }
  return options;
}

void reply_runs(Reply& reply, std::vector<CommonRun> runs, const LcsOptions& options) {
  std::erase_if(runs,
                [&](const CommonRun& run) { return std::cmp_less(run.size, options.min_size); });
  reply.array(runs.size());
  for (const CommonRun& run : runs) {
    reply.array(options.with_sizes ? 3 : 2);
    for (const size_t start : {run.in_first, run.in_second}) {
      reply.array(2);
      reply.integer(start);
      reply.integer(start + run.size - 1);
    }
    if (options.with_sizes) reply.integer(run.size);
  }
}

Status lcs(Call& call) {
  const auto first = find_text(call, call.args.take());
  const auto second = find_text(call, call.args.take());
  if (!first.ok() || !second.ok()) return Error{"The specified keys must contain string values"};
  const LcsOptions options = TRY(parse_lcs_options(call.args));
  // Redis's limit, which is on a table of four bytes a cell.
  if (first->size() + 1 > call.max_string_size() / 4 / (second->size() + 1)) {
    return Error{"Insufficient memory, transient memory for LCS exceeds proto-max-bulk-len"};
  }
  const size_t table_bytes = first->size() * second->size() / 8;
  const size_t copied = first->size() + second->size();
  if (!first->is_flat() || !second->is_flat()) TRY(call.check_memory(table_bytes + copied));
  TRY(offload_if_long(call, table_bytes / 64, table_bytes + copied));

  const std::string first_bytes = first->to_string();
  std::vector<CommonRun> runs = longest_common_subsequence(first_bytes, second->to_string());
  std::string common;
  for (const CommonRun& run : std::views::reverse(runs))
    common += std::string_view(first_bytes).substr(run.in_first, run.size);
  if (options.length_only) return call.reply.integer(common.size());
  if (!options.positions) return call.reply.bulk(common);
  call.reply.map(2);
  call.reply.bulk("matches");
  reply_runs(call.reply, std::move(runs), options);
  call.reply.bulk("len");
  return call.reply.integer(common.size());
}

constexpr Command kCommands[] = {
    {.name = "get",
     .arity = 2,
     .flags = kRead | kFast,
     .keys = kFirstKey,
     .run = get,
     .syntax = "key",
     .summary = "Returns a string."},
    {.name = "mget",
     .arity = -2,
     .flags = kRead | kFast,
     .keys = kAllKeys,
     .run = mget,
     .syntax = "key [key ...]",
     .summary = "Returns several strings, with null for a key that holds none."},
    {.name = "strlen",
     .arity = 2,
     .flags = kRead | kFast,
     .keys = kFirstKey,
     .use = {kInspect},
     .run = length,
     .syntax = "key",
     .summary = "Returns the length of a string in bytes."},
    {.name = "getrange",
     .arity = 4,
     .flags = kRead,
     .keys = kFirstKey,
     .run = getrange,
     .syntax = "key start end",
     .summary = "Returns the bytes of a string between two inclusive offsets."},
    {.name = "substr",
     .arity = 4,
     .flags = kRead,
     .keys = kFirstKey,
     .run = getrange,
     .syntax = "key start end",
     .summary = "An older name for GETRANGE."},
    {.name = "setrange",
     .arity = 4,
     .flags = kWrite | kGrows,
     .keys = kFirstKey,
     .use = {kUpdate},
     .run = setrange,
     .syntax = "key offset value",
     .summary = "Overwrites part of a string, padding it with zeros if need be."},
    {.name = "append",
     .arity = 3,
     .flags = kWrite | kGrows | kFast,
     .keys = kFirstKey,
     .use = {kInsert},
     .run = append,
     .syntax = "key value",
     .summary = "Adds bytes to the end of a string."},
    {.name = "lcs",
     .arity = -3,
     .flags = kRead,
     .keys = kTwoKeys,
     .run = lcs,
     .syntax = "key1 key2 [LEN] [IDX] [MINMATCHLEN min-match-len] [WITHMATCHLEN]",
     .summary = "Finds the longest common subsequence of two strings."},
};

}  // namespace

Family string_commands() { return {"string", kCommands}; }

}  // namespace roarkv
