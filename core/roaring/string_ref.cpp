#include "core/roaring/string_ref.h"

#include <cstring>

#include "core/roaring/bitmap.h"

namespace roarkv {
namespace {

constexpr size_t kPiece = 64 << 10;  // Small enough to stay in the cache.

// The first chunk's worth of some bytes.
ChunkView view_of_bits(std::string_view bytes, Scratch& room) {
  const void* source = bytes.data();
  if (bytes.size() < kChunkBytes) {
    std::ranges::fill(room.words, 0);
    source = std::memcpy(room.words, bytes.data(), bytes.size());
  }
  return ChunkView::of_words(room.words, kernels::reverse_bits(source, room.words, kChunkBytes));
}

// As flip_bits(), for bytes that start at `first` within one chunk.
void flip_within(ChunkView bits, size_t first, std::span<char> bytes) {
  if (bits.form == Form::kArray) {
    const kernels::List ids = bits.list().subspan(count_below(bits.list(), 8 * first));
    for (const uint16_t id : ids.first(count_below(ids, 8 * (first + bytes.size()))))
      bytes[id / 8 - first] = static_cast<char>(bytes[id / 8 - first] ^ 0x80 >> id % 8);
    return;
  }
  Scratch room;
  if (bits.is_list()) bits.to_words(room.words);
  const auto* words = reinterpret_cast<const char*>(bits.is_list() ? room.words : bits.words());
  const size_t begin = first / kernels::kBlock * kernels::kBlock;
  const size_t end =
      (first + bytes.size() + kernels::kBlock - 1) / kernels::kBlock * kernels::kBlock;
  char* reversed = reinterpret_cast<char*>(room.words);
  kernels::reverse_bits(words + begin, reversed + begin, end - begin);
  size_t at = bytes.size() / kernels::kBlock * kernels::kBlock;
  const void* pair[] = {bytes.data(), reversed + first};
  if (at != 0) kernels::fold(Op::kXor, pair, bytes.data(), at);
  for (; at < bytes.size(); ++at) bytes[at] = static_cast<char>(bytes[at] ^ reversed[first + at]);
}

// The members from `begin` up to `end`, which is greater.
uint64_t count_between(const auto& members, uint64_t begin, uint64_t end) {
  return members.rank(end - 1) - (begin == 0 ? 0 : members.rank(begin - 1));
}

}  // namespace

void flip_bits(const Bitmap& bits, size_t offset, std::span<char> bytes) {
  const size_t end = offset + bytes.size();
  for (Bitmap::Iterator chunk = bits.lower_bound(offset / kChunkBytes);
       chunk != bits.end() && chunk->key() * kChunkBytes < end; ++chunk) {
    const size_t start = chunk->key() * kChunkBytes;
    const size_t first = std::max(start, offset);
    flip_within(chunk->view(), first - start,
                bytes.subspan(first - offset, std::min(start + kChunkBytes, end) - first));
  }
}

Bitmap bitmap_of_bits(std::string_view bytes, size_t offset) {
  Bitmap::Builder builder;
  Scratch room;
  for (size_t at = 0; at < bytes.size(); at += kChunkBytes)
    builder.append((offset + at) / kChunkBytes, view_of_bits(bytes.substr(at), room));
  return builder.finish();
}

size_t StringRef::stored_bytes() const {
  return base_.size() + (is_flat() ? 0 : flipped_->data_size());
}

bool StringRef::flips(uint64_t offset) const { return flipped_->contains(offset); }

void StringRef::read(size_t offset, std::span<char> out) const {
  while (!out.empty()) {
    const std::span piece = is_flat() ? out : out.first(std::min(out.size(), kPiece));
    const size_t copied = base_.copy(piece.data(), piece.size(), std::min(offset, base_.size()));
    std::memset(piece.data() + copied, 0, piece.size() - copied);
    if (!is_flat()) flip_bits(*flipped_, offset, piece);
    offset += piece.size();
    out = out.subspan(piece.size());
  }
}

std::string StringRef::to_string(size_t most) const {
  std::string bytes(std::min(size_, most), '\0');
  read(0, bytes);
  return bytes;
}

void StringRef::for_each_piece(FunctionRef<void(std::string_view)> visit) const {
  if (is_flat()) return visit(base_);
  std::string piece;
  for (size_t offset = 0; offset < size_; offset += kPiece) {
    piece.resize(std::min(kPiece, size_ - offset));
    read(offset, piece);
    visit(piece);
  }
}

bool StringRef::equals(std::string_view bytes) const {
  if (bytes.size() != size_) return false;
  bool equal = true;
  for_each_piece([&](std::string_view piece) {
    equal = equal && bytes.starts_with(piece);
    bytes.remove_prefix(piece.size());
  });
  return equal;
}

uint64_t StringRef::count(IndexRange bits) const {
  if (is_flat()) return count_bits(base_, bits);
  uint64_t count = 0;
  Scratch room;
  while (!bits.empty() && key_of(bits.begin) * kChunkBytes < base_.size()) {
    const uint64_t start = id_of(key_of(bits.begin), 0);
    const uint64_t stop = std::min<uint64_t>(bits.end, start + kChunkIds);
    count += count_between(chunk(key_of(start), room), bits.begin - start, stop - start);
    bits.begin = stop;
  }
  return count + (bits.empty() ? 0 : count_between(*flipped_, bits.begin, bits.end));
}

std::optional<uint64_t> StringRef::find(IndexRange bits, bool value) const {
  if (is_flat()) return find_bit(base_, bits, value);
  std::optional<uint64_t> found;
  for_each_bit(bits, value, [&](uint64_t offset) { return found = offset, false; });
  return found;
}

void StringRef::for_each_bit(IndexRange bits, bool value, FunctionRef<bool(uint64_t)> visit) const {
  Scratch room;
  for (uint64_t key = key_of(bits.begin);; ++key) {
    if (value) key = next_chunk(key).value_or(kLastKey);
    if (id_of(key, 0) >= bits.end) return;
    const ChunkView members = chunk(key, room);
    for (uint32_t low = key == key_of(bits.begin) ? low_of(bits.begin) : 0;
         low < kChunkIds && (low = members.find(value, low)) < kChunkIds; ++low) {
      if (id_of(key, low) >= bits.end || !visit(id_of(key, low))) return;
    }
  }
}

ChunkView StringRef::chunk(uint64_t key, Scratch& room) const {
  const Chunk* flipped = is_flat() ? nullptr : flipped_->find(key);
  const ChunkView flips = flipped != nullptr ? flipped->view() : ChunkView();
  if (key * kChunkBytes >= base_.size()) return flips;
  return combine(Op::kXor, view_of_bits(base_.substr(key * kChunkBytes), room), flips, room);
}

std::optional<uint64_t> StringRef::next_chunk(uint64_t key) const {
  if (key * kChunkBytes < base_.size()) return key;
  if (is_flat()) return std::nullopt;
  const Bitmap::Iterator next = flipped_->lower_bound(key);
  return next != flipped_->end() ? std::optional(next->key()) : std::nullopt;
}

}  // namespace roarkv
