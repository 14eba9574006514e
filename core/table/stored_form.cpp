#include "core/table/stored_form.h"

#include <algorithm>
#include <string>
#include <vector>

#include "core/base/bytes.h"
#include "core/roaring/formats.h"
#include "core/table/limits.h"
#include "core/table/names.h"

namespace roarkv::tables {
namespace {

constexpr size_t kPieceSize = 256 << 10;

// The flags in a table's first number.
constexpr uint64_t kHasIntIds = 1;
constexpr uint64_t kWasLoaded = 2;  // It ends with what bulk loads have left.

constexpr Error kMalformed{"a table is malformed"};

Status require(bool condition) { return condition ? Status() : kMalformed; }

bool is_subset(const Bitmap& part, const Bitmap& whole) {
  return count_common(part, whole) == part.cardinality();
}

}  // namespace

class StoredForm::Writer {
 public:
  Writer(const Table& table, TakePiece take, bool refers)
      : table_(table), take_(take), refers_(refers) {}

  void write() {
    const Table::State& state = table_.state();
    const bool was_loaded =
        !state.loads.empty() ||
        state.fields.any_of(0, kMaxDeclarations,
                            [](int64_t, const Field& each) { return !each.as_of().empty(); });
    number((state.ids == Table::Ids::kInt ? kHasIntIds : 0) | (was_loaded ? kWasLoaded : 0));
    text(state.zone.name());
    for (const std::optional<int32_t> days : {state.lifetimes.events, state.lifetimes.details})
      number(days ? *days + 1 : 0);
    signed_number(state.horizon.events);
    signed_number(state.horizon.details);
    number(state.has_more_to_free ? 1 : 0);
    number(state.declarations);
    state.ids == Table::Ids::kInt ? bitmap(state.int_rows) : dictionary(state.text_ids);
    number(state.fields.count());
    state.fields.for_each([&](int64_t /*id*/, const Field& each) { field(each); });
    number(state.properties.count());
    state.properties.for_each([&](int64_t /*id*/, const Property& each) { property(each); });
    dictionary(state.event_names);
    state.events.for_each([&](int64_t /*code*/, const EventHistory& each) { history(each); });
    if (was_loaded) loads();
    take_(piece_);
  }

 private:
  // No number, text or bitmap is cut in two.
  void number(uint64_t value) {
    if (piece_.size() >= kPieceSize) {
      take_(piece_);
      piece_.clear();
    }
    append_varint(piece_, value);
  }
  void signed_number(int64_t value) { number(zigzag(value)); }
  void text(std::string_view bytes) {
    number(bytes.size());
    piece_ += bytes;
  }
  void bitmap(Bitmap rows) {
    rows.optimize();  // As loading does.
    text(kPortableFormat.to_string(rows, Width::k32));
  }

  // Ascending numbers, each as the gap since the one before, with whatever follows each.
  void ascending(const Bitmap& numbers, const auto& write_rest) {
    number(numbers.cardinality());
    uint64_t next = 0;
    numbers.for_each([&](uint64_t value) {
      number(value - std::exchange(next, value + 1));
      write_rest(value);
    });
  }

  void dictionary(const Dictionary& texts) {
    Dictionary::Room room;
    ascending(texts.codes(), [&](uint64_t code) { text(texts.text(code, room)); });
  }

  void column(const Column& declared) {
    number(declared.id());
    text(declared.name);
    text(Column::kKindNames[static_cast<size_t>(declared.kind)]);
    number(declared.places);
    if (!declared.is_number()) dictionary(declared.tags());
  }

  void property(const Property& declared) {
    column(declared);
    if (refers_) declared.uses_.for_each([&](int64_t /*code*/, uint64_t uses) { number(uses); });
  }

  void field(const Field& values) {
    column(values);
    if (values.kind == Column::Kind::kTags) return ascending(values.pairs_, [](uint64_t) {});
    if (values.kind == Column::Kind::kTag)
      return values.rows_by_tag().for_each([&](int64_t, const Bitmap& rows) { bitmap(rows); });
    bitmap(values.rows());
    bitmap(values.values().negative());
    number(values.values().slices().size());
    for (const Bitmap& slice : values.values().slices()) bitmap(slice);
  }

