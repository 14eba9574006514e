#include "tools/client/console/api.h"

#include <algorithm>

#include "core/base/text.h"
#include "server/base/json.h"
#include "tools/client/connection.h"
#include "tools/client/console/key_survey.h"
#include "tools/client/csv.h"
#include "tools/client/printing.h"
#include "tools/client/unicode.h"

namespace roarkv::client {
namespace {

constexpr std::string_view kReadCommands[] = {
    "r.count",      "r.query",  "rt.count",     "rt.facets",     "rt.funnel", "rt.info",
    "rt.lifecycle", "rt.query", "rt.retention", "rt.stickiness", "rt.trend"};

HttpResponse as_json(const json::value& value) {
  return {200, "application/json", json::serialize(value)};
}
HttpResponse as_csv(std::string text) { return {200, "text/csv", std::move(text)}; }

json::value page_text(std::string_view bytes) { return json::string(to_lossless_utf8(bytes)); }
json::value page_number(uint64_t number) { return page_text(IntegerText(number)); }

json::value page_words(const std::vector<std::string>& words) {
  json::array array;
  for (const std::string& word : words) array.push_back(page_text(word));
  return array;
}

// A map's keys and values alternate in an array: an object would reorder names such as "404".
json::value page_reply(const ParsedReply& reply) {
  if (reply.kind == ParsedReply::kNull) return nullptr;
  if (!is_aggregate(reply)) return page_text(reply.text);
  json::array array;
  for (const ParsedReply& element : reply.elements) array.push_back(page_reply(element));
  return array;
}

json::value page_survey(const BitmapSurvey& survey) {
  json::array prefixes;
  for (const auto& [name, usage] : survey.prefixes) {
    prefixes.push_back(json::object{{"name", page_text(name)},
                                    {"keys", page_number(usage.keys)},
                                    {"bytes", page_number(usage.bytes)}});
  }
  json::array largest;
  for (const BitmapSurvey::Key& key : survey.largest) {
    largest.push_back(json::object{{"name", page_text(key.name)},
                                   {"type", page_text(key.type)},
                                   {"bytes", page_number(key.bytes)},
                                   {"ids", page_text(key.ids)}});
  }
  return json::object{{"prefixes", std::move(prefixes)},
                      {"largest", std::move(largest)},
                      {"isComplete", survey.is_complete}};
}

Result<std::string> survey_csv(const BitmapSurvey& survey) {
  if (!survey.is_complete)
    return Error{"there are too many keys to measure: choose a longer prefix"};
  std::string text = "prefix,keys,bytes\n";
  CsvWriter csv(text);
  for (const auto& [name, usage] : survey.prefixes) {
    csv.cell(name);
    csv.cell(IntegerText(usage.keys));
    csv.cell(IntegerText(usage.bytes));
    csv.end_line();
  }
  return text;
}

Command options_to_reach(const ServerOptions& server) {
  const ServerOptions usual;
  Command words;
  const auto add = [&](const char* option, const std::string& value,
                       const std::string& fallback = "") {
    if (value != fallback) words.insert(words.end(), {option, value});
  };
  add("-h", server.host, usual.host);
  add("-p", std::to_string(server.port), std::to_string(usual.port));
  add("-s", server.socket);
  add("-n", std::to_string(server.database), "0");
  add("--user", server.user);
  if (server.uses_tls) words.emplace_back(server.tls.insecure ? "--insecure" : "--tls");
  add("--cacert", server.tls.ca_file);
  add("--cacertdir", server.tls.ca_folder);
  add("--cert", server.tls.certificate);
  add("--key", server.tls.key);
  add("--sni", server.tls_name);
  return words;
}

Result<Command> parse_words(std::string_view body) {
  constexpr Error kMalformed{"expected a JSON array of strings"};
  boost::system::error_code error;
  const json::value parsed = json::parse(body, error);
  if (!parsed.is_array()) return kMalformed;
  Command words;
  for (const json::value& word : parsed.get_array()) {
    if (!word.is_string()) return kMalformed;
    words.push_back(from_lossless_utf8(word.get_string()));
  }
  return words;
}

Result<HttpResponse> route(const HttpRequest& request, const ServerOptions& server) {
  const Command words = TRY(parse_words(request.body));
  const std::string first = words.empty() ? "" : words.front();
  std::string_view path = request.path;
  if (path == "/api/server")
    return as_json(json::object{{"address", page_text(server.address())},
                                {"options", page_words(options_to_reach(server))}});
  if (path == "/api/tables")
    return as_json(page_words(TRY(find_tables(server, request.is_awaited))));

  constexpr std::string_view kCsv = ".csv";
  const bool wants_csv = path.ends_with(kCsv);
  if (wants_csv) path.remove_suffix(kCsv.size());
  if (path == "/api/bitmaps") {
    const BitmapSurvey survey = TRY(survey_bitmaps(server, first, request.is_awaited));
    if (wants_csv) return as_csv(TRY(survey_csv(survey)));
    return as_json(page_survey(survey));
  }
  if (path != "/api/command") return HttpResponse{404, "text/plain", "no such request"};
  if (std::ranges::count(kReadCommands, to_lower(first)) == 0)
    return HttpResponse{403, "text/plain", "the console runs only its own read commands"};
  const Response reply = TRY(Connection(server, request.is_awaited).ask(words));
  return wants_csv ? as_csv(to_csv(reply)) : as_json(page_reply(reply));
}

}  // namespace

HttpResponse answer_api(const HttpRequest& request, const ServerOptions& server) {
  Result<HttpResponse> response = route(request, server);
  if (response.ok()) return std::move(*response);
  const bool is_unreachable = response.status().code() == Connection::kDisconnected;
  return {is_unreachable ? 502U : 422U, "text/plain; charset=utf-8",
          as_utf8(response.status().message())};
}

}  // namespace roarkv::client
