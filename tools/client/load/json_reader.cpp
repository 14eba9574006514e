// JSON Lines: an object on each line. A column such as user.country is inside another object.
#include <simdjson.h>

#include <algorithm>

#include "tools/client/load/line_reader.h"
#include "tools/client/load/sighting.h"

namespace roarkv::client {
namespace {

namespace json = simdjson::ondemand;

Status check(simdjson::error_code code) {
  if (code == simdjson::SUCCESS) return {};
  if (code == simdjson::UTF8_ERROR) return kNotUtf8;
  return fail("expected one whole JSON object on the line: {}", simdjson::error_message(code));
}

template <typename T>
Result<T> checked(simdjson::simdjson_result<T> result) {
  T value;
  TRY(check(std::move(result).get(value)));
  return value;
}

class JsonReader final : public LineReader {
 public:
  JsonReader(Input& input, std::vector<std::string> names, bool is_exact) : input_(input) {
    for (std::string& name : names)
      columns_.push_back({loose_name(name), std::move(name), is_exact});
  }

  Result<bool> next(std::span<Cell> cells) override {
    do {
      if (!TRY(read_line())) return finish();
    } while (trimmed(text_).empty());
    std::ranges::fill(cells, Cell());
    keys_passed_ = 0;
    text_.reserve(text_.size() + simdjson::SIMDJSON_PADDING);
    json::document document;
    TRY(check(parser_.iterate(text_.data(), text_.size(), text_.capacity()).get(document)));
    TRY(read_object(TRY(checked(document.get_object())), "", cells));
    if (document.current_location().error() != simdjson::OUT_OF_BOUNDS)
      return Error{"something follows the JSON object"};
    for (Column& column : columns_) {
      if (!column.fault.empty()) return fail("{}", column.fault);
      column.match = kNone;
    }
    return true;
  }

  Dialect dialect() const override { return Dialect::kJson; }

 private:
  enum Match : uint8_t { kNone, kLoose, kExact };

  struct Column {
    std::string loose;
    std::string name;
    bool needs_exact_key = false;  // Once a line has shown that a similar key is another column.
    Match match = kNone;           // In this line.
    std::string fault;             // Of this line, unless a better match follows.
    Sighting loose_key;
    bool was_found = false;
  };

  struct Key {
    std::string path;
    std::vector<size_t> columns;  // Those that it matches.
    bool leads_to_column = false;
  };

  Result<bool> read_line() {
    ++line_;
    size_t end = 0;
    while ((end = input_.window().find('\n')) == std::string_view::npos && TRY(input_.extend())) {
    }
    if (input_.window().empty()) return false;
    text_ = input_.window().substr(0, end);
    input_.consume(std::min(text_.size() + 1, input_.window().size()));
    return true;
  }

  Result<bool> finish() {
    line_ = 0;
    const auto absent = std::ranges::find(columns_, false, &Column::was_found);
    if (absent == columns_.end()) return false;
    return fail("no line has the key {}", shown(absent->name));
  }

  // Lines mostly have the same keys in the same order, so each is compared with the line before.
  const Key& look_up(std::string_view path) {
    keys_.resize(std::max(keys_.size(), keys_passed_ + 1));
    Key& key = keys_[keys_passed_++];
    if (key.path == path) return key;
    key = {std::string(path)};
    const std::string loose = loose_name(path);
    for (size_t at = 0; at < columns_.size(); ++at) {
      if (columns_[at].loose == loose) key.columns.push_back(at);
      key.leads_to_column |= !loose.empty() && columns_[at].loose.starts_with(loose);
    }
    return key;
  }

  Status read_object(json::object object, const std::string& prefix, std::span<Cell> cells) {
    for (auto member : object) {
      json::field field = TRY(checked(member));
      const std::string_view name = TRY(checked(field.unescaped_key()));
      const Key& key = prefix.empty() ? look_up(name) : look_up(prefix + std::string(name));
      if (!key.leads_to_column) continue;
      json::value& value = field.value();
      if (!value.raw_json_token().starts_with('{')) {
        if (!key.columns.empty()) TRY(take(key, TRY(read_value(key, value)), cells));
        continue;
      }
      TRY(take(key, Cell(), cells, true));
      if (prefix.size() < kLongestPrefix)
        TRY(read_object(TRY(checked(value.get_object())), key.path + '.', cells));
    }
    return {};
  }

  // Numbers keep their digits, and arrays their JSON.
  static Result<Cell> read_value(const Key& key, json::value& value) {
    const std::string_view token = trimmed(value.raw_json_token());
    if (token == "null" || token == "NaN")
      return Cell();  // Python writes NaN, though JSON has none.
    const json::json_type type = TRY(checked(value.type()));
    if (type == json::json_type::string) return Cell(TRY(checked(value.get_string())));
    if (type == json::json_type::array)
      return Cell(trimmed(TRY(checked(TRY(checked(value.get_array())).raw_json()))));
    if (type == json::json_type::number ? value.get_double().error() == simdjson::SUCCESS
                                        : token == "true" || token == "false")
      return Cell(token);
    return fail("{} is no JSON value for {}: text needs quotes", shown(token), shown(key.path));
  }

  Status take(const Key& key, Cell cell, std::span<Cell> cells, bool is_object = false) {
    for (const size_t at : key.columns) {
      Column& column = columns_[at];
      const Match match = key.path == column.name ? kExact : kLoose;
      if (match == kLoose && column.needs_exact_key) continue;
      if (column.match != kNone && !TRY(displaces(match, column))) continue;
      if (match == kLoose) column.loose_key.note(line_, key.path);
      if (is_object)
        column.fault =
            fmt::format("{0} is an object: name one of its members, as {0}.name", shown(key.path));
      cells[at] = cell;
      column.match = match;
      column.was_found = true;
    }
    return {};
  }

  // Whether a line's second key for a column is the better one, as id is beside _id.
  Result<bool> displaces(Match match, Column& column) const {
    if (match == column.match) {
      column.fault = fmt::format("it has more than one key {}", shown(column.name));
      return false;
    }
    if (column.loose_key && column.loose_key.line != line_) {
      return fail(
          "it has {0} beside a similar key, and line {1} has only {2}. Give --exact to read no key "
          "but {0}",
          shown(column.name), column.loose_key.line, column.loose_key.text);
    }
    column.loose_key = {};
    column.needs_exact_key = true;
    if (match == kExact) column.fault.clear();
    return match == kExact;
  }

  static constexpr size_t kLongestPrefix = 256;

  Input& input_;
  std::vector<Column> columns_;
  std::vector<Key> keys_;
  size_t keys_passed_ = 0;
  std::string text_;
  json::parser parser_;
};

}  // namespace

std::unique_ptr<LineReader> read_json_lines(Input& input, std::vector<std::string> columns,
                                            const LoadOptions& options) {
  return std::make_unique<JsonReader>(input, std::move(columns), options.is_exact);
}

bool is_utf8(std::string_view text) { return simdjson::validate_utf8(text); }

}  // namespace roarkv::client
