#include "core/keyspace/slot.h"

#include <boost/crc.hpp>

namespace roarkv {

std::optional<std::string_view> hash_tag(std::string_view key) {
  const size_t open = key.find('{');
  if (open == std::string_view::npos) return std::nullopt;
  const size_t close = key.find('}', open);
  if (close == std::string_view::npos || close == open + 1) return std::nullopt;
  return key.substr(open + 1, close - open - 1);
}

Slot slot_of(std::string_view key) {
  const std::string_view hashed = hash_tag(key).value_or(key);
  boost::crc_xmodem_t crc;
  crc.process_bytes(hashed.data(), hashed.size());
  return crc.checksum() % kSlots;
}

}  // namespace roarkv
