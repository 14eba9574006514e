// The commands that replace, export or describe a roaring bitmap as a whole.
#include "core/roaring/formats.h"
#include "core/roaring/query.h"
#include "core/roaring/text_format.h"
#include "server/commands/shared/roaring.h"

namespace roarkv {
namespace {

template <typename Id>
Status setintarray(Call& call) {
  store_bitmap<Id>(call, call.key(), Bitmap::of(TRY(to_ids<Id>(call.args.rest(), "value"))));
  return call.reply.ok();
}

template <typename Id>
Status setfull(Call& call) {
  if (kBitsOf<Id> == 64) return kTooManyChunks;
  if (!TRY(find_bitmap<Id>(call, call.key()))->empty())
    return Error{"key already exist", "Roaring:"};
  Bitmap full;
  full.apply_range(Op::kOr, 0, UINT32_MAX);
  store_bitmap<Id>(call, call.key(), std::move(full));
  return call.reply.ok();
}

template <typename Id>
Status setbitarray(Call& call) {
  const std::string_view text = call.args.take();
  Bitmap bitmap;
  for (size_t id = 0; id < text.size(); ++id) {
    if (text[id] != '0' && text[id] != '1')
      return fail("invalid bit array: character {} is not 0 or 1", id);
    if (text[id] == '1') bitmap.add(id);
  }
  store_bitmap<Id>(call, call.key(), std::move(bitmap));
  return call.reply.ok();
}

template <typename Id>
Status getbitarray(Call& call) {
  const BitmapRef bitmap = TRY(find_bitmap<Id>(call, call.key()));
  if (bitmap->empty()) return call.reply.bulk("");
  const uint64_t size = std::min(bitmap->max(), UINT64_MAX - 1) + 1;
  TRY(prepare_id_reply(call, size));
  return call.reply.bulk(size, [&](char* text) {
    std::fill_n(text, size, '0');
    bitmap->for_each([&](uint64_t id) { text[id] = '1'; });
  });
}

template <typename Id>
Status clear(Call& call) {
  const uint64_t cardinality = TRY(find_bitmap<Id>(call, call.key()))->cardinality();
  return call.db.erase(call.key()) ? call.reply.integer(cardinality) : call.reply.null();
}

// No chunk keeps spare room, so MEM asks for nothing more.
template <typename Id>
Status optimize(Call& call) {
  call.args.accept("MEM");
  TRY(call.args.expect_done());
  if (Bitmap* bitmap = TRY(call.db.edit<BitmapOf<Id>>(call.key(), {}))) {
    Extents extents;
    bitmap->add_extents(0, UINT64_MAX, extents);
    fetch(extents);
    bitmap->optimize();
    call.db.unchanged();
  }
  return call.reply.ok();
}

template <typename Id>
Result<const Format*> next_format(Args& args) {
  for (const Format* format : {&kPortableFormat, &kBitmapFormat, &kTextFormat, &kGarnetFormat}) {
    if (!args.accept(format->name)) continue;
    if (format == &kGarnetFormat && kBitsOf<Id> == 64)
      return Error{"the GARNET format holds only 32-bit ids"};
    return format;
  }
  return Error{"unknown format: must be PORTABLE, BITMAP, TEXT or GARNET"};
}

struct ImportOptions {
  bool merge = false;
  TextOptions text;
};

// Reads the words between the format and the data.
Result<ImportOptions> parse_import_options(Args& args, const Format* format) {
  using enum TextOptions::Layout;
  ImportOptions options;
  while (args.left() > 1) {
    if (args.accept("MERGE")) {
      options.merge = true;
    } else if (options.text.layout == kPlain && args.accept("LIST")) {
      options.text.layout = kList;
    } else if (options.text.layout == kPlain && args.left() > 2 && args.accept("COLUMN")) {
      options.text.layout = kTable;
      options.text.column = args.take();
    } else {
      return kSyntaxError;
    }
  }
  if (format != &kTextFormat)
    return options.text.layout == kPlain ? Result<ImportOptions>(options)
                                         : Error{"COLUMN and LIST need TEXT"};
  // An option with no data after it would be read as a header alone, and so delete the key.
  if (args.accept("MERGE") || args.accept("LIST") || args.accept("COLUMN")) return kSyntaxError;
  return options;
}

template <typename Id>
Result<Bitmap> read_import(Call& call, const Format* format, TextOptions options) {
  options.width = kWidthOf<Id>;
  options.max_chunks = call.max_new_chunks();
  const std::string_view data = call.args.take();
  Result<Bitmap> read = format != &kTextFormat   ? format->read(data, options.width)
                        : call.db.is_replaying() ? read_logged_text(data, options.width)
                                                 : read_text(data, options);
  if (!read.ok()) return fail("invalid {} data: {}", format->name, read.status().message());
  if (read->chunk_count() > options.max_chunks) return kTooManyChunks;
  return read;
}

template <typename Id>
Status import_bitmap(Call& call) {
  const Format* format = TRY(next_format<Id>(call.args));
  const auto [merge, text_options] = TRY(parse_import_options(call.args, format));
  if (!merge) TRY(offload_if_decoding_is_long(call, call.args.all().back()));
  Bitmap imported = TRY(read_import<Id>(call, format, text_options));
  Bitmap* existing =
      merge ? TRY(call.db.edit_or_create<BitmapOf<Id>>(call.key(), call.command.name)) : nullptr;
  if (merge) {
    Extents extents;
    existing->add_extents(imported, extents);
    TRY(call.prepare_to_unseal(std::move(extents)));
  }
  // The log gets the ids and not the text, so that the rules for reading text are free to change.
  if (format == &kTextFormat) {
    const std::string ids = kPortableFormat.to_string(imported, kWidthOf<Id>);
    merge ? call.log_as({call.args[0], call.key(), "PORTABLE", "MERGE", ids})
          : call.log_as({call.args[0], call.key(), "PORTABLE", ids});
  }
  if (!merge) return call.reply.integer(store_bitmap<Id>(call, call.key(), std::move(imported)));
  existing->apply(Op::kOr, imported);
  return call.reply.integer(existing->cardinality());
}

template <typename Id>
Status export_bitmap(Call& call) {
  const Format* format = TRY(next_format<Id>(call.args));
  const BitmapRef bitmap = TRY(find_bitmap<Id>(call, call.key()));
  const uint64_t size = format->size(*bitmap, kWidthOf<Id>);
  TRY(prepare_id_reply(call, size));
  return call.reply.bulk(size, [&](char* out) { format->write(*bitmap, kWidthOf<Id>, out); });
}

// Labelled values, as JSON or as lines.
class StatText {
 public:
  explicit StatText(bool json) : json_(json), text_(json ? "{" : "") {}

