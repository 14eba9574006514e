// What a Table does to move its days into sealed files.
#include <algorithm>
#include <map>

#include "core/table/table.h"

namespace roarkv::tables {
namespace {

// Damaged data is left as it is, and stays an error for its readers.
std::optional<EventPack> seal_pack(const EventPack& pack, Sealer& sealer, IsDropped is_dropped,
                                   bool checks_all) {
  try {
    if (const auto rest =
            checks_all || !pack.is_sealed() ? without(pack, is_dropped) : std::nullopt)
      return rest->sealed(sealer);
  } catch (const SealedFault& /*damage*/) {  // NOLINT(bugprone-empty-catch)
  }
  return pack.sealed(sealer);
}

void take_sealed_packs(ChunkEvents& own, const ChunkEvents& before, const ChunkEvents& after) {
  for (const EventPack* moved = after.packs().data(); const EventPack& old : before.packs()) {
    const EventPack& sealed = *moved++;
    const std::span<const EventPack> candidates = own.packs_for(old.first_row());
    const auto same = std::ranges::find_if(
        candidates, [&](const EventPack& pack) { return pack.is_same_as(old); });
    if (same != candidates.end() && !sealed.is_same_as(old))
      own.replace(&*same - own.packs().data(), sealed);
  }
}

}  // namespace

size_t DayEvents::count_sealed_bytes() const {
  size_t bytes = rows.sealed_bytes();
  details.for_each([&](int64_t /*key*/, const ChunkEvents& chunk) {
    for (const EventPack& pack : chunk.packs()) bytes += pack.extent().size;
  });
  return bytes;
}

void DayEvents::add_extents(Row first, Row last, Extents& extents) const {
  rows.add_extents(first, last, extents);
  details.for_each(key_of(first), key_of(last), [&](uint64_t key, const ChunkEvents& chunk) {
    const uint16_t lowest = key == key_of(first) ? low_of(first) : 0;
    for (size_t end = chunk.packs_up_to(key == key_of(last) ? low_of(last) : UINT16_MAX); end > 0;
         --end) {
      const EventPack& pack = chunk.packs()[end - 1];
      if (pack.is_sealed()) extents.push_back(pack.extent());
      if (pack.first_row() <= lowest) break;
    }
  });
}

DayEvents DayEvents::sealed(Sealer& sealer, IsDropped is_dropped, bool checks_all) const {
  DayEvents copy{rows.sealed(sealer), details, detail_count};
  details.for_each([&](int64_t key, const ChunkEvents& chunk) {
    for (size_t at = 0; at < chunk.packs().size(); ++at) {
      if (std::optional<EventPack> pack =
              seal_pack(chunk.packs()[at], sealer, is_dropped, checks_all))
        copy.details.edit(key, [&](ChunkEvents& own) { own.replace(at, std::move(*pack)); });
    }
  });
  return copy;
}

bool DayEvents::is_same_as(const DayEvents& other) const {
  return details.is_same_as(other.details) && rows.is_same_as(other.rows);
}

void DayEvents::take_sealed(const DayEvents& before, const DayEvents& after) {
  if (is_same_as(before)) return void(*this = after);
  for (uint64_t step = 0; (step = rows.take_sealed(before.rows, after.rows, step)) != 0;) continue;
  before.details.for_each([&](int64_t key, const ChunkEvents& old) {
    if (details.find(key) == nullptr) return;
    details.edit(key,
                 [&](ChunkEvents& own) { take_sealed_packs(own, old, *after.details.find(key)); });
  });
}

Table Table::sealed(Sealer& sealer) const {
  const auto is_dropped = [this](ColumnId id) { return properties().find(id) == nullptr; };
  Table copy = *this;
  State& sealed = copy.edit_state();
  sealed.sealed_bytes = 0;
  const bool purges = has_dropped_values() && sealer.purges();
  if (purges) sealed.finished_drops = sealed.drops;
  events().for_each([&](int64_t code, const EventHistory& history) {
    history.days().for_each([&](int64_t day, const DayEvents& before) {
      DayEvents after = before.sealed(sealer, is_dropped, purges);
      sealed.sealed_bytes += after.count_sealed_bytes();
      if (after.is_same_as(before)) return;
      sealed.events.edit(code, [&](EventHistory& own) {
        own.days_.edit(day, [&](DayEvents& place) { place = std::move(after); });
      });
    });
  });
  return copy;
}

// A step is one day of one name. It has the name's code in its high half, and how far the day is
// from the first in its low half.
uint64_t Table::take_sealed(const Table& before, const Table& after, uint64_t step) {
  if (state().drops != before.state().drops) return 0;  // Its packs may have dropped values.
  // Between two steps, a long command may have put back a table from before the earlier ones.
  const bool purges = before.has_dropped_values() && !after.has_dropped_values() &&
                      (step == 0 || state().next_purge_step == step);
  uint64_t next = 0;
  before.events().any_of(step >> 32, INT32_MAX, [&](int64_t code, const EventHistory& history) {
    const int64_t first =
        kFirstDay + (std::cmp_equal(code, step >> 32) ? int64_t{static_cast<uint32_t>(step)} : 0);
    return history.days().any_of(first, kLastDay, [&](int64_t day, const DayEvents& old) {
      const DayEvents& sealed = *after.events().find(code)->days().find(day);
      const EventHistory* own = events().find(code);
      if (sealed.is_same_as(old) || own == nullptr || own->days().find(day) == nullptr)
        return false;
      State& state = edit_state();
      state.sealed_bytes = std::max(state.sealed_bytes, after.sealed_bytes());
      state.events.edit(code, [&](EventHistory& changed) {
        changed.days_.edit(day, [&](DayEvents& place) { place.take_sealed(old, sealed); });
      });
      next = code << 32 | (day - kFirstDay + 1);
      return true;
    });
  });
  State& state = edit_state();
  if (purges) state.next_purge_step = next;
  if (next != 0) return next;
  if (purges) state.finished_drops = state.drops;
  if (after.sealed_bytes() != 0) state.sealed_bytes = after.sealed_bytes();
  return 0;
}

void Table::add_extents(Dictionary::Code event, Day day, Row first, Row last,
                        Extents& extents) const {
  if (const DayEvents* of_day = events().find(event)->days().find(day))
    of_day->add_extents(first, last, extents);
}

void Table::erase_day(std::string_view event, Day day) {
  const std::optional<Dictionary::Code> code = event_names().find(event);
  if (!code || events().find(*code)->days().find(day) == nullptr) return;
  edit_state().events.edit(*code, [day](EventHistory& history) { history.days_.erase(day); });
}

void Table::recount_tags() {
  std::map<ColumnId, std::map<Dictionary::Code, uint64_t>> uses;
  const auto count = [&](const EventPack& pack) {
    for (const auto& [id, data] : pack.unpack().properties) {
      const Property* property = properties().find(id);
      if (property == nullptr || property->is_number()) continue;
      for (const Datum& code : data) {
        if (code) ++uses[id][*code];
      }
    }
  };
  events().for_each([&](int64_t /*code*/, const EventHistory& history) {
    history.days().for_each([&](int64_t /*day*/, const DayEvents& events) {
      events.details.for_each(
          [&](int64_t, const ChunkEvents& chunk) { std::ranges::for_each(chunk.packs(), count); });
    });
  });
  SharedMap<Property>(properties()).for_each([&](int64_t id, const Property& before) {
    edit_state().properties.edit(id, [&](Property& property) {
      before.tags().codes().for_each(
          [&](uint64_t code) { property.set_uses(code, uses[id][code]); });
    });
  });
}

}  // namespace roarkv::tables