  void history(const EventHistory& events) {
    bitmap(events.dropped());
    if (refers_) bitmap(events.ever());
    number(events.days().count());
    events.days().for_each([&](int64_t day, const DayEvents& of_day) {
      signed_number(day);
      refers_ ? of_day.rows.write_references(piece_) : bitmap(of_day.rows);
      number(of_day.details.count());
      of_day.details.for_each([&](int64_t key, const ChunkEvents& chunk) {
        number(key);
        number(chunk.packs().size());
        for (const EventPack& each : chunk.packs()) refers_ ? reference(each) : pack(each, day);
      });
    });
  }

  void reference(const EventPack& packed) {
    CHECK(packed.is_sealed());
    number(packed.first_row());
    number(packed.size());
    number(packed.extent().size);
    append_extent(piece_, packed.extent());
  }

  void pack(const EventPack& packed, int64_t day) {
    UnpackedEvents events = packed.unpack();
    std::erase_if(events.properties, [&](const UnpackedEvents::Values& values) {
      return table_.properties().find(values.property) == nullptr;
    });
    std::ranges::sort(events.properties, {}, &UnpackedEvents::Values::property);
    number(packed.first_row());
    number(events.size());
    for (const uint16_t row : events.rows) number(row - packed.first_row());
    for (Time before = day * kDayLength; const Time time : events.times)
      signed_number(time - std::exchange(before, time));
    number(events.properties.size());
    for (const auto& [property, data] : events.properties) {
      number(property);
      std::string present((data.size() + 7) / 8, '\0');
      for (size_t at = 0; at < data.size(); ++at) present[at / 8] |= data[at] ? 1 << at % 8 : 0;
      text(present);
      for (const Datum& value : data) {
        if (value) signed_number(*value);
      }
    }
  }

  void loads() {
    number(table_.loads().size());
    table_.loads().for_each([&](std::string_view name, uint64_t lines) {
      text(name);
      number(lines);
    });
    table_.fields().for_each([&](int64_t /*id*/, const Field& each) {
      number(each.as_of().size());
      uint64_t next = 0;
      Time before = 0;
      each.as_of().for_each([&](Row row, Time time) {
        number(row - std::exchange(next, uint64_t{row} + 1));
        signed_number(time - std::exchange(before, time));
      });
    });
  }

  const Table& table_;
  const TakePiece take_;
  const bool refers_;
  std::string piece_;
};

class StoredForm::Reader {
 public:
  Reader(NextPiece next_piece, FunctionRef<void(DayEvents&)> on_day)
      : next_piece_(next_piece), on_day_(on_day) {}
  Reader(NextPiece next_piece, ExtentReader read_extent)
      : next_piece_(next_piece), read_extent_(read_extent) {}

  Result<Table> read() {
    const uint64_t flags = TRY(number(kHasIntIds | kWasLoaded));
    state_.ids = (flags & kHasIntIds) != 0 ? Table::Ids::kInt : Table::Ids::kText;
    state_.zone = Zone(TRY(text(kMaxNameSize)));
    for (std::optional<int32_t>* days : {&state_.lifetimes.events, &state_.lifetimes.details}) {
      if (const uint64_t stored = TRY(number(kMaxKeptDays + 1))) *days = stored - 1;
    }
    state_.horizon.events = TRY(signed_number(kFirstDay, kLastDay));
    state_.horizon.details = TRY(signed_number(state_.horizon.events, kLastDay + 1));
    TRY(require(state_.lifetimes.events != 0));
    state_.has_more_to_free = TRY(number(1)) == 1;
    state_.declarations = TRY(number(kMaxDeclarations));
    if (state_.ids == Table::Ids::kInt) {
      state_.int_rows = TRY(bitmap());
    } else {
      TRY(dictionary(state_.text_ids, kMaxIdSize, kMaxRows));
      TRY(require(!state_.text_ids.find("")));
    }
    for (uint64_t left = TRY(number(kMaxFields)); left > 0; --left) TRY(field());
    for (uint64_t left = TRY(number(kMaxProperties)); left > 0; --left) TRY(property());
    TRY(dictionary(state_.event_names, kMaxNameSize, kMaxEventNames));
    TRY(for_each_code(state_.event_names, [&](Dictionary::Code code) -> Status {
      Dictionary::Room room;
      TRY(check_event_name(state_.event_names.text(code, room)));
      return state_.events.edit(code, [&](EventHistory& events) { return history(events); });
    }));
    if ((flags & kWasLoaded) != 0) TRY(loads());
    TRY(require(piece_.done() &&
                !state_.properties.any_of(0, kMaxDeclarations, [](int64_t, const Property& each) {
                  return each.uses_.count() != each.tags().size();
                })));
    table_.note_next_move();
    return table_;
  }

