#include "core/table/batch.h"

#include <algorithm>
#include <bit>
#include <numeric>
#include <set>

#include "core/base/check.h"
#include "core/base/excerpt.h"
#include "core/table/limits.h"
#include "core/table/names.h"

namespace roarkv::tables {
namespace {

using Code = TextColumn::Code;

Status too_many_values() { return fail("a batch has at most {} values", kMaxBatchValues); }

using Line = uint16_t;
using Lines = std::vector<Line>;

// A stable radix sort. Comparing would take as long as writing the lines does.
Lines sorted_by(Lines lines, const auto& key_of_line) {
  constexpr int kBitsAtOnce = 10;
  constexpr uint64_t kMask = (1 << kBitsAtOnce) - 1;
  uint64_t bits = 0;
  for (const Line line : lines) bits |= key_of_line(line);
  Lines sorted(lines.size());
  for (int shift = 0; shift < static_cast<int>(std::bit_width(bits)); shift += kBitsAtOnce) {
    uint16_t starts[kMask + 1] = {};
    for (const Line line : lines) ++starts[key_of_line(line) >> shift & kMask];
    std::exclusive_scan(std::begin(starts), std::end(starts), starts, uint16_t{0});
    for (const Line line : lines) sorted[starts[key_of_line(line) >> shift & kMask]++] = line;
    lines.swap(sorted);
  }
  return lines;
}

// Visits each run of lines that have the same key.
void for_each_run(std::span<const Line> lines, const auto& key_of_line, const auto& visit) {
  for (auto first = lines.begin(); first != lines.end();) {
    const auto key = key_of_line(*first);
    const auto end =
        std::find_if(first, lines.end(), [&](Line line) { return key_of_line(line) != key; });
    visit(std::span(std::exchange(first, end), end));
  }
}

Status check_times(const Batch& batch) {
  if (batch.times.size() != batch.lines() * sizeof(Time))
    return Error{"a batch needs a time of 8 bytes for each line"};
  for (size_t line = 0; line < batch.lines(); ++line) {
    if (batch.time(line) < kFirstTime || batch.time(line) > kLastTime)
      return fail("the time {} is not from 0001-01-02 to 9999-12-30 in UTC", batch.time(line));
  }
  return {};
}

}  // namespace

void append_text(std::string& list, std::string_view text) {
  append_varint(list, text.size());
  list += text;
}

Status split_texts(std::string_view list, std::vector<std::string_view>& texts) {
  for (ByteReader reader(list); !reader.done();) {
    if (texts.size() == kMaxBatchValues) return too_many_values();
    texts.push_back(TRY(reader.bytes(TRY(reader.varint()))));
  }
  return {};
}

void TextColumn::write(std::string& out, std::string_view codes, std::string_view texts) {
  append_text(out, codes);
  out += texts;
}

Result<TextColumn> TextColumn::read(std::string_view bytes) {
  ByteReader reader(bytes);
  TextColumn column;
  column.codes_ = TRY(reader.bytes(TRY(reader.varint())));
  if (column.codes_.size() % sizeof(Code) != 0) return Error{"a column's codes have 2 bytes each"};
  if (column.lines() > kMaxBatchValues) return too_many_values();
  TRY(split_texts(reader.rest(), column.texts_));
  if (column.texts_.size() > column.lines()) return Error{"a column has more texts than lines"};
  for (size_t line = 0; line < column.lines(); ++line) {
    if (column.code(line) > column.texts_.size()) return Error{"a column has a code with no text"};
  }
  return column;
}

Result<std::string> Batch::days_in(const Zone& zone) const {
  TRY(check_times(*this));
  std::string bytes(lines() * sizeof(Day), '\0');
  for (size_t line = 0; line < lines(); ++line)
    store(&bytes[line * sizeof(Day)], zone.day_of(time(line)));
  return bytes;
}

// First checks all of a batch and looks up its texts, each once. Only then does it write, in
// the order of the rows, so that each part of the table is fetched from memory once.
class BatchWriter {
 public:
  BatchWriter(Table& table, const Batch& batch) : table_(table), batch_(batch) {}

  Result<BatchOutcome> run(FunctionRef<Status(const Extents&)> prepare_to_unseal) {
    TRY(check_shape());
    TRY(skip_lines_taken());
    TRY(find_rows());
    if (batch_.events) TRY(find_events());
    for (const Batch::Values& values : batch_.values) TRY(parse_values(values));
    outcome_.lines = batch_.lines() - first_line_;
    if (outcome_.lines == 0) return outcome_;

    if (batch_.events && table_.sealed_bytes() != 0) TRY(prepare_to_unseal(list_sealed_days()));
    add_rows();
    for (const Parsed& field : fields_) write_field(field);
    if (batch_.events) write_events();
    if (const auto& progress = batch_.progress)
      table_.edit_state().loads.note(progress->load, progress->first_line + batch_.lines());
    return outcome_;
  }

