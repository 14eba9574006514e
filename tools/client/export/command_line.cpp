// The options of `roarkv export`.
#include <CLI/CLI.hpp>

#include "tools/client/export/export.h"
#include "tools/client/tasks.h"

namespace roarkv::client {

Task define_export(CLI::App& command) {
  const auto options = std::make_shared<ExportOptions>();
  command.description(
      "Writes a table's rows or events as CSV or JSON Lines, which load reads back.");
  command.footer(
      "  roarkv export users --where \"did(purchase, today-29, today)\" > buyers.csv\n"
      "  roarkv export users --events > events.csv");
  command.add_option("table", options->table, "The table's key.")->required();
  CLI::Option* events =
      command.add_flag("--events", options->has_events, "Write events, in place of rows.");
  command.add_option("--where", options->filter, "Only the rows that pass this filter.")
      ->type_name("FILTER")
      ->excludes(events);
  command.add_option("--param", options->parameters, "What $NAME stands for in the filter.")
      ->type_name("NAME=VALUE")
      ->allow_extra_args(false)
      ->excludes(events);
  command.add_option("--field", options->fields, "A field to write. By default, all.")
      ->type_name("NAME")
      ->allow_extra_args(false)
      ->excludes(events);
  command.add_option("--from", options->from, "The first day of events.")
      ->type_name("DAY")
      ->needs(events);
  command.add_option("--to", options->to, "Their last day.")->type_name("DAY")->needs(events);
  command.add_flag("--json", options->is_json, "Write JSON Lines.");
  return [options](const ServerOptions& server) { return export_table(server, *options); };
}

}  // namespace roarkv::client
