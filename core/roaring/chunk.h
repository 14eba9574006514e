#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <memory>
#include <utility>

#include "core/base/bytes.h"
#include "core/base/memory.h"
#include "core/base/ref_count.h"
#include "core/base/sealed.h"
#include "core/roaring/chunk_view.h"

namespace roarkv {

// One chunk of a bitmap, in 16 bytes: its key, and either a list of up to four items, a pointer to
// a body, or a place in a sealed file. Copies share the body until one of them changes, and may be
// used on different threads. It takes whichever form is smallest, with some hysteresis. Moving it
// by memcpy is safe.
class Chunk {
 public:
  Chunk(uint64_t key, uint16_t member) : size_(1), key_(key), items_{member} {}
  Chunk(uint64_t key, ChunkView members);  // An array may have any size.

  // A sealed chunk, whose items or words are the extent.
  Chunk(uint64_t key, Form form, uint32_t cardinality, Extent extent);

  Chunk(const Chunk& other)
      : size_(other.size_),
        is_sealed_(other.is_sealed_),
        form_(other.form_),
        key_(other.key_),
        body_(other.body_) {
    if (has_body()) body_->owners.add_owner();
    if (is_sealed()) extent().file().retain(sealed_bytes());
  }
  Chunk(Chunk&& other) noexcept
      : size_(other.size_),
        is_sealed_(other.is_sealed_),
        form_(other.form_),
        key_(other.key_),
        body_(other.body_) {
    other.size_ = 0;
    other.is_sealed_ = false;
  }
  Chunk& operator=(Chunk other) noexcept {
    std::destroy_at(this);
    return *std::construct_at(this, std::move(other));
  }
  ~Chunk() {
    if (size_ > kInlineItems) release();
  }

  uint64_t key() const { return key_; }
  Form form() const { return static_cast<Form>(form_); }
  bool empty() const { return size_ == 0; }
  bool is_inline() const { return size_ <= kInlineItems; }

  // For a sealed chunk, this and all that needs it can throw: see Extent::read().
  ChunkView view() const {
    if (is_sealed()) [[unlikely]]
      return {form(), form() == Form::kBitset ? cardinality() : static_cast<uint32_t>(size_),
              extent().read()};
    if (form() == Form::kBitset) return ChunkView::of_words(words(), cardinality());
    return ChunkView::of_list(form(), items(), size_);
  }

  uint32_t cardinality() const {
    if (form() == Form::kArray) return size_;
    if (is_sealed()) return sealed_.cardinality_less_one + 1U;
    return has_body() ? body_->cardinality_less_one + 1U : inline_shape().cardinality;
  }
  uint32_t run_count() const {
    return has_body() ? body_->runs : is_inline() ? inline_shape().runs : view().run_count();
  }

  bool contains(uint64_t id) const;  // The id may belong in another chunk.

  size_t memory_usage() const {
    if (is_sealed()) return 0;
    return form() == Form::kBitset ? sizeof(BitsetBody) + kChunkBytes : body_bytes(size_);
  }

  bool is_sealed() const { return is_sealed_; }
  uint32_t sealed_bytes() const { return is_sealed() ? item_bytes() : 0; }
  Extent extent() const { return {sealed_.offset, item_bytes(), sealed_.slot}; }  // If sealed.

  // A copy in the place that the sealer gives it, if it gives one.
  std::optional<Chunk> sealed(Sealer& sealer) const;

  // Whether it is a copy of the other, and neither has changed since. They must not be inline.
  bool is_same_as(const Chunk& other) const {
    return is_sealed_ == other.is_sealed_ && size_ == other.size_ && body_ == other.body_;
  }

  Chunk smallest() const;  // A copy in its smallest form.

  // Starts loading a list's items, or a bitset's counts.
  void prefetch_body() const {
    for (size_t at = 0; has_body() && at < (form() == Form::kBitset ? 1 : size_); at += 32)
      prefetch(items() + at);
  }

  // Adds or removes a member, and says whether that changed anything.
  bool assign(uint16_t low, bool member);

