#pragma once

#include "core/base/excerpt.h"
#include "core/keyspace/entry.h"
#include "server/config/settings.h"

namespace roarkv {

// For work that holds a value whole in memory, as DUMP does. Sealed data can be many times larger
// than that.
inline Status check_fits_in_memory(const Entry& entry, const Settings& settings) {
  if (std::cmp_less_equal(entry.sealed_bytes(),
                          std::max(settings.work_memory_limit(), settings.maxmemory)))
    return {};
  return fail_as("OOM",
                 "the key {} has {} MB of sealed data, which is too much to hold in memory: raise "
                 "work-memory to that",
                 excerpt(entry.key()), (entry.sealed_bytes() >> 20) + 1);
}

}  // namespace roarkv
