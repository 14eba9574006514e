#include "tools/client/load/survey.h"

#include <algorithm>
#include <bit>
#include <set>

#include "core/base/hash.h"
#include "core/table/batch.h"
#include "core/table/limits.h"
#include "core/table/names.h"
#include "tools/client/load/progress_bar.h"

namespace roarkv::client {
namespace {

using tables::TextColumn;
using EventNames = std::set<std::string, std::less<>>;

// A batch holds up the table's other users, so it ends at a few milliseconds of the server's work.
// These are in about a tenth of a microsecond.
constexpr size_t kCostOfBatch = 40'000;
constexpr size_t kCostOfLine = 4;
constexpr size_t kCostOfField = 4;
constexpr size_t kCostOfProperty = 1;
constexpr size_t kBytesOfCost = 32;

// With that many in its last line, a batch is still within the server's limit.
constexpr size_t kMostTagsOfLine = 20'000;
static_assert(kCostOfBatch + kMostTagsOfLine + 2 + 2 * tables::kMaxFields +
                  tables::kMaxProperties <=
              tables::kMaxBatchValues);

// Collects a column of a batch, with each distinct text once.
class ColumnBuilder {
 public:
  explicit ColumnBuilder(size_t most_lines) : slots_(std::bit_ceil(3 * most_lines)) {}

  void add_none() { codes_.push_back(TextColumn::kNone); }

  // Returns whether the text is new.
  bool add(std::string_view text) {
    const auto hash = static_cast<uint32_t>(hash_bytes(text));
    for (size_t slot = hash;; ++slot) {
      TextColumn::Code& code = slots_[slot & (slots_.size() - 1)];
      const bool is_new = code == TextColumn::kNone;
      if (is_new) {
        tables::append_text(texts_, text);
        known_.push_back({hash, static_cast<uint32_t>(texts_.size() - text.size()),
                          static_cast<uint32_t>(text.size())});
        code = known_.size();
      } else if (const Known& known = known_[code - 1];
                 known.hash != hash || std::string_view(&texts_[known.start], known.size) != text) {
        continue;
      }
      codes_.push_back(code);
      return is_new;
    }
  }

  std::string_view text(size_t line) const {
    const Known& known = known_[codes_[line] - 1];
    return {texts_.data() + known.start, known.size};
  }

  void move_to(std::string& block) {
    const std::string_view codes(reinterpret_cast<const char*>(codes_.data()),
                                 codes_.size() * sizeof(TextColumn::Code));
    append_varint(block, varint_size(codes.size()) + codes.size() + texts_.size());
    TextColumn::write(block, codes, texts_);
    std::ranges::fill(slots_, TextColumn::kNone);
    known_.clear();
    codes_.clear();
    texts_.clear();
  }

 private:
  struct Known {
    uint32_t hash;
    uint32_t start;
    uint32_t size;
  };

  std::vector<TextColumn::Code> slots_;
  std::vector<Known> known_;
  std::vector<TextColumn::Code> codes_;
  std::string texts_;
};

size_t cost_of_line(const LoadOptions& options) {
  size_t cost = kCostOfLine;
  for (const ValueOption& value : options.values)
    cost += value.is_field ? kCostOfField : kCostOfProperty;
  return cost;
}

class FileSurvey {
 public:
  FileSurvey(const LoadOptions& options, SurveyedFile& file, EventNames& event_names, Spool& spool)
      : options_(options), file_(file), event_names_(event_names), spool_(spool) {}

  Status run(const std::string& path) {
    const std::unique_ptr<Input> input = TRY(Input::open(path, options_.encoding));
    constexpr size_t kStart = 1024;
    const std::string_view start = TRY(input->peek(kStart));
    if (start.size() < kStart && trimmed(start).empty()) return {};
    const std::unique_ptr<LineReader> reader = trimmed(start).starts_with('{')
                                                   ? read_json_lines(*input, columns(), options_)
                                                   : read_csv(*input, columns(), options_);
    std::vector<Cell> cells(columns().size());
    for (;;) {
      Result<bool> has_line = reader->next(cells);
      line_ = reader->line();
      if (has_line.ok() && !*has_line) break;
      const Status status = has_line.ok() ? add_line(cells) : std::move(has_line).status();
      if (!status.ok())
        return line_ == 0 ? status.copy() : fail("line {}: {}", line_, status.message());
      if (cost_ >= kCostOfBatch) {
        TRY(end_block());
        bar_.show(line_, input->share_read());
      }
    }
    if (cost_ != 0) TRY(end_block());
    file_.dialect = reader->dialect();
    if (file_.dialect == LineReader::Dialect::kOther &&
        (input->is_utf16() || file_.times.has_dotted_dates()))
      file_.dialect = LineReader::Dialect::kRegional;
    file_.digest = input->digest();
    TRY(file_.ids.check());
    TRY(file_.times.settle());
    if (!options_.has_events() || file_.lines == 0) return {};
    file_.first_event = TRY(settled(first_));
    file_.last_event = TRY(settled(last_));
    return {};
  }

 private:
  struct Event {
    std::string id;
    std::string name;
    Time time = 0;
    std::string unsettled_time;
  };

  Result<EdgeEvent> settled(const Event& event) {
    const Time time = event.time != TimeReader::kUnsettled
                          ? event.time
                          : TRY(file_.times.read(event.unsettled_time, 0));
    const std::string_view id = file_.ids.needs_respelling() ? whole_number_in(event.id) : event.id;
    return EdgeEvent{shown(id),
                     digest_of(fmt::format("{} {} {}{}", time, id.size(), id, event.name))};
  }

