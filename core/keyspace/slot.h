#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>

// How Redis Cluster spreads keys over nodes.
namespace roarkv {

using Slot = uint16_t;

constexpr size_t kSlots = 16384;

// What stands between the first { and the next }, unless that is nothing.
std::optional<std::string_view> hash_tag(std::string_view key);

// From the hash tag, or else from the whole key.
Slot slot_of(std::string_view key);

}  // namespace roarkv
