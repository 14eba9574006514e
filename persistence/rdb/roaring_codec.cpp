// Bitmaps are laid out as the redis-roaring module has them, so that data moves both ways.
#include "core/roaring/formats.h"
#include "persistence/rdb/codecs.h"

namespace roarkv::rdb {
namespace {

constexpr uint8_t kValuesTag = 1;
constexpr uint8_t kPortableTag = 2;

Result<Bitmap> read_tagged(Reader& in) {
  std::string scratch;
  ByteReader bytes(TRY(in.module_string(scratch)));
  const uint8_t tag = TRY(bytes.fixed<uint8_t>());
  if (tag == kPortableTag) return kPortableFormat.read(bytes.rest(), Width::k32);
  const uint64_t count = TRY(bytes.fixed<uint32_t>());
  if (tag != kValuesTag || bytes.rest().size() != count * sizeof(uint32_t))
    return Error{"a bitmap is malformed"};
  std::vector<uint64_t> ids(count);
  for (uint64_t& id : ids) id = TRY(bytes.fixed<uint32_t>());
  return Bitmap::of(std::move(ids));
}

// In whichever layout is shorter.
void write_tagged(Writer& out, const Bitmap& bitmap) {
  const size_t portable_size = kPortableFormat.size(bitmap, Width::k32);
  std::string bytes(1, kValuesTag);
  if ((bitmap.cardinality() + 1) * sizeof(uint32_t) <= portable_size) {
    append_fixed<uint32_t>(bytes, bitmap.cardinality());
    bitmap.for_each([&](uint64_t id) { append_fixed<uint32_t>(bytes, id); });
  } else {
    bytes.assign(1 + portable_size, kPortableTag);
    kPortableFormat.write(bitmap, Width::k32, &bytes[1]);
  }
  out.module_string(bytes);
}

}  // namespace

Result<Bitmap32> read_bitmap32(Reader& in) { return Bitmap32{TRY(read_tagged(in))}; }

Result<Bitmap64> read_bitmap64(Reader& in) {
  std::string scratch;
  return Bitmap64{TRY(kPortableFormat.read(TRY(in.module_string(scratch)), Width::k64))};
}

Result<IntegerIndex> read_integer_index(Reader& in) {
  const uint64_t slice_count = TRY(in.module_unsigned());
  if (slice_count > IntegerIndex::kMaxSlices) return Error{"an integer index has too many slices"};
  Bitmap ids = TRY(read_tagged(in));
  const auto read_subset = [&]() -> Result<Bitmap> {
    Bitmap subset = TRY(read_tagged(in));
    if (count_common(subset, ids) != subset.cardinality())
      return Error{"an integer index has bits for an id with no value"};
    return subset;
  };
  Bitmap negative = TRY(read_subset());
  std::vector<Bitmap> slices(slice_count);
  for (Bitmap& slice : slices) slice = TRY(read_subset());
  return IntegerIndex(std::move(ids), std::move(negative), std::move(slices));
}

void write(Writer& out, const Bitmap32& bitmap) { write_tagged(out, bitmap); }

void write(Writer& out, const Bitmap64& bitmap) {
  out.module_string(kPortableFormat.to_string(bitmap, Width::k64));
}

void write(Writer& out, const IntegerIndex& index) {
  out.module_unsigned(index.slices().size());
  write_tagged(out, index.ids());
  write_tagged(out, index.negative());
  for (const Bitmap& slice : index.slices()) write_tagged(out, slice);
}

}  // namespace roarkv::rdb
