#pragma once

#include <map>
#include <string>
#include <vector>

#include "core/types/packing_limits.h"
#include "persistence/rdb/reader.h"

namespace roarkv {
class Hash;
}

namespace roarkv::rdb {

// From 8.10 on, Redis can keep a hash as its values and a template, which names the fields. A file
// defines each template once, and a DUMP payload carries its own. They load as ordinary hashes.
class HashTemplates {
 public:
  Status read_definition(Reader& in);  // What follows kHashTemplate.

  // The type byte has been read, and is one of the four with templates.
  Result<Hash> read_hash(Reader& in, Encoding encoding, const PackingLimits& limits) const;

 private:
  using Fields = std::vector<std::string>;

  Result<const Fields*> find(uint64_t id) const;

  std::map<uint64_t, Fields> by_id_;
};

}  // namespace roarkv::rdb
