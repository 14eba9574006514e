#include "core/roaring/bitmap.h"

#include "core/base/check.h"

namespace roarkv {

void Bitmap::Builder::flush() {
  const Page& page = bitmap_.pages_.emplace_back(std::span(pending_, size_));
  bitmap_.cardinality_ += page.cardinality();
  bitmap_.chunk_count_ += std::exchange(size_, 0);
  bitmap_.bytes_ += page.memory_usage();
}

Bitmap Bitmap::of(std::vector<uint64_t> ids) {
  if (!std::ranges::is_sorted(ids)) std::ranges::sort(ids);
  Builder builder;
  std::vector<uint16_t> lows;
  for (auto id = ids.begin(); id != ids.end(); lows.clear()) {
    const uint64_t key = key_of(*id);
    for (; id != ids.end() && key_of(*id) == key; ++id) {
      if (lows.empty() || lows.back() != low_of(*id)) lows.push_back(low_of(*id));
    }
    builder.append(key, ChunkView::of_list(Form::kArray, lows.data(), lows.size()));
  }
  return builder.finish();
}

bool Bitmap::contains(uint64_t id) const {
  if (empty()) return false;
  return pages_[page_of(key_of(id))].contains(id);
}

std::optional<uint64_t> Bitmap::find(bool member, uint64_t id) const {
  for (Iterator chunk = lower_bound(key_of(id)); chunk != end(); ++chunk) {
    if (chunk->key() != key_of(id)) {
      if (!member) return id;
      id = id_of(chunk->key(), 0);
    }
    const uint32_t low = chunk->view().find(member, low_of(id));
    if (low != kChunkIds) return id_of(chunk->key(), low);
    if (chunk->key() == kLastKey) return std::nullopt;
    id = id_of(chunk->key() + 1, 0);
  }
  return member ? std::nullopt : std::optional(id);
}

uint64_t Bitmap::rank(uint64_t id) const {
  if (empty()) return 0;
  const Place place = locate(key_of(id));
  uint64_t count = place.chunk != nullptr ? place.chunk->view().rank(low_of(id)) : 0;
  for (const Page& page : pages().first(place.page)) count += page.cardinality();
  for (const Chunk& chunk : pages_[place.page].chunks().first(place.index))
    count += chunk.cardinality();
  return count;
}

std::pair<Bitmap::Iterator, uint64_t> Bitmap::select(uint64_t rank) const {
  if (rank >= cardinality_) return {end(), 0};
  const Page* page = pages_.data();
  for (; rank >= page->cardinality(); ++page) rank -= page->cardinality();
  Iterator chunk(page);
  for (; rank >= chunk->cardinality(); ++chunk) rank -= chunk->cardinality();
  return {chunk, rank};
}

Bitmap::Place Bitmap::locate(uint64_t key) const {
  if (empty()) return {0, 0, nullptr};
  const size_t page = page_of(key);
  const size_t index = pages_[page].lower_bound(key);
  const std::span<const Chunk> chunks = pages_[page].chunks();
  return {page, index,
          index < chunks.size() && chunks[index].key() == key ? &chunks[index] : nullptr};
}

void Bitmap::insert(Place place, Chunk chunk) {
  cardinality_ += chunk.cardinality();
  bytes_ += chunk.memory_usage();
  sealed_bytes_ += chunk.sealed_bytes();
  ++chunk_count_;
  // Start a new page rather than split the last, so that ascending inserts leave full pages.
  if (empty() || (place.index == Page::kMaxChunks && place.page + 1 == pages_.size())) {
    bytes_ += pages_.emplace_back(std::span(&chunk, 1)).memory_usage();
    return;
  }
  if (pages_[place.page].size() == Page::kMaxChunks) {
    constexpr size_t kHalf = Page::kMaxChunks / 2;
    bytes_ -= pages_[place.page].memory_usage();
    pages_.insert(pages_.begin() + place.page + 1, pages_[place.page].split(kHalf));
    bytes_ += 2 * pages_[place.page].memory_usage();
    if (place.index > kHalf) place = {place.page + 1, place.index - kHalf, nullptr};
  }
  Page& page = pages_[place.page];
  bytes_ -= page.memory_usage();
  page.insert(place.index, std::move(chunk));
  bytes_ += page.memory_usage();
}

void Bitmap::erase(const Place& place) {
  Page& page = pages_[place.page];
  cardinality_ -= page.chunks()[place.index].cardinality();
  bytes_ -= page.memory_usage() + page.chunks()[place.index].memory_usage();
  sealed_bytes_ -= page.chunks()[place.index].sealed_bytes();
  --chunk_count_;
  if (page.size() == 1) return void(pages_.erase(pages_.begin() + place.page));
  page.erase(place.index);
  bytes_ += page.memory_usage();
}

// Keeps the totals right through any change to one chunk.
void Bitmap::edit(const Place& place, const auto& change) {
  Page& page = pages_[place.page];
  Chunk& chunk = page.edit(place.index);
  const size_t bytes_before = chunk.memory_usage();
  const size_t sealed_before = chunk.sealed_bytes();
  const int64_t gained = change(chunk);
  sealed_bytes_ += chunk.sealed_bytes() - sealed_before;
  bytes_ += chunk.memory_usage() - bytes_before;
  cardinality_ += gained;
  page.count(gained);
  if (chunk.empty()) erase(place);
}

bool Bitmap::assign(uint64_t id, bool member) { return assign(locate(key_of(id)), id, member); }

bool Bitmap::assign(const Place& place, uint64_t id, bool member) {
  const uint64_t before = cardinality_;
  if (place.chunk != nullptr) {
    edit(place, [&](Chunk& chunk) { return chunk.assign(low_of(id), member) * (member ? 1 : -1); });
  } else if (member) {
    insert(place, Chunk(key_of(id), low_of(id)));
  }
  return cardinality_ != before;
}

// Ids mostly come in ascending order, so this looks at the last chunk before it searches.
[[gnu::noinline]] bool Bitmap::add_anywhere(uint64_t id) {
  if (empty() || key_of(id) < pages_.back().chunks().back().key()) return assign(id, true);
  const std::span<const Chunk> chunks = pages_.back().chunks();
  const bool exists = chunks.back().key() == key_of(id);
  return assign({pages_.size() - 1, chunks.size() - exists, exists ? &chunks.back() : nullptr}, id,
                true);
}

bool Bitmap::add(uint64_t id) {
  if (empty() || !pages_.back().try_add(id)) [[unlikely]]
    return add_anywhere(id);
  ++cardinality_;
  return true;
}

void Bitmap::apply_chunk(Op op, const Chunk& other) {
  constexpr size_t kFewIds = 8;  // Changed one by one, which spares rebuilding the chunk.
  const Place place = locate(other.key());
  if (place.chunk == nullptr) {
    if (op != Op::kAndNot) insert(place, other);
  } else if (op == Op::kAndNot && other.cardinality() == kChunkIds) {
    erase(place);
  } else if (op != Op::kXor && other.cardinality() <= kFewIds) {
    other.view().for_each([&](uint32_t low) { assign(id_of(other.key(), low), op == Op::kOr); });
  } else {
    edit(place, [&](Chunk& chunk) {
      const int64_t before = chunk.cardinality();
      Scratch room;
      chunk = Chunk(chunk.key(), combine(op, chunk.view(), other.view(), room));
      return chunk.cardinality() - before;
    });
  }
}

void Bitmap::apply(Op op, const Bitmap& other) {
  // Rebuilding is quicker than inserting about as many chunks as there are.
  if (other.chunk_count() > chunk_count() + 16) {
    *this = combine(op, *this, other);
    return;
  }
  for (const Chunk& chunk : other) apply_chunk(op, chunk);
}

void Bitmap::apply_range(Op op, uint64_t first, uint64_t last) {
  // Clearing reads only the chunks at the two ends.
  if (op == Op::kOr && sealed_bytes_ != 0 && key_of(last) - key_of(first) > 1)
    apply_range(Op::kAndNot, id_of(key_of(first) + 1, 0), id_of(key_of(last), 0) - 1);
  Builder range;
  uint16_t edges[2];
  if (op == Op::kAndNot) {
    for (Iterator chunk = lower_bound(key_of(first));
         chunk != end() && chunk->key() <= key_of(last); ++chunk) {
      range.append(chunk->key(), view_of_range(chunk->key(), first, last, edges));
    }
  } else {
    for (uint64_t key = key_of(first); key <= key_of(last); ++key)
      range.append(key, view_of_range(key, first, last, edges));
  }
  if (empty() && op != Op::kAnd) {
    *this = range.finish();
  } else {
    apply(op, range.finish());
  }
}

void Bitmap::optimize() {
  Builder builder;
  for (const Chunk& chunk : *this) builder.append(chunk.smallest());
  *this = builder.finish();
}

void Bitmap::optimize(uint64_t key) {
  if (const Chunk* chunk = find(key)) replace(chunk->smallest());
}

void Bitmap::replace(Chunk chunk) {
  edit(locate(chunk.key()), [&](Chunk& old) { return old = std::move(chunk), 0; });
}

void Bitmap::favor_speed(uint64_t key) {
  const Chunk* chunk = find(key);
  if (chunk != nullptr && chunk->is_long_array()) replace(chunk->as_bitset());
}

void Bitmap::check_invariants() const {
  uint64_t members = 0;
  size_t chunks = 0;
  size_t bytes = 0;
  size_t sealed = 0;
  std::optional<uint64_t> previous;
  for (const Page& page : pages_) {
    CHECK(page.size() != 0 && page.size() <= Page::kMaxChunks &&
          page.first_key() == page.chunks().front().key());
    const uint64_t members_before = members;
    for (const Chunk& chunk : page.chunks()) {
      chunk.check_invariants();
      CHECK(std::exchange(previous, chunk.key()) < chunk.key());
      members += chunk.cardinality();
      bytes += chunk.memory_usage();
      sealed += chunk.sealed_bytes();
    }
    CHECK(page.cardinality() == members - members_before);
    chunks += page.size();
    bytes += page.memory_usage();
  }
  CHECK(members == cardinality_ && chunks == chunk_count_ && bytes == bytes_ &&
        sealed == sealed_bytes_);
}

namespace {

// Visits each pair of chunks that have one key, skipping over what lies between.
[[gnu::always_inline]] inline void for_each_pair(const Bitmap& a, const Bitmap& b,
                                                 const auto& visit) {
  const auto catch_up = [](const Bitmap& bitmap, Bitmap::Iterator chunk, uint64_t key) {
    ++chunk;
    return chunk == bitmap.end() || chunk->key() >= key ? chunk : bitmap.lower_bound(key);
  };
  for (auto x = a.begin(), y = b.begin(); x != a.end() && y != b.end();) {
    if (x->key() < y->key()) {
      x = catch_up(a, x, y->key());
    } else if (y->key() < x->key()) {
      y = catch_up(b, y, x->key());
    } else {
      visit(*x, *y);
      ++x;
      ++y;
    }
  }
}

}  // namespace

Bitmap combine(Op op, const Bitmap& a, const Bitmap& b) {
  Bitmap::Builder result;
  Scratch room;
  const auto append_both = [&](const Chunk& x, const Chunk& y) {
    result.append(x.key(), combine(op, x.view(), y.view(), room));
  };
  if (op == Op::kAnd) {
    for_each_pair(a, b, append_both);
    return result.finish();
  }
  auto x = a.begin();
  auto y = b.begin();
  while (x != a.end() && y != b.end()) {
    const uint64_t x_key = x->key();
    const uint64_t y_key = y->key();
    if (x_key == y_key) {
      append_both(*x, *y);
    } else if (holds(op, x_key < y_key, y_key < x_key)) {
      result.append(x_key < y_key ? *x : *y);
    }
    if (x_key <= y_key) ++x;
    if (y_key <= x_key) ++y;
  }
  for (; x != a.end() && holds(op, true, false); ++x) result.append(*x);
  for (; y != b.end() && holds(op, false, true); ++y) result.append(*y);
  return result.finish();
}

uint64_t count_common(const Bitmap& a, const Bitmap& b) {
  uint64_t count = 0;
  for_each_pair(a, b,
                [&](const Chunk& x, const Chunk& y) { count += count_common(x.view(), y.view()); });
  return count;
}

}  // namespace roarkv
