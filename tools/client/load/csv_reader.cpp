// CSV and its kin. The named columns tell which line is the header, and what separates its cells.
#include <csv.h>

#include <algorithm>
#include <cstring>
#include <deque>

#include <fmt/ranges.h>

#include "core/base/text.h"
#include "tools/client/csv.h"
#include "tools/client/load/line_reader.h"
#include "tools/client/load/shown.h"

namespace roarkv::client {
namespace {

constexpr size_t kNowhere = std::string_view::npos;
constexpr const char* kNoQuotes = ". Give --no-quotes if the file's quotes are only text";

// Splits the record at the start of some text into cells.
class Splitter {
 public:
  // Returns the record's size with its line end, or 0 if it may go on beyond text that is not the
  // `last`. The text must not be empty.
  Result<size_t> split(std::string_view text, bool is_last) {
    cells.clear();
    lines = 1;
    const size_t end = find_line_end(text);
    if (end + 1 >= text.size() && !is_last) return size_t{0};
    const size_t size = split_simply(text.substr(0, end)) ? end : TRY(parse(text, is_last));
    if (size == kNowhere || (size + 1 >= text.size() && !is_last)) return size_t{0};
    return std::min(size + (text.substr(size).starts_with("\r\n") ? 2 : 1), text.size());
  }

  static size_t find_line_end(std::string_view text) {
    constexpr size_t kStride =
        1024;  // So that a file with no line feed is not searched to its end.
    for (size_t at = 0; at < text.size(); at += kStride) {
      const std::string_view part = text.substr(at, kStride);
      const size_t feed = part.find('\n');
      const size_t end = std::min(feed, part.substr(0, feed).find('\r'));
      if (end != kNowhere) return at + end;
    }
    return text.size();
  }

  char separator = ',';
  std::optional<bool> has_quotes;  // By default it has, unless they seem to swallow records.
  size_t width = 0;                // The header's cells, once it is found.
  std::vector<Cell> cells;
  size_t lines = 0;  // More than one if a cell holds line ends.

 private:
  // The library takes four times as long, so it gets only the records that need it: those with a
  // quote or a line end inside quotes.
  bool split_simply(std::string_view line) {
    const auto is_blank = [this](char c) { return c == ' ' || (c == '\t' && separator != c); };
    const char* const end = line.data() + line.size();
    const auto find = [end](const char* from, char wanted) {
      const void* found = std::memchr(from, wanted, end - from);
      return found != nullptr ? static_cast<const char*>(found) : end;
    };
    for (const char* at = line.data();; ++at) {
      while (at != end && is_blank(*at)) ++at;
      const char* const begin = at;
      if (at != end && *at == '"' && has_quotes.value_or(true)) {
        at = find(at + 1, '"');
        if (at == end) return false;
        cells.emplace_back(std::in_place, begin + 1, at++);
        if (at != end && *at != separator) return false;
      } else {
        const char* stop = at = find(at, separator);
        while (stop != begin && is_blank(stop[-1])) --stop;
        stop == begin ? cells.emplace_back() : cells.emplace_back(std::in_place, begin, stop);
      }
      if (at == end) return true;
    }
  }

  // Returns where the record ends, or kNowhere.
  Result<size_t> parse(std::string_view text, bool is_last) {
    constexpr size_t kGrowth = 1000;  // Of the library's buffer for a cell.
    const auto on_cell = [](void* bytes, size_t size, void* self) {
      auto& splitter = *static_cast<Splitter*>(self);
      if (bytes == nullptr) return void(splitter.cells.emplace_back());
      splitter.cells.emplace_back(splitter.texts_.emplace_back(static_cast<char*>(bytes), size));
    };
    const auto on_end = [](int /*character*/, void* self) {
      static_cast<Splitter*>(self)->has_ended_ = true;
    };
    cells.clear();
    texts_.clear();
    has_ended_ = false;
    csv_parser parser;
    const std::unique_ptr<csv_parser, void (*)(csv_parser*)> freeing(&parser, csv_free);
    csv_init(&parser, CSV_STRICT | CSV_STRICT_FINI | CSV_EMPTY_IS_NULL);
    csv_set_delim(&parser, separator);
    csv_set_blk_size(&parser, kGrowth);
    for (size_t at = 0; at < text.size();) {
      const size_t end = at + find_line_end(text.substr(at));
      const size_t size = std::min(end + 1, text.size()) - at;
      if (csv_parse(&parser, &text[at], size, on_cell, on_end, this) != size)
        return fail("a quote is out of place: one inside a quoted cell must be doubled{}",
                    kNoQuotes);
      if (has_ended_) {
        TRY(check_is_one_record(text.substr(0, end)));
        return end;
      }
      lines += text.substr(end).starts_with("\r\n") ? 0 : 1;
      at += size;
    }
    if (!is_last) return kNowhere;
    if (csv_fini(&parser, on_cell, on_end, this) != 0)
      return fail("a quote is never closed{}", kNoQuotes);
    TRY(check_is_one_record(text));
    return text.size();
  }