  // Of the block that is about to end.
  Status note_edges() {
    std::vector<std::string_view> texts;
    TRY(tables::split_texts(unsettled_times_, texts));
    if (texts.empty()) texts.emplace_back();
    const auto event_at = [&](size_t at, std::string_view time) {
      return Event{std::string(ids_.text(at)), std::string(events_.text(at)),
                   load<Time>(&times_[at * sizeof(Time)]), std::string(time)};
    };
    if (file_.blocks == 0) first_ = event_at(0, texts.front());
    last_ = event_at(times_.size() / sizeof(Time) - 1, texts.back());
    return {};
  }

  std::vector<std::string> columns() const {
    std::vector<std::string> names = {options_.id};
    if (!options_.time.empty()) names.push_back(options_.time);
    if (!options_.event.empty()) names.push_back(options_.event);
    for (const ValueOption& value : options_.values) names.push_back(value.column);
    return names;
  }

  void clean(Cell& cell) const {
    if (!cell) return;
    if (!options_.is_exact) {
      const auto is_plain = [](char c) { return c > ' ' && c <= '~'; };
      if (cell->empty() || !is_plain(cell->front()) || !is_plain(cell->back()))
        cell = trimmed(*cell);
      if (cell->empty()) return cell.reset();
    }
    if (!options_.nulls.empty() && std::ranges::count(options_.nulls, *cell) != 0) cell.reset();
  }

  Status add_line(std::span<Cell> cells) {
    for (Cell& cell : cells) clean(cell);
    const Cell* cell = cells.data();
    const std::string_view id = cell++->value_or("");
    if (id.empty()) {
      ++file_.lines_without_id;
      return {};
    }
    if (ids_.add(id)) file_.ids.add(id, line_);
    if (!options_.time.empty()) TRY(add_time(*cell++));
    if (options_.has_events())
      TRY(add_event(options_.event.empty() ? Cell(options_.event_name) : *cell++));
    size_t bytes = id.size();
    size_t tags = 0;
    for (size_t at = 0; at < values_.size(); ++at, ++cell) {
      if (!*cell) {
        values_[at].add_none();
        continue;
      }
      const std::string_view text = **cell;
      if (values_[at].add(text)) file_.values[at].add(text, line_);
      bytes += text.size();
      if (text.starts_with('[')) tags += 1 + std::ranges::count(text, ',');
    }
    if (tags > kMostTagsOfLine) return fail("a line has at most {} tags", kMostTagsOfLine);
    cost_ += cost_of_line_ + bytes / kBytesOfCost + tags * kCostOfField;
    ++file_.lines;
    return {};
  }

  Status add_time(const Cell& cell) {
    if (!cell) return fail("it has an id, and no time in {}", shown(options_.time));
    const Time time = TRY(file_.times.read(*cell, line_));
    append_fixed(times_, time);
    if (time == TimeReader::kUnsettled) tables::append_text(unsettled_times_, *cell);
    return {};
  }

  Status add_event(const Cell& name) {
    if (!name) return fail("it has an id, and no event in {}", shown(options_.event));
    if (!events_.add(*name) || event_names_.contains(*name)) return {};
    TRY(tables::check_event_name(*name));
    if (event_names_.size() == tables::kMaxEventNames)
      return fail("a table has at most {} event names: is {} the right --event?",
                  tables::kMaxEventNames, shown(options_.event));
    event_names_.emplace(*name);
    return {};
  }

  Status end_block() {
    if (options_.has_events()) TRY(note_edges());
    block_.clear();
    ids_.move_to(block_);
    for (std::string* part : {&times_, &unsettled_times_}) {
      tables::append_text(block_, *part);
      part->clear();
    }
    events_.move_to(block_);
    for (ColumnBuilder& column : values_) column.move_to(block_);
    cost_ = 0;
    ++file_.blocks;
    return spool_.write(block_);
  }

  const LoadOptions& options_;
  SurveyedFile& file_;
  EventNames& event_names_;
  Spool& spool_;
  ProgressBar bar_{"Reading"};
  uint64_t line_ = 0;
  Event first_, last_;

  const size_t cost_of_line_ = cost_of_line(options_);
  size_t cost_ = 0;
  ColumnBuilder ids_{kCostOfBatch / cost_of_line_ + 1};
  ColumnBuilder events_ = ids_;
  std::vector<ColumnBuilder> values_{options_.values.size(), ids_};
  std::string times_;
  std::string unsettled_times_;
  std::string block_;
};

}  // namespace

Status SurveyedFile::blame(const Status& failure) const {
  if (failure.ok()) return {};
  return fail("{}{} {}", name, failure.message().starts_with("line ") ? ',' : ':',
              failure.message());
}

Result<std::vector<SurveyedFile>> survey(const LoadOptions& options, const Schema& table,
                                         const tables::Zone& zone, Spool& spool) {
  std::vector<ValueProfile> profiles;
  for (const ValueOption& value : options.values) {
    const tables::Declaration* declared = table.find(value.name, value.is_field);
    profiles.emplace_back(
        options, value,
        (declared != nullptr ? declared->kind : value.kind) == tables::Column::Kind::kTag);
  }
  EventNames event_names(table.events.begin(), table.events.end());
  std::vector<SurveyedFile> files;
  for (const std::string& path : options.files) {
    SurveyedFile& file = files.emplace_back(SurveyedFile{
        path == "-" ? "standard input" : path, IdProfile(table.has_int_ids, options.is_exact),
        TimeReader(zone, options.time_format), profiles});
    TRY(file.blame(FileSurvey(options, file, event_names, spool).run(path)));
  }
  return files;
}

}  // namespace roarkv::client
