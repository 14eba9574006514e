// What a Bitmap does to move its chunks into sealed files, and to refer to them there.
#include <algorithm>
#include <functional>

#include "core/base/check.h"
#include "core/roaring/bitmap.h"

namespace roarkv {
namespace {

constexpr Error kMalformed{"a sealed bitmap is malformed"};

// The forms in the order of their numbers on disk.
constexpr Form kForms[] = {Form::kArray, Form::kRuns, Form::kBitset};
constexpr uint64_t kMostInline = 4;

Result<Chunk> read_inline_chunk(ByteReader& in, uint64_t key, Form form, size_t size) {
  uint16_t items[kMostInline + kernels::kSlack] = {};
  const std::span list(items, size);
  for (uint16_t& item : list) item = TRY(in.fixed<uint16_t>());
  if (std::ranges::adjacent_find(list, std::greater_equal()) != list.end()) return kMalformed;
  return Chunk(key, ChunkView::of_list(form, items, size));
}

Result<Chunk> read_chunk(ByteReader& in, uint64_t key, ExtentReader read_extent) {
  const uint64_t shape = TRY(in.varint());
  const uint64_t size = shape / 4;  // In items of two bytes.
  if (shape % 4 >= std::size(kForms) || size == 0 || size > kMaxListSize) return kMalformed;
  const Form form = kForms[shape % 4];
  if (form == Form::kBitset && size != kMaxListSize) return kMalformed;
  if (size <= kMostInline) return read_inline_chunk(in, key, form, size);
  const uint64_t cardinality = form == Form::kArray ? size : TRY(in.varint());
  if (cardinality == 0 || cardinality > kChunkIds) return kMalformed;
  return Chunk(key, form, cardinality, TRY(read_extent(in, size * sizeof(uint16_t))));
}

}  // namespace

Bitmap Bitmap::sealed(Sealer& sealer) const {
  Bitmap copy = *this;
  for (const Chunk& chunk : *this) {
    if (std::optional<Chunk> moved = chunk.sealed(sealer)) copy.replace(std::move(*moved));
  }
  return copy;
}

// A step is a page.
uint64_t Bitmap::take_sealed(const Bitmap& before, const Bitmap& after, uint64_t step) {
  if (step >= before.pages_.size()) return 0;
  const Chunk* moved = after.pages_[step].chunks().data();
  for (const Chunk& old : before.pages_[step].chunks()) {
    const Chunk& sealed = *moved++;
    if (old.is_inline() || old.is_same_as(sealed)) continue;
    const Chunk* own = find(old.key());
    if (own != nullptr && own->is_same_as(old)) replace(sealed);
  }
  return step + 1 < before.pages_.size() ? step + 1 : 0;
}

bool Bitmap::is_same_as(const Bitmap& other) const {
  const auto chunks_of = [](const Page& page) { return page.chunks().data(); };
  return std::ranges::equal(pages_, other.pages_, {}, chunks_of, chunks_of);
}

void Bitmap::add_extents(uint64_t first, uint64_t last, Extents& extents) const {
  if (sealed_bytes_ == 0) return;
  for (Iterator chunk = lower_bound(key_of(first)); chunk != end() && chunk->key() <= key_of(last);
       ++chunk) {
    if (chunk->is_sealed()) extents.push_back(chunk->extent());
  }
}

void Bitmap::add_extents(const Bitmap& ids, Extents& extents) const {
  if (sealed_bytes_ == 0) return;
  for (const Chunk& chunk : ids) add_extents(id_of(chunk.key(), 0), id_of(chunk.key(), 0), extents);
}

void Bitmap::fetch_chunk(uint64_t key) const {
  const Chunk* chunk = find(key);
  if (chunk == nullptr || !chunk->is_sealed()) return;
  const Extent extent = chunk->extent();
  fetch({&extent, 1});
}

void Bitmap::write_references(std::string& out) const {
  append_varint(out, chunk_count_);
  for (uint64_t next = 0; const Chunk& chunk : *this) {
    CHECK(chunk.is_sealed() || chunk.is_inline());
    const uint64_t size =
        chunk.is_sealed() ? chunk.sealed_bytes() / sizeof(uint16_t) : chunk.view().size;
    append_varint(out, chunk.key() - std::exchange(next, chunk.key() + 1));
    append_varint(out, 4 * size + (std::ranges::find(kForms, chunk.form()) - kForms));
    if (chunk.is_inline()) {
      for (const uint16_t item : chunk.view().list()) append_fixed(out, item);
      continue;
    }
    if (chunk.form() != Form::kArray) append_varint(out, chunk.cardinality());
    append_extent(out, chunk.extent());
  }
}

Result<Bitmap> Bitmap::read_references(ByteReader& in, ExtentReader read_extent) {
  Builder builder;
  uint64_t next = 0;
  for (uint64_t left = TRY(in.varint()); left > 0; --left) {
    const uint64_t gap = TRY(in.varint());
    if (next > kLastKey || gap > kLastKey - next) return kMalformed;
    builder.append(TRY(read_chunk(in, next + gap, read_extent)));
    next += gap + 1;
  }
  return builder.finish();
}

}  // namespace roarkv