  // Adds a new member in the common cases that need no allocation or change of form: to a bitset,
  // or at the end of a list. Returns false in any other case.
  bool try_add(uint16_t low);

  // An array of this many ids is read several times slower than a bitset of at most twice its size.
  static constexpr size_t kLongArray = kMaxListSize / 2;
  bool is_long_array() const { return form() == Form::kArray && size_ >= kLongArray; }
  Chunk as_bitset() const;  // A copy of a long array or a bitset. It stays a bitset as it grows.

  void check_invariants() const;

 private:
  static constexpr size_t kInlineItems = 4;
  static constexpr size_t kBitsetSize = kMaxListSize + 8;  // Stands in for a bitset's list size.

  // A list's items follow it.
  struct Body {
    RefCount owners;
    uint16_t runs = 0;
    uint16_t cardinality_less_one = 0;
  };

  // The words have their own allocation, so that they are aligned and fill it exactly.
  struct BitsetBody : Body {
    uint64_t* words;
  };

  struct Sealed {
    uint32_t offset;
    uint16_t slot;
    uint16_t cardinality_less_one;
  };

  struct Shape {
    Form best_form() const;
    bool suits(Form form) const;

    uint32_t cardinality;
    uint32_t runs;
  };

  static constexpr size_t body_bytes(size_t items) {
    return items <= kInlineItems ? 0 : allocation_size(sizeof(Body) + items * sizeof(uint16_t));
  }

  Chunk(uint64_t key, Form form, size_t size);  // With its contents yet to be written.

  bool has_body() const { return size_ > kInlineItems && !is_sealed(); }
  uint32_t item_bytes() const {
    return form() == Form::kBitset ? kChunkBytes : size_ * sizeof(uint16_t);
  }
  bool is_shared() const { return has_body() && body_->owners.is_shared(); }
  uint64_t* words() const { return static_cast<BitsetBody*>(body_)->words; }
  const uint16_t* items() const {
    return has_body() ? reinterpret_cast<uint16_t*>(body_ + 1) : items_;
  }
  uint16_t* items() { return has_body() ? reinterpret_cast<uint16_t*>(body_ + 1) : items_; }

  // Writes the whole word: writing the bit field alone would stall the next read of the key.
  void add_to_size(int64_t items) { store(this, load<uint64_t>(this) + items); }

  // For an inline chunk.
  Shape inline_shape() const;
  bool try_add_inline(uint16_t low);

  // For a chunk that has a body of its own. They leave its cardinality to try_add().
  bool is_full() const;
  bool try_add_to_array(uint16_t low);
  bool try_add_to_bitset(uint16_t low);
  bool try_add_to_runs(uint16_t low);

  void release();
  void unseal();
  void record(Shape shape);
  void splice(size_t at, size_t erased, kernels::List inserted);

  // Each flips a bit, and returns how many of its two neighbours are members.
  int flip_in_array(uint16_t low, size_t below, bool member);
  int flip_in_runs(uint16_t low, size_t below, bool member);
  int flip_in_bitset(uint16_t low);