  void add(std::string_view label, const auto& value) {
    text_ += json_ ? fmt::format(R"("{}":"{}",)", label, value)
                   : fmt::format("{}{}: {}\n", group_, label, value);
  }
  void begin_group(std::string_view label) {
    if (json_) text_ += fmt::format(R"("{}":{{)", label);
    group_ = fmt::format("{}.", label);
  }
  void end_group() {
    if (json_) text_.replace(text_.size() - 1, 1, "},");
  }
  std::string finish() {
    end_group();
    text_.pop_back();
    return text_;
  }

 private:
  bool json_;
  std::string text_;
  std::string group_;
};

void describe_form(StatText& text, std::string_view label, const Bitmap& bitmap, Form form) {
  uint64_t chunks = 0;
  uint64_t members = 0;
  uint64_t bytes = 0;
  for (const Chunk& chunk : bitmap) {
    if (chunk.form() != form) continue;
    ++chunks;
    members += chunk.cardinality();
    bytes += sizeof(Chunk) + chunk.memory_usage() + chunk.sealed_bytes();
  }
  text.begin_group(label);
  text.add("number_of_containers", chunks);
  text.add("container_cardinality", members);
  text.add("container_allocated_bytes", bytes);
  text.end_group();
}

Status stat(Call& call) {
  StatText text(call.args.accept("JSON"));
  TRY(call.args.expect_done());
  const Entry* entry = call.db.find(call.key());
  if (entry == nullptr) return call.reply.null();
  if (!is_bitmap(entry->type())) return kWrongType;
  const BitmapRef found(entry);
  const Bitmap& bitmap = *found;
  text.add("type", entry->type() == Type::kRoaring64 ? "bitmap64" : "bitmap");
  text.add("cardinality", bitmap.cardinality());
  text.add("number_of_containers", bitmap.chunk_count());
  text.add("max_value", bitmap.max());
  text.add("min_value", bitmap.min());
  describe_form(text, "array_container", bitmap, Form::kArray);
  describe_form(text, "bitset_container", bitmap, Form::kBitset);
  describe_form(text, "run_container", bitmap, Form::kRuns);
  return call.reply.bulk(text.finish());
}

template <typename Id>
constexpr auto kRows = std::to_array<Command>({
    {.name = kNameFor<Id, "setintarray">,
     .arity = -3,
     .flags = kWrite | kGrows,
     .keys = kFirstKey,
     .use = {kOverwrite},
     .run = setintarray<Id>,
     .syntax = "key id [id ...]",
     .summary = "Replaces a key with a bitmap of these ids."},
    {.name = kNameFor<Id, "setfull">,
     .arity = 2,
     .flags = kWrite | kGrows,
     .keys = kFirstKey,
     .use = {kOverwrite},
     .run = setfull<Id>,
     .syntax = "key",
     .summary = "Makes a new bitmap of every 32-bit id."},
    {.name = kNameFor<Id, "setbitarray">,
     .arity = 3,
     .flags = kWrite | kGrows,
     .keys = kFirstKey,
     .use = {kOverwrite},
     .run = setbitarray<Id>,
     .syntax = "key bits",
     .summary = "Replaces a key with the bitmap that a text of 0s and 1s spells."},
    {.name = kNameFor<Id, "getbitarray">,
     .arity = 2,
     .flags = kRead,
     .keys = kFirstKey,
     .run = getbitarray<Id>,
     .syntax = "key",
     .summary = "Returns a 0 or a 1 for each id up to the largest member."},
    {.name = kNameFor<Id, "clear">,
     .arity = 2,
     .flags = kWrite,
     .keys = kFirstKey,
     .run = clear<Id>,
     .syntax = "key",
     .summary = "Deletes a bitmap and returns its count; for a missing key, nil."},
    {.name = kNameFor<Id, "optimize">,
     .arity = -2,
     .flags = kWrite,
     .keys = kFirstKey,
     .use = {kUpdate},
     .run = optimize<Id>,
     .syntax = "key [MEM]",
     .summary = "Gives each chunk its smallest form, which saves an eighth at most."},
    {.name = kNameFor<Id, "import">,
     .arity = -4,
     .flags = kWrite | kGrows,
     .keys = kFirstKey,
     .run = import_bitmap<Id>,
     .syntax = "key <PORTABLE | BITMAP | TEXT | GARNET> [MERGE] [COLUMN column | LIST] data",
     .summary = "Replaces or adds to a bitmap from a file's bytes, and returns its count."},
    {.name = kNameFor<Id, "export">,
     .arity = 3,
     .flags = kRead,
     .keys = kFirstKey,
     .run = export_bitmap<Id>,
     .syntax = "key <PORTABLE | BITMAP | TEXT | GARNET>",
     .summary = "Returns a bitmap in a format that other programs read."},
    {.name = kNameFor<Id, "stat">,
     .arity = -2,
     .flags = kRead,
     .keys = kFirstKey,
     .run = stat,
     .syntax = "key [JSON]",
     .summary = "Describes the chunks of a bitmap of either width."},
});

constexpr auto kCommands = both_widths(kRows<uint32_t>, kRows<uint64_t>);

}  // namespace

Family roaring_whole_commands() { return {"roaring", kCommands}; }

}  // namespace roarkv
