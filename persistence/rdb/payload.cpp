#include "persistence/rdb/payload.h"

#include "persistence/rdb/crc64.h"
#include "persistence/rdb/value_codec.h"

namespace roarkv::rdb {
namespace {

constexpr Error kBadValue{"Bad data format"};

std::string seal(Writer& out, int version) {
  out.fixed<uint16_t>(version);
  out.fixed(crc64(out.buffer()));
  return std::move(out.buffer());
}

// Returns the content and its version.
Result<std::pair<std::string_view, int>> unseal(std::string_view payload) {
  constexpr Error kBadFooter{"DUMP payload version or checksum are wrong"};
  if (payload.size() < sizeof(uint16_t) + sizeof(uint64_t)) return kBadFooter;
  const std::string_view summed = payload.substr(0, payload.size() - sizeof(uint64_t));
  const std::string_view content = summed.substr(0, summed.size() - sizeof(uint16_t));
  const int version = load<uint16_t>(content.end());
  if (!is_known_version(version) || load<uint64_t>(summed.end()) != crc64(summed))
    return kBadFooter;
  return std::pair(content, version);
}

}  // namespace

std::string dump_payload(const Entry& entry, Target target) {
  Writer out(Writer::Strings::kCompact);
  out.target = target;
  write_value(out, entry);
  return seal(out, out.version());
}

std::string own_payload(const Entry& entry) {
  Writer out(Writer::Strings::kCompact);
  out.is_for_roarkv = true;
  write_value(out, entry);
  return seal(out, out.version());
}

size_t dump_cost(const Entry& entry) {
  constexpr size_t kZerosForEachByte = 8;  // They are quick to compress, and take little room then.
  return std::max(entry.memory_usage() + entry.sealed_bytes(),
                  entry.type() == Type::kString ? entry.string().size() / kZerosForEachByte : 0);
}

uint64_t string_size_in(std::string_view payload) {
  if (!payload.starts_with(static_cast<char>(Encoding::kString))) return 0;
  const Result<Reader::StringHead> head = Reader(payload.substr(1)).string_head();
  return head.ok() ? head->size : 0;
}

Result<Entry::Ptr> restore_payload(std::string_view payload, std::string_view key, Time deadline,
                                   const PackingLimits& limits) {
  const auto [value, version] = TRY(unseal(payload));
  if (value.empty()) return kBadValue;
  Reader in(value.substr(1));
  Result<Entry::Ptr> entry = ValueReader(version, limits).read(in, value[0], key, deadline);
  if (!entry.ok() || *entry == nullptr || !in.done()) return kBadValue;
  return entry;
}

std::string dump_libraries(std::span<const std::string> sources) {
  Writer out(Writer::Strings::kCompact);
  for (const std::string& source : sources) {
    out.fixed(kLibrary);
    out.string(source);
  }
  return seal(out, kFirstVersionWithLibraries);
}

Result<std::vector<std::string>> restore_libraries(std::string_view payload) {
  std::vector<std::string> sources;
  std::string scratch;
  for (Reader in(TRY(unseal(payload)).first); !in.done();) {
    if (TRY(in.fixed<uint8_t>()) != kLibrary) return Error{"given type is not a function"};
    sources.emplace_back(TRY(in.string(scratch)));
  }
  return sources;
}

}  // namespace roarkv::rdb
