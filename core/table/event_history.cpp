#include "core/table/event_history.h"

#include <algorithm>
#include <vector>

namespace roarkv::tables {
namespace {

void drop_last_pack(DayEvents& day, int64_t& budget, OnRemoved on_removed) {
  constexpr int64_t kCostOfPack = 64;
  const int64_t key = day.details.back().key;
  day.details.shrink(key, [&](ChunkEvents& chunk) {
    const EventPack& pack = chunk.packs().back();
    const UnpackedEvents events = pack.unpack();
    on_removed(events);
    day.detail_count -= pack.size();
    budget -= kCostOfPack + std::ssize(events) * (2 + std::ssize(events.properties));
    chunk.erase_pack(chunk.packs().size() - 1);
  });
  if (day.details.find(key) == nullptr) day.rows.optimize(key);
}

void prefetch_bit(const Bitmap& rows, Row row) {
  const Chunk* chunk = rows.find(key_of(row));
  if (chunk != nullptr && chunk->form() == Form::kBitset && !chunk->is_sealed())
    prefetch(chunk->view().words() + low_of(row) / 64);
}

}  // namespace

ChunkEvents::ChunkEvents(std::span<EventPack> packs) {
  for (const EventPack& pack : packs) bytes_ += pack.memory_usage();
  std::ranges::move(packs, packs_.splice(0, 0, packs.size()));
}

size_t ChunkEvents::packs_up_to(uint16_t row) const {
  if (empty()) return 0;
  const EventPack* base = packs_.begin();
  for (size_t left = packs_.size(); left > 1; left -= left / 2)
    base += base[left / 2].first_row() <= row ? left / 2 : 0;
  return base - packs_.begin() + (base->first_row() <= row ? 1 : 0);
}

std::span<const EventPack> ChunkEvents::packs_for(uint16_t row) const {
  const size_t end = packs_up_to(row);
  if (end == 0) return {};
  size_t begin = end - 1;
  while (begin > 0 && packs_[begin - 1].first_row() == row) --begin;
  return packs().subspan(begin, end - begin);
}

void ChunkEvents::add(const Event& event) {
  const size_t end = packs_up_to(event.row);
  if (end != 0 && packs_[end - 1].size() < EventPack::kMaxEvents) {
    EventPack& pack = packs_.edit()[end - 1];
    const ScopedAccount account(bytes_, pack);
    return pack.add(event);
  }
  const EventPack full = end != 0 ? packs_[end - 1] : EventPack();
  const uint16_t first_row = full.first_row();
  UnpackedEvents events = full.unpack();
  const bool is_of_one_row =
      first_row == event.row && std::ranges::count(events.rows, first_row) == std::ssize(events);
  if (is_of_one_row) events = {};
  events.add(event);
  if (events.size() == 1) return insert(end, EventPack(first_row, events));

  // The full pack is split at its middle row, or after its lowest if half the events have that.
  std::vector<uint16_t> rows = events.rows;
  const auto middle = rows.begin() + std::ssize(rows) / 2;
  std::ranges::nth_element(rows, middle);
  const auto [lowest, highest] = std::ranges::minmax(rows);
  erase_pack(end - 1);
  if (lowest == highest) {
    insert(end - 1, EventPack(lowest, full.unpack()));
    return add(event);
  }
  const uint16_t split = std::max<uint16_t>(*middle, lowest + 1);
  insert(end - 1, EventPack(first_row, events.select([&](uint16_t row) { return row < split; })));
  insert(end, EventPack(split, events.select([&](uint16_t row) { return row >= split; })));
}

void ChunkEvents::insert(size_t at, EventPack pack) {
  bytes_ += packs_.insert(at, std::move(pack)).memory_usage();
}

void ChunkEvents::erase_pack(size_t at) {
  bytes_ -= packs_[at].memory_usage();
  packs_.erase(at);
}

void ChunkEvents::erase_row(uint16_t row, OnRemoved on_removed) {
  const size_t end = packs_up_to(row);
  const size_t begin = end - packs_for(row).size();
  for (size_t at = end; at-- > begin;) {
    const uint16_t first_row = packs_[at].first_row();
    const UnpackedEvents events = packs_[at].unpack();
    on_removed(events.select([&](uint16_t other) { return other == row; }));
    const UnpackedEvents kept = events.select([&](uint16_t other) { return other != row; });
    erase_pack(at);
    if (kept.size() != 0) insert(at, EventPack(first_row, kept));
  }
}

void ChunkEvents::replace(size_t at, EventPack pack) {
  EventPack& place = packs_.edit()[at];
  const ScopedAccount account(bytes_, place);
  place = std::move(pack);
}

std::optional<EventPack> without(const EventPack& pack, IsDropped is_dropped) {
  if (!pack.has_any(is_dropped)) return std::nullopt;
  UnpackedEvents events = pack.unpack();
  std::erase_if(events.properties, [&](const auto& values) { return is_dropped(values.property); });
  return EventPack(pack.first_row(), events);
}

void EventHistory::add_many(Day day, const std::vector<uint64_t>& rows, bool has_details,
                            FunctionRef<Event(size_t)> details) {
  constexpr size_t kWorthMerging = 48;
  const uint64_t key = key_of(rows.front());
  days_.edit(day, [&](DayEvents& events) {
    if (rows.size() >= kWorthMerging) {
      const Bitmap added = Bitmap::of(rows);
      events.rows.apply(Op::kOr, added);
      ever_.apply(Op::kOr, added);
    } else {
      for (const uint64_t row : rows) {
        if (events.rows.add(row)) ever_.add(row);
      }
    }
    if (!has_details) return;
    events.rows.favor_speed(key);
    events.details.edit(key, [&](ChunkEvents& chunk) {
      for (size_t at = 0; at < rows.size(); ++at) chunk.add(details(at));
    });
    events.detail_count += rows.size();
    no_details_before_ = std::min(no_details_before_, day);
  });
}

void EventHistory::add(Row row, Day day, const Event* details) {
  days_.edit(day, [&](DayEvents& events) {
    if (details != nullptr) {
      prefetch_bit(events.rows, row);
      prefetch_bit(ever_, row);
      events.details.edit(key_of(row), [&](ChunkEvents& chunk) { chunk.add(*details); });
      ++events.detail_count;
      no_details_before_ = std::min(no_details_before_, day);
    }
    if (!events.rows.add(row)) return;
    ever_.add(row);
    if (details != nullptr) events.rows.favor_speed(key_of(row));
  });
}

void EventHistory::erase_row(Row row, OnRemoved on_removed) {
  ever_.remove(row);
  dropped_.remove(row);
  std::vector<int64_t> active;
  days_.for_each([&](int64_t day, const DayEvents& events) {
    if (events.rows.contains(row)) active.push_back(day);
  });
  for (const int64_t day : active) {
    days_.shrink(day, [&](DayEvents& events) {
      events.rows.remove(row);
      if (events.details.find(key_of(row)) == nullptr) return;
      events.details.shrink(key_of(row), [&](ChunkEvents& chunk) {
        chunk.erase_row(low_of(row), [&](const UnpackedEvents& removed) {
          events.detail_count -= removed.size();
          on_removed(removed);
        });
      });
    });
  }
}

void EventHistory::erase_property(ColumnId property) {
  const auto is_dropped = [property](ColumnId other) { return other == property; };
  SharedMap<DayEvents>(days_).for_each([&](int64_t day, const DayEvents& before) {
    before.details.for_each([&](int64_t key, const ChunkEvents& old_chunk) {
      for (size_t at = 0; at < old_chunk.packs().size(); ++at) {
        const EventPack& old = old_chunk.packs()[at];
        std::optional<EventPack> pack = old.is_sealed() ? std::nullopt : without(old, is_dropped);
        if (!pack) continue;
        days_.edit(day, [&](DayEvents& events) {
          events.details.edit(key,
                              [&](ChunkEvents& chunk) { chunk.replace(at, std::move(*pack)); });
        });
      }
    });
  });
}

bool EventHistory::trim(const Horizon& horizon, int64_t& budget, OnRemoved on_removed) {
  constexpr int64_t kCostOfChunk = 512;
  const auto has_details = [&](int64_t day, const DayEvents& events) {
    no_details_before_ = static_cast<Day>(day);
    return !events.details.empty();
  };
  while (days_.any_of(no_details_before_, horizon.details - 1, has_details)) {
    if (budget <= 0) return false;
    days_.edit(no_details_before_,
               [&](DayEvents& day) { drop_last_pack(day, budget, on_removed); });
  }
  while (!days_.empty() && days_.front().key < horizon.events) {
    if (budget <= 0) return false;
    days_.shrink(days_.front().key, [&](DayEvents& day) {
      Bitmap::Builder moving;
      for (auto chunk = day.rows.begin(); chunk != day.rows.end() && budget > 0; ++chunk) {
        moving.append(chunk->key(), chunk->view());  // A copy, since only days may be sealed.
        budget -= kCostOfChunk;
      }
      const Bitmap moved = moving.finish();
      dropped_.apply(Op::kOr, moved);
      day.rows.apply(Op::kAndNot, moved);
    });
  }
  return true;
}

}  // namespace roarkv::tables
