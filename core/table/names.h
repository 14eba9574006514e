#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "core/base/result.h"

// The names of fields, properties and events.
namespace roarkv::tables {

// Letters, digits, '_', '.' and anything outside ASCII.
constexpr bool is_name_character(char c) {
  const auto byte = static_cast<unsigned char>(c);
  return ((byte | 32) >= 'a' && (byte | 32) <= 'z') || (byte >= '0' && byte <= '9') || c == '_' ||
         c == '.' || byte >= 128;
}

Status check_column_name(std::string_view name);
Status check_event_name(std::string_view name);

// Words the error for an unknown name, with the known name that is nearest to it.
class NearestName {
 public:
  explicit NearestName(std::string_view unknown);

  void consider(std::string_view known);

  // `kind` is such as "field". `advice` is given if no name is known.
  Status error(std::string_view kind, std::string_view advice) const;

 private:
  size_t distance_to(std::string_view known) const;

  std::string_view unknown_;
  uint64_t places_[256] = {};  // For each letter, a bit for each place where `unknown_` has it.
  std::string nearest_;
  size_t distance_ = SIZE_MAX;
};

}  // namespace roarkv::tables