 private:
  Result<uint64_t> number(uint64_t highest) {
    if (piece_.done()) piece_ = ByteReader(TRY(next_piece_()));
    const uint64_t value = TRY(piece_.varint());
    if (value > highest) return kMalformed;
    return value;
  }
  Result<int64_t> signed_number(int64_t lowest, int64_t highest) {
    const int64_t value = unzigzag(TRY(number(UINT64_MAX)));
    if (value < lowest || value > highest) return kMalformed;
    return value;
  }
  Result<std::string_view> text(uint64_t longest) { return piece_.bytes(TRY(number(longest))); }
  Result<Bitmap> bitmap() { return kPortableFormat.read(TRY(text(UINT64_MAX)), Width::k32); }
  Result<Bitmap> subset_of(const Bitmap& whole) {
    Bitmap part = TRY(bitmap());
    TRY(require(is_subset(part, whole)));
    return part;
  }

  // The numbers must be below `end`.
  Status ascending(uint64_t end, const auto& take) {
    uint64_t next = 0;
    for (uint64_t left = TRY(number(end)); left > 0; --left) {
      TRY(require(next < end));
      next += TRY(number(end - next - 1));
      TRY(take(next++));
    }
    return {};
  }

  static Status for_each_code(const Dictionary& texts, const auto& visit) {
    Status status;
    texts.codes().for_each([&](uint64_t code) {
      if (status.ok()) status = visit(code);
    });
    return status;
  }

  Status dictionary(Dictionary& texts, size_t longest, uint64_t end) {
    return ascending(end, [&](uint64_t code) -> Status {
      const std::string_view bytes = TRY(text(longest));
      TRY(require(!texts.find(bytes)));
      texts.add(bytes, code);
      return {};
    });
  }

  template <typename T>
  Result<T> column() {
    const uint64_t id = TRY(number(kMaxDeclarations));
    Declaration declared{std::string(TRY(text(kMaxNameSize)))};
    const auto* kind = std::ranges::find(Column::kKindNames, TRY(text(kMaxNameSize)));
    TRY(require(kind != std::end(Column::kKindNames)));
    declared.kind = static_cast<Column::Kind>(kind - Column::kKindNames);
    declared.places = TRY(number(declared.kind == Column::Kind::kDecimal ? kMaxPlaces : 0));
    TRY(check_column_name(declared.name));
    TRY(require(id < state_.declarations && state_.fields.find(id) == nullptr &&
                state_.properties.find(id) == nullptr &&
                table_.find_field(declared.name) == nullptr &&
                table_.find_property(declared.name) == nullptr));
    T made(id, std::move(declared));
    if (!made.is_number()) TRY(dictionary(made.tags_, kMaxTagSize, kMaxRows));
    return made;
  }

  Status property() {
    Property made = TRY(column<Property>());
    if (read_extent_) {
      TRY(for_each_code(Dictionary(made.tags()), [&](Dictionary::Code code) -> Status {
        const uint64_t uses = TRY(number(INT64_MAX));
        made.set_uses(code, uses);
        return require(uses != 0);
      }));
    }
    state_.properties.edit(made.id(), [&](Property& place) { place = made; });
    return require(made.kind != Column::Kind::kTags);
  }

  Status field() {
    Field made = TRY(column<Field>());
    TRY(made.is_number()                  ? numbers(made)
        : made.kind == Column::Kind::kTag ? single_tags(made)
                                          : several_tags(made));
    state_.fields.edit(made.id(), [&](Field& place) { place = made; });
    return require(is_subset(made.rows(), table_.rows()) &&
                   made.rows_by_tag().count() == made.tags().size());
  }

  Status numbers(Field& made) {
    Bitmap rows = TRY(bitmap());
    Bitmap negative = TRY(subset_of(rows));
    std::vector<Bitmap> slices(TRY(number(IntegerIndex::kMaxSlices)));
    for (Bitmap& slice : slices) slice = TRY(subset_of(rows));
    made.values_ = IntegerIndex(std::move(rows), std::move(negative), std::move(slices));
    return {};
  }