 private:
  // A column of a field or a property.
  struct Parsed {
    std::span<const Input> inputs_of(Code code) const {
      if (ends.empty()) return {&inputs[code - 1], 1};
      return std::span(inputs).subspan(ends[code - 1], ends[code] - ends[code - 1]);
    }

    const TextColumn* column;
    ColumnId id;
    std::vector<Input> inputs;  // One for each text, but for TAGS.
    std::vector<size_t> ends;   // For TAGS: 0, and then where each text's inputs end.
  };

  Status check_shape() {
    const size_t lines = batch_.lines();
    values_ = lines * (1 + (batch_.events ? 1 : 0) + batch_.values.size());
    if (values_ > kMaxBatchValues) return too_many_values();
    const auto differs = [lines](const Batch::Values& each) {
      return each.column.lines() != lines;
    };
    if ((batch_.events && batch_.events->lines() != lines) ||
        std::ranges::any_of(batch_.values, differs))
      return Error{"a batch's columns must have the same number of lines"};
    if (batch_.events || !batch_.times.empty()) TRY(check_times(batch_));
    if (batch_.events && batch_.days.size() != lines * sizeof(Day)) return Error{"invalid days"};
    for (size_t line = 0; line < lines; ++line) {
      if (batch_.ids.code(line) == TextColumn::kNone) return Error{"each line needs an id"};
      if (!batch_.events) continue;
      if (batch_.events->code(line) == TextColumn::kNone) return Error{"each line needs an event"};
      if (!is_plausible(batch_.time(line), batch_.day(line))) return Error{"invalid days"};
    }
    return {};
  }

  Status skip_lines_taken() {
    if (!batch_.progress) return {};
    const auto [load, first_line] = *batch_.progress;
    if (load.size() > kMaxNameSize) return fail("a load's name has at most {} bytes", kMaxNameSize);
    if (first_line > INT64_MAX - kMaxBatchValues) return Error{"the load has too many lines"};
    const uint64_t taken = table_.loads().lines_of(load);
    if (first_line > taken) {
      return fail("the table has {} lines of the load {}, and this batch follows line {}", taken,
                  excerpt(load), first_line);
    }
    first_line_ = std::min<uint64_t>(taken - first_line, batch_.lines());
    return {};
  }

  Status find_rows() {
    const std::span<const std::string_view> ids = batch_.ids.texts();
    if (table_.rows().cardinality() + ids.size() > kMaxRows)
      return fail("a table has at most {} rows", kMaxRows);
    rows_ = TRY(table_.find_rows(ids));
    return {};
  }

  Status find_events() {
    size_t names = table_.event_names().size();
    for (const std::string_view name : batch_.events->texts()) {
      events_.push_back(table_.event_names().find(name));
      if (events_.back()) continue;
      TRY(check_event_name(name));
      if (++names > kMaxEventNames)
        return fail("a table has at most {} event names", kMaxEventNames);
    }
    return {};
  }

  Status parse_values(const Batch::Values& values) {
    const Column* column = table_.find_field(values.name);
    std::vector<Parsed>& all = column != nullptr ? fields_ : properties_;
    if (column == nullptr) {
      column = table_.find_property(values.name);
      if (column == nullptr) return table_.unknown_column(values.name);
      if (!batch_.events) return fail("the property {} needs events", excerpt(values.name));
    }
    if (std::ranges::count(all, column->id(), &Parsed::id) != 0)
      return fail("{} is given twice", excerpt(values.name));
    Parsed& parsed = all.emplace_back(Parsed{&values.column, column->id()});
    std::span<const std::string_view> texts = values.column.texts();
    std::vector<std::string_view> tags;
    if (column->kind == Column::Kind::kTags) {
      TRY(split_lists(parsed, tags));
      texts = tags;
    }
    parsed.inputs.reserve(texts.size());
    for (const std::string_view text : texts) parsed.inputs.push_back(TRY(column->parse(text)));
    return {};
  }

  Status split_lists(Parsed& parsed, std::vector<std::string_view>& tags) {
    parsed.ends = {0};
    for (const std::string_view list : parsed.column->texts()) {
      TRY(split_texts(list, tags));
      parsed.ends.push_back(tags.size());
    }
    size_t used = 0;
    for (size_t line = 0; line < batch_.lines(); ++line) {
      if (const Code code = parsed.column->code(line))
        used += parsed.ends[code] - parsed.ends[code - 1];
    }
    values_ += std::max(used, tags.size());
    return values_ > kMaxBatchValues ? too_many_values() : Status();
  }