  // Many programs write tabs or bars and quote nothing. Two stray quotes in such a file look like
  // one cell, but each of its lines is as wide as the header.
  Status check_is_one_record(std::string_view record) const {
    if (lines == 1 || has_quotes.has_value() || separator == ',' || separator == ';') return {};
    while (!record.empty()) {
      const std::string_view line = record.substr(0, find_line_end(record));
      if (!line.empty() && static_cast<size_t>(std::ranges::count(line, separator)) + 1 < width)
        return {};
      record.remove_prefix(std::min(line.size() + 1, record.size()));
    }
    return Error{
        "a quote joins lines that look like records of their own. Give --no-quotes to read them "
        "so, or --quotes to read one cell"};
  }

  std::deque<std::string> texts_;
  bool has_ended_ = false;
};

// Without what keeps a spreadsheet from taking it for a formula or, as ="007" does, for a number.
std::string_view unguarded(std::string_view text) {
  const bool is_constant = text.starts_with("=\"") && text.find('"', 2) == text.size() - 1;
  return is_constant ? text.substr(2, text.size() - 3) : without_formula_guard(text);
}

class CsvReader final : public LineReader {
 public:
  CsvReader(Input& input, std::vector<std::string> columns, const LoadOptions& options)
      : input_(input),
        columns_(std::move(columns)),
        nulls_(options.nulls),
        is_exact_(options.is_exact) {
    splitter_.has_quotes = options.has_quotes;
  }

  Result<bool> next(std::span<Cell> cells) override {
    if (header_.empty()) TRY(find_header());
    for (;;) {
      if (!TRY(read_record())) return false;
      if (is_blank()) continue;
      if (!repeats_header()) break;
      if (header_.size() > 1 || splitter_.cells[0]->starts_with(kByteOrderMark)) continue;
      TRY(check_lone_header());
      break;
    }
    TRY(check_width());
    for (size_t at = 0; at < cells.size(); ++at) {
      Cell& cell = cells[at] = splitter_.cells[positions_[at]];
      if (cell && (cell->starts_with('\'') || cell->starts_with('='))) cell = unguarded(*cell);
    }
    return true;
  }

  Dialect dialect() const override {
    return splitter_.separator == ';' ? Dialect::kRegional : Dialect::kOther;
  }

 private:
  // A line that could be the header, if it is split at that separator.
  struct Candidate {
    auto rank() const { return std::pair(-std::ssize(missing), names.size()); }

    char separator = ',';
    uint64_t line = 0;
    std::vector<std::string> names;
    std::vector<std::string> missing;
  };

  Candidate consider(std::string_view text, uint64_t line, char separator) {
    splitter_.separator = separator;
    Candidate candidate{separator, line};
    std::vector<std::string> loose;
    if (splitter_.split(text, true).ok()) {
      for (const Cell& cell : splitter_.cells) {
        candidate.names.emplace_back(trimmed(cell.value_or("")));
        loose.push_back(loose_name(candidate.names.back()));
      }
    }
    for (const std::string& column : columns_) {
      if (std::ranges::count(loose, loose_name(column)) == 0) candidate.missing.push_back(column);
    }
    return candidate;
  }

  Status find_header() {
    constexpr size_t kSearchedBytes = 1 << 20;
    constexpr uint64_t kSearchedLines = 100;
    const std::string_view start = TRY(input_.peek(kSearchedBytes));
    Candidate best{.missing = columns_};
    std::string_view rest = start;
    for (uint64_t line = 1; line <= kSearchedLines && !rest.empty(); ++line) {
      for (const char separator : {',', '\t', ';', '|'}) {
        Candidate candidate = consider(rest, line, separator);
        if (candidate.rank() > best.rank()) best = std::move(candidate);
      }
      if (best.missing.empty()) {
        input_.consume(start.size() - rest.size());
        return take_header(std::move(best));
      }
      rest.remove_prefix(Splitter::find_line_end(rest));
      rest.remove_prefix(std::min<size_t>(rest.starts_with("\r\n") ? 2 : 1, rest.size()));
    }
    return no_header(best, start.substr(0, start.size() - rest.size()));
  }

  static Status no_header(const Candidate& nearest, std::string_view searched) {
    constexpr size_t kMostShown = 40;
    if (searched.find('\0') != kNowhere || !is_utf8(searched)) return kNotUtf8;
    if (const std::string_view text = trimmed(searched);
        text.starts_with('[') && trimmed(text.substr(1)).starts_with('{'))
      return Error{"it is one JSON array, and JSON Lines are needed: jq -c '.[]' makes them"};
    std::vector<std::string> names(std::min(nearest.names.size(), kMostShown));
    std::transform(nearest.names.begin(), nearest.names.begin() + std::ssize(names), names.begin(),
                   shown);
    return fail("there is no column {}. The nearest to a header is line {}, with {}",
                shown(nearest.missing[0]), nearest.line, fmt::join(names, ", "));
  }

