#include "tools/client/load/load.h"

#include <algorithm>

#include <fmt/ranges.h>

#include "core/base/counted.h"
#include "tools/client/load/upload.h"
#include "tools/client/printing.h"
#include "tools/client/unicode.h"

namespace roarkv::client {
namespace {

Schema new_schema(const LoadOptions& options) {
  return {options.has_int_ids.value_or(false), options.timezone.empty() ? "UTC" : options.timezone};
}

// RT.CREATE or RT.ALTER, or nothing if the table has all that it needs.
Command schema_change(const LoadOptions& options, bool exists, std::span<const ColumnType> types) {
  Command command = {exists ? "RT.ALTER" : "RT.CREATE", options.table};
  if (const Schema made = new_schema(options); !exists)
    command.insert(command.end(),
                   {"IDS", made.has_int_ids ? "INT" : "TEXT", "TIMEZONE", made.zone});
  for (size_t at = 0; at < types.size(); ++at) {
    if (!types[at].is_new) continue;
    const tables::Declaration& column = *types[at].declared;
    command.insert(command.end(),
                   {options.values[at].is_field ? "FIELD" : "PROPERTY", column.name,
                    std::string(tables::Column::kKindNames[static_cast<size_t>(column.kind)])});
    if (column.kind == tables::Column::Kind::kDecimal)
      command.push_back(std::to_string(column.places));
  }
  return command.size() > 2 ? command : Command();
}

std::string describe_table(const LoadOptions& options, bool existed, const Schema& table,
                           std::span<const ColumnType> types) {
  std::string text =
      fmt::format("{} the table {}, with IDS {} and days in {}.\n", existed ? "Adding to" : "Made",
                  printable(options.table), table.has_int_ids ? "INT" : "TEXT", table.zone);
  if (!options.timezone.empty() && options.timezone != table.zone)
    text +=
        fmt::format("It keeps that zone. Times with no offset are read in {}.\n", options.timezone);
  size_t width = 0;
  for (const ValueOption& value : options.values)
    width = std::max(width, display_width(value.name));
  for (size_t at = 0; at < types.size(); ++at) {
    const ValueOption& value = options.values[at];
    const ColumnType& type = types[at];
    const std::string name = type.declared ? type.declared->type_name() : "";
    text += fmt::format(
        "  {:10}{:{}}  {}\n", value.is_field ? "field" : "property", printable(value.name), width,
        type.note.empty() ? name : fmt::format("{:11}{}", name, printable(type.note)));
  }
  return text;
}

std::string describe_file(const LoadOptions& options, const SurveyedFile& file,
                          const Upload::Outcome& outcome) {
  std::string text = printable(file.name) + ": ";
  if (file.lines != 0 && outcome.lines_before >= file.lines)
    return text + "loaded before, so nothing is added. --again LABEL adds its events once more.\n";
  text += fmt::format(
      "{}, {}.\n",
      options.has_events() ? counted(outcome.events, "event") : counted(file.lines, "line"),
      counted(outcome.new_rows, "new row"));
  const auto remark = [&](uint64_t count, std::string_view noun, std::string_view what) {
    if (count != 0) text += fmt::format("  {} {}.\n", counted(count, noun), what);
  };
  remark(file.lines_without_id, "line", "with no id skipped");
  remark(outcome.old_events, "event", "skipped, from days that the table no longer keeps");
  if (options.has_events())
    remark(file.lines - outcome.events - outcome.old_events, "line",
           "loaded by another run of this command");
  return text;
}

Result<bool> has_any_tag(Connection& server, const std::string& key, const Schema& table,
                         const ValueOption& value, std::span<const std::string> tags) {
  std::string filter = fmt::format("in({}, '{}')", value.name, fmt::join(tags, "', '"));
  if (!value.is_field) {
    if (!table.keeps_details || table.last_day.empty() || table.last_day < table.detail_from)
      return false;
    filter = table.detail_from.empty()
                 ? fmt::format("did(*[{}])", filter)
                 : fmt::format("did(*[{}], {}, {})", filter, table.detail_from, table.last_day);
  }
  return TRY(server.ask({"RT.COUNT", key, filter})).text != "0";
}

// Makes or extends the table. If another load does so first, the files must fit what that one made.
Result<std::vector<ColumnType>> prepare_table(Connection& server, const LoadOptions& options,
                                              bool has_int_ids, std::span<SurveyedFile> files,
                                              Upload& upload) {
  constexpr int kMostTries = 3;
  for (int tries = 1;; ++tries) {
    const std::optional<Schema> existing = TRY(Schema::fetch(server, options.table));
    const Schema table = existing.value_or(new_schema(options));
    if (table.has_int_ids != has_int_ids)
      return Error{"the table has changed meanwhile: run the command again"};
    TRY(check_options_fit(options, table));
    if (existing) TRY(upload.recall());
    const TableTags tags{upload.has_begun(files),
                         std::bind_front(has_any_tag, std::ref(server), options.table, table)};
    std::vector<ColumnType> types = TRY(choose_types(options, table, files, tags));
    TRY(upload.check(files));
    if (const Command change = schema_change(options, existing.has_value(), types);
        !change.empty()) {
      Result<Response> reply = server.ask(change);
      if (reply.status().code() == "ERR" && tries < kMostTries) continue;
      TRY(std::move(reply));
    }
    TRY(print(describe_table(options, existing.has_value(), table, types)));
    return types;
  }
}

}  // namespace

Status load_files(const ServerOptions& server, const LoadOptions& options) {
  // The survey can take long, so no connection stays idle through it.
  const Schema table = TRY([&] {
                         Connection connection(server);
                         return Schema::fetch(connection, options.table);
                       }())
                           .value_or(new_schema(options));
  TRY(check_options_fit(options, table));
  const tables::Zone zone(options.timezone.empty() ? table.zone : options.timezone);
  TRY(zone.check_known());
  Spool spool = TRY(Spool::create());
  std::vector<SurveyedFile> files = TRY(survey(options, table, zone, spool));
  TRY(spool.rewind());

  Connection connection(server);
  Upload upload(connection, options, zone.name(), spool);
  const std::vector<ColumnType> types =
      TRY(prepare_table(connection, options, table.has_int_ids, files, upload));
  for (SurveyedFile& file : files) {
    const Upload::Outcome outcome = TRY(upload.send(file, types));
    TRY(print(describe_file(options, file, outcome)));
  }
  return {};
}

}  // namespace roarkv::client
