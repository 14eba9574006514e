#include "tools/client/export/export.h"

#include <unistd.h>

#include <algorithm>

#include <boost/json/serialize.hpp>
#include <fmt/format.h>

#include "core/base/text.h"
#include "core/table/calendar.h"
#include "tools/client/csv.h"
#include "tools/client/load/line_reader.h"
#include "tools/client/load/progress_bar.h"
#include "tools/client/load/schema.h"
#include "tools/client/load/shown.h"
#include "tools/client/printing.h"
#include "tools/client/unicode.h"

namespace roarkv::client {
namespace {

using Line = std::vector<ParsedReply>;

constexpr size_t kTimeColumn = 1;

std::string json_string(std::string_view text) {
  return boost::json::serialize(boost::json::string_view(text));
}

std::string json_list(const ParsedReply& tags) {
  std::string list = "[";
  for (const ParsedReply& tag : tags.elements)
    list += (list.size() > 1 ? "," : "") + json_string(tag.text);
  return list + ']';
}

class Export {
 public:
  Export(Connection& server, const ExportOptions& options, Schema schema)
      : server_(server), options_(options), schema_(std::move(schema)) {}

  Status run() {
    TRY(choose_columns());
    Command request = TRY(first_request());
    std::string& cursor = request[2];
    std::optional<ProgressBar> bar;
    if (isatty(STDOUT_FILENO) != 1) bar.emplace("Exporting");
    if (!options_.is_json) write_header();
    do {
      const Response page = TRY(server_.ask(request));
      cursor = page.elements.at(0).text;
      const Line& grid = page.elements.at(1).elements;
      TRY(check_header(grid.at(0).elements));
      for (const ParsedReply& line : std::span(grid).subspan(1))
        options_.is_json ? write_json(line.elements) : write_csv(line.elements);
      if (options_.is_json && !is_utf8(out_))
        return Error{"the table has text that is not UTF-8, which JSON cannot hold: export CSV"};
      TRY(print(out_));
      out_.clear();
      lines_ += grid.size() - 1;
      if (bar) bar->show(lines_, -1);
    } while (cursor != "0");
    bar.reset();
    fmt::print(stderr, "{}", printable(summary(), "\n"));
    return {};
  }

 private:
  Status choose_columns() {
    values_ = options_.has_events ? schema_.properties : schema_.fields;
    if (!options_.fields.empty()) values_.clear();
    for (const std::string& name : options_.fields) {
      const tables::Declaration* field = schema_.find(name, true);
      if (field == nullptr) return fail("the table has no field {}", shown(name));
      if (!has_value(name)) values_.push_back(*field);
    }
    names_ = options_.has_events ? Command{"id", "time", "event"} : Command{"id"};
    for (std::string& name : names_) {
      while (has_value(name)) name += '_';
    }
    first_value_ = names_.size();
    for (const tables::Declaration& value : values_) names_.push_back(value.name);
    return {};
  }

  bool has_value(std::string_view name) const {
    return std::ranges::count(values_, name, &tables::Declaration::name) != 0;
  }

  Result<Command> first_request() const {
    constexpr size_t kCellsOfPage = 10'000;
    Command request = {options_.has_events ? "RT.SCANEVENTS" : "RT.SCAN", options_.table, "0"};
    if (options_.has_events) {
      if (!options_.from.empty()) request.insert(request.end(), {"FROM", options_.from});
      if (!options_.to.empty()) request.insert(request.end(), {"TO", options_.to});
    } else {
      request.push_back(options_.filter);
      for (const tables::Declaration& field : values_)
        request.insert(request.end(), {"RETURN", field.name});
      for (const std::string& parameter : options_.parameters) {
        const size_t equals = parameter.find('=');
        if (equals == std::string::npos)
          return fail("--param needs NAME=VALUE, not {}", shown(parameter));
        request.insert(request.end(),
                       {"PARAM", parameter.substr(0, equals), parameter.substr(equals + 1)});
      }
    }
    request.insert(request.end(), {"COUNT", std::to_string(kCellsOfPage / names_.size())});
    return request;
  }

