#include "core/roaring/large_string.h"

#include "core/roaring/bitmap.h"

namespace roarkv {
namespace {

// How much one write moves between a long base and the bitmap.
constexpr size_t kStep = 256 << 10;

// A dense string is quicker flat. A longer one than this stays in chunks all the same, since the
// allocator keeps their memory for a while after they are freed.
constexpr size_t kLongestFlattened = 32 << 20;

bool looks_sparse(std::string_view bytes) {
  return roarkv::looks_sparse(bytes.size(), [bytes](size_t offset, std::span<char> out) {
    bytes.copy(out.data(), out.size(), offset);
  });
}

// Whether a flat string should stay so as it grows.
bool grows_flat(const FlatString& flat, size_t size, size_t to_be_written) {
  if (size <= LargeString::kLongestAlwaysFlat) return true;
  if (flat.is_shared() && flat.size() > LargeString::kLongestAlwaysFlat) return false;
  const size_t zeros = size - std::min(size, flat.size() + to_be_written);
  if (zeros <= to_be_written) return true;
  if (size <= flat.capacity()) return zeros <= LargeString::kQuicklyConverted;
  return size <= LargeString::kQuicklyConverted && zeros <= flat.size() &&
         !looks_sparse(flat.view());
}

// Those of the chunks that two copies of a bitmap no longer share, in ascending order.
std::vector<uint64_t> keys_that_differ(const Bitmap& a, const Bitmap& b) {
  std::vector<uint64_t> keys;
  for (const Chunk& chunk : a) {
    const Chunk* other = b.find(chunk.key());
    if (other == nullptr || chunk.is_inline() || !chunk.is_same_as(*other))
      keys.push_back(chunk.key());
  }
  for (const Chunk& chunk : b) {
    if (a.find(chunk.key()) == nullptr) keys.push_back(chunk.key());
  }
  std::ranges::sort(keys);
  return keys;
}

}  // namespace

bool looks_sparse(size_t size, FunctionRef<void(size_t offset, std::span<char> out)> read) {
  constexpr size_t kSamples = 16;
  uint64_t words[4];
  if (size < kSamples * sizeof words) return false;
  // An array takes two bytes for each set bit, and runs take four for each clear one.
  int bytes_left = kSamples * sizeof words * 5 / 8;
  for (size_t sample = 0; sample < kSamples && bytes_left >= 0; ++sample) {
    read((size - sizeof words) * (2 * sample + 1) / (2 * kSamples),
         {reinterpret_cast<char*>(words), sizeof words});
    for (const uint64_t word : words)
      bytes_left -= std::min({2 * std::popcount(word), 4 * std::popcount(~word), 8});
  }
  return bytes_left >= 0;
}

struct LargeString::Chunked {
  StringRef view() const { return {size, flipped, base.view()}; }
  bool owns_base_at(size_t offset) const { return offset < base.size() && !base.is_shared(); }

  bool set_bit(uint64_t offset, bool value) {
    if (owns_base_at(offset / 8)) {
      const bool is_flipped = flipped.contains(offset);
      base.mark_as_bits();
      return roarkv::set_bit(base.edit(), offset, value != is_flipped) != is_flipped;
    }
    const bool changed =
        value != get_bit(base.view(), offset) ? flipped.add(offset) : flipped.remove(offset);
    return changed != value;
  }

  // Writes the first of some bytes, and returns how many.
  size_t write_some(size_t offset, std::string_view bytes) {
    constexpr size_t kFewBytes = 16;
    if (owns_base_at(offset)) {
      const std::span room = base.edit().subspan(offset);
      const size_t copied = bytes.copy(room.data(), room.size());
      flip_bits(flipped, offset, room.first(copied));
      return copied;
    }
    if (bytes.size() > kFewBytes) return write_in_chunk(offset, bytes);
    char old[kFewBytes];
    view().read(offset, {old, bytes.size()});
    for (size_t at = 0; at < bytes.size(); ++at) {
      for (unsigned left = static_cast<uint8_t>(old[at] ^ bytes[at]); left != 0; left &= left - 1) {
        const size_t bit = 8 * at + 7 - std::countr_zero(left);
        set_bit(8 * offset + bit, get_bit(bytes, bit));
      }
    }
    return bytes.size();
  }

