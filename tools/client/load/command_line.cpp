// The options of `roarkv load`.
#include <unistd.h>

#include <CLI/CLI.hpp>

#include "core/table/limits.h"
#include "core/table/names.h"
#include "tools/client/load/load.h"
#include "tools/client/tasks.h"

namespace roarkv::client {
namespace {

// The options as they were typed.
struct Arguments : LoadOptions {
  std::vector<std::string> fields;
  std::vector<std::string> properties;
};

template <typename Enum>
void add_choice(CLI::App& command, const std::string& name, std::optional<Enum>& chosen,
                std::span<const std::string_view> words, const std::string& help) {
  const auto choose = [&chosen, words](const std::string& word) {
    chosen = static_cast<Enum>(std::ranges::find(words, word) - words.begin());
  };
  command.add_option_function<std::string>(name, choose, help)
      ->check(CLI::IsMember(std::vector<std::string>(words.begin(), words.end())));
}

Status add_values(LoadOptions& options, const std::vector<std::string>& texts, bool is_field) {
  for (const std::string& text : texts) {
    ValueOption value = TRY(ValueOption::parse(text, is_field));
    if (std::ranges::count(options.values, value.name, &ValueOption::name) != 0)
      return fail("{0} is given twice. NAME={0} takes a column again under another name",
                  value.name);
    options.values.push_back(std::move(value));
  }
  return {};
}

Result<LoadOptions> check(const Arguments& typed) {
  LoadOptions options = typed;
  std::string_view id = typed.id;
  if (const std::string type = take_type(id, {"INT", "TEXT"}); !type.empty())
    options.has_int_ids = type == "INT";
  options.id = id;
  if (id.empty()) return Error{"--id needs a column's name"};
  if (typed.fields.size() > tables::kMaxFields || typed.properties.size() > tables::kMaxProperties)
    return fail("a table has at most {} fields and {} properties", tables::kMaxFields,
                tables::kMaxProperties);
  TRY(add_values(options, typed.fields, true));
  TRY(add_values(options, typed.properties, false));

  if (!options.event_name.empty()) TRY(tables::check_event_name(options.event_name));
  if (options.has_events() && options.time.empty()) return Error{"events need --time COLUMN"};
  if (!options.has_events() &&
      (!typed.properties.empty() || (!options.time.empty() && typed.fields.empty())))
    return Error{"events need --event COLUMN, or --event-name NAME if all are of one kind"};
  if (options.files.size() > tables::kMaxLoadRecords)
    return fail("a load takes at most {} files, which is how many a table remembers",
                tables::kMaxLoadRecords);
  if (options.files.empty()) {
    if (isatty(STDIN_FILENO) == 1) return Error{"name a file after the table, or pipe one in"};
    options.files = {"-"};
  }
  return options;
}

}  // namespace

Task define_load(CLI::App& command) {
  const auto typed = std::make_shared<Arguments>();
  const auto add_list = [&](const char* name, std::vector<std::string>& list, const char* form,
                            const char* help) {
    command.add_option(name, list, help)->type_name(form)->allow_extra_args(false);
  };
  command.description("Loads CSV, TSV or JSON Lines into a table, which it makes or adds to.");
  command.footer(
      "A TYPE is TAG, TAGS, INT, DECIMAL or such as DECIMAL2. By default the values tell it.\n"
      "  roarkv load users events.csv --id user_id --time ts --event name --field country");
  command.add_option("table", typed->table, "The table's key.")->required();
  command.add_option("files", typed->files,
                     "Plain, gzip or zstd. - or none is the standard input.");
  command.add_option("--id", typed->id, "The column that names a row. COLUMN:INT makes IDS INT.")
      ->type_name("COLUMN")
      ->required();
  command
      .add_option("--time", typed->time, "The column of times. A file of rows alone needs none.")
      ->type_name("COLUMN");
  CLI::Option* event = command.add_option("--event", typed->event, "The column of events' names.")
                           ->type_name("COLUMN");
  command.add_option("--event-name", typed->event_name, "The name of all the events.")
      ->type_name("NAME")
      ->excludes(event);
  add_list("--field", typed->fields, "NAME[=COLUMN][:TYPE]",
           "A field, which keeps its row's latest value.");
  add_list("--property", typed->properties, "NAME[=COLUMN][:TYPE]", "A property of each event.");
  command
      .add_option("--timezone", typed->timezone,
                  "The zone of a new table, and of times with no offset.")
      ->type_name("ZONE");
  add_choice(command, "--time-format", typed->time_format, kTimeFormatNames,
             "The order in a date such as 03/04/2026, or the unit of a number.");
  add_choice(command, "--decimal", typed->decimal, kDecimalMarkNames,
             "What starts a number's fraction.");
  add_list("--null", typed->nulls, "TEXT", "A text that stands for no value, such as NA.");
  command.add_option("--encoding", typed->encoding, "Such as windows-1252, if it is not UTF-8.");
  command.add_flag_function(
      "--quotes,!--no-quotes", [typed](int64_t votes) { typed->has_quotes = votes > 0; },
      "Whether quotes enclose a cell, or are text like any other.");
  command.add_flag("--exact", typed->is_exact, "Take ids and tags just as they are written.");
  command
      .add_option("--again", typed->again,
                  "Add the events of files that were loaded before, once for each label.")
      ->type_name("LABEL");

  return [typed](const ServerOptions& server) -> Status {
    return load_files(server, TRY(check(*typed)));
  };
}

}  // namespace roarkv::client
