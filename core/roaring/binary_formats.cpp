#include <algorithm>
#include <cstring>
#include <functional>

#include "core/base/bytes.h"
#include "core/roaring/formats.h"
#include "core/roaring/string_ref.h"

namespace roarkv {
namespace {

using enum Form;

constexpr Error kUnorderedKeys{"the chunks are not in ascending order"};
constexpr Error kWrongCardinality{"a chunk's cardinality does not match its contents"};

template <typename T>
void put(char*& out, T value) {
  store(std::exchange(out, out + sizeof value), value);
}

void put_bytes(char*& out, const void* bytes, size_t size) {
  std::memcpy(std::exchange(out, out + size), bytes, size);
}

// Not inlined, so that only this rare case sets up the scratch space.
[[gnu::noinline]] void put_converted(char*& out, ChunkView members, Form form) {
  Scratch room;
  if (form == kArray)
    return put_bytes(out, &room, members.to_values(room.items) * sizeof(uint16_t));
  members.to_words(room.words);
  put_bytes(out, &room, kChunkBytes);
}

// Writes a chunk as sorted values or as words, whichever its cardinality calls for.
[[gnu::always_inline]] inline void put_plain(char*& out, const Chunk& chunk) {
  constexpr size_t kFewValues = 4;  // Quicker to write one by one than to call memcpy for.
  const ChunkView members = chunk.view();
  const Form plain = chunk.cardinality() <= kMaxListSize ? kArray : kBitset;
  if (members.form != plain) return put_converted(out, members, plain);
  if (members.size > kFewValues)
    return put_bytes(out, members.data, std::min(members.size * sizeof(uint16_t), kChunkBytes));
  for (const uint16_t value : members.list()) put(out, value);
}

// Reads and validates chunks in ascending order.
class ChunkReader {
 public:
  explicit ChunkReader(std::string_view bytes) : in(bytes) {}

  Status read(uint64_t key, Form form, uint32_t cardinality) {
    if (std::exchange(previous_key_, key) >= key) return kUnorderedKeys;
    const ChunkView view = TRY(form == kBitset  ? read_words()
                               : form == kArray ? read_values(cardinality)
                                                : read_runs());
    if (view.cardinality() != cardinality || cardinality == 0) return kWrongCardinality;
    builder_.append(key, view);
    return {};
  }

  Result<Bitmap> finish() {
    if (!in.done()) return fail("{} bytes follow the end of the bitmap", in.rest().size());
    return builder_.finish();
  }

  ByteReader in;

 private:
  Result<ChunkView> read_words() {
    std::memcpy(room_.words, TRY(in.bytes(kChunkBytes)).data(), kChunkBytes);
    return ChunkView::of_words(room_.words, kernels::count_bits(room_.words, kChunkBytes));
  }

  Result<ChunkView> read_values(uint32_t count) {
    const std::string_view bytes = TRY(in.bytes(uint64_t{count} * sizeof(uint16_t)));
    list_.resize(count);
    bytes.copy(reinterpret_cast<char*>(list_.data()), bytes.size());
    if (std::ranges::adjacent_find(list_, std::greater_equal()) != list_.end())
      return Error{"a chunk's values are not in ascending order"};
    return ChunkView::of_list(kArray, list_.data(), count);
  }

  Result<ChunkView> read_runs() {
    list_.clear();
    uint32_t end = 0;
    for (size_t left = TRY(in.fixed<uint16_t>()); left > 0; --left) {
      const uint16_t start = TRY(in.fixed<uint16_t>());
      if (start < end) return Error{"a chunk's runs overlap, or are not in ascending order"};
      start == end && !list_.empty() ? list_.pop_back() : list_.push_back(start);
      end = start + TRY(in.fixed<uint16_t>()) + 1;
      if (end > kChunkIds) return Error{"a run passes the end of its chunk"};
      if (end < kChunkIds) list_.push_back(end);
    }
    return ChunkView::of_list(kRuns, list_.data(), list_.size());
  }

  Scratch room_;
  Bitmap::Builder builder_;
  std::optional<uint64_t> previous_key_;
  std::vector<uint16_t> list_;
};

namespace portable {

constexpr uint32_t kCookie = 12346;
constexpr uint16_t kCookieWithRuns = 12347;

// The chunks of one 32-bit bitmap.
struct Bucket {
  // Takes the chunks from `chunk` on whose ids share their high half.
  static Bucket take(Bitmap::Iterator& chunk, Bitmap::Iterator end) {
    Bucket bucket{chunk};
    for (; chunk != end && chunk->key() >> 16 == bucket.first->key() >> 16; ++chunk) {
      ++bucket.count;
      bucket.has_runs |= chunk->form() == kRuns;
    }
    return bucket;
  }