  Status take_header(Candidate found) {
    splitter_.separator = found.separator;
    next_line_ = found.line;
    TRY(read_record());
    header_ = std::move(found.names);
    for (const std::string& column : columns_) {
      const bool is_spelled_so = std::ranges::count(header_, column) != 0;
      const auto matches = [&](const std::string& name) {
        return is_spelled_so ? name == column : loose_name(name) == loose_name(column);
      };
      if (std::ranges::count_if(header_, matches) > 1)
        return fail("the header has more than one column {}", shown(column));
      positions_.push_back(std::ranges::find_if(header_, matches) - header_.begin());
    }
    while (header_.size() > std::ranges::max(positions_) + 1 && header_.back().empty())
      header_.pop_back();
    splitter_.width = header_.size();
    return {};
  }

  Result<bool> read_record() {
    line_ = next_line_;
    for (bool is_last = false;; is_last = !TRY(input_.extend())) {
      const std::string_view text = input_.window();
      if (text.empty() && is_last) return false;
      const size_t size = text.empty() ? 0 : TRY(splitter_.split(text, is_last));
      if (size == 0) continue;
      if (!is_exact_) TRY(check_encoding(text, size));
      input_.consume(size);
      next_line_ += splitter_.lines;
      return true;
    }
  }

  // Of the record at the start of the text. It is quicker to check all the text's lines at once.
  Status check_encoding(std::string_view text, size_t size) {
    if (size > checked_) {
      const size_t lines = std::max(size, text.find_last_of("\r\n") + 1);
      if (has_only_utf8_) has_only_utf8_ = is_utf8(text.substr(0, lines));
      if (!has_only_utf8_ && !is_utf8(text.substr(0, size))) return kNotUtf8;
      checked_ = has_only_utf8_ ? lines : size;
    }
    checked_ -= size;
    return {};
  }

  static bool is_empty(const Cell& cell) { return !cell || cell->empty(); }
  bool is_blank() const { return std::ranges::all_of(splitter_.cells, is_empty); }

  // As files do that were joined with cat.
  bool repeats_header() const {
    const std::vector<Cell>& cells = splitter_.cells;
    if (is_exact_ || cells.size() < header_.size()) return false;
    for (size_t at = header_.size() - 1; at > 0; --at) {
      if (!equals_ignoring_case(cells[at].value_or(""), header_[at])) return false;
    }
    std::string_view first = cells[0].value_or("");
    if (first.starts_with(kByteOrderMark)) {
      first.remove_prefix(kByteOrderMark.size());
      if (first.size() >= 2 && first.starts_with('"') && first.ends_with('"'))
        first = first.substr(1, first.size() - 2);
    }
    return equals_ignoring_case(first, header_[0]);
  }

  // In a file of one column, a line that repeats the header could as well be an id.
  Status check_lone_header() const {
    const std::string_view cell = *splitter_.cells[0];
    if (std::ranges::count(nulls_, cell) != 0) return {};
    return fail(
        "{0} may be the header again. Give --null {0} to skip such lines, or --exact to take it as "
        "an id",
        shown(cell));
  }

  // Lines may end in spare separators, if all have as many. A single line that has more has a
  // separator in a value, and its later cells are in the wrong columns.
  Status check_width() {
    const std::vector<Cell>& cells = splitter_.cells;
    if (width_ == 0) width_ = std::max(cells.size(), header_.size());
    if (cells.size() == header_.size() ||
        (cells.size() == width_ &&
         std::all_of(cells.begin() + std::ssize(header_), cells.end(), is_empty)))
      return {};
    return fail("the header has {} cells, and this line {}{}", header_.size(), cells.size(),
                cells.size() > header_.size() ? ": a value that holds the separator needs quotes"
                : splitter_.lines > 1         ? kNoQuotes
                                              : "");
  }

  Input& input_;
  const std::vector<std::string> columns_;
  const std::span<const std::string> nulls_;
  const bool is_exact_;
  Splitter splitter_;
  std::vector<std::string> header_;
  std::vector<size_t> positions_;  // Of the columns, in the header.
  size_t width_ = 0;               // Of the first line after it.
  uint64_t next_line_ = 1;
  size_t checked_ = 0;  // How much of the input's window is known to be UTF-8.
  bool has_only_utf8_ = true;
};

}  // namespace

std::unique_ptr<LineReader> read_csv(Input& input, std::vector<std::string> columns,
                                     const LoadOptions& options) {
  return std::make_unique<CsvReader>(input, std::move(columns), options);
}

}  // namespace roarkv::client
