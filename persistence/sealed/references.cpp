#include "persistence/sealed/references.h"

#include "core/keyspace/visit.h"
#include "core/table/stored_form.h"

namespace roarkv::sealed {
namespace {

constexpr Error kMalformed{"a sealed value is malformed"};

// The byte before a value.
enum Tag : uint8_t { kRoaring = 1, kRoaring64 = 2, kIntegerIndex = 3, kString = 4, kTable = 5 };

void write_bitmap(rdb::Writer& out, const Bitmap& bitmap) {
  std::string bytes;
  bitmap.write_references(bytes);
  out.string(bytes);
}

// None of its chunks has ids past `last_id`'s.
Result<Bitmap> read_bitmap(rdb::Reader& in, uint64_t last_id, ExtentReader read_extent) {
  std::string scratch;
  ByteReader bytes(TRY(in.string(scratch)));
  Bitmap bitmap = TRY(Bitmap::read_references(bytes, read_extent));
  if (!bytes.done() || (!bitmap.empty() && (--bitmap.end())->key() > key_of(last_id)))
    return kMalformed;
  return bitmap;
}

Result<IntegerIndex> read_index(rdb::Reader& in, ExtentReader read_extent) {
  const uint64_t count = TRY(in.length());
  if (count > IntegerIndex::kMaxSlices) return kMalformed;
  Bitmap ids = TRY(read_bitmap(in, UINT32_MAX, read_extent));
  Bitmap negative = TRY(read_bitmap(in, UINT32_MAX, read_extent));
  std::vector<Bitmap> slices(count);
  for (Bitmap& slice : slices) slice = TRY(read_bitmap(in, UINT32_MAX, read_extent));
  return IntegerIndex(std::move(ids), std::move(negative), std::move(slices));
}

Result<LargeString> read_string(rdb::Reader& in, ExtentReader read_extent) {
  const uint64_t size = TRY(in.length());
  if (size <= LargeString::kLongestAlwaysFlat || size > UINT32_MAX) return kMalformed;
  return LargeString(size, TRY(read_bitmap(in, 8 * size - 1, read_extent)));
}

}  // namespace

void write_references(rdb::Writer& out, const Entry& entry) {
  if (is_bitmap(entry.type())) {
    out.fixed(entry.type() == Type::kRoaring ? kRoaring : kRoaring64);
    write_bitmap(out, entry.bitmap());
  } else if (entry.type() == Type::kIntegerIndex) {
    const auto& index = entry.as<IntegerIndex>();
    out.fixed(kIntegerIndex);
    out.length(index.slices().size());
    write_bitmap(out, index.ids());
    write_bitmap(out, index.negative());
    for (const Bitmap& slice : index.slices()) write_bitmap(out, slice);
  } else if (entry.type() == Type::kString) {
    out.fixed(kString);
    out.length(entry.string().size());
    write_bitmap(out, *entry.string().as_bitmap());
  } else {
    out.fixed(kTable);
    tables::StoredForm::write_references(entry.as<tables::Table>(),
                                         [&](std::string_view piece) { out.string(piece); });
  }
}

std::string list_files(const std::map<uint64_t, Store::Hold>& files) {
  std::string list;
  for (const auto& [number, held] : files) {
    const Identity& identity = Store::file_of(*held).identity();
    append_fixed(list, number);
    append_fixed<uint8_t>(list, identity.kind == Kind::kEvents ? 1 : 0);
    append_fixed(list, identity.size);
    append_fixed(list, identity.extent_bytes);
    append_fixed(list, identity.checksum);
  }
  return list;
}

Result<ReferenceReader> ReferenceReader::open(std::string_view list, Store& store) {
  ReferenceReader reader;
  for (ByteReader in(list); !in.done();) {
    Identity identity{TRY(in.fixed<uint64_t>())};
    identity.kind = TRY(in.fixed<uint8_t>()) == 1 ? Kind::kEvents : Kind::kBitmaps;
    identity.size = TRY(in.fixed<uint32_t>());
    identity.extent_bytes = TRY(in.fixed<uint32_t>());
    identity.checksum = TRY(in.fixed<uint64_t>());
    if (identity.size > INT32_MAX) return kMalformed;
    reader.files_[identity.number] = TRY(store.open(identity));
  }
  return reader;
}

Result<Extent> ReferenceReader::read_extent(ByteReader& in, uint32_t size) const {
  const auto file = files_.find(TRY(in.varint()));
  const uint64_t offset = TRY(in.varint());
  if (file == files_.end() || offset > INT32_MAX || offset + size > file->second->identity().size ||
      offset % alignment_of(size) != 0)
    return kMalformed;
  return Extent{static_cast<uint32_t>(offset), size, file->second->slot()};
}

Result<Entry::Ptr> ReferenceReader::read(rdb::Reader& in, uint8_t tag, std::string_view key,
                                         Time deadline) const {
  const auto extents = [this](ByteReader& bytes, uint32_t size) {
    return read_extent(bytes, size);
  };
  const auto make = [&](auto value) -> Result<Entry::Ptr> {
    if (!requires { decltype(value)::kStaysWhenEmpty; } && value.empty()) return kMalformed;
    return Entry::make(key, std::move(value), deadline);
  };
  std::string scratch;
  switch (tag) {
    case kRoaring:
      return make(Bitmap32{TRY(read_bitmap(in, UINT32_MAX, extents))});
    case kRoaring64:
      return make(Bitmap64{TRY(read_bitmap(in, UINT64_MAX, extents))});
    case kIntegerIndex:
      return make(TRY(read_index(in, extents)));
    case kString:
      return make(TRY(read_string(in, extents)));
    case kTable:
      return make(
          TRY(tables::StoredForm::read_references([&] { return in.string(scratch); }, extents)));
    default:
      return kMalformed;
  }
}

}  // namespace roarkv::sealed
