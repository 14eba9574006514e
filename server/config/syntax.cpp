#include "server/config/syntax.h"

#include <algorithm>
#include <ranges>

#include <fmt/format.h>

#include "protocol/words.h"

namespace roarkv::syntax {
namespace {

Result<int64_t> check_range(int64_t number, int64_t min, int64_t max) {
  if (number >= min && number <= max) return number;
  return fail("argument must be between {} and {} inclusive", min, max);
}

Result<std::vector<std::string>> parse_list(std::string_view text) {
  if (auto words = split_words(text)) return *std::move(words);
  return Error{"unbalanced quotes"};
}

Status read_appendonly(Settings& settings, std::string_view text) {
  settings.appendonly_was_set = true;
  return kFlag<&Settings::appendonly>.parse(settings, text);
}

Status read_port(Settings& settings, std::string_view text) {
  settings.port = equals_ignoring_case(text, "auto") ? Settings::kAnyPort
                                                     : TRY(parse_number(text, 0, UINT16_MAX));
  return {};
}

Status read_addresses(Settings& settings, std::string_view text) {
  settings.bind = TRY(parse_list(text));
  return {};
}

Status read_sync_replicas(Settings& settings, std::string_view text) {
  settings.sync_replicas = equals_ignoring_case(text, "auto")
                               ? std::nullopt
                               : std::optional<size_t>(TRY(parse_number(text, 0, INT32_MAX)));
  return {};
}

Status read_permissions(Settings& settings, std::string_view text) {
  unsigned mode = 0;
  const auto [stop, error] = std::from_chars(text.begin(), text.end(), mode, 8);
  if (error != std::errc() || stop != text.end() || mode > 0777) {
    return Error{"argument must be an octal number up to 777"};
  }
  settings.unixsocketperm = mode;
  return {};
}

Status read_save_points(Settings& settings, std::string_view text) {
  const std::vector<std::string> words = TRY(parse_list(text));
  std::vector<SavePoint> points;
  for (size_t i = 0; i < words.size(); i += 2) {
    const auto seconds = parse_decimal<uint32_t>(words[i]);
    const auto changes =
        i + 1 < words.size() ? parse_decimal<uint32_t>(words[i + 1]) : std::nullopt;
    if (seconds.value_or(0) == 0 || !changes) return Error{"Invalid save parameters"};
    points.push_back({*seconds, *changes});
  }
  settings.save = std::move(points);
  return {};
}

std::string write_save_points(const Settings& settings) {
  std::vector<int64_t> numbers;
  for (const auto& [seconds, changes] : settings.save)
    numbers.insert(numbers.end(), {seconds, changes});
  return fmt::to_string(fmt::join(numbers, " "));
}

// Keeps the letters in the order that Redis shows them in.
Status read_event_letters(Settings& settings, std::string_view text) {
  if (const size_t at = text.find_first_of("ocSTIV"); at != std::string_view::npos)
    return fail("Redis's event class '{}' is not supported", text[at]);
  // Redis's `a` selects the events of arrays, of which there are none here.
  if (text.find_first_not_of("Ag$lshzxeKEtmdna") != std::string_view::npos) {
    return Error{"Invalid event class character. Use 'Ag$lshzxeKEtmdn'."};
  }
  const auto given = [text](std::string_view letters) {
    std::string found;
    for (const char letter : letters) {
      if (text.find(letter) != std::string_view::npos) found += letter;
    }
    return found;
  };
  constexpr std::string_view kAll = "g$lshzxetd";
  const bool all = given("A") == "A" || given(kAll) == kAll;
  settings.notify_keyspace_events = (all ? "A" : given(kAll) + given("a")) + given("nKEm");
  return {};
}

Status read_output_limits(Settings& settings, std::string_view text) {
  constexpr std::string_view kClasses[] = {"normal", "replica", "pubsub"};
  const std::vector<std::string> words = TRY(parse_list(to_lower(text)));
  if (words.size() % 4 != 0)
    return Error{"Wrong number of arguments in buffer limit configuration."};
  for (auto word = words.begin(); word != words.end(); word += 4) {
    settings.client_output_buffer_limit[TRY(
        parse_choice(*word == "slave" ? "replica" : *word, kClasses))] = {
        TRY(parse_size(word[1], 0, INT64_MAX)), TRY(parse_size(word[2], 0, INT64_MAX)),
        TRY(parse_number(word[3], 0, INT32_MAX))};
  }
  return {};
}

std::string write_output_limits(const Settings& settings) {
  constexpr std::string_view kClasses[] = {"normal", "slave", "pubsub"};
  std::array<std::string, std::size(kClasses)> parts;
  for (size_t i = 0; i < parts.size(); ++i) {
    const auto [hard, soft, seconds] = settings.client_output_buffer_limit[i];
    parts[i] = fmt::format("{} {} {} {}", kClasses[i], hard, soft, seconds);
  }
  return fmt::to_string(fmt::join(parts, " "));
}

Status read_client_memory(Settings& settings, std::string_view text) {
  settings.maxmemory_clients = text.ends_with('%')
                                   ? -TRY(parse_number(text.substr(0, text.size() - 1), 0, 100))
                                   : TRY(parse_size(text, 0, INT64_MAX));
  return {};
}

std::string write_client_memory(const Settings& settings) {
  return fmt::format("{}{}", std::abs(settings.maxmemory_clients),
                     settings.maxmemory_clients < 0 ? "%" : "");
}

Status read_primary(Settings& settings, std::string_view text) {
  const std::vector<std::string> words = TRY(parse_list(text));
  settings.replicaof.reset();
  if (words.empty() || equals_ignoring_case(text, "no one")) return {};
  if (words.size() != 2) return Error{"it needs a host and a port"};
  settings.replicaof = {words[0], TRY(parse_number(words[1], 0, UINT16_MAX))};
  return {};
}

std::string write_primary(const Settings& settings) {
  return settings.replicaof
             ? fmt::format("{} {}", settings.replicaof->host, settings.replicaof->port)
             : "";
}

Status read_module(Settings& settings, std::string_view text) {
  if (to_lower(text).find("roaring") == std::string::npos) return Error{"modules cannot be loaded"};
  settings.ignored["loadmodule"] = text;
  return {};
}

std::string write_nothing(const Settings& /*settings*/) { return {}; }

}  // namespace

Result<int64_t> parse_number(std::string_view text, int64_t min, int64_t max) {
  const auto number = parse_decimal<int64_t>(text);
  if (!number) return Error{"argument couldn't be parsed into an integer"};
  return check_range(*number, min, max);
}

Result<int64_t> parse_size(std::string_view text, int64_t min, int64_t max) {
  constexpr std::pair<std::string_view, int64_t> kUnits[] = {
      {"", 1},         {"b", 1},        {"k", 1000},         {"kb", 1 << 10},
      {"m", 1000'000}, {"mb", 1 << 20}, {"g", 1000'000'000}, {"gb", 1 << 30}};
  const size_t digits = std::min(text.find_first_not_of("0123456789"), text.size());
  const auto count = parse_decimal<int64_t>(text.substr(0, digits));
  for (const auto& [unit, bytes] : kUnits) {
    if (count && equals_ignoring_case(text.substr(digits), unit) && *count <= INT64_MAX / bytes) {
      return check_range(*count * bytes, min, max);
    }
  }
  return Error{"argument must be a memory value"};
}

Result<size_t> parse_choice(std::string_view text, std::span<const std::string_view> words) {
  for (size_t index = 0; index < words.size(); ++index) {
    if (equals_ignoring_case(text, words[index])) return index;
  }
  if (words.data() == std::data(kNoYes)) return Error{"argument must be 'yes' or 'no'"};
  return fail("argument(s) must be one of the following: {}", fmt::join(words, ", "));
}

constexpr Syntax kAppendOnly{
    read_appendonly, kFlag<&Settings::appendonly>.format, false, {}, kNoYes};
constexpr Syntax kPort{read_port, [](const Settings& settings) {
                         return settings.port == Settings::kAnyPort ? "auto"
                                                                    : std::to_string(settings.port);
                       }};
constexpr Syntax kAddresses{
    read_addresses,
    [](const Settings& settings) { return fmt::to_string(fmt::join(settings.bind, " ")); }, true};
constexpr Syntax kPermissions{read_permissions, [](const Settings& settings) {
                                return fmt::format("{:o}", settings.unixsocketperm);
                              }};
constexpr Syntax kSavePoints{read_save_points, write_save_points, true};
constexpr Syntax kOutputLimits{read_output_limits, write_output_limits, true};
constexpr Syntax kClientMemory{read_client_memory, write_client_memory};
constexpr Syntax kPrimary{read_primary, write_primary, true};
constexpr Syntax kSyncReplicas{
    read_sync_replicas, [](const Settings& settings) {
      return settings.sync_replicas ? std::to_string(*settings.sync_replicas) : "auto";
    }};
constexpr Syntax kModule{read_module, write_nothing, true};
constexpr Syntax kWordByWord{nullptr, write_nothing, true};
constexpr Syntax kEventLetters{read_event_letters, kText<&Settings::notify_keyspace_events>.format};

Status check_name(std::string_view text) {
  const bool plain = std::ranges::all_of(text, [](char letter) {
    return std::isalnum(static_cast<unsigned char>(letter)) != 0 ||
           std::string_view(".:_-").find(letter) != std::string::npos;
  });
  return plain ? Status() : Error{"expected only letters, digits and . : _ -"};
}

constexpr Syntax kEtcdUrls{
    [](Settings& settings, std::string_view text) -> Status {
      for (const auto piece : std::views::split(text, ',')) {
        const std::string_view url(piece.begin(), piece.end());
        if (!is_one_word(url) || !(url.starts_with("http://") || url.starts_with("https://")))
          return Error{"expected URLs such as http://127.0.0.1:2379, with commas between"};
      }
      settings.cluster_etcd = text;
      return {};
    },
    kText<&Settings::cluster_etcd>.format,
};

}  // namespace roarkv::syntax
