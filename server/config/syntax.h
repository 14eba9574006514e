#pragma once

#include <cstdint>
#include <type_traits>

#include "core/base/text.h"
#include "server/config/directives.h"

// The kinds of value that directives take. `kField` points to a member of Settings.
namespace roarkv::syntax {

Result<int64_t> parse_number(std::string_view text, int64_t min, int64_t max);

// With Redis's units: k, m and g count in thousands, and kb, mb and gb in 1024s.
Result<int64_t> parse_size(std::string_view text, int64_t min, int64_t max);

Result<size_t> parse_choice(std::string_view text, std::span<const std::string_view> words);

template <auto kField, int64_t kMin, int64_t kMax, auto kParse>
Status read_number(Settings& settings, std::string_view text) {
  settings.*kField = TRY(kParse(text, kMin, kMax));
  return {};
}

template <auto kField, int64_t kMin, int64_t kMax = INT64_MAX>
constexpr Syntax kNumber{
    read_number<kField, kMin, kMax, parse_number>,
    [](const Settings& settings) { return std::to_string(settings.*kField); },
    false,
    "NUMBER",
};

template <auto kField, int64_t kMin = 0, int64_t kMax = INT64_MAX>
constexpr Syntax kSize{read_number<kField, kMin, kMax, parse_size>,
                       kNumber<kField, kMin, kMax>.format, false, "SIZE"};

template <auto kField>
constexpr Syntax kText{
    [](Settings& settings, std::string_view text) {
      settings.*kField = text;
      return Status();
    },
    [](const Settings& settings) { return settings.*kField; },
};

template <auto kField>
constexpr Syntax kFile{kText<kField>.parse, kText<kField>.format, false, "FILE"};

template <auto kField>
constexpr Syntax kFolder{kText<kField>.parse, kText<kField>.format, false, "DIR"};

// Letters, digits and . : _ - only, so that it can stand in a reply or a path as it is.
Status check_name(std::string_view text);

template <auto kField>
Status read_name(Settings& settings, std::string_view text) {
  TRY(check_name(text));
  return kText<kField>.parse(settings, text);
}

template <auto kField>
constexpr Syntax kName{read_name<kField>, kText<kField>.format};

template <auto kField>
Status read_file_name(Settings& settings, std::string_view text) {
  if (text.find('/') != std::string_view::npos) return Error{"expected a name, and not a path"};
  return kText<kField>.parse(settings, text);
}

// Of a file in the data folder.
template <auto kField>
constexpr Syntax kFileName{read_file_name<kField>, kText<kField>.format};

// The words are in the order of the field's values.
template <auto kField, const auto& kWords>
Status read_choice(Settings& settings, std::string_view text) {
  using Field = std::remove_reference_t<decltype(settings.*kField)>;
  settings.*kField = static_cast<Field>(TRY(parse_choice(text, kWords)));
  return {};
}

template <auto kField, const auto& kWords>
constexpr Syntax kChoice{
    read_choice<kField, kWords>,
    [](const Settings& settings) {
      return std::string(kWords[static_cast<size_t>(settings.*kField)]);
    },
    false,
    {},
    kWords,
};

inline constexpr std::string_view kNoYes[] = {"no", "yes"};

template <auto kField>
constexpr Syntax kFlag = kChoice<kField, kNoYes>;

extern const Syntax kAppendOnly;
extern const Syntax kPort;
extern const Syntax kAddresses;
extern const Syntax kPermissions;
extern const Syntax kSavePoints;
extern const Syntax kEventLetters;
extern const Syntax kOutputLimits;
extern const Syntax kClientMemory;
extern const Syntax kPrimary;
extern const Syntax kSyncReplicas;
extern const Syntax kEtcdUrls;
extern const Syntax kModule;
extern const Syntax kWordByWord;  // For the directives that apply_words() reads itself.

}  // namespace roarkv::syntax
