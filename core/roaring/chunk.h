#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <memory>
#include <utility>

#include "core/base/memory.h"
#include "core/base/ref_count.h"
#include "core/roaring/chunk_view.h"

namespace roarkv {

// One chunk of a bitmap, in 16 bytes: its key, and either a list of up to four items or a pointer
// to a body. Copies share the body until one of them changes, and may be used on different threads.
// It takes whichever form is smallest, with some hysteresis. Moving it by memcpy is safe.
class Chunk {
 public:
  Chunk(uint64_t key, uint16_t member) : size_(1), key_(key), items_{member} {}
  Chunk(uint64_t key, ChunkView members);  // An array may have any size.

  Chunk(const Chunk& other)
      : size_(other.size_), form_(other.form_), key_(other.key_), body_(other.body_) {
    if (has_body()) body_->owners.add_owner();
  }
  Chunk(Chunk&& other) noexcept
      : size_(other.size_), form_(other.form_), key_(other.key_), body_(other.body_) {
    other.size_ = 0;
  }
  Chunk& operator=(Chunk other) noexcept {
    std::destroy_at(this);
    return *std::construct_at(this, std::move(other));
  }
  ~Chunk() {
    if (has_body()) release();
  }

  uint64_t key() const { return key_; }
  Form form() const { return static_cast<Form>(form_); }
  bool empty() const { return size_ == 0; }

  ChunkView view() const {
    if (form() == Form::kBitset) return ChunkView::of_words(words(), cardinality());
    return ChunkView::of_list(form(), items(), size_);
  }

  uint32_t cardinality() const {
    if (form() == Form::kArray) return size_;
    return has_body() ? body_->cardinality_less_one + 1U : view().cardinality();
  }
  uint32_t run_count() const { return has_body() ? body_->runs : view().run_count(); }

  size_t memory_usage() const {
    return form() == Form::kBitset ? sizeof(BitsetBody) + kChunkBytes : body_bytes(size_);
  }

  // Starts loading the first items, which the hardware prefetcher cannot predict.
  void prefetch_body() const {
    for (size_t at = 0;
         has_body() && at < (form() == Form::kBitset ? 1 : std::min<size_t>(size_, 128)); at += 32)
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

  bool has_body() const { return size_ > kInlineItems; }
  bool is_shared() const { return has_body() && body_->owners.is_shared(); }
  uint64_t* words() const { return static_cast<BitsetBody*>(body_)->words; }
  const uint16_t* items() const {
    return has_body() ? reinterpret_cast<uint16_t*>(body_ + 1) : items_;
  }
  uint16_t* items() { return has_body() ? reinterpret_cast<uint16_t*>(body_ + 1) : items_; }

  void release();
  void record(Shape shape);
  void splice(size_t at, size_t erased, kernels::List inserted);

  // Each flips a bit, and returns how many of its two neighbours are members.
  int flip_in_array(uint16_t low, size_t below, bool member);
  int flip_in_runs(uint16_t low, size_t below, bool member);
  int flip_in_bitset(uint16_t low);

  uint64_t size_ : 14;
  uint64_t form_ : 2 = 0;
  uint64_t key_ : 48;
  union {
    Body* body_;
    uint16_t items_[kInlineItems];
  };
};

static_assert(sizeof(Chunk) == 16);

[[gnu::always_inline]] inline bool Chunk::try_add(uint16_t low) {
  if (!has_body() || is_shared()) return false;
  Body& body = *body_;
  const size_t size = size_;
  const auto has_room = [size](size_t items) {
    const size_t bytes = sizeof(Body) + size * sizeof(uint16_t);
    return bytes + items * sizeof(uint16_t) <= allocation_size(bytes);
  };
  uint16_t* list = items();
  Shape shape{body.cardinality_less_one + 2U, body.runs};
  if (form() == Form::kBitset) {
    const auto bit = [&](uint32_t at) {
      return at < kChunkIds ? words()[at / 64] >> at % 64 & 1 : 0;
    };
    shape.runs += 1 - bit(low - 1) - bit(low + 1);
    if (bit(low) != 0 || !shape.suits(Form::kBitset)) return false;
    words()[low / 64] |= uint64_t{1} << low % 64;
  } else if (form() == Form::kArray) {
    shape.runs += low != list[size - 1] + 1;
    if (low <= list[size - 1] || !has_room(1) || !shape.suits(Form::kArray)) return false;
    list[size] = low;
    size_ = size + 1;
  } else if (size % 2 != 0 || low < list[size - 1] || low == UINT16_MAX) {
    return false;
  } else if (low == list[size - 1]) {
    ++list[size - 1];
  } else {
    ++shape.runs;
    if (!has_room(2) || !shape.suits(Form::kRuns)) return false;
    list[size] = low;
    list[size + 1] = low + 1;
    size_ = size + 2;
  }
  body.runs = shape.runs;
  ++body.cardinality_less_one;
  return true;
}

inline Form Chunk::Shape::best_form() const {
  if (2 * runs < std::min<size_t>(cardinality, kMaxListSize)) return Form::kRuns;
  return cardinality <= kMaxListSize ? Form::kArray : Form::kBitset;
}

// Hysteresis: a chunk changes to runs only if that saves an eighth of its size, and changes back
// only once they save nothing.
inline bool Chunk::Shape::suits(Form form) const {
  const size_t plain = std::min<size_t>(cardinality, kMaxListSize);
  if (form == Form::kRuns) return 2 * runs <= plain;
  return 2 * runs + runs / 4 + 2 >= plain &&
         (form == Form::kArray ? cardinality <= kMaxListSize : cardinality >= kLongArray);
}

}  // namespace roarkv
