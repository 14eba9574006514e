#include "core/table/batch.h"

#include <algorithm>

#include "core/base/check.h"
#include "core/base/excerpt.h"
#include "core/table/limits.h"
#include "core/table/names.h"

namespace roarkv::tables {
namespace {

using Code = TextColumn::Code;

Status too_many_values() { return fail("a batch has at most {} values", kMaxBatchValues); }

Status check_times(const Batch& batch) {
  if (batch.times.size() != batch.lines() * sizeof(Time))
    return Error{"a batch needs a time of 8 bytes for each line"};
  for (size_t line = 0; line < batch.lines(); ++line) {
    if (batch.time(line) < kFirstTime || batch.time(line) > kLastTime)
      return fail("the time {} is outside the years 1 to 9999", batch.time(line));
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

// First checks all of a batch and looks up its texts, each once. Only then does it write.
class BatchWriter {
 public:
  BatchWriter(Table& table, const Batch& batch) : table_(table), batch_(batch) {}

  Result<BatchOutcome> run() {
    TRY(check_shape());
    TRY(skip_lines_taken());
    TRY(find_rows());
    if (batch_.events) TRY(find_events());
    for (const Batch::Values& values : batch_.values) TRY(parse_values(values));
    outcome_.lines = batch_.lines() - first_line_;
    if (outcome_.lines == 0) return outcome_;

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
    rows_.reserve(ids.size());
    for (size_t at = 0; at < ids.size(); ++at) {
      if (at % Dictionary::kMostPrefetched == 0) table_.prefetch_rows(ids.subspan(at));
      rows_.push_back(TRY(table_.find_row(ids[at])));
    }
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

  bool is_too_old(size_t line) const {
    return batch_.events && batch_.day(line) < table_.state().horizon.events;
  }
  Row row_of(size_t line) const { return *rows_[batch_.ids.code(line) - 1]; }

  // As with RT.TRACK, an event that is too old makes no row. A field's value beside it does.
  void add_rows() {
    for (size_t line = first_line_; line < batch_.lines(); ++line) {
      const Code code = batch_.ids.code(line);
      std::optional<Row>& row = rows_[code - 1];
      const auto has_value = [line](const Parsed& field) { return field.column->code(line) != 0; };
      if (row || (is_too_old(line) && std::ranges::none_of(fields_, has_value))) continue;
      row = *table_.find_row(batch_.ids.text(code));  // Two texts can name one row.
      if (row) continue;
      row = table_.add_row(batch_.ids.text(code));
      ++outcome_.new_rows;
    }
  }

  void write_field(const Parsed& parsed) {
    constexpr size_t kAhead = 8;
    table_.edit_state().fields.edit(parsed.id, [&](Field& field) {
      const bool is_timed = !batch_.times.empty() && field.kind != Column::Kind::kTags;
      const auto has_value = [&](size_t line) { return parsed.column->code(line) != 0; };
      for (size_t line = first_line_; line < batch_.lines(); ++line) {
        if (is_timed && line + kAhead < batch_.lines() && has_value(line + kAhead))
          field.as_of().prefetch_for(row_of(line + kAhead));
        if (!has_value(line)) continue;
        for (const Input& input : parsed.inputs_of(parsed.column->code(line))) {
          is_timed ? field.set_as_of(row_of(line), input, batch_.time(line))
                   : field.set(row_of(line), input);
        }
      }
    });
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
    Event::Value values[kMaxProperties];
    for (size_t line = first_line_; line < batch_.lines(); ++line) {
      if (is_too_old(line)) continue;
      size_t count = 0;
      for (const Parsed& parsed : properties_) {
        if (const Code code = parsed.column->code(line))
          values[count++] = {parsed.id, parsed.inputs[code - 1].number};
      }
      const Row row = row_of(line);
      const Day day = batch_.day(line);
      const Event details{low_of(row), batch_.time(line), {values, count}};
      state.events.edit(event_of(line), [&](EventHistory& history) {
        history.add(row, day, state.keeps_details_of(day) ? &details : nullptr);
      });
      ++outcome_.events;
    }
    outcome_.old_events = outcome_.lines - outcome_.events;
  }

  Table& table_;
  const Batch& batch_;
  size_t values_ = 0;
  size_t first_line_ = 0;
  BatchOutcome outcome_;

  // For each text of its column. Empty for one that the table lacks so far.
  std::vector<std::optional<Row>> rows_;
  std::vector<std::optional<Dictionary::Code>> events_;

  std::vector<Parsed> fields_;
  std::vector<Parsed> properties_;
};

Result<BatchOutcome> write_batch(Table& table, const Batch& batch) {
  return BatchWriter(table, batch).run();
}

}  // namespace roarkv::tables