  Extents list_sealed_days() const {
    // The numbers of new rows are not settled yet, but lie in this range.
    const Dictionary& texts = table_.state().text_ids;
    const Row first_new = texts.free_code();
    Row last_new = first_new;
    for (auto left = std::ranges::count(rows_, std::optional<Row>()); left > 1; --left)
      last_new = texts.free_code(last_new + 1);

    Extents extents;
    std::set<std::pair<Dictionary::Code, Day>> days_of_new_rows;
    for (size_t line = first_line_; line < batch_.lines(); ++line) {
      const std::optional<Dictionary::Code> event = events_[batch_.events->code(line) - 1];
      if (!event || is_too_old(line)) continue;
      const Code id = batch_.ids.code(line);
      if (rows_[id - 1] || table_.ids() == Table::Ids::kInt) {
        const Row row = rows_[id - 1] ? *rows_[id - 1] : table_.next_row(batch_.ids.text(id));
        table_.add_extents(*event, batch_.day(line), row, row, extents);
      } else if (days_of_new_rows.emplace(*event, batch_.day(line)).second) {
        table_.add_extents(*event, batch_.day(line), first_new, last_new, extents);
      }
    }
    return extents;
  }

  bool is_too_old(size_t line) const {
    return batch_.events && batch_.day(line) < table_.state().horizon.events;
  }
  Row row_of(Line line) const { return row_of_line_[line]; }

  // As with RT.TRACK, an event that is too old makes no row. A field's value beside it does.
  void add_rows() {
    row_of_line_.resize(batch_.lines());
    for (size_t line = first_line_; line < batch_.lines(); ++line) {
      const auto has_value = [line](const Parsed& field) { return field.column->code(line) != 0; };
      if (is_too_old(line) && std::ranges::none_of(fields_, has_value)) continue;
      const Code code = batch_.ids.code(line);
      std::optional<Row>& row = rows_[code - 1];
      if (!row) row = *table_.find_row(batch_.ids.text(code));  // Two texts can name one row.
      if (!row) {
        row = table_.add_row(batch_.ids.text(code));
        ++outcome_.new_rows;
      }
      row_of_line_[line] = *row;
      by_arrival_.push_back(line);
    }
    by_row_ = sorted_by(by_arrival_, [this](Line line) { return row_of(line); });
  }

  void write_field(const Parsed& parsed) {
    Lines lines = by_row_;
    std::erase_if(lines, [&](Line line) { return parsed.column->code(line) == TextColumn::kNone; });
    table_.edit_state().fields.edit(parsed.id, [&](Field& field) {
      if (field.kind != Column::Kind::kTags)
        lines = changes_to(field, parsed, latest_for(field, lines));
      for (const Line line : lines) {
        for (const Input& input : parsed.inputs_of(parsed.column->code(line)))
          field.set(row_of(line), input);
      }
    });
  }

  // Each row's latest line, unless the field has a later value already.
  Lines latest_for(Field& field, const Lines& lines) const {
    const bool is_timed = !batch_.times.empty();
    Lines latest;
    for_each_run(
        lines, [this](Line line) { return row_of(line); },
        [&](std::span<const Line> own) {
          Line last = own.back();
          for (size_t at = own.size() - 1; is_timed && at-- > 0;) {
            if (batch_.time(own[at]) > batch_.time(last)) last = own[at];
          }
          latest.push_back(last);
        });
    if (!is_timed) return latest;
    constexpr size_t kAhead = 16;
    Lines newer;
    for (size_t at = 0; at < latest.size(); ++at) {
      if (at + kAhead < latest.size()) field.as_of().prefetch_for(row_of(latest[at + kAhead]));
      if (field.advance_as_of(row_of(latest[at]), batch_.time(latest[at])))
        newer.push_back(latest[at]);
    }
    return newer;
  }

  // Most lines repeat their row's value, and to read many values is far quicker than to set them.
  Lines changes_to(const Field& field, const Parsed& parsed, const Lines& lines) const {
    std::vector<Datum> wanted;
    wanted.reserve(parsed.inputs.size());
    for (const Input& input : parsed.inputs) wanted.push_back(field.find(input));
    Lines changes;
    std::vector<uint16_t> lows;
    std::vector<int64_t> held;
    for_each_run(
        lines, [this](Line line) { return key_of(row_of(line)); },
        [&](std::span<const Line> run) {
          lows.clear();
          for (const Line line : run) lows.push_back(low_of(row_of(line)));
          held.resize(run.size());
          field.values().read(key_of(row_of(run[0])), lows, held.data());
          for (size_t at = 0; const Line line : run) {
            const int64_t value = held[at++];
            if (wanted[parsed.column->code(line) - 1] != value ||
                (value == 0 && !field.rows().contains(row_of(line))))
              changes.push_back(line);
          }
        });
    return changes;
  }

