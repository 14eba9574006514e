#include "core/table/event_pack.h"

#include <algorithm>

#include "core/base/bytes.h"
#include "core/table/limits.h"

namespace roarkv::tables {
namespace {

// Bits are read and written through 8 bytes, so that many must follow the start of any column.
constexpr size_t kPadding = 8;
constexpr unsigned kMostBitsAtOnce = 56;

constexpr size_t kRowSlot = 0;
constexpr size_t kTimeSlot = 1;
constexpr size_t kFirstPropertySlot = 2;

constexpr uint64_t low_bits(size_t count) {
  return count >= 64 ? UINT64_MAX : (uint64_t{1} << count) - 1;
}

uint64_t read_word(const char* records, size_t bit) {
  return load<uint64_t>(records + bit / 8) >> bit % 8;
}

// The bits that it writes to must be clear.
void write_bits(char* records, size_t bit, uint64_t value) {
  store(records + bit / 8, load<uint64_t>(records + bit / 8) | value << bit % 8);
  if (value >> kMostBitsAtOnce != 0)
    write_bits(records, bit + kMostBitsAtOnce, value >> kMostBitsAtOnce);
}

}  // namespace

struct EventPack::Header {
  std::span<const Slot> slots() const;
  std::span<const Slot> property_slots() const;
  const Slot* slot_of(ColumnId property) const;  // Null if it has none.
  std::span<const RareValue> rare_values() const;
  std::span<const RareValue> rare_values_from(ColumnId property, size_t position) const;
  const char* records() const;
  void read(const Slot& slot, size_t begin, size_t end, const auto& take) const;

  Time first_time;
  Time last_time;
  uint16_t record_bits;
  uint16_t slot_count;
  uint32_t rare_count;
};

// They are sorted by property, and then by the event's position.
struct [[gnu::packed]] EventPack::RareValue {
  std::pair<size_t, size_t> place() const { return {size_t{property}, size_t{position}}; }

  ColumnId property;
  uint16_t position;
  int64_t number;
};

// Where a column is in each record. An optional one is followed by a bit that says if it is there.
struct EventPack::Slot {
  // The narrowest for a column, with its offset yet to be set.
  static Slot fitting(ColumnId property, size_t size, const auto& value_at) {
    Slot slot{property, 0, 0, false, false};
    uint64_t magnitudes = 0;
    for (size_t at = 0; at < size; ++at) {
      const int64_t value = value_at(at).value_or(0);
      slot.is_optional |= !value_at(at);
      slot.is_signed |= value < 0;
      magnitudes |= value < 0 ? ~value : value;
    }
    slot.width = std::bit_width(magnitudes) + slot.is_signed;
    return slot;
  }

  size_t bits() const { return width + (is_optional ? 1U : 0U); }
  uint64_t encode(int64_t value) const { return is_signed ? zigzag(value) : value; }
  bool fits(Datum value) const {
    return value ? (is_signed || *value >= 0) && encode(*value) <= low_bits(width) : is_optional;
  }
  void write(char* records, size_t record_start, Datum value) const {
    if (!value) return;
    write_bits(records, record_start + offset, encode(*value));
    if (is_optional) write_bits(records, record_start + offset + width, 1);
  }