  Status single_tags(Field& made) {
    Bitmap all;
    std::vector<Bitmap> slices;
    TRY(for_each_code(made.tags(), [&](Dictionary::Code code) -> Status {
      const Bitmap rows = TRY(bitmap());
      const uint64_t expected = all.cardinality() + rows.cardinality();
      all.apply(Op::kOr, rows);
      slices.resize(std::bit_width(code));
      for_each_bit(code, [&](size_t bit) { slices[bit].apply(Op::kOr, rows); });
      made.rows_by_tag_.edit(code, [&](Bitmap& place) { place = rows; });
      return require(!rows.empty() && all.cardinality() == expected);
    }));
    made.values_ = IntegerIndex(std::move(all), {}, std::move(slices));
    return {};
  }

  Status several_tags(Field& made) {
    return ascending(UINT64_MAX, [&](uint64_t pair) {
      const Row row = pair >> 32;
      const auto code = static_cast<Dictionary::Code>(pair);
      made.pairs_.add(pair);
      made.tagged_rows_.add(row);
      made.rows_by_tag_.edit(code, [row](Bitmap& rows) { rows.add(row); });
      return require(made.tags().codes().contains(code));
    });
  }

  Status history(EventHistory& events) {
    events.ever_ = events.dropped_ = TRY(subset_of(table_.rows()));
    TRY(require(events.dropped_.empty() || state_.horizon.events != kFirstDay));
    if (read_extent_) events.ever_ = TRY(subset_of(table_.rows()));
    int64_t day = kFirstDay - 1;
    for (uint64_t left = TRY(number(UINT32_MAX)); left > 0; --left) {
      day = TRY(signed_number(day + 1, kLastDay));
      TRY(events.days_.edit(day, [&](DayEvents& of_day) -> Status {
        if (read_extent_) return day_references(of_day);
        TRY(day_events(of_day, day));
        events.ever_.apply(Op::kOr, of_day.rows);
        (*on_day_)(of_day);
        state_.sealed_bytes += of_day.count_sealed_bytes();
        return {};
      }));
    }
    events.no_details_before_ = kFirstDay;
    return {};
  }

  // What the extents hold is not looked at: it was sound when it was sealed, and has checksums.
  Status day_references(DayEvents& events) {
    events.rows = TRY(Bitmap::read_references(piece_, *read_extent_));
    for (uint64_t left = TRY(number(kChunkIds)); left > 0; --left) {
      const auto key = static_cast<int64_t>(TRY(number(UINT16_MAX)));
      TRY(require(events.rows.find(key) != nullptr && events.details.find(key) == nullptr));
      std::vector<EventPack> packs;
      for (uint64_t count = TRY(number(UINT32_MAX)); count > 0; --count) {
        const uint16_t first_row = TRY(number(UINT16_MAX));
        const uint16_t size = TRY(number(EventPack::kMaxEvents));
        const uint32_t bytes = TRY(number(UINT32_MAX));
        TRY(require(size != 0 && bytes != 0));
        packs.emplace_back(first_row, size, TRY((*read_extent_)(piece_, bytes)));
        events.detail_count += size;
      }
      TRY(require(!packs.empty()));
      events.details.edit(key, [&](ChunkEvents& chunk) { chunk = ChunkEvents(packs); });
    }
    state_.sealed_bytes += events.count_sealed_bytes();
    return require(!events.empty());
  }

  // A day that is to have details has them for exactly its rows. Another may still have a few.
  Status day_events(DayEvents& events, Day day) {
    events.rows = TRY(subset_of(table_.rows()));
    uint64_t detailed_rows = 0;
    for (uint64_t left = TRY(number(kChunkIds)); left > 0; --left) {
      const auto key = static_cast<int64_t>(TRY(number(UINT16_MAX)));
      const Chunk* rows = events.rows.find(key);
      TRY(require(rows != nullptr && (events.details.empty() || events.details.back().key < key)));
      Scratch seen;
      std::ranges::fill(seen.words, 0);
      TRY(events.details.edit(key,
                              [&](ChunkEvents& chunk) { return packs(chunk, day, seen.words); }));
      const ChunkView found =
          ChunkView::of_words(seen.words, kernels::count_bits(seen.words, kChunkBytes));
      TRY(require(!found.empty() && count_common(found, rows->view()) == found.cardinality()));
      detailed_rows += found.cardinality();
      events.rows.favor_speed(key);
      for (const EventPack& pack : events.details.back().value.packs())
        events.detail_count += pack.size();
    }
    const bool is_whole = state_.keeps_details_of(day);
    return require(!events.empty() && (!is_whole || detailed_rows == events.rows.cardinality()));
  }

