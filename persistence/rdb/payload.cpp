#include "persistence/rdb/payload.h"

#include "persistence/rdb/crc64.h"
#include "persistence/rdb/value_codec.h"

namespace roarkv::rdb {

std::string dump_payload(const Entry& entry) {
  Writer out(Writer::Strings::kCompact);
  write_value(out, entry);
  out.fixed<uint16_t>(out.version());
  out.fixed(crc64(out.buffer()));
  return std::move(out.buffer());
}

Result<Entry::Ptr> restore_payload(std::string_view payload, std::string_view key, Time deadline,
                                   const PackingLimits& limits) {
  constexpr Error kBadFooter{"DUMP payload version or checksum are wrong"};
  constexpr Error kBadValue{"Bad data format"};
  if (payload.size() < sizeof(uint16_t) + sizeof(uint64_t)) return kBadFooter;
  const std::string_view summed = payload.substr(0, payload.size() - sizeof(uint64_t));
  const std::string_view value = summed.substr(0, summed.size() - sizeof(uint16_t));
  const int version = load<uint16_t>(value.end());
  if (!is_known_version(version) || load<uint64_t>(summed.end()) != crc64(summed))
    return kBadFooter;
  if (value.empty()) return kBadValue;

  Reader in(value.substr(1));
  Result<Entry::Ptr> entry = ValueReader(version, limits).read(in, value[0], key, deadline);
  if (!entry.ok() || *entry == nullptr || !in.done()) return kBadValue;
  return entry;
}

}  // namespace roarkv::rdb