  // The only bucket of a 32-bit bitmap.
  static Bucket of(const Bitmap& bitmap) {
    const auto holds_runs = [](const Page& page) {
      return std::ranges::any_of(page.chunks(),
                                 [](const Chunk& chunk) { return chunk.form() == kRuns; });
    };
    return {bitmap.begin(), bitmap.chunk_count(), std::ranges::any_of(bitmap.pages(), holds_runs)};
  }

  static bool has_offsets(size_t count, bool has_runs) { return !has_runs || count >= 4; }
  size_t cookie_bytes() const { return has_runs ? 4 + (count + 7) / 8 : 8; }
  size_t header_bytes() const {
    return cookie_bytes() + count * (has_offsets(count, has_runs) ? 8 : 4);
  }

  Bitmap::Iterator first;
  size_t count = 0;
  bool has_runs = false;
};

size_t body_bytes(const Chunk& chunk) {
  return chunk.form() == kRuns ? 2 + size_t{4} * chunk.run_count()
                               : std::min(size_t{2} * chunk.cardinality(), kChunkBytes);
}

// Returns the end of what it wrote.
char* write_bucket(const Bucket bucket, char* const start) {
  char* out = start + bucket.header_bytes();
  char* descriptions = start + bucket.cookie_bytes();
  char* offsets = descriptions + 4 * bucket.count;
  store<uint32_t>(start, bucket.has_runs ? kCookieWithRuns | (bucket.count - 1) << 16 : kCookie);
  if (!bucket.has_runs) store<uint32_t>(start + 4, bucket.count);
  Bitmap::Iterator next = bucket.first;
  uint8_t run_flags = 0;
  for (size_t i = 0; i < bucket.count; ++i) {
    const Chunk& chunk = *next;
    ++next;
    put<uint32_t>(descriptions, (chunk.key() & UINT16_MAX) | (chunk.cardinality() - 1) << 16);
    if (Bucket::has_offsets(bucket.count, bucket.has_runs)) put<uint32_t>(offsets, out - start);
    if (bucket.has_runs) {
      run_flags = (i % 8 == 0 ? 0 : run_flags) | (chunk.form() == kRuns) << i % 8;
      store(start + 4 + i / 8, run_flags);
    }
    if (chunk.form() == kRuns) {
      put<uint16_t>(out, chunk.run_count());
      out += kernels::edges_to_runs(chunk.view().list(), out);
    } else {
      put_plain(out, chunk);
    }
  }
  return out;
}

uint64_t size(const Bitmap& bitmap, Width width) {
  uint64_t total = width == Width::k32 ? Bucket::of(bitmap).header_bytes() : 8;
  for (Bitmap::Iterator chunk = bitmap.begin(); width == Width::k64 && chunk != bitmap.end();)
    total += 4 + Bucket::take(chunk, bitmap.end()).header_bytes();
  for (const Page& page : bitmap.pages()) {
    for (const Chunk& chunk : page.chunks()) total += body_bytes(chunk);
  }
  return total;
}

void write(const Bitmap& bitmap, Width width, char* const start) {
  if (width == Width::k32) return void(write_bucket(Bucket::of(bitmap), start));
  char* out = start + 8;
  uint64_t buckets = 0;
  for (Bitmap::Iterator chunk = bitmap.begin(); chunk != bitmap.end(); ++buckets) {
    put<uint32_t>(out, chunk->key() >> 16);
    out = write_bucket(Bucket::take(chunk, bitmap.end()), out);
  }
  store(start, buckets);
}

Status read_bucket(ChunkReader& reader, uint64_t high_half) {
  ByteReader& in = reader.in;
  const char* const start = in.rest().data();
  const uint32_t cookie = TRY(in.fixed<uint32_t>());
  const bool has_runs = (cookie & UINT16_MAX) == kCookieWithRuns;
  if (!has_runs && cookie != kCookie) return Error{"the data does not start with a known cookie"};
  const size_t count = has_runs ? (cookie >> 16) + 1 : TRY(in.fixed<uint32_t>());
  const std::string_view run_flags = TRY(in.bytes(has_runs ? (count + 7) / 8 : 0));
  const std::string_view descriptions = TRY(in.bytes(4 * count));
  const std::string_view offsets =
      TRY(in.bytes(Bucket::has_offsets(count, has_runs) ? 4 * count : 0));
  for (size_t i = 0; i < count; ++i) {
    if (!offsets.empty() && load<uint32_t>(&offsets[4 * i]) != in.rest().data() - start)
      return Error{"a chunk is not at its offset"};
    const uint32_t cardinality = load<uint16_t>(&descriptions[4 * i + 2]) + 1;
    const Form plain = cardinality <= kMaxListSize ? kArray : kBitset;
    const bool runs = has_runs && ((run_flags[i / 8] >> i % 8) & 1) != 0;
    TRY(reader.read(high_half << 16 | load<uint16_t>(&descriptions[4 * i]), runs ? kRuns : plain,
                    cardinality));
  }
  return {};
}

Result<Bitmap> read(std::string_view bytes, Width width) {
  ChunkReader reader(bytes);
  std::optional<uint32_t> previous;
  for (uint64_t left = width == Width::k64 ? TRY(reader.in.fixed<uint64_t>()) : 1; left > 0;
       --left) {
    const uint32_t high_half = width == Width::k64 ? TRY(reader.in.fixed<uint32_t>()) : 0;
    if (std::exchange(previous, high_half) >= high_half) return kUnorderedKeys;
    TRY(read_bucket(reader, high_half));
  }
  return reader.finish();
}

}  // namespace portable

namespace garnet {

constexpr uint8_t kVersion = 1;
constexpr uint8_t kArrayKind = 1;
constexpr uint8_t kBitmapKind = 2;

uint64_t size(const Bitmap& bitmap, Width /*width*/) {
  uint64_t total = 5;
  for (const Chunk& chunk : bitmap)
    total += 7 + std::min(size_t{2} * chunk.cardinality(), kChunkBytes);
  return total;
}

void write(const Bitmap& bitmap, Width /*width*/, char* out) {
  put(out, kVersion);
  put<uint32_t>(out, bitmap.chunk_count());
  for (const Chunk& chunk : bitmap) {
    put<uint16_t>(out, chunk.key());
    put(out, chunk.cardinality() <= kMaxListSize ? kArrayKind : kBitmapKind);
    put<uint32_t>(out, chunk.cardinality());
    put_plain(out, chunk);
  }
}

Result<Bitmap> read(std::string_view bytes, Width /*width*/) {
  ChunkReader reader(bytes);
  if (const uint8_t version = TRY(reader.in.fixed<uint8_t>()); version != kVersion)
    return fail("version {} is unknown", version);
  for (uint32_t left = TRY(reader.in.fixed<uint32_t>()); left > 0; --left) {
    const uint16_t key = TRY(reader.in.fixed<uint16_t>());
    const uint8_t kind = TRY(reader.in.fixed<uint8_t>());
    if (kind != kArrayKind && kind != kBitmapKind)
      return fail("container kind {} is unknown", kind);
    TRY(reader.read(key, kind == kArrayKind ? kArray : kBitset, TRY(reader.in.fixed<uint32_t>())));
  }
  return reader.finish();
}

}  // namespace garnet

namespace redis_string {

uint64_t size(const Bitmap& bitmap, Width /*width*/) {
  return bitmap.empty() ? 0 : bitmap.max() / 8 + 1;
}

void write(const Bitmap& bitmap, Width width, char* out) {
  const uint64_t total = size(bitmap, width);
  StringRef(total, bitmap).read(0, {out, total});
}

Result<Bitmap> read(std::string_view bytes, Width width) {
  Bitmap bitmap = bitmap_of_bits(bytes);
  if (width == Width::k32 && !bitmap.empty() && bitmap.max() > UINT32_MAX)
    return Error{"a bit past 4294967295 is set"};
  return bitmap;
}

}  // namespace redis_string
}  // namespace

const Format kPortableFormat{"PORTABLE", portable::read, portable::size, portable::write};
const Format kGarnetFormat{"GARNET", garnet::read, garnet::size, garnet::write};
const Format kBitmapFormat{"BITMAP", redis_string::read, redis_string::size, redis_string::write};

}  // namespace roarkv
