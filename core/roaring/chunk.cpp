#include "core/roaring/chunk.h"

#include <cstring>
#include <functional>

#include "core/base/check.h"

namespace roarkv {

using enum Form;

constexpr std::align_val_t kCacheLine{64};

Chunk::Chunk(uint64_t key, Form form, size_t size)
    : size_(form == kBitset ? kBitsetSize : size),
      form_(static_cast<uint8_t>(form)),
      key_(key),
      body_(nullptr) {
  if (form == kBitset) {
    body_ = new (allocate(sizeof(BitsetBody)))
        BitsetBody{{}, static_cast<uint64_t*>(operator new(kChunkBytes, kCacheLine))};
  } else if (has_body()) {
    body_ = new (allocate(body_bytes(size))) Body;
  }
}

Chunk::Chunk(uint64_t key, ChunkView members) : size_(0), key_(key), body_(nullptr) {
  const Shape shape{members.cardinality(), members.run_count()};
  const Form form = shape.best_form();
  if (form == kBitset) {
    *this = Chunk(key, kBitset, 0);
    members.to_words(words());
  } else {
    Scratch room;
    if (members.form != form) {
      members = ChunkView::of_list(
          form, room.items,
          form == kArray ? members.to_values(room.items) : members.to_edges(room.items));
    }
    *this = Chunk(key, form, members.size);
    std::copy_n(members.list().data(), members.size, items());
  }
  record(shape);
}

Chunk::Chunk(uint64_t key, Form form, uint32_t cardinality, Extent extent)
    : size_(form == kBitset ? kBitsetSize : extent.size / sizeof(uint16_t)),
      is_sealed_(true),
      form_(static_cast<uint8_t>(form)),
      key_(key),
      sealed_{extent.offset, extent.slot, static_cast<uint16_t>(cardinality - 1)} {
  extent.file().retain(extent.size);
}

std::optional<Chunk> Chunk::sealed(Sealer& sealer) const {
  if (is_inline()) return std::nullopt;
  const std::optional<Extent> place =
      is_sealed() ? sealer.move(extent())
                  : sealer.seal({static_cast<const char*>(view().data), item_bytes()});
  if (!place) return std::nullopt;
  return Chunk(key(), form(), cardinality(), *place);
}

void Chunk::unseal() {
  const ChunkView members = view();
  Chunk own(key(), form(), size_);
  std::memcpy(members.is_list() ? static_cast<void*>(own.items()) : own.words(), members.data,
              item_bytes());
  own.record({cardinality(), members.run_count()});
  *this = std::move(own);
}

Chunk Chunk::smallest() const {
  return Shape{cardinality(), run_count()}.best_form() == form() ? *this : Chunk(key(), view());
}

Chunk Chunk::as_bitset() const {
  Chunk bitset(key(), kBitset, 0);
  view().to_words(bitset.words());
  bitset.record({cardinality(), run_count()});
  return bitset;
}

void Chunk::release() {
  if (is_sealed()) return extent().file().release(item_bytes());
  if (!body_->owners.remove_owner()) return;
  if (form() == kBitset) operator delete(words(), kCacheLine);
  std::free(body_);
}

void Chunk::record(Shape shape) {
  if (!has_body()) return;
  body_->runs = shape.runs;
  body_->cardinality_less_one = shape.cardinality - 1;
}

Chunk::Shape Chunk::inline_shape() const {
  const uint32_t size = size_;
  if (form() == kArray) {
    uint32_t runs = size;
    for (size_t at = 1; at < size; ++at) runs -= items_[at] == items_[at - 1] + 1;
    return {size, runs};
  }
  uint32_t members = size % 2 * kChunkIds;
  for (size_t at = 0; at < size; ++at) members += at % 2 != 0 ? items_[at] : -items_[at];
  return {members, (size + 1) / 2};
}

bool Chunk::assign(uint16_t low, bool member) {
  const ChunkView members = view();
  size_t below = 0;
  bool present = false;
  if (members.is_list()) {
    const kernels::List list = members.list();
    below = list.back() < low ? list.size() : count_below(list, low);
    const bool listed = below < list.size() && list[below] == low;
    present = form() == kArray ? listed : (below + listed) % 2 != 0;
  } else {
    present = members.contains(low);
  }
  if (present == member) return false;
  if (is_sealed()) unseal();

  Shape shape{cardinality(), run_count()};
  int neighbours = 0;
  if (form() == kBitset) {
    neighbours = flip_in_bitset(low);
  } else {
    neighbours =
        form() == kArray ? flip_in_array(low, below, member) : flip_in_runs(low, below, member);
  }
  shape.cardinality += member ? 1 : -1;
  shape.runs += member ? 1 - neighbours : neighbours - 1;
  record(shape);
  const bool fits_array_again = !member && form() == kBitset && shape.cardinality == kMaxListSize;
  if (fits_array_again || !shape.suits(form())) *this = Chunk(key(), view());
  return true;
}

int Chunk::flip_in_array(uint16_t low, size_t below, bool member) {
  const uint16_t* values = items();
  const size_t next = member ? below : below + 1;
  const int neighbours =
      (below > 0 && values[below - 1] + 1 == low) + (next < size_ && values[next] == low + 1);
  splice(below, member ? 0 : 1, {&low, member ? 1U : 0U});
  return neighbours;
}

// Flipping a bit toggles the edges on both sides of it.
int Chunk::flip_in_runs(uint16_t low, size_t below, bool member) {
  const uint16_t* edges = items();
  const bool edge_before = below < size_ && edges[below] == low;
  const bool edge_after = below + edge_before < size_ && edges[below + edge_before] == low + 1;
  uint16_t added[2];
  size_t count = 0;
  if (!edge_before) added[count++] = low;
  if (!edge_after && low != UINT16_MAX) added[count++] = low + 1;
  splice(below, edge_before + edge_after, {added, count});
  return (edge_before == member) + (low != UINT16_MAX && edge_after == member);
}

int Chunk::flip_in_bitset(uint16_t low) {
  if (is_shared()) *this = as_bitset();
  words()[low / 64] ^= uint64_t{1} << low % 64;
  const ChunkView bits = view();
  return (low != 0 && bits.contains(low - 1)) + (low != UINT16_MAX && bits.contains(low + 1));
}

void Chunk::splice(size_t at, size_t erased, kernels::List inserted) {
  const size_t size = size_ - erased + inserted.size();
  const size_t tail = size_ - at - erased;
  if (body_bytes(size) == body_bytes(size_) && !is_shared()) {
    if (tail != 0)
      std::memmove(items() + at + inserted.size(), items() + at + erased, tail * sizeof(uint16_t));
    add_to_size(std::ssize(inserted) - static_cast<int64_t>(erased));
  } else {
    Chunk resized(key(), form(), size);
    std::copy_n(items(), at, resized.items());
    std::copy_n(items() + at + erased, tail, resized.items() + at + inserted.size());
    *this = std::move(resized);
  }
  for (const uint16_t item : inserted) items()[at++] = item;
}

void Chunk::check_invariants() const {
  const ChunkView members = view();
  CHECK(!empty());
  if (members.is_list()) {
    CHECK(size_ <= kMaxListSize);
    CHECK(std::ranges::adjacent_find(members.list(), std::greater_equal()) == members.list().end());
  }
  const uint64_t counted =
      members.is_list() ? members.cardinality() : kernels::count_bits(members.words(), kChunkBytes);
  CHECK(cardinality() == counted && run_count() == members.run_count());
  CHECK((Shape{cardinality(), run_count()}.suits(form())));
}

}  // namespace roarkv