  Status packs(ChunkEvents& chunk, Day day, uint64_t* seen) {
    uint16_t lowest = 0;
    uint16_t highest = 0;
    for (uint64_t left = TRY(number(UINT32_MAX)); left > 0; --left) {
      const uint16_t first_row = TRY(number(UINT16_MAX));
      TRY(require(chunk.empty() || first_row > highest ||
                  (first_row == lowest && first_row == highest)));
      UnpackedEvents events;
      events.rows.resize(TRY(number(EventPack::kMaxEvents)));
      TRY(require(events.size() != 0));
      for (uint16_t& row : events.rows) {
        row = first_row + TRY(number(UINT16_MAX - first_row));
        seen[row / 64] |= uint64_t{1} << row % 64;
      }
      events.times.resize(events.size());
      for (Time before = day * kDayLength; Time & time : events.times) {
        time = before += TRY(signed_number(-3 * kDayLength, 3 * kDayLength));
        if (!is_plausible(time, day)) return kMalformed;
      }
      for (uint64_t columns = TRY(number(kMaxProperties)); columns > 0; --columns)
        TRY(values(events));
      chunk.insert(chunk.packs().size(), EventPack(first_row, events));
      lowest = first_row;
      highest = std::ranges::max(events.rows);
    }
    return {};
  }

  Status values(UnpackedEvents& events) {
    const ColumnId id = TRY(number(UINT16_MAX));
    const std::string present(TRY(text(EventPack::kMaxEvents)));
    TRY(require(state_.properties.find(id) != nullptr &&
                present.size() == (events.size() + 7) / 8 &&
                (events.properties.empty() || events.properties.back().property < id)));
    events.properties.push_back({id, std::vector<Datum>(events.size())});
    return state_.properties.edit(id, [&](Property& of) -> Status {
      for (size_t at = 0; at < events.size(); ++at) {
        if ((present[at / 8] >> at % 8 & 1) == 0) continue;
        const int64_t value = TRY(signed_number(INT64_MIN, INT64_MAX));
        events.properties.back().data[at] = value;
        if (of.is_number()) continue;
        if (!of.tags().codes().contains(value)) return kMalformed;
        of.uses_.edit(value, [](uint64_t& uses) { ++uses; });
      }
      return {};
    });
  }

  Status loads() {
    for (uint64_t left = TRY(number(kMaxLoadRecords)); left > 0; --left) {
      const std::string name(TRY(text(kMaxNameSize)));
      TRY(require(state_.loads.lines_of(name) == 0));
      const uint64_t lines = TRY(number(INT64_MAX));
      TRY(require(lines != 0));
      state_.loads.note(name, lines);
    }
    std::vector<int64_t> ids;
    state_.fields.for_each([&](int64_t id, const Field& /*each*/) { ids.push_back(id); });
    for (const int64_t id : ids)
      TRY(state_.fields.edit(id, [&](Field& each) { return as_of(each); }));
    return {};
  }

  Status as_of(Field& made) {
    Time time = 0;
    return ascending(uint64_t{UINT32_MAX} + 1, [&](uint64_t row) -> Status {
      time += TRY(signed_number(kFirstTime - time, kLastTime - time));
      made.as_of_.advance(row, time);
      return require(table_.rows().contains(row));
    });
  }

  const NextPiece next_piece_;
  const std::optional<FunctionRef<void(DayEvents&)>> on_day_;
  const std::optional<ExtentReader> read_extent_;  // If the days are references.
  ByteReader piece_{{}};
  Table table_;
  Table::State& state_ = table_.edit_state();
};

void StoredForm::write(const Table& table, TakePiece take) { Writer(table, take, false).write(); }

void StoredForm::write_references(const Table& table, TakePiece take) {
  Writer(table, take, true).write();
}

Result<Table> StoredForm::read(NextPiece next_piece, FunctionRef<void(DayEvents&)> on_day) {
  return Reader(next_piece, on_day).read();
}

Result<Table> StoredForm::read_references(NextPiece next_piece, ExtentReader read_extent) {
  return Reader(next_piece, read_extent).read();
}

}  // namespace roarkv::tables
