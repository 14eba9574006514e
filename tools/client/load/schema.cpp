#include "tools/client/load/schema.h"

#include <algorithm>

#include "core/base/text.h"
#include "tools/client/load/shown.h"

namespace roarkv::client {
namespace {

Result<const ParsedReply*> part_of(const ParsedReply& info, std::string_view key) {
  if (const ParsedReply* part = find_in_map(info, key)) return part;
  return fail("the reply to RT.INFO has no {}", key);
}

Result<std::vector<tables::Declaration>> read_columns(const ParsedReply& map) {
  std::vector<tables::Declaration> columns;
  for (size_t at = 0; at + 1 < map.elements.size(); at += 2) {
    const std::string_view type = map.elements[at + 1].text;
    const size_t space = type.find(' ');
    const auto* kind = std::ranges::find(tables::Column::kKindNames, type.substr(0, space));
    if (kind == std::end(tables::Column::kKindNames))
      return fail("the table has the type {}, which needs a later roarkv", shown(type));
    columns.push_back({std::string(map.elements[at].text),
                       static_cast<tables::Column::Kind>(kind - tables::Column::kKindNames),
                       parse_decimal<int>(type.substr(space + 1)).value_or(0)});
  }
  return columns;
}

}  // namespace

Result<std::optional<Schema>> Schema::fetch(Connection& server, const std::string& table) {
  Result<Response> reply = server.ask({"RT.INFO", table});
  if (reply.status().message().starts_with("ERR no such table")) return std::nullopt;
  const Response info = TRY(std::move(reply));
  Schema schema{TRY(part_of(info, "ids"))->text == "INT",
                std::string(TRY(part_of(info, "timezone"))->text),
                TRY(read_columns(*TRY(part_of(info, "fields")))),
                TRY(read_columns(*TRY(part_of(info, "properties"))))};
  const std::vector<ParsedReply>& events = TRY(part_of(info, "events"))->elements;
  for (size_t at = 0; at < events.size(); at += 2) schema.events.emplace_back(events[at].text);
  schema.keeps_details = TRY(part_of(info, "detail"))->text != "0";
  schema.detail_from = TRY(part_of(info, "detail-from"))->text;
  schema.last_day = TRY(part_of(info, "last-day"))->text;
  return schema;
}

const tables::Declaration* Schema::find(std::string_view name, bool is_field) const {
  const std::vector<tables::Declaration>& columns = is_field ? fields : properties;
  const auto found = std::ranges::find(columns, name, &tables::Declaration::name);
  return found != columns.end() ? &*found : nullptr;
}

}  // namespace roarkv::client