  size_t write_in_chunk(size_t offset, std::string_view bytes) {
    const size_t first = offset % kChunkBytes;
    char old[kChunkBytes];
    char changes[kChunkBytes];
    view().read(offset - first, old);
    std::ranges::copy(old, changes);
    const size_t copied = bytes.copy(changes + first, kChunkBytes - first);
    const void* pair[] = {old, changes};
    kernels::fold(Op::kXor, pair, changes, kChunkBytes);
    flipped.apply(Op::kXor, bitmap_of_bits({changes, kChunkBytes}, offset - first));
    return copied;
  }

  // Moves the end of the base into the bitmap.
  void shorten_base() {
    const size_t kept =
        base.size() <= kQuicklyConverted ? 0 : (base.size() - kStep) / kChunkBytes * kChunkBytes;
    if (kept != 0 && base.is_shared()) return;
    flipped.apply(Op::kXor, bitmap_of_bits(base.view().substr(kept), kept));
    base.truncate(kept);
  }

  // A COPY shares the base for good. Once writes have reached half its chunks, copying it costs no
  // more than copying each of those would have, and makes reads quick again.
  bool is_worth_unsharing() const {
    return base.size() == size && size <= kLongestFlattened &&
           2 * flipped.chunk_count() * kChunkBytes >= size;
  }

  // Moves the first of the flipped bits into the base.
  void merge_into_base() {
    if (base.is_shared() && !is_worth_unsharing()) return;
    const bool is_worth_filling =
        size - base.size() <= kQuicklyConverted || view().stored_bytes() >= size / 8 * 7;
    if (size <= base.capacity() && is_worth_filling) base.edit(std::min(size, base.size() + kStep));
    for (size_t moved = 0; moved < kStep && !flipped.empty() && flipped.min() / 8 < base.size();
         moved += kChunkBytes) {
      const size_t begin = flipped.begin()->key() * kChunkBytes;
      const size_t end = std::min(begin + kChunkBytes, base.size());
      flip_bits(flipped, begin, base.edit().subspan(begin, end - begin));
      flipped.apply_range(Op::kAndNot, 8 * begin, 8 * end - 1);
    }
  }

