#include "persistence/fingerprint.h"

#include "core/base/hash.h"
#include "core/keyspace/visit.h"
#include "core/types/consumer_group.h"
#include "persistence/loader.h"
#include "persistence/rdb/value_codec.h"

namespace roarkv {
namespace {

template <typename Plain>
uint64_t mix(const Plain& value, uint64_t seed) {
  return checksum({reinterpret_cast<const char*>(&value), sizeof value}, seed);
}

uint64_t fingerprint_of(const Stream& stream) {
  uint64_t sum = mix(stream.history().last_id, 0);
  stream.for_each({}, stream.newest_id(), [&](const StreamEntry& entry) {
    sum = mix(entry.id(), sum);
    entry.for_each_field([&](std::string_view name, std::string_view value) {
      sum = checksum(value, checksum(name, sum));
    });
    return true;
  });
  for (const auto& [name, group] : stream.groups()) {
    sum = mix(group.last_delivered, checksum(name, sum));
    for (const PendingEntry& entry : group.pending())
      sum = mix(entry.id, checksum(entry.owner_name(), sum));
  }
  return sum;
}

// By its chunks, which are the same however it is kept, and of which a sparse string has few.
uint64_t fingerprint_of(const StringRef& string) {
  if (string.size() <= LargeString::kLongestAlwaysFlat) return checksum(string.base());
  uint64_t sum = string.size();
  Scratch room;
  Scratch bits;
  for (auto key = string.next_chunk(0); key; key = string.next_chunk(*key + 1)) {
    const ChunkView members = string.chunk(*key, room);
    if (members.empty()) continue;
    members.to_words(bits.words);
    sum = mix(bits.words, mix(*key, sum));
  }
  return sum;
}

// The hashes of unordered members are summed, so that their order does not matter. The other types
// have one encoding for each value.
uint64_t fingerprint_of(const Entry& entry) {
  uint64_t sum = 0;
  if (entry.type() == Type::kSet) {
    entry.as<Set>().for_each([&](std::string_view member) { sum += checksum(member); });
  } else if (entry.type() == Type::kHash) {
    const Hash& hash = entry.as<Hash>();
    hash.for_each([&](std::string_view field, std::string_view value) {
      sum += checksum(value, checksum(field, hash.deadline(field)));
    });
  } else if (entry.type() == Type::kStream) {
    sum = fingerprint_of(entry.as<Stream>());
  } else if (entry.type() == Type::kString) {
    sum = fingerprint_of(entry.string());
  } else {
    rdb::Writer out(rdb::Writer::Strings::kPlain);
    rdb::write_value(out, entry);
    sum = checksum(out.buffer());
  }
  return mix(entry.type(), mix(entry.deadline(), sum));
}

}  // namespace

uint64_t fingerprint(Keyspace& keyspace) {
  uint64_t sum = 0;
  Loader(keyspace).for_each([&](int database, const Entry& entry) {
    sum += checksum(entry.key(), mix(database, fingerprint_of(entry)));
  });
  return sum;
}

}  // namespace roarkv