  Status check_header(const Line& header) const {
    const bool is_same = header.size() == names_.size() &&
                         std::ranges::equal(std::span(header).subspan(first_value_), values_, {},
                                            &ParsedReply::text, &tables::Declaration::name);
    return is_same ? Status() : Error{"the table's properties have changed during the export"};
  }

  // A time comes as milliseconds, or as a day if the table keeps no more of it.
  std::string_view text_of(const Line& line, size_t column) {
    const ParsedReply& cell = line[column];
    if (!options_.has_events || column != kTimeColumn) return cell.text;
    if (cell.kind != ParsedReply::kInteger) return ++lines_without_details_, cell.text;
    const Time time = parse_decimal<Time>(cell.text).value_or(0);
    const auto day = static_cast<tables::Day>(tables::floor_divide(time, tables::kDayLength));
    if (std::exchange(day_, day) != day) time_ = tables::format_day(day) + "T00:00:00.000Z";
    const Time clock = time - day * tables::kDayLength;
    fmt::format_to(&time_[time_.find('T') + 1], "{:02}:{:02}:{:02}.{:03}", clock / 3'600'000,
                   clock / 60'000 % 60, clock / 1000 % 60, clock % 1000);
    return time_;
  }

  void write_header() {
    for (const std::string& name : names_) csv_.cell(name);
    csv_.end_line();
  }

  void write_csv(const Line& line) {
    for (size_t column = 0; column < names_.size(); ++column) {
      const ParsedReply& cell = line.at(column);
      if (cell.kind == ParsedReply::kNull) {
        csv_.missing();
      } else {
        csv_.cell(cell.kind == ParsedReply::kArray ? json_list(cell) : text_of(line, column));
      }
    }
    csv_.end_line();
  }

  void write_json(const Line& line) {
    for (size_t column = 0; column < names_.size(); ++column) {
      const ParsedReply& cell = line.at(column);
      const bool is_number = column >= first_value_ ? values_[column - first_value_].is_number()
                                                    : column == 0 && schema_.has_int_ids;
      out_.append(column == 0 ? "{\"" : ",\"").append(names_[column]).append("\":");
      if (cell.kind == ParsedReply::kNull) {
        out_ += "null";
      } else if (is_number) {
        out_ += cell.text;
      } else {
        out_ +=
            cell.kind == ParsedReply::kArray ? json_list(cell) : json_string(text_of(line, column));
      }
    }
    out_ += "}\n";
  }

  // A file has no types and no zone, so the command that loads it back supplies them.
  std::string summary() const {
    std::string text = fmt::format("Exported {} {}{}.", lines_,
                                   options_.has_events ? "event" : "row", lines_ == 1 ? "" : "s");
    if (lines_without_details_ != 0)
      text += fmt::format(" {} stand for a row's events on a day whose details are not kept.",
                          lines_without_details_);
    text +=
        fmt::format(" To load the file:\n  roarkv load TABLE FILE --exact --timezone {} --id {}{}",
                    schema_.zone, names_[0], schema_.has_int_ids ? ":INT" : "");
    if (options_.has_events) text += fmt::format(" --time {} --event {}", names_[1], names_[2]);
    for (const tables::Declaration& value : values_) {
      std::string type = value.type_name();
      std::erase(type, ' ');
      text +=
          fmt::format(" --{} {}:{}", options_.has_events ? "property" : "field", value.name, type);
    }
    return text + '\n';
  }

  Connection& server_;
  const ExportOptions& options_;
  const Schema schema_;
  std::vector<std::string> names_;  // Of all columns.
  std::vector<tables::Declaration> values_;
  size_t first_value_ = 0;

  std::string out_;
  CsvWriter csv_{out_};
  std::optional<tables::Day> day_;  // Of the latest time.
  std::string time_;
  uint64_t lines_ = 0;
  uint64_t lines_without_details_ = 0;
};

}  // namespace

Status export_table(const ServerOptions& server, const ExportOptions& options) {
  Connection connection(server);
  std::optional<Schema> schema = TRY(Schema::fetch(connection, options.table));
  if (!schema) return fail("there is no table {}", shown(options.table));
  return Export(connection, options, std::move(*schema)).run();
}

}  // namespace roarkv::client