  // Counts each tag's uses at once, and puts its code in the place of its number.
  void use_tags(Parsed& parsed, Property& property) const {
    std::vector<uint32_t> uses(1 + parsed.inputs.size());
    for (size_t line = first_line_; line < batch_.lines(); ++line) {
      if (table_.state().keeps_details_of(batch_.day(line))) ++uses[parsed.column->code(line)];
    }
    for (size_t code = 1; Input & input : parsed.inputs) {
      if (const uint32_t events = uses[code++]) input.number = property.use_tag(input.text, events);
    }
  }

  Dictionary::Code event_of(size_t line) {
    const Code code = batch_.events->code(line);
    std::optional<Dictionary::Code>& event = events_[code - 1];
    if (!event) {
      CHECK(table_.add_event(batch_.events->text(code)).ok());
      event = table_.event_names().find(batch_.events->text(code));
    }
    return *event;
  }

  void write_events() {
    Table::State& state = table_.edit_state();
    for (Parsed& parsed : properties_) {
      if (state.properties.find(parsed.id)->is_number()) continue;
      state.properties.edit(parsed.id, [&](Property& property) { use_tags(parsed, property); });
    }
    for (Lines* lines : {&by_arrival_, &by_row_})
      std::erase_if(*lines, [this](Line line) { return is_too_old(line); });
    outcome_.events = by_arrival_.size();
    outcome_.old_events = outcome_.lines - outcome_.events;

    // Both orders then have the same runs: those of one day, name and chunk of rows.
    const std::vector<uint64_t> places = places_of_events();
    const auto place_of = [&](Line line) { return places[line]; };
    const Lines by_arrival = sorted_by(by_arrival_, place_of);
    const Lines by_row = sorted_by(by_row_, place_of);
    std::vector<uint64_t> rows;
    Event::Value values[kMaxProperties];
    for_each_run(by_arrival, place_of, [&](std::span<const Line> run) {
      rows.clear();
      for (const Line line : std::span(by_row).subspan(run.data() - by_arrival.data(), run.size()))
        rows.push_back(row_of(line));
      const Day day = batch_.day(run[0]);
      state.events.edit(event_of(run[0]), [&](EventHistory& history) {
        history.add_many(day, rows, state.keeps_details_of(day),
                         [&](size_t at) { return details_of(run[at], values); });
      });
    });
  }

  // For each line, a small number that is the same for the same day, name and chunk. It also adds
  // new names, in the order of their arrival.
  std::vector<uint64_t> places_of_events() {
    Day first_day = kLastDay;
    uint64_t names = 0;
    uint64_t chunks = 0;
    for (const Line line : by_arrival_) {
      first_day = std::min(first_day, batch_.day(line));
      names = std::max<uint64_t>(names, event_of(line) + 1);
      chunks = std::max(chunks, key_of(row_of(line)) + 1);
    }
    std::vector<uint64_t> places(batch_.lines());
    for (const Line line : by_arrival_)
      places[line] =
          ((batch_.day(line) - first_day) * names + event_of(line)) * chunks + key_of(row_of(line));
    return places;
  }

  Event details_of(Line line, Event::Value* room) const {
    size_t count = 0;
    for (const Parsed& parsed : properties_) {
      if (const Code code = parsed.column->code(line))
        room[count++] = {parsed.id, parsed.inputs[code - 1].number};
    }
    return {low_of(row_of(line)), batch_.time(line), {room, count}};
  }

  Table& table_;
  const Batch& batch_;
  size_t values_ = 0;
  size_t first_line_ = 0;
  BatchOutcome outcome_;

  // For each text of its column. Empty for one that the table lacks so far.
  std::vector<std::optional<Row>> rows_;
  std::vector<std::optional<Dictionary::Code>> events_;

  std::vector<Row> row_of_line_;
  Lines by_arrival_;  // Those that have something to write.
  Lines by_row_;      // The same.

  std::vector<Parsed> fields_;
  std::vector<Parsed> properties_;
};

Result<BatchOutcome> write_batch(Table& table, const Batch& batch,
                                 FunctionRef<Status(const Extents&)> prepare_to_unseal) {
  return BatchWriter(table, batch).run(prepare_to_unseal);
}

}  // namespace roarkv::tables
