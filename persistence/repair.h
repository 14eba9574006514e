#pragma once

#include <string>
#include <vector>

#include "persistence/recovery.h"

namespace roarkv {

struct Loss {
  uint64_t bytes = 0;
  uint64_t commands = 0;                    // In the records that are still whole.
  std::vector<std::string> first_commands;  // Their first two words, quoted.
  std::vector<std::string> copies;          // The names of the segments as they were.
};

// Drops the log from the damage on, once copies of all that it changes are on disk.
Result<Loss> cut_log(Folder& folder, const LogDamage& damage);

}  // namespace roarkv
