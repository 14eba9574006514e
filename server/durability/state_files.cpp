#include "server/durability/state_files.h"

#include "server/base/json.h"

namespace roarkv {
namespace {

constexpr std::array<std::string_view, 3> kDurabilities = {"memory", "written", "synced"};

json::object to_json(const Lineage& lineage) {
  json::array ancestors;
  for (const auto& [id, end, log_end] : lineage.ancestors) {
    json::object ancestor{{"id", id}};
    if (end) ancestor["end"] = *end;
    if (log_end) ancestor["log_end"] = *log_end;
    ancestors.push_back(std::move(ancestor));
  }
  return {{"id", lineage.id}, {"ancestors", ancestors}};
}

Lineage to_lineage(const json::value& said) {
  Lineage lineage{get<std::string>(said, "id")};
  for (const json::value& ancestor : said.at("ancestors").as_array()) {
    lineage.ancestors.push_back({get<std::string>(ancestor, "id"),
                                 get_if_present<uint64_t>(ancestor, "end"),
                                 get_if_present<uint64_t>(ancestor, "log_end")});
  }
  return lineage;
}

HistoryState to_history_state(const json::value& said) {
  return {.lineage = to_lineage(said),
          .is_primary = get<bool>(said, "primary"),
          .completeness = get_choice<Completeness>(said, "data", kCompletenessNames),
          .has_local_writes = get_if_present<bool>(said, "local_writes").value_or(false),
          .durability = get_choice<Durability>(said, "durability", kDurabilities),
          .log_offset = get<uint64_t>(said, "log_offset"),
          .boot = get<std::string>(said, "boot"),
          .stopped_cleanly = get<bool>(said, "stopped")};
}

SentinelState to_sentinel_state(const json::value& said) {
  return {{get<std::string>(said, "address"), get<uint64_t>(said, "epoch"),
           get<bool>(said, "verified"), get<std::set<std::string>>(said, "sentinels")},
          get<std::set<std::string>>(said, "replicas")};
}

template <typename T>
std::optional<T> parse(std::string_view text, T (*convert)(const json::value&)) try {
  return convert(json::parse(text));
} catch (const std::exception&) {
  return std::nullopt;
}

}  // namespace

std::string to_text(const Lineage& lineage) { return json::serialize(to_json(lineage)); }

std::string to_text(const HistoryState& state) {
  json::object said = to_json(state.lineage);
  said["primary"] = state.is_primary;
  said["data"] = kCompletenessNames[static_cast<size_t>(state.completeness)];
  if (state.has_local_writes) said["local_writes"] = true;
  said["durability"] = kDurabilities[static_cast<size_t>(state.durability)];
  said["log_offset"] = state.log_offset;
  said["boot"] = state.boot;
  said["stopped"] = state.stopped_cleanly;
  return json::serialize(said);
}

std::string to_text(const SentinelState& state) {
  return json::serialize(json::object{{"address", state.memory.address},
                                      {"epoch", state.memory.epoch},
                                      {"verified", state.memory.verified},
                                      {"sentinels", json::value_from(state.memory.sentinels)},
                                      {"replicas", json::value_from(state.replicas)}});
}

std::optional<Lineage> parse_lineage(std::string_view text) { return parse(text, to_lineage); }

std::optional<HistoryState> parse_history_state(std::string_view text) {
  return parse(text, to_history_state);
}

std::optional<SentinelState> parse_sentinel_state(std::string_view text) {
  return parse(text, to_sentinel_state);
}

}  // namespace roarkv
