// JSON Lines: an object on each line. A column such as user.country is inside another object.
#include <simdjson.h>

#include <algorithm>

#include "tools/client/load/line_reader.h"
#include "tools/client/load/shown.h"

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
  JsonReader(Input& input, std::vector<std::string> names) : input_(input) {
    for (std::string& name : names) columns_.push_back({loose_name(name), std::move(name)});
  }

  Result<bool> next(std::span<Cell> cells) override {
    do {
      if (!TRY(read_line())) return finish();
    } while (trimmed(text_).empty());
    std::ranges::fill(cells, Cell());
    for (Column& column : columns_) column.match = kNone;
    keys_passed_ = 0;
    text_.reserve(text_.size() + simdjson::SIMDJSON_PADDING);
    json::document document;
    TRY(check(parser_.iterate(text_.data(), text_.size(), text_.capacity()).get(document)));
    TRY(read_object(TRY(checked(document.get_object())), "", cells));
    if (document.current_location().error() != simdjson::OUT_OF_BOUNDS)
      return Error{"something follows the JSON object"};
    return true;
  }

  Dialect dialect() const override { return Dialect::kJson; }

 private:
  enum Match : uint8_t { kNone, kLoose, kExact };

  struct Column {
    std::string loose;
    std::string name;
    Match match = kNone;  // In this line.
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
      if (!key.columns.empty()) {
        TRY(take(key, TRY(read_value(key, value)), cells));
      } else if (prefix.size() < kLongestPrefix && value.raw_json_token().starts_with('{')) {
        TRY(read_object(TRY(checked(value.get_object())), key.path + '.', cells));
      }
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
    if (type == json::json_type::object)
      return fail("{0} is an object: name one of its members, as {0}.name", shown(key.path));
    return Cell(token);
  }

  Status take(const Key& key, Cell cell, std::span<Cell> cells) {
    for (const size_t at : key.columns) {
      Column& column = columns_[at];
      const Match match = key.path == column.name ? kExact : kLoose;
      if (match == column.match) return fail("it has more than one key {}", shown(column.name));
      if (match < column.match) continue;
      cells[at] = cell;
      column.match = match;
      column.was_found = true;
    }
    return {};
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

std::unique_ptr<LineReader> read_json_lines(Input& input, std::vector<std::string> columns) {
  return std::make_unique<JsonReader>(input, std::move(columns));
}

bool is_utf8(std::string_view text) { return simdjson::validate_utf8(text); }

}  // namespace roarkv::client