  uint64_t size_ : 13;  // The lowest bits, as add_to_size() needs.
  uint64_t is_sealed_ : 1 = false;
  uint64_t form_ : 2 = 0;
  uint64_t key_ : 48;
  union {
    Body* body_;
    Sealed sealed_;
    uint16_t items_[kInlineItems];
  };
};

static_assert(sizeof(Chunk) == 16);

inline bool Chunk::contains(uint64_t id) const {
  if (!is_inline() || form() != Form::kArray) {
    if (key() != key_of(id)) return false;
    return view().contains(low_of(id));
  }
  // Sparse ids are compared four at once, with no branch that depends on the answer.
  const uint64_t differences = load<uint64_t>(items_) ^ low_of(id) * kOneInEachItem;
  const uint64_t matches = (differences - kOneInEachItem) & ~differences & kOneInEachItem << 15;
  return (matches << (64 - 16 * size_)) * (key() == key_of(id)) != 0;
}

[[gnu::always_inline]] inline bool Chunk::try_add(uint16_t low) {
  if (!has_body()) [[unlikely]]
    return is_inline() && try_add_inline(low);
  Body& body = *body_;
  if (is_shared()) [[unlikely]]
    return false;
  const bool added = form() == Form::kArray    ? try_add_to_array(low)
                     : form() == Form::kBitset ? try_add_to_bitset(low)
                                               : try_add_to_runs(low);
  if (added) ++body.cardinality_less_one;
  return added;
}

// Allocations are multiples of 16 bytes, so one that is not full has room for a value or a run.
inline bool Chunk::is_full() const {
  const size_t bytes = sizeof(Body) + size_ * sizeof(uint16_t);
  return bytes % 16 == 0 && bytes == allocation_size(bytes);
}

[[gnu::always_inline]] inline bool Chunk::try_add_to_array(uint16_t low) {
  const uint32_t size = size_;
  uint16_t* const end = reinterpret_cast<uint16_t*>(body_ + 1) + size;
  if (low <= end[-1] || size == kMaxListSize || is_full()) return false;
  if (low != end[-1] + 1) {
    ++body_->runs;
  } else if (!Shape{size + 1, body_->runs}.suits(Form::kArray)) {
    return false;
  }
  *end = low;
  add_to_size(1);
  return true;
}

[[gnu::always_inline]] inline bool Chunk::try_add_to_bitset(uint16_t low) {
  uint64_t* const word = words() + low / 64;
  const uint32_t at = low % 64;
  // The id's bit, between those of its two neighbours.
  uint64_t three = *word >> (at - 1) % 64;
  if (at == 0 || at == 63) [[unlikely]] {
    three = at == 0 ? *word << 1 | (low != 0 ? word[-1] >> 63 : 0)
                    : three | (low != UINT16_MAX ? word[1] << 2 : 0);
  }
  const uint32_t runs = body_->runs + 1 - (three & 1) - (three >> 2 & 1);
  if ((three & 2) != 0 || !Shape{body_->cardinality_less_one + 2U, runs}.suits(Form::kBitset))
    return false;
  *word |= uint64_t{1} << at;
  body_->runs = runs;
  return true;
}

[[gnu::always_inline]] inline bool Chunk::try_add_to_runs(uint16_t low) {
  uint16_t* const end = reinterpret_cast<uint16_t*>(body_ + 1) + size_;
  if (size_ % 2 != 0 || low == UINT16_MAX) return false;
  if (low == end[-1]) [[likely]]
    return ++end[-1], true;
  if (low < end[-1] || is_full() ||
      !Shape{body_->cardinality_less_one + 2U, body_->runs + 1U}.suits(Form::kRuns))
    return false;
  end[0] = low;
  end[1] = low + 1;
  ++body_->runs;
  add_to_size(2);
  return true;
}

// An array that fits the slot always suits it, and so do runs of which one grows.
[[gnu::always_inline]] inline bool Chunk::try_add_inline(uint16_t low) {
  const size_t size = size_;
  if (form() == Form::kRuns) {
    if (size % 2 != 0 || low != items_[size - 1] || low == UINT16_MAX) return false;
    ++items_[size - 1];
  } else {
    if (size == kInlineItems || low <= items_[size - 1]) return false;
    items_[size] = low;
    add_to_size(1);
  }
  return true;
}

inline Form Chunk::Shape::best_form() const {
  if (2 * runs < std::min<size_t>(cardinality, kMaxListSize)) return Form::kRuns;
  return cardinality <= kMaxListSize ? Form::kArray : Form::kBitset;
}

// Hysteresis: a chunk changes to runs only if that saves an eighth of its size, and changes back
// only once they save nothing.
inline bool Chunk::Shape::suits(Form form) const {
  if (form == Form::kRuns) return 2 * runs <= cardinality && 2 * runs <= kMaxListSize;
  const uint32_t as_runs = 2 * runs + runs / 4 + 2;
  if (form == Form::kArray) return cardinality <= kMaxListSize && as_runs >= cardinality;
  return cardinality >= kLongArray && as_runs >= std::min<uint32_t>(cardinality, kMaxListSize);
}

}  // namespace roarkv
