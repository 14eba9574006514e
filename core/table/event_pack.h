#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <span>
#include <vector>

#include "core/base/function_ref.h"
#include "core/base/sealed.h"
#include "core/base/shared_vector.h"
#include "core/table/column.h"

namespace roarkv::tables {

// One event of a known name, day and chunk of rows.
struct Event {
  struct Value {
    ColumnId property;
    int64_t number;  // Or a tag's code.
  };

  uint16_t row;  // Within its chunk.
  Time time;
  std::span<const Value> values;
};

// Events as plain columns, from which a pack is made.
struct UnpackedEvents {
  struct Values {
    ColumnId property;
    std::vector<Datum> data;
  };

  size_t size() const { return rows.size(); }
  void add(const Event& event);
  UnpackedEvents select(FunctionRef<bool(uint16_t row)> is_wanted) const;

  std::vector<uint16_t> rows;
  std::vector<Time> times;
  std::vector<Values> properties;
};

// Up to 512 events of neighbouring rows, in their order of arrival. Each is a record of the same
// few bits: its row's distance from first_row(), its time's from the event before it, and its
// properties. Adding an event appends a record, unless a column must first be widened. A property
// that few of the events have takes no room in the records: its values are listed apart.
class EventPack {
 public:
  static constexpr size_t kMaxEvents = 512;
  static constexpr size_t kBlock = 64;  // Properties are read for this many events at a time.

  // A bit for each event.
  using Mask = std::array<uint64_t, kMaxEvents / kBlock>;

  EventPack() = default;
  EventPack(uint16_t first_row, const UnpackedEvents& events);  // There must be one.
  EventPack(uint16_t first_row, uint16_t size, Extent sealed)
      : sealed_(sealed), first_row_(first_row), size_(size) {}

  uint16_t first_row() const { return first_row_; }  // No event has a lower one.
  size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }
  size_t memory_usage() const { return bytes_.memory_usage(); }
  void prefetch_records() const;

  // Reading a sealed pack's events can throw: see Extent::read().
  bool is_sealed() const { return !sealed_.empty(); }
  Extent extent() const { return *sealed_; }  // Of no bytes, unless it is sealed.
  std::optional<EventPack> sealed(Sealer& sealer) const;

  // Whether it is a copy of the other, and neither has changed since.
  bool is_same_as(const EventPack& other) const {
    return bytes_.begin() == other.bytes_.begin() && *sealed_ == *other.sealed_;
  }

  Mask all() const;

  // Each writes size() items.
  void read_rows(uint16_t* out) const;
  void read_times(Time* out) const;

  // Writes the values of one block of events, and returns a bit for each event that has one.
  uint64_t read_values(ColumnId property, size_t block, int64_t* out) const;

  // Whether any event has a property that passes the test.
  bool has_any(FunctionRef<bool(ColumnId)> test) const;

  // About how many values unpack() makes, counting the missing ones.
  size_t count_cells() const;

  UnpackedEvents unpack() const;

  void add(const Event& event);  // The pack must not be full.

 private:
  struct Header;
  struct Slot;
  struct RareValue;

  const Header& header() const;
  void add_rare_value(RareValue value);
  bool try_append(const Event& event);

  // The header, the slots, the rare values and the records are in one of these. docs/formats.md
  // specifies them.
  SharedVector<char> bytes_;
  SealedBytes sealed_;
  uint16_t first_row_ = 0;
  uint16_t size_ = 0;
};

// Visits the position of each set bit.
[[gnu::always_inline]] inline void for_each_bit(uint64_t bits, const auto& visit) {
  for (; bits != 0; bits &= bits - 1) visit(static_cast<size_t>(std::countr_zero(bits)));
}

inline void for_each_bit(const EventPack::Mask& mask, const auto& visit) {
  for (size_t block = 0; block < mask.size(); ++block)
    for_each_bit(mask[block], [&](size_t bit) { visit(block * EventPack::kBlock + bit); });
}

}  // namespace roarkv::tables
