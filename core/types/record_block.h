#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>
#include <utility>

#include "core/base/bytes.h"
#include "core/base/function_ref.h"
#include "core/base/memory.h"

namespace roarkv {

class RecordBox;

// A view of a key and its value.
struct Record {
  std::string_view key;
  std::string_view value;
  const RecordBox* box = nullptr;  // If it has one.
};

// A record in an allocation of its own: the two sizes as varints, the key and the value.
class RecordBox {
 public:
  static RecordBox* make(std::string_view key, std::string_view value);  // For std::free.

  Record record() const {
    const char* at = reinterpret_cast<const char*>(this);
    const size_t key_size = load_varint(at);
    const size_t value_size = load_varint(at);
    return {{at, key_size}, {at + key_size, value_size}, this};
  }
  size_t memory_usage() const {
    return allocation_size(record().value.end() - reinterpret_cast<const char*>(this));
  }
};

// A few records in one allocation, each with a three-byte slot:
//
//   slot 0 | slot 1 | ... free ... | record 1 | record 0
//
// A record is its key and value side by side, or else a pointer to a box, which the block owns. A
// slot's tag is a byte of the key's hash, so a search reads the slots and rarely a second key. The
// allocation is always the smallest that fits. A change invalidates every position, and the views
// of all records but those in boxes.
class RecordBlock {
 public:
  // Longer records must be in boxes, so that their neighbours' changes do not copy them.
  static constexpr size_t kMaxUnboxed = 96;

  struct Position {
    uint32_t index = 0;
    uint32_t offset = 0;  // The bytes of the records before it.
  };

  RecordBlock() = default;
  RecordBlock(RecordBlock&& other) noexcept { *this = std::move(other); }
  RecordBlock& operator=(RecordBlock&& other) noexcept {
    std::swap(bytes_, other.bytes_);
    std::swap(end_, other.end_);
    return *this;
  }
  ~RecordBlock();

  size_t size() const { return end_.index; }
  size_t memory_usage() const { return capacity_for(end_); }  // Without the boxes.

  Record operator[](Position at) const {
    const Slot slot = slots()[at.index];
    if (slot.is_boxed()) return box_of(at)->record();
    const char* bytes = bytes_of(at);
    return {{bytes, slot.key_size}, {bytes + slot.key_size, size_t{slot.size} - slot.key_size}};
  }
  Position at(size_t index) const;

  std::optional<Position> find(std::string_view key, uint8_t tag) const {
    for (Position at = skip_to(tag, {}); at.index != size(); at = skip_to(tag, next(at))) {
      if ((*this)[at].key == key) return at;
    }
    return std::nullopt;
  }

  void for_each(const auto& visit) const {
    prefetch_boxes();
    for (Position at; at.index != size(); at = next(at)) visit((*this)[at]);
  }

  // Returns the box, or null. The key and value must not be views of this block.
  const RecordBox* append(std::string_view key, std::string_view value, uint8_t tag, bool boxed);
  void erase(Position at);

  // Removes the records whose keys are `leaving`, and returns them.
  RecordBlock split(FunctionRef<bool(std::string_view key)> leaving);
  void join(RecordBlock other);

  // Start loading the allocation, and once that has arrived, the box that a search would open.
  void prefetch_bytes() const;
  void prefetch_box(uint8_t tag) const;

  void check_invariants() const;

 private:
  struct Slot {
    static constexpr uint8_t kBoxed = 255;
    bool is_boxed() const { return key_size == kBoxed; }

    uint8_t tag;
    uint8_t size;  // Of the key and value, or of the pointer.
    uint8_t key_size;
  };

  static size_t capacity_for(Position end) {
    return allocation_size(end.index * sizeof(Slot) + end.offset);
  }
  static Position after(Position at, Slot slot) { return {at.index + 1, at.offset + slot.size}; }

  Slot* slots() const { return reinterpret_cast<Slot*>(bytes_.get()); }
  char* back() const { return bytes_.get() + memory_usage(); }
  Position next(Position at) const { return after(at, slots()[at.index]); }
  char* bytes_of(Position at) const { return back() - next(at).offset; }
  RecordBox* box_of(Position at) const {
    return static_cast<RecordBox*>(load<void*>(bytes_of(at)));
  }

  // The first position from `at` on that has the tag, or the end.
  Position skip_to(uint8_t tag, Position at) const {
    while (at.index != size() && slots()[at.index].tag != tag) at = next(at);
    return at;
  }

  void for_each_box(const auto& visit) const {
    for (Position at; at.index != size(); at = next(at)) {
      if (slots()[at.index].is_boxed()) visit(box_of(at));
    }
  }
  void prefetch_boxes() const;

  // Keeps as many slots and bytes of records as fit. It does nothing about boxes.
  void resize(Position end);

  std::unique_ptr<char, Free> bytes_;
  Position end_;
};

}  // namespace roarkv
