#include "tools/client/load/options.h"

#include <algorithm>

#include "core/base/text.h"
#include "core/table/limits.h"
#include "core/table/names.h"
#include "tools/client/load/shown.h"

namespace roarkv::client {

using Kind = tables::Column::Kind;

std::string take_type(std::string_view& text, std::initializer_list<std::string_view> types) {
  for (size_t colon = text.find(':'); colon != std::string_view::npos;
       colon = text.find(':', colon + 1)) {
    std::string type = to_upper(text.substr(colon + 1));
    const std::string word = type.substr(0, type.find_last_not_of("0123456789 :()") + 1);
    if (std::ranges::count(types, word) == 0) continue;
    text = text.substr(0, colon);
    return type;
  }
  return "";
}

Result<ValueOption> ValueOption::parse(std::string_view text, bool is_field) {
  const std::string option = fmt::format("--{} {}", is_field ? "field" : "property", shown(text));
  std::string type = take_type(text, {"TAG", "TAGS", "INT", "DECIMAL"});
  const size_t equals = text.find('=');
  ValueOption value{is_field, std::string(text.substr(0, equals)),
                    std::string(equals == std::string_view::npos ? text : text.substr(equals + 1))};
  std::erase_if(type, [](char c) { return c == ' ' || c == ':' || c == '(' || c == ')'; });
  if (constexpr std::string_view kDecimal = "DECIMAL"; type.starts_with(kDecimal)) {
    value.places = parse_decimal<int>(type.substr(kDecimal.size()));
    if (value.places > tables::kMaxPlaces)
      return fail("{}: a DECIMAL has at most {} places", option, tables::kMaxPlaces);
    if (value.places) type = kDecimal;
  }
  const auto* kind = std::ranges::find(tables::Column::kKindNames, type);
  if (kind != std::end(tables::Column::kKindNames)) {
    value.kind = static_cast<Kind>(kind - tables::Column::kKindNames);
  } else if (!type.empty() || value.name.find(':') != std::string::npos) {
    return fail("{}: a type is TAG, TAGS, INT, DECIMAL or such as DECIMAL2", option);
  }
  if (value.kind == Kind::kTags && !is_field) return fail("{}: only a field can be TAGS", option);
  if (!tables::check_column_name(value.name).ok()) {
    return fail(
        "{}: a name in a table is a letter or _, and then letters, digits, _ or a dot. unit_price "
        "finds the column \"Unit Price\", and NAME=COLUMN finds any",
        option);
  }
  return value;
}

std::string ValueOption::with_type(std::string_view type) const {
  return fmt::format("--{} {}{}:{}", is_field ? "field" : "property", name,
                     column == name ? "" : '=' + shown(column), type);
}

}  // namespace roarkv::client
