#include "tools/client/console/key_survey.h"

#include <algorithm>
#include <set>

#include "core/base/text.h"
#include "tools/client/connection.h"

namespace roarkv::client {
namespace {

using Names = std::set<std::string>;  // SCAN may give a name twice.

std::string glob_for(std::string_view prefix) {
  std::string pattern;
  for (const char c : prefix) {
    if (std::string_view("*?[]\\").find(c) != std::string_view::npos) pattern += '\\';
    pattern += c;
  }
  return pattern + '*';
}

// Stops once it has more than `limit`.
Result<Names> scan(Connection& node, const std::string& type, std::string_view prefix,
                   size_t limit) {
  Names names;
  std::string cursor = "0";
  do {
    const Response page =
        TRY(node.ask({"SCAN", cursor, "MATCH", glob_for(prefix), "TYPE", type, "COUNT", "2000"}));
    cursor = page.elements.at(0).text;
    for (const ParsedReply& name : page.elements.at(1).elements) names.emplace(name.text);
  } while (cursor != "0" && names.size() <= limit);
  return names;
}

// Pipelines `command` with each name at its end, and passes the replies that are not nil to `use`.
Status ask_about_each(Connection& node, Command command, const Names& names,
                      const std::function<void(const std::string&, std::string_view)>& use) {
  constexpr size_t kWindow = 256;
  command.emplace_back();
  auto unsent = names.begin();
  for (const std::string& name : names) {
    const bool is_drained = node.unanswered() == 0;
    for (; is_drained && unsent != names.end() && node.unanswered() < kWindow; ++unsent) {
      command.back() = *unsent;
      TRY(node.send(command));
    }
    const Result<Response> reply = node.receive();
    if (reply.ok()) {
      if (reply->kind != ParsedReply::kNull) use(name, reply->text);
      continue;
    }
    const Status& refusal = reply.status();
    const bool is_hidden = refusal.code() == "NOPERM" && refusal.message().ends_with("key");
    if (!is_hidden && refusal.code() != "WRONGTYPE") return refusal.copy();
  }
  return {};
}

}  // namespace

Result<std::vector<std::string>> find_tables(const ServerOptions& server,
                                             const std::function<bool()>& wanted) {
  Names tables;
  for (const ServerOptions& primary : TRY(Connection(server, wanted).primaries())) {
    Connection node(primary, wanted);
    tables.merge(TRY(scan(node, "roaring-table", "", SIZE_MAX)));
  }
  return std::vector(tables.begin(), tables.end());
}

Result<BitmapSurvey> survey_bitmaps(const ServerOptions& server, const std::string& prefix,
                                    const std::function<bool()>& wanted) {
  Connection any_node(server, wanted);
  const std::vector<ServerOptions> primaries = TRY(any_node.primaries());
  BitmapSurvey survey;
  std::vector<BitmapSurvey::Key>& keys = survey.largest;
  for (const char* type : {"roaring", "roaring64", "roaring-int", "string"}) {
    for (const ServerOptions& primary : primaries) {
      if (!survey.is_complete) break;
      Connection node(primary, wanted);
      const size_t room = BitmapSurvey::kMaxKeys - keys.size();
      Names names = TRY(scan(node, type, prefix, room));
      survey.is_complete = names.size() <= room;
      while (names.size() > room) names.erase(std::prev(names.end()));
      TRY(ask_about_each(node, {"MEMORY", "USAGE"}, names,
                         [&](const std::string& name, std::string_view bytes) {
                           keys.push_back({name, type, parse_decimal<uint64_t>(bytes).value_or(0)});
                         }));
    }
  }

  for (const BitmapSurvey::Key& key : keys) {
    const size_t colon = key.name.find(':', prefix.size());
    BitmapSurvey::Usage& usage =
        survey.prefixes[colon == std::string::npos ? prefix : key.name.substr(0, colon + 1)];
    ++usage.keys;
    usage.bytes += key.bytes;
  }
  std::ranges::sort(keys, [](const auto& a, const auto& b) {
    return std::tie(b.bytes, a.name) < std::tie(a.bytes, b.name);
  });
  keys.resize(std::min(keys.size(), BitmapSurvey::kListed));
  Names listed;
  for (const BitmapSurvey::Key& key : keys) listed.insert(key.name);
  TRY(ask_about_each(any_node, {"R.COUNT", "k1", "1"}, listed,
                     [&](const std::string& name, std::string_view ids) {
                       std::ranges::find(keys, name, &BitmapSurvey::Key::name)->ids = ids;
                     }));
  return survey;
}

}  // namespace roarkv::client
