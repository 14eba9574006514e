#pragma once

#include <cstdint>
#include <optional>

#include "core/base/function_ref.h"
#include "core/base/shared_map.h"
#include "core/types/value.h"

namespace roarkv::tables {

// A time for each of some rows, in about 8 bytes. A copy shares nearly everything.
class RowTimes {
 public:
  bool empty() const { return size_ == 0; }
  uint64_t size() const { return size_; }
  size_t memory_usage() const { return chunks_.memory_usage(); }

  std::optional<Time> find(uint32_t row) const;
  void prefetch_for(uint32_t row) const;  // Starts loading what advance() will read.
  void for_each(FunctionRef<void(uint32_t row, Time time)> visit) const;  // In the rows' order.

  // Gives the row that time, unless it has a later one. Returns whether it did.
  bool advance(uint32_t row, Time time);
  void erase(uint32_t row);

 private:
  // The times of 64 consecutive rows.
  struct Page {
    bool empty() const { return times.empty(); }
    size_t memory_usage() const { return times.memory_usage(); }
    bool has(uint32_t row) const { return (present >> row % 64 & 1) != 0; }
    size_t place_of(uint32_t row) const;

    uint64_t present = 0;  // A bit for each row.
    SharedVector<Time> times;
  };

  const Page* find_page(uint32_t row) const;

  // Two levels keep an insertion short even if the rows are scattered over all 32 bits.
  SharedMap<SharedMap<Page>> chunks_;
  uint64_t size_ = 0;
};

}  // namespace roarkv::tables
