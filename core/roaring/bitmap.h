#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "core/roaring/page.h"
#include "core/types/value.h"

namespace roarkv {

// A set of 64-bit ids: sorted chunks, none of them empty, in pages. A copy costs O(pages), shares
// all else until one side changes, and may be used on another thread.
class Bitmap {
 public:
  // The most chunks that one command may create.
  static constexpr uint64_t kMaxNewChunks = 1 << 24;

  // Steps through the chunks. Any change to the bitmap invalidates it.
  class Iterator {
   public:
    const Chunk& operator*() const { return page_->chunks()[index_]; }
    const Chunk* operator->() const { return &**this; }
    const Page& page() const { return *page_; }
    bool operator==(const Iterator&) const = default;

    Iterator& operator++() {
      if (++index_ == page_->size()) [[unlikely]]
        *this = Iterator(page_ + 1);
      return *this;
    }
    Iterator& operator--() {
      index_ = (index_ == 0 ? (--page_)->size() : index_) - 1;
      return *this;
    }

   private:
    friend class Bitmap;
    explicit Iterator(const Page* page) : page_(page) {}
    Iterator(const Page* page, size_t index)
        : page_(page + (index == page->size())), index_(index == page->size() ? 0 : index) {}

    const Page* page_;
    size_t index_ = 0;
  };

  // Makes a bitmap of chunks that come in ascending order.
  class Builder;

  static Bitmap of(std::vector<uint64_t> ids);  // In any order, and perhaps repeated.

  Bitmap() = default;
  Bitmap(const Bitmap&) = default;
  Bitmap(Bitmap&& other) noexcept
      : pages_(std::move(other.pages_)),
        cardinality_(std::exchange(other.cardinality_, 0)),
        chunk_count_(std::exchange(other.chunk_count_, 0)),
        bytes_(std::exchange(other.bytes_, 0)),
        sealed_bytes_(std::exchange(other.sealed_bytes_, 0)) {}
  Bitmap& operator=(Bitmap other) noexcept {
    std::destroy_at(this);
    return *std::construct_at(this, std::move(other));
  }
  ~Bitmap() = default;

  // These seven are O(1).
  bool empty() const { return pages_.empty(); }
  uint64_t cardinality() const { return cardinality_; }
  size_t chunk_count() const { return chunk_count_; }
  size_t memory_usage() const { return bytes_ + allocation_size(pages_.capacity() * sizeof(Page)); }
  size_t sealed_bytes() const { return sealed_bytes_; }
  size_t data_size() const { return memory_usage() + sealed_bytes_; }  // Wherever it lies.
  std::span<const Page> pages() const { return pages_; }

  Iterator begin() const { return Iterator(pages_.data()); }
  Iterator end() const { return Iterator(pages_.data() + pages_.size()); }
  Iterator lower_bound(uint64_t key) const {
    if (empty()) return end();
    const Page& page = pages_[page_of(key)];
    return {&page, page.lower_bound(key)};
  }

  // Null if the bitmap has no ids in that chunk.
  const Chunk* find(uint64_t key) const {
    return empty() ? nullptr : pages_[page_of(key)].find(key);
  }

  bool contains(uint64_t id) const;

  void prefetch_contents() const {
    if (!empty()) prefetch(pages_.back().chunks().data());
  }

  // The bitmap must not be empty.
  uint64_t min() const { return id_of(begin()->key(), begin()->view().find(true, 0)); }
  uint64_t max() const { return id_of((--end())->key(), (--end())->view().last()); }

  // The first member, or non-member, from `id` on.
  std::optional<uint64_t> find(bool member, uint64_t id) const;

  // The number of members that are at most `id`.
  uint64_t rank(uint64_t id) const;

  // Finds the member that has `rank` smaller members. Returns its chunk, and its rank in that
  // chunk.
  std::pair<Iterator, uint64_t> select(uint64_t rank) const;

  template <typename Visit>
  void for_each(const Visit& visit) const {
    for (const Page& page : pages_) {
      for (const Chunk& chunk : page.chunks())
        chunk.view().for_each(
            [&, base = id_of(chunk.key(), 0)](uint32_t low) { visit(base + low); });
    }
  }

  // Each says whether it changed anything.
  bool assign(uint64_t id, bool member);
  bool add(uint64_t id);
  bool remove(uint64_t id) { return assign(id, false); }

