#include "core/types/record_block.h"

#include <algorithm>
#include <cstring>
#include <vector>

namespace roarkv {

RecordBox* RecordBox::make(std::string_view key, std::string_view value) {
  void* memory =
      allocate(varint_size(key.size()) + varint_size(value.size()) + key.size() + value.size());
  auto* box = new (memory) RecordBox;
  char* to = store_varint(store_varint(static_cast<char*>(memory), key.size()), value.size());
  value.copy(to + key.copy(to, key.size()), value.size());
  return box;
}

RecordBlock::~RecordBlock() { for_each_box(Free()); }

RecordBlock::Position RecordBlock::at(size_t index) const {
  Position at;
  while (at.index != index) at = next(at);
  return at;
}

const RecordBox* RecordBlock::append(std::string_view key, std::string_view value, uint8_t tag,
                                     bool boxed) {
  const Slot slot = boxed ? Slot{tag, sizeof(void*), Slot::kBoxed}
                          : Slot{tag, static_cast<uint8_t>(key.size() + value.size()),
                                 static_cast<uint8_t>(key.size())};
  const Position at = end_;
  resize(after(at, slot));
  slots()[at.index] = slot;
  char* to = bytes_of(at);
  if (!boxed) return value.copy(to + key.copy(to, key.size()), value.size()), nullptr;
  RecordBox* box = RecordBox::make(key, value);
  store<void*>(to, box);
  return box;
}

void RecordBlock::erase(Position at) {
  const Slot slot = slots()[at.index];
  if (slot.is_boxed()) std::free(box_of(at));
  std::copy_backward(back() - end_.offset, bytes_of(at), back() - at.offset);
  std::copy(slots() + at.index + 1, slots() + size(), slots() + at.index);
  resize({end_.index - 1, end_.offset - slot.size});
}

RecordBlock RecordBlock::split(FunctionRef<bool(std::string_view)> leaving) {
  prefetch_boxes();
  std::vector<uint8_t> sides(size());
  Position ends[2];
  for (Position at; at.index != size(); at = next(at)) {
    const uint8_t side = sides[at.index] = leaving((*this)[at].key);
    ends[side] = after(ends[side], slots()[at.index]);
  }

  RecordBlock halves[2];
  for (const int side : {0, 1}) halves[side].resize(std::exchange(ends[side], {}));
  for (Position at; at.index != size(); at = next(at)) {
    const Slot slot = slots()[at.index];
    RecordBlock& half = halves[sides[at.index]];
    Position& end = ends[sides[at.index]];
    half.slots()[end.index] = slot;
    std::memcpy(half.bytes_of(end), bytes_of(at), slot.size);
    end = after(end, slot);
  }
  resize({});
  *this = std::move(halves[0]);
  return std::move(halves[1]);
}

void RecordBlock::join(RecordBlock other) {
  const Position seam = end_;
  resize({seam.index + other.end_.index, seam.offset + other.end_.offset});
  std::copy_n(other.slots(), other.size(), slots() + seam.index);
  std::copy_n(other.back() - other.end_.offset, other.end_.offset, back() - end_.offset);
  other.resize({});
}

void RecordBlock::resize(Position end) {
  const size_t capacity = capacity_for(end);
  if (capacity != memory_usage()) {
    char* moved = capacity != 0 ? static_cast<char*>(allocate(capacity)) : nullptr;
    if (capacity != 0 && size() != 0) {
      const size_t kept = std::min(end.offset, end_.offset);
      std::memcpy(moved, slots(), std::min(end.index, end_.index) * sizeof(Slot));
      std::memcpy(moved + capacity - kept, back() - kept, kept);
    }
    bytes_.reset(moved);
  }
  end_ = end;
}

void RecordBlock::prefetch_bytes() const {
  constexpr size_t kCacheLine = 64;
  constexpr size_t kMost = 1024;
  const size_t bytes = std::min(memory_usage(), kMost);
  for (size_t at = 0; at < bytes; at += kCacheLine) prefetch(bytes_.get() + at);
  if (bytes != 0) prefetch(back() - 1);
}

void RecordBlock::prefetch_box(uint8_t tag) const {
  const Position at = skip_to(tag, {});
  if (at.index != size() && slots()[at.index].is_boxed()) prefetch(box_of(at));
}

void RecordBlock::prefetch_boxes() const { for_each_box(prefetch); }

void RecordBlock::check_invariants() const {
  CHECK(at(size()).offset == end_.offset && (bytes_ == nullptr) == (size() == 0));
  for (Position at; at.index != size(); at = next(at)) {
    const Slot slot = slots()[at.index];
    CHECK(slot.is_boxed() ? slot.size == sizeof(void*)
                          : slot.key_size <= slot.size && slot.size <= kMaxUnboxed);
  }
}

}  // namespace roarkv
