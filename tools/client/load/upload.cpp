#include "tools/client/load/upload.h"

#include <algorithm>
#include <set>

#include "core/base/text.h"
#include "core/table/batch.h"
#include "tools/client/load/progress_bar.h"

namespace roarkv::client {
namespace {

using tables::TextColumn;

constexpr size_t kFileDigits = 32;
constexpr size_t kOptionDigits = 16;
constexpr size_t kMarkDigits = 12;

// `respell(text, out)` returns false for a text that stands for no value.
Result<std::string> respelled(std::string_view bytes, const auto& respell) {
  const TextColumn column = TRY(TextColumn::read(bytes));
  std::string texts;
  std::string text;
  std::vector<bool> is_value = {false};
  for (const std::string_view spelled : column.texts()) {
    is_value.push_back(respell(spelled, text));
    tables::append_text(texts, text);
  }
  std::string codes(column.codes());
  for (size_t line = 0; line < column.lines(); ++line) {
    if (!is_value[column.code(line)])
      store(&codes[line * sizeof(TextColumn::Code)], TextColumn::kNone);
  }
  std::string out;
  TextColumn::write(out, codes, texts);
  return out;
}

Result<std::string> settled_times(std::span<const std::string_view> parts, TimeReader& reader) {
  std::string times(parts[kTimes]);
  std::vector<std::string_view> texts;
  TRY(tables::split_texts(parts[kUnsettledTimes], texts));
  for (size_t at = 0, next = 0; next < texts.size(); at += sizeof(Time)) {
    if (load<Time>(&times[at]) == TimeReader::kUnsettled)
      store(&times[at], TRY(reader.read(texts[next++], 0)));
  }
  return times;
}

Result<Command> request_for(std::span<const std::string_view> parts, const LoadOptions& options,
                            SurveyedFile& file, std::span<const ColumnType> types) {
  Command request = {"RT.LOAD", options.table};
  const auto respell_id = [](std::string_view id, std::string& out) {
    return out = whole_number_in(id), true;
  };
  request.push_back(file.ids.needs_respelling() ? TRY(respelled(parts[kIds], respell_id))
                                                : std::string(parts[kIds]));
  if (!options.time.empty()) {
    request.emplace_back("TIMES");
    request.push_back(TRY(settled_times(parts, file.times)));
  }
  if (options.has_events()) {
    request.emplace_back("EVENTS");
    request.emplace_back(parts[kEvents]);
  }
  for (size_t at = 0; at < types.size(); ++at) {
    if (!types[at].declared) continue;
    const tables::Declaration& declared = *types[at].declared;
    const ValueProfile& profile = file.values[at];
    const std::string_view column = parts[kFirstValues + at];
    const auto respell = [&](std::string_view text, std::string& out) {
      return profile.respell(text, declared, out);
    };
    request.insert(request.end(), {"VALUES", declared.name});
    request.push_back(profile.needs_respelling(declared) ? TRY(respelled(column, respell))
                                                         : std::string(column));
  }
  return request;
}

uint64_t count_in(const ParsedReply& reply) {
  return parse_decimal<uint64_t>(reply.text).value_or(0);
}

std::string digest_of_texts(const std::vector<std::string>& texts) {
  std::string list;
  for (const std::string& text : texts) tables::append_text(list, text);
  return digest_of(list);
}

}  // namespace

// Tables remember loads by these two digests. A change to either would let a load double its
// events.
std::string Upload::digest_of_events(const SurveyedFile& file) const {
  return digest_of_texts({file.digest, loose_name(options_.id), loose_name(options_.time),
                          loose_name(options_.event), options_.event_name, options_.again});
}

std::string Upload::digest_of_options() const {
  std::vector<std::string> terms = {"timezone " + zone_};
  for (const ValueOption& value : options_.values)
    terms.push_back(fmt::format("value {} {}", value.name, loose_name(value.column)));
  for (const std::string& null : options_.nulls) terms.push_back("null " + null);
  if (options_.decimal)
    terms.push_back(
        fmt::format("decimal {}", kDecimalMarkNames[static_cast<size_t>(*options_.decimal)]));
  if (options_.time_format)
    terms.push_back(
        fmt::format("time {}", kTimeFormatNames[static_cast<size_t>(*options_.time_format)]));
  if (!options_.encoding.empty()) terms.push_back("encoding " + loose_name(options_.encoding));
  if (!options_.has_quotes.value_or(true)) terms.emplace_back("no quotes");
  if (options_.is_exact) terms.emplace_back("exact");
  std::ranges::sort(terms);
  return digest_of_texts(terms).substr(0, kOptionDigits);
}

std::string Upload::name_of(const SurveyedFile& file) const {
  return digest_of_events(file) + digest_of_options() +
         file.first_event.digest.substr(0, kMarkDigits) +
         file.last_event.digest.substr(0, kMarkDigits);
}

Status Upload::recall() {
  if (!options_.has_events()) return {};
  const Response loads = TRY(server_.ask({"RT.LOADS", options_.table}));
  for (size_t at = 0; at + 1 < loads.elements.size(); at += 2)
    loads_[std::string(loads.elements[at].text)] = count_in(loads.elements[at + 1]);
  return {};
}

const Upload::Loads::value_type* Upload::find_load(const std::string& prefix) const {
  const auto found = loads_.lower_bound(prefix);
  return found != loads_.end() && found->first.starts_with(prefix) ? &*found : nullptr;
}

const Upload::Loads::value_type* Upload::own_load(const SurveyedFile& file) const {
  return find_load(digest_of_events(file) + digest_of_options());
}

bool Upload::has_begun(std::span<const SurveyedFile> files) const {
  return std::ranges::any_of(files,
                             [&](const SurveyedFile& file) { return own_load(file) != nullptr; });
}

Status Upload::check(std::span<const SurveyedFile> files) const {
  if (!options_.has_events()) return {};
  std::set<std::string> firsts, lasts, checked;
  for (const auto& [name, lines] : loads_) {
    constexpr size_t kMarksAt = kFileDigits + kOptionDigits;
    if (name.size() != kMarksAt + 2 * kMarkDigits) continue;
    firsts.insert(name.substr(kMarksAt, kMarkDigits));
    lasts.insert(name.substr(kMarksAt + kMarkDigits));
  }
  for (const SurveyedFile& file : files) {
    if (file.lines == 0 || own_load(file) != nullptr || !checked.insert(file.digest).second)
      continue;
    if (const auto* other = find_load(digest_of_events(file))) {
      return fail(
          "{}: the table has the events of {} of its lines already, from a load with other "
          "options. Use those options, or delete the table and start again. To fill another field, "
          "give --id, --time and --field with no event. --again LABEL adds the events once more",
          file.name, other->second);
    }
    const bool starts_anew = firsts.insert(file.first_event.digest.substr(0, kMarkDigits)).second;
    const bool ends_anew = lasts.insert(file.last_event.digest.substr(0, kMarkDigits)).second;
    if ((starts_anew && ends_anew) || !options_.again.empty()) continue;
    return fail(
        "{0}: its {1} line, of the id {2}, has the same event as an earlier file's {1}. If that "
        "file has grown or was saved again, its events would be doubled: load only the new lines, "
        "or give --again LABEL to add them all",
        file.name, starts_anew ? "last" : "first",
        (starts_anew ? file.last_event : file.first_event).id);
  }
  return {};
}

Result<Upload::Outcome> Upload::send(SurveyedFile& file, std::span<const ColumnType> types) {
  const auto* own = own_load(file);
  Outcome outcome{own != nullptr ? own->second : 0};
  const std::string load = own != nullptr ? own->first : name_of(file);
  ProgressBar bar("Sending");
  std::string block;
  uint64_t lines = 0;
  for (uint64_t left = file.blocks; left > 0; --left) {
    TRY(spool_.read(block));
    std::vector<std::string_view> parts;
    TRY(tables::split_texts(block, parts));
    const uint64_t first_line = lines;
    lines += TRY(ByteReader(parts[kIds]).varint()) / sizeof(TextColumn::Code);
    if (lines <= outcome.lines_before) continue;
    Command request = TRY(request_for(parts, options_, file, types));
    if (options_.has_events())
      request.insert(request.end(), {"PROGRESS", load, std::to_string(first_line)});
    const Result<Response> reply = server_.ask(request);
    if (!reply.ok()) {
      return fail(
          "{}: stopped after {} of {} lines: {}\nThe same command goes on from there, and doubles "
          "nothing.",
          file.name, first_line, file.lines, reply.status().message());
    }
    outcome.new_rows += count_in(reply->elements.at(0));
    outcome.events += count_in(reply->elements.at(1));
    outcome.old_events += count_in(reply->elements.at(2));
    bar.show(lines, static_cast<double>(lines) / static_cast<double>(file.lines));
  }
  if (options_.has_events()) loads_[load] = file.lines;
  return outcome;
}

}  // namespace roarkv::client