  size_t size;
  Bitmap flipped;
  FlatString base;
  bool drops_base = false;  // The whole string is on its way into the bitmap.
};

void LargeString::Deleter::operator()(Chunked* chunked) const { delete chunked; }

LargeString::LargeString(std::string_view bytes) {
  if (bytes.size() > kLongestAlwaysFlat && looks_sparse(bytes)) {
    *this = LargeString(bytes.size(), bitmap_of_bits(bytes));
  } else {
    form_.emplace(FlatString(bytes));
  }
}

LargeString::LargeString(size_t size, Bitmap bits) {
  form_.emplace(ChunkedPtr(new Chunked{size, std::move(bits)}));
  if (size <= kQuicklyConverted) settle();
}

// The pieces go into a base until one looks sparse. The base's pages after that are never touched.
Result<LargeString> LargeString::assemble(size_t size,
                                          FunctionRef<Status(std::span<char>)> read_next) {
  FlatString base = FlatString::uninitialized(size);
  const auto read_piece = [&](size_t offset, size_t place) -> Result<std::string_view> {
    const std::span piece = base.edit().subspan(place, std::min(kLongestPiece, size - offset));
    TRY(read_next(piece));
    return std::string_view(piece.data(), piece.size());
  };
  std::string_view piece;
  size_t kept = 0;
  for (; kept < size; kept += kLongestPiece) {
    piece = TRY(read_piece(kept, kept));
    if (size - kept > size / 4 && looks_sparse(piece)) break;
  }
  if (kept >= size) return LargeString(std::move(base));

  Bitmap::Builder bits;
  for (size_t offset = kept; offset < size; offset += kLongestPiece) {
    if (offset != kept) piece = TRY(read_piece(offset, kept));
    for (const Chunk& chunk : bitmap_of_bits(piece, offset)) bits.append(chunk);
  }
  base.truncate(kept);
  LargeString string;
  string.form_.emplace(ChunkedPtr(new Chunked{size, bits.finish(), std::move(base)}));
  if (kept != 0) string.settle();
  return string;
}

LargeString LargeString::clone() const {
  if (const FlatString* flat = form_.get_if<FlatString>()) return LargeString(flat->clone());
  const auto& [size, flipped, base, drops_base] = *form_.get_if<ChunkedPtr>()->get();
  LargeString copy;
  copy.form_.emplace(ChunkedPtr(new Chunked{size, flipped, base.clone(), drops_base}));
  return copy;
}

StringRef LargeString::chunked_view() const { return form_.get_if<ChunkedPtr>()->get()->view(); }

size_t LargeString::memory_usage() const {
  if (const FlatString* flat = form_.get_if<FlatString>()) return flat->memory_usage();
  const Chunked& parts = *form_.get_if<ChunkedPtr>()->get();
  // Room in the base that has yet to be filled has no pages.
  const size_t unfilled = parts.size <= parts.base.capacity() ? parts.size - parts.base.size() : 0;
  return allocation_size(sizeof parts) + parts.base.memory_usage() - unfilled +
         parts.flipped.memory_usage();
}

void LargeString::grow(size_t size, size_t to_be_written) {
  if (size <= view().size()) return;
  FlatString* flat = form_.get_if<FlatString>();
  if (flat != nullptr && grows_flat(*flat, size, to_be_written)) return void(flat->edit(size));
  if (flat != nullptr && looks_sparse(flat->view())) chunked().drops_base = true;
  chunked().size = size;
  settle();
}

bool LargeString::set_bit(uint64_t offset, bool value) {
  if (FlatString* flat = writable_flat()) {
    const bool old = roarkv::set_bit(flat->edit(), offset, value);
    flat->mark_as_bits();
    count_changes(*flat, old != value);
    return old;
  }
  const bool old = chunked().set_bit(offset, value);
  settle();
  return old;
}

void LargeString::write(size_t offset, std::string_view bytes) {
  if (FlatString* flat = writable_flat()) {
    bytes.copy(flat->edit().data() + offset, bytes.size());
    return count_changes(*flat, 1 + bytes.size() / 64);
  }
  for (size_t at = 0; at < bytes.size();) at += chunked().write_some(offset + at, bytes.substr(at));
  settle();
}

// Null unless it is flat, and writing to it would copy little or nothing.
FlatString* LargeString::writable_flat() {
  FlatString* flat = form_.get_if<FlatString>();
  return flat != nullptr && (flat->size() <= kLongestAlwaysFlat || !flat->is_shared()) ? flat
                                                                                       : nullptr;
}

// A flat string first becomes a base with no bit flipped.
LargeString::Chunked& LargeString::chunked() {
  if (FlatString* flat = form_.get_if<FlatString>())
    form_.emplace(ChunkedPtr(new Chunked{flat->size(), {}, std::move(*flat)}));
  return *form_.get_if<ChunkedPtr>()->get();
}

// Looks now and then whether a flat string has become sparse: seldom enough to pay for converting
// it.
void LargeString::count_changes(FlatString& flat, size_t changes) {
  const size_t between_looks = std::max<size_t>(1024, flat.size() / 256);
  if (flat.size() <= kLongestAlwaysFlat) return;
  flat.changes() += changes;
  if (flat.changes() < between_looks) return;
  flat.changes() = 0;
  if (!looks_sparse(flat.view())) return;
  chunked().drops_base = true;
  settle();
}

// Takes one step towards being all base or all bitmap.
void LargeString::settle() {
  Chunked& parts = chunked();
  if (parts.flipped.sealed_bytes() != 0) return;
  const bool suits_flat = parts.size > kQuicklyConverted && parts.size <= kLongestFlattened &&
                          parts.view().stored_bytes() >= parts.size;
  if (parts.base.size() == 0 && suits_flat) {
    parts.base = FlatString::with_capacity(parts.size);
    parts.base.mark_as_bits();
    parts.drops_base = false;
  }
  if (parts.base.capacity() != 0) {
    // A base that has been outgrown goes through chunks, and if it is dense into a larger one.
    parts.drops_base |= parts.size > parts.base.capacity() &&
                        (parts.base.size() <= kQuicklyConverted || suits_flat);
    parts.drops_base ? parts.shorten_base() : parts.merge_into_base();
  }
  if (parts.base.size() == parts.size && parts.flipped.empty() && !parts.drops_base) {
    form_.emplace(std::move(parts.base));
  } else if (parts.size <= kLongestAlwaysFlat ||
             (parts.size <= kQuicklyConverted && parts.flipped.memory_usage() >= parts.size)) {
    FlatString flat = FlatString::uninitialized(parts.size);
    parts.view().read(0, flat.edit());
    if (parts.base.size() == 0 || parts.base.holds_bits()) flat.mark_as_bits();
    form_.emplace(std::move(flat));
  }
}

bool LargeString::is_sealable() const {
  if (const FlatString* flat = form_.get_if<FlatString>())
    return flat->size() > kLongestAlwaysFlat && flat->holds_bits();
  const Chunked& parts = *form_.get_if<ChunkedPtr>()->get();
  if (parts.base.size() != 0) return parts.base.holds_bits();
  return parts.flipped.sealed_bytes() != 0 || parts.flipped.memory_usage() >= kSmallestSealed;
}

size_t LargeString::sealed_bytes() const {
  const Bitmap* bits = view().as_bitmap();
  return bits != nullptr ? bits->sealed_bytes() : 0;
}

LargeString LargeString::sealed(Sealer& sealer) const {
  const StringRef string = view();
  Bitmap bits;
  if (string.as_bitmap() != nullptr) {
    bits = string.as_bitmap()->sealed(sealer);
  } else {
    Bitmap::Builder builder;
    Scratch room;
    for (auto key = string.next_chunk(0); key; key = string.next_chunk(*key + 1)) {
      const ChunkView members = string.chunk(*key, room);
      if (members.empty()) continue;
      const Chunk chunk(*key, members);
      builder.append(chunk.sealed(sealer).value_or(chunk));
    }
    bits = builder.finish();
  }
  LargeString copy;
  copy.form_.emplace(ChunkedPtr(new Chunked{string.size(), std::move(bits)}));
  return copy;
}

// A string with a base is taken in one step. A clone shares that base, so what has been written
// since is all in the flipped bits.
uint64_t LargeString::take_sealed(const LargeString& before, const LargeString& after,
                                  uint64_t step) {
  constexpr size_t kMostChunksKept = 4096;  // Making more would hold the key's lock for too long.
  const StringRef own = view();
  const StringRef old = before.view();
  if (own.as_bitmap() != nullptr && old.as_bitmap() != nullptr) {
    chunked().base = {};
    return chunked().flipped.take_sealed(*old.as_bitmap(), *after.view().as_bitmap(), step);
  }
  const auto flips_of = [](const LargeString& string) {
    const ChunkedPtr* parts = string.form_.get_if<ChunkedPtr>();
    return parts != nullptr ? parts->get()->flipped : Bitmap();
  };
  if (own.base().data() != old.base().data() || own.base().size() != old.base().size()) return 0;
  const std::vector<uint64_t> changed = keys_that_differ(flips_of(*this), flips_of(before));
  if (changed.size() > kMostChunksKept) return 0;
  Bitmap bits = *after.view().as_bitmap();
  Bitmap::Builder kept;
  Scratch room;
  for (const uint64_t key : changed) {
    bits.apply_range(Op::kAndNot, id_of(key, 0), id_of(key, UINT16_MAX));
    kept.append(key, own.chunk(key, room));
  }
  bits.apply(Op::kOr, kept.finish());
  form_.emplace(ChunkedPtr(new Chunked{own.size(), std::move(bits)}));
  return 0;
}

void LargeString::fetch_bytes(size_t begin, size_t end) const {
  const Bitmap* bits = view().as_bitmap();
  if (bits == nullptr || bits->sealed_bytes() == 0 || begin == end) return;
  Extents extents;
  bits->add_extents(8 * begin, 8 * end - 1, extents);
  fetch(extents);
}

void LargeString::check_invariants() const {
  if (view().is_flat()) return;
  const Chunked& parts = *form_.get_if<ChunkedPtr>()->get();
  parts.flipped.check_invariants();
  CHECK(parts.size > kLongestAlwaysFlat && parts.base.size() <= parts.size);
  CHECK(parts.flipped.empty() || parts.flipped.max() / 8 < parts.size);
}

}  // namespace roarkv