  // Change this in place by kOr, kXor or kAndNot, in time that depends on the other operand.
  void apply(Op op, const Bitmap& other);
  void apply_range(Op op, uint64_t first, uint64_t last);

  // Converts every chunk to its smallest form. Ordinary writes delay that, by hysteresis.
  void optimize();
  void optimize(uint64_t key);  // Only that chunk.

  // Makes that chunk a bitset if it is a long array, which trades memory for speed.
  void favor_speed(uint64_t key);

  // --- Sealing, as the concept Sealable describes it.

  Bitmap sealed(Sealer& sealer) const;
  uint64_t take_sealed(const Bitmap& before, const Bitmap& after, uint64_t step);

  // Whether it is a copy of the other, and neither has changed since.
  bool is_same_as(const Bitmap& other) const;

  // Adds the extents of the sealed chunks that a change of these ids would read.
  void add_extents(uint64_t first, uint64_t last, Extents& extents) const;
  void add_extents(const Bitmap& ids, Extents& extents) const;

  // Does fetch() for a change of one id.
  void fetch_chunk_of(uint64_t id) const {
    if (sealed_bytes_ != 0) [[unlikely]]
      fetch_chunk(key_of(id));
  }

  // The form in which a snapshot refers to its chunks, each of which must be sealed or inline.
  void write_references(std::string& out) const;
  static Result<Bitmap> read_references(ByteReader& in, ExtentReader read_extent);

  void check_invariants() const;

 private:
  // Where a chunk is, or would be.
  struct Place {
    size_t page;
    size_t index;
    const Chunk* chunk;
  };

  size_t page_of(uint64_t key) const {
    const Page* base = pages_.data();
    for (size_t left = pages_.size(); left > 1; left -= left / 2)
      base += base[left / 2].first_key() <= key ? left / 2 : 0;
    return base - pages_.data();
  }

  Place locate(uint64_t key) const;
  bool assign(const Place& place, uint64_t id, bool member);
  bool add_anywhere(uint64_t id);
  void insert(Place place, Chunk chunk);
  void erase(const Place& place);
  void edit(const Place& place, const auto& change);
  void apply_chunk(Op op, const Chunk& other);
  void replace(Chunk chunk);  // By one with the same key and members.
  void fetch_chunk(uint64_t key) const;

  std::vector<Page> pages_;
  uint64_t cardinality_ = 0;
  size_t chunk_count_ = 0;
  size_t bytes_ = 0;  // Of the pages and their chunks.
  size_t sealed_bytes_ = 0;
};

class Bitmap::Builder {
 public:
  Builder() {}  // NOLINT(modernize-use-equals-default): the union has no default.
  Builder(const Builder&) = delete;
  ~Builder() { std::destroy_n(pending_, size_); }

  void append(const Chunk& chunk) { emplace(chunk); }
  void append(uint64_t key, ChunkView members) {
    if (!members.empty()) emplace(key, members);
  }

  Bitmap finish() {
    if (size_ != 0) flush();
    return std::move(bitmap_);
  }

 private:
  void emplace(const auto&... arguments) {
    if (size_ == Page::kMaxChunks) flush();
    const Chunk& chunk = *std::construct_at(pending_ + size_, arguments...);
    bitmap_.bytes_ += chunk.memory_usage();
    bitmap_.sealed_bytes_ += chunk.sealed_bytes();
    ++size_;
  }
  void flush();

  Bitmap bitmap_;
  size_t size_ = 0;
  union {
    Chunk pending_[Page::kMaxChunks];
  };
};

Bitmap combine(Op op, const Bitmap& a, const Bitmap& b);
uint64_t count_common(const Bitmap& a, const Bitmap& b);

// A bitmap as the value of a key, which promises that its ids fit `IdType`.
template <typename IdType>
struct BitmapOf : Bitmap {
  using Id = IdType;
  static constexpr Type kType = sizeof(Id) == 4 ? Type::kRoaring : Type::kRoaring64;
  static constexpr bool kSharesOnClone = true;

  BitmapOf clone() const { return *this; }
  bool is_sealable() const { return data_size() >= kSmallestSealed || sealed_bytes() != 0; }
  std::string_view encoding() const { return "roaring"; }
};

using Bitmap32 = BitmapOf<uint32_t>;
using Bitmap64 = BitmapOf<uint64_t>;

}  // namespace roarkv
