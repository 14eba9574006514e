// Strings. A sparse one is never held whole, on its way in or out.
#include "core/roaring/formats.h"
#include "persistence/rdb/codecs.h"
#include "persistence/rdb/lzf_pieces.h"

namespace roarkv::rdb {
namespace {

constexpr Error kBitPastEnd{"a bitmap has a bit past its end"};

Result<size_t> check_size(uint64_t size) {
  if (size > UINT32_MAX)
    return fail("a bitmap is {} bytes long, and a string holds 4 GB at most", size);
  return size;
}

Result<LargeString> read_in_pieces(Reader& in, const Reader::StringHead& head,
                                   std::string& scratch) {
  if (head.first != kStringLzf) {
    if (head.size > in.remaining()) return ByteReader::kTruncated;
    return LargeString::assemble(head.size, [&](std::span<char> piece) { return in.read(piece); });
  }
  LzfReader packed(TRY(in.bytes(head.packed_size, scratch)));
  LargeString string = TRY(
      LargeString::assemble(head.size, [&](std::span<char> piece) { return packed.read(piece); }));
  if (!packed.done()) return kMalformedLzf;
  return string;
}

}  // namespace

void write_sparse_string(Writer& out, const StringRef& string) {
  constexpr size_t kChunksInBatch = 64;
  out.begin_value(Encoding::kModule);
  out.length(kSparseStringModule);
  out.module_unsigned(string.size());
  Scratch room;
  for (std::optional<uint64_t> key = string.next_chunk(0); key;) {
    Bitmap::Builder batch;
    for (size_t count = 0; key && count < kChunksInBatch;
         ++count, key = string.next_chunk(*key + 1))
      batch.append(*key, string.chunk(*key, room));
    out.module_string(kPortableFormat.to_string(batch.finish(), Width::k64));
  }
  out.module_string({});
  out.field(ModuleField::kEnd);
}

Result<Entry::Ptr> read_string(Reader& in, std::string_view key, Time deadline,
                               std::string& scratch) {
  const Reader::StringHead head = TRY(in.string_head());
  // What compresses this little is not sparse, and liblzf is quicker.
  const bool is_dense = head.packed_size > head.size / 2;
  if (head.size <= LargeString::kQuicklyConverted || is_dense)
    return Entry::make(key, TRY(in.string(head, scratch)), deadline);
  return Entry::make(key, TRY(read_in_pieces(in, head, scratch)), deadline);
}

Result<LargeString> read_native_bitmap(Reader& in) {
  const size_t size = TRY(check_size(TRY(in.length())));
  std::string scratch;
  Bitmap bits = TRY(kPortableFormat.read(TRY(in.string(scratch)), Width::k64));
  if (!bits.empty() && bits.max() / 8 >= size) return kBitPastEnd;
  return LargeString(size, std::move(bits));
}

Result<LargeString> read_sparse_string(Reader& in) {
  const size_t size = TRY(check_size(TRY(in.module_unsigned())));
  Bitmap::Builder builder;
  std::optional<uint64_t> previous;
  std::string scratch;
  for (;;) {
    const std::string_view bytes = TRY(in.module_string(scratch));
    if (bytes.empty()) break;
    const Bitmap batch = TRY(kPortableFormat.read(bytes, Width::k64));
    for (const Chunk& chunk : batch) {
      if (std::exchange(previous, chunk.key()) >= chunk.key())
        return Error{"a string's chunks are not in ascending order"};
      builder.append(chunk);
    }
  }
  TRY(in.expect(ModuleField::kEnd));
  Bitmap bits = builder.finish();
  if (!bits.empty() && bits.max() / 8 >= size) return kBitPastEnd;
  return LargeString(size, std::move(bits));
}

void write(Writer& out, const StringRef& string) {
  if (out.is_for_roarkv && string.stored_bytes() < string.size() / 8 * 7)
    return write_sparse_string(out, string);
  out.begin_value(Encoding::kString);
  if (string.is_flat()) return out.string(string.base());
  if (out.is_compact()) {
    if (const std::string packed = lzf_compress_in_pieces(string); packed.size() < string.size())
      return out.lzf_string(string.size(), packed);
  }
  out.length(string.size());
  string.for_each_piece([&](std::string_view piece) { out.bytes(piece); });
}

}  // namespace roarkv::rdb
