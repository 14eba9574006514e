#include "persistence/sealed/format.h"

#include "core/base/result.h"
#include "core/base/text.h"

namespace roarkv::sealed {

std::string name_of(uint64_t number) { return fmt::format("sealed-{:020}.roarkv", number); }

std::optional<uint64_t> number_of(std::string_view name) {
  if (!name.starts_with("sealed-")) return std::nullopt;
  const auto number = parse_decimal<uint64_t>(name.substr(7, 20));
  return number && name == name_of(*number) ? number : std::nullopt;
}

}  // namespace roarkv::sealed
