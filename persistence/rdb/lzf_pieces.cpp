#include "persistence/rdb/lzf_pieces.h"

#include <lzf.h>

#include "core/roaring/chunk_view.h"
#include "persistence/rdb/reader.h"

namespace roarkv::rdb {

// LZF has no header or end mark, so pieces that are compressed apart can be joined.
std::string lzf_compress_in_pieces(const StringRef& string) {
  char piece[kChunkBytes] = {};
  char room[2 * kChunkBytes];
  const auto compress = [&](size_t size) {
    return std::string_view(room, lzf_compress(piece, size, room, sizeof room));
  };
  const std::string zeros(compress(kChunkBytes));
  std::string packed;
  for (size_t offset = 0; offset < string.size(); offset += kChunkBytes) {
    const size_t size = std::min(kChunkBytes, string.size() - offset);
    if (size == kChunkBytes && string.next_chunk(offset / kChunkBytes) != offset / kChunkBytes) {
      packed += zeros;
    } else {
      string.read(offset, piece);
      packed += compress(size);
    }
  }
  return packed;
}

Status LzfReader::read(std::span<char> out) {
  while (decoded_ - taken_ < out.size()) {
    if (!decode_item().ok()) return kMalformedLzf;
  }
  taken_ += window_.copy(out.data(), out.size(), taken_);
  const size_t unneeded = taken_ - std::min(taken_, kFarthestMatch);
  std::memmove(window_.data(), &window_[unneeded], decoded_ - unneeded);
  taken_ -= unneeded;
  decoded_ -= unneeded;
  return {};
}

// An item's top three bits are 0 for literal bytes, or else begin the length of a match.
Status LzfReader::decode_item() {
  const size_t first = TRY(in_.fixed<uint8_t>());
  char* const to = &window_[decoded_];
  if (first >> 5 == 0) {
    decoded_ += TRY(in_.bytes(first + 1)).copy(to, first + 1);
    return {};
  }
  const size_t length = 2 + (first >> 5) + (first >> 5 == 7 ? TRY(in_.fixed<uint8_t>()) : 0);
  const size_t distance = 1 + ((first & 0x1f) << 8 | TRY(in_.fixed<uint8_t>()));
  if (distance > decoded_) return kMalformedLzf;
  const char* const from = to - distance;
  // A match that overlaps its own output repeats, so each copy can be twice the one before.
  size_t copied = distance == 1 ? std::fill_n(to, length, char{*from}) - to : 0;
  while (copied < length)
    copied = std::copy_n(from, std::min(length - copied, distance + copied), to + copied) - to;
  decoded_ += length;
  return {};
}

}  // namespace roarkv::rdb
