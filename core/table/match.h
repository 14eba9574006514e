#pragma once

#include "core/base/cancellation.h"
#include "core/table/plan.h"

// Filters on single rows and events, which need no pass over a chunk.
namespace roarkv::tables {

// The answer means nothing if the cancellation, which may be null, has become due.
bool matches(const Plan& plan, Filter filter, Row row, const Cancellation* cancellation = nullptr);

// Clears the bit of each event in the pack that does not meet the choice's condition.
void apply_condition(const Plan& plan, const EventChoice& events, const EventPack& pack,
                     EventPack::Mask& chosen);

// Visits the packs of one day that have events of a row, with a bit for each such event.
void for_each_pack_of_row(const DayEvents& day, Row row,
                          FunctionRef<void(const EventPack&, EventPack::Mask&)> visit);

// Visits the position and value of each chosen event that has a value for the property.
void for_each_value(const EventPack& pack, const EventPack::Mask& chosen, ColumnId property,
                    const auto& visit) {
  for (size_t block = 0; block < chosen.size(); ++block) {
    if (chosen[block] == 0) continue;
    int64_t values[EventPack::kBlock];
    for_each_bit(chosen[block] & pack.read_values(property, block, values),
                 [&](size_t at) { visit(block * EventPack::kBlock + at, values[at]); });
  }
}

}  // namespace roarkv::tables