  ColumnId property;
  uint16_t offset;
  uint8_t width;
  bool is_signed : 1;
  bool is_optional : 1;
  uint8_t unused : 6 = 0;
};

void UnpackedEvents::add(const Event& event) {
  rows.push_back(event.row);
  times.push_back(event.time);
  for (Values& values : properties) values.data.emplace_back();
  for (const auto& [property, number] : event.values) {
    auto values = std::ranges::find(properties, property, &Values::property);
    if (values == properties.end())
      values = properties.insert(values, {property, std::vector<Datum>(size())});
    values->data.back() = number;
  }
}

UnpackedEvents UnpackedEvents::select(FunctionRef<bool(uint16_t)> is_wanted) const {
  std::vector<uint16_t> wanted(size());
  size_t count = 0;
  for (size_t at = 0; at < size(); ++at) {
    wanted[count] = at;
    count += is_wanted(rows[at]) ? 1 : 0;
  }
  wanted.resize(count);
  const auto pick = [&]<typename T>(const std::vector<T>& column) {
    std::vector<T> picked(wanted.size());
    std::ranges::transform(wanted, picked.begin(), [&](size_t at) { return column[at]; });
    return picked;
  };
  UnpackedEvents selected{pick(rows), pick(times)};
  for (const auto& [property, data] : properties) {
    if (std::ranges::any_of(wanted, [&column = data](size_t at) { return column[at].has_value(); }))
      selected.properties.push_back({property, pick(data)});
  }
  return selected;
}

EventPack::EventPack(uint16_t first_row, const UnpackedEvents& events)
    : first_row_(first_row), size_(events.size()) {
  const auto row_at = [&](size_t at) { return Datum(events.rows[at] - first_row); };
  const auto step_at = [&](size_t at) {
    return Datum(events.times[at] - events.times[at - (at != 0)]);
  };
  std::vector<Slot> layout;
  layout.reserve(kFirstPropertySlot + events.properties.size());
  layout.push_back(Slot::fitting(0, size_, row_at));
  layout.push_back(Slot::fitting(0, size_, step_at));
  std::vector<const Datum*> columns;  // For each property that has a slot.
  std::vector<RareValue> rare;
  for (const UnpackedEvents::Values& values : events.properties) {
    const Datum* data = values.data.data();
    const Slot slot = Slot::fitting(values.property, size_, [&](size_t at) { return data[at]; });
    const size_t present = size_ - (slot.is_optional ? std::count(data, data + size_, Datum()) : 0);
    if (size_ * slot.bits() <= 8 * present * sizeof(RareValue)) {
      layout.push_back(slot);
      columns.push_back(data);
      continue;
    }
    for (uint16_t at = 0; at < size_; ++at) {
      if (data[at]) rare.push_back({values.property, at, *data[at]});
    }
  }
  std::ranges::sort(rare, {}, &RareValue::place);
  uint16_t record_bits = 0;
  static_assert((kFirstPropertySlot + kMaxProperties) * (64 + 1) <= UINT16_MAX);
  for (Slot& slot : layout) slot.offset = std::exchange(record_bits, record_bits + slot.bits());

  const size_t rare_start = sizeof(Header) + layout.size() * sizeof(Slot);
  const size_t records_start = rare_start + rare.size() * sizeof(RareValue);
  char* bytes = bytes_.splice(0, 0, records_start + size_ * size_t{record_bits} / 8 + kPadding);
  new (bytes) Header{events.times.front(), events.times.back(), record_bits,
                     static_cast<uint16_t>(layout.size()), static_cast<uint32_t>(rare.size())};
  std::uninitialized_copy(layout.begin(), layout.end(),
                          reinterpret_cast<Slot*>(bytes + sizeof(Header)));
  std::uninitialized_copy(rare.begin(), rare.end(),
                          reinterpret_cast<RareValue*>(bytes + rare_start));
  const auto write_column = [&](const Slot slot, const auto& value_at) {
    for (size_t at = 0; at < size_; ++at)
      slot.write(bytes + records_start, at * record_bits, value_at(at));
  };
  write_column(layout[kRowSlot], row_at);
  write_column(layout[kTimeSlot], step_at);
  for (size_t index = kFirstPropertySlot; const Datum* data : columns)
    write_column(layout[index++], [&](size_t at) { return data[at]; });
}

const EventPack::Header& EventPack::header() const {
  static_assert(sizeof(Header) == 24 && sizeof(Slot) == 6 && sizeof(RareValue) == 12);
  return *reinterpret_cast<const Header*>(is_sealed() ? sealed_->read() : bytes_.begin());
}

std::optional<EventPack> EventPack::sealed(Sealer& sealer) const {
  const std::optional<Extent> place =
      is_sealed() ? sealer.move(*sealed_) : sealer.seal({bytes_.begin(), bytes_.size()});
  if (!place) return std::nullopt;
  return EventPack(first_row_, size_, *place);
}

std::span<const EventPack::Slot> EventPack::Header::slots() const {
  return {reinterpret_cast<const Slot*>(this + 1), slot_count};
}

// A file that is cut while it is read gives zeros, and so a header with no slots.
std::span<const EventPack::Slot> EventPack::Header::property_slots() const {
  const std::span<const Slot> all = slots();
  return all.subspan(std::min(kFirstPropertySlot, all.size()));
}

const EventPack::Slot* EventPack::Header::slot_of(ColumnId property) const {
  const std::span<const Slot> properties = property_slots();
  const auto slot = std::ranges::find(properties, property, &Slot::property);
  return slot != properties.end() ? &*slot : nullptr;
}

std::span<const EventPack::RareValue> EventPack::Header::rare_values() const {
  return {reinterpret_cast<const RareValue*>(slots().data() + slot_count), rare_count};
}

// Up to the end of the list, through those of later properties.
std::span<const EventPack::RareValue> EventPack::Header::rare_values_from(ColumnId property,
                                                                          size_t position) const {
  const std::span<const RareValue> all = rare_values();
  const std::pair<size_t, size_t> place(property, position);
  return {std::ranges::lower_bound(all, place, {}, &RareValue::place), all.end()};
}

const char* EventPack::Header::records() const {
  return reinterpret_cast<const char*>(rare_values().data() + rare_count);
}

bool EventPack::has_any(FunctionRef<bool(ColumnId)> test) const {
  const Header& layout = header();
  const auto passes = [&](const auto& part) { return test(part.property); };
  return std::ranges::any_of(layout.property_slots(), passes) ||
         std::ranges::any_of(layout.rare_values(), passes);
}

size_t EventPack::count_cells() const {
  const Header& layout = header();
  return size_ * (layout.slot_count + std::min<size_t>(layout.rare_count, kMaxProperties));
}

void EventPack::prefetch_records() const {
  constexpr size_t kCacheLine = 64;
  constexpr size_t kMostPrefetched = 1024;
  const char* bytes = is_sealed() ? sealed_->file().address(sealed_->offset) : bytes_.begin();
  const size_t size = std::min(bytes_.size() + sealed_->size, kMostPrefetched);
  for (size_t at = 0; at < size; at += kCacheLine) prefetch(bytes + at);
}

EventPack::Mask EventPack::all() const {
  Mask mask = {};
  for (size_t block = 0; block * kBlock < size_; ++block)
    mask[block] = low_bits(size_ - block * kBlock);
  return mask;
}

void EventPack::Header::read(const Slot& slot, size_t begin, size_t end, const auto& take) const {
  const char* const bits = records();
  const size_t stride = record_bits;
  const uint64_t mask = low_bits(slot.width);
  size_t bit = begin * stride + slot.offset;
  if (!slot.is_signed && slot.width <= kMostBitsAtOnce) {
#pragma GCC unroll 4
    for (size_t at = begin; at < end; ++at, bit += stride)
      take(static_cast<int64_t>(read_word(bits, bit) & mask));
    return;
  }
  const bool is_wide = slot.width > kMostBitsAtOnce;
  const bool is_signed = slot.is_signed;
  for (size_t at = begin; at < end; ++at, bit += stride) {
    uint64_t word = read_word(bits, bit);
    if (is_wide) word |= read_word(bits, bit + kMostBitsAtOnce) << kMostBitsAtOnce;
    word &= mask;
    take(is_signed ? unzigzag(word) : static_cast<int64_t>(word));
  }
}

void EventPack::read_rows(uint16_t* out) const {
  const uint16_t first = first_row_;
  const Header& layout = header();
  layout.read(layout.slots().data()[kRowSlot], 0, size_,
              [&](int64_t distance) { *out++ = first + distance; });
}

void EventPack::read_times(Time* out) const {
  const Header& layout = header();
  Time time = layout.first_time;
  layout.read(layout.slots().data()[kTimeSlot], 0, size_,
              [&](int64_t step) { *out++ = time += step; });
}

uint64_t EventPack::read_values(ColumnId property, size_t block, int64_t* out) const {
  const size_t begin = block * kBlock;
  if (begin >= size_) return 0;
  const size_t end = std::min<size_t>(begin + kBlock, size_);
  const Header& layout = header();
  const Slot* slot = layout.slot_of(property);
  uint64_t present = 0;
  if (slot == nullptr) {
    for (const RareValue& value : layout.rare_values_from(property, begin)) {
      if (value.property != property || value.position >= end) break;
      out[value.position - begin] = value.number;
      present |= uint64_t{1} << (value.position - begin);
    }
    return present;
  }
  layout.read(*slot, begin, end, [&](int64_t value) { *out++ = value; });
  if (!slot->is_optional) return low_bits(end - begin);
  size_t at = 0;
  layout.read({property, static_cast<uint16_t>(slot->offset + slot->width), 1, false, false}, begin,
              end, [&](uint64_t bit) { present |= bit << at++; });
  return present;
}

UnpackedEvents EventPack::unpack() const {
  UnpackedEvents events{std::vector<uint16_t>(size_), std::vector<Time>(size_)};
  if (empty()) return events;
  read_rows(events.rows.data());
  read_times(events.times.data());
  for (const Slot& slot : header().property_slots()) {
    std::vector<Datum> data(size_);
    for (size_t block = 0; block * kBlock < size_; ++block) {
      int64_t values[kBlock];
      for_each_bit(read_values(slot.property, block, values),
                   [&](size_t at) { data[block * kBlock + at] = values[at]; });
    }
    events.properties.push_back({slot.property, std::move(data)});
  }
  for (const RareValue value : header().rare_values()) {
    if (events.properties.empty() || events.properties.back().property != value.property)
      events.properties.push_back({value.property, std::vector<Datum>(size_)});
    events.properties.back().data[value.position] = int64_t{value.number};
  }
  return events;
}

void EventPack::add(const Event& event) {
  if (is_sealed()) {
    const char* bytes = sealed_->read();
    std::copy_n(bytes, sealed_->size, bytes_.splice(0, 0, sealed_->size));
    sealed_ = {};
  }
  if (!empty() && try_append(event)) return;
  UnpackedEvents events = unpack();
  events.add(event);
  *this = EventPack(first_row_, events);
}

void EventPack::add_rare_value(RareValue value) {
  const RareValue* next = header().rare_values_from(value.property, value.position).data();
  new (bytes_.splice(reinterpret_cast<const char*>(next) - bytes_.begin(), 0, sizeof value))
      RareValue(value);
  ++reinterpret_cast<Header*>(bytes_.edit())->rare_count;
}

bool EventPack::try_append(const Event& event) {
  const auto layout = [this] { return reinterpret_cast<const Header*>(bytes_.begin()); };
  const auto slots = [&] { return layout()->slots(); };
  const Time step = event.time - layout()->last_time;
  const auto value_for = [&](size_t index) -> Datum {
    if (index < kFirstPropertySlot) return index == kRowSlot ? event.row - first_row_ : step;
    const auto value =
        std::ranges::find(event.values, slots()[index].property, &Event::Value::property);
    return value != event.values.end() ? Datum(value->number) : Datum();
  };
  const size_t slot_count = layout()->slot_count;
  size_t placed = 0;
  for (size_t index = 0; index < slot_count; ++index) {
    const Datum value = value_for(index);
    if (!slots()[index].fits(value)) return false;
    placed += value ? 1 : 0;
  }
  if (placed != kFirstPropertySlot + event.values.size()) {
    // Now and then the pack is laid out again, in case such a property has become common.
    if (std::has_single_bit(size_) || size_ % (2 * kBlock) == 0) return false;
    for (const auto& [property, number] : event.values) {
      if (layout()->slot_of(property) == nullptr) add_rare_value({property, size_, number});
    }
  }

  const size_t layout_size = layout()->records() - bytes_.begin();
  const size_t start = size_ * size_t{layout()->record_bits};
  bytes_.splice(bytes_.size(), 0, (start % 8 + layout()->record_bits) / 8);
  char* bytes = bytes_.edit();
  for (size_t index = 0; index < slot_count; ++index)
    slots()[index].write(bytes + layout_size, start, value_for(index));
  reinterpret_cast<Header*>(bytes)->last_time = event.time;
  ++size_;
  return true;
}

}  // namespace roarkv::tables
