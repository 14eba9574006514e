#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "tools/client/server_options.h"

// Finding keys on a server, or on every primary of a cluster. Keys that the user may not read are
// left out, and so are those that go meanwhile.
namespace roarkv::client {

Result<std::vector<std::string>> find_tables(const ServerOptions& server,
                                             const std::function<bool()>& wanted);

struct BitmapSurvey {
  static constexpr size_t kMaxKeys = 200'000;
  static constexpr size_t kListed = 100;

  struct Usage {
    uint64_t keys = 0;
    uint64_t bytes = 0;
  };
  struct Key {
    std::string name;
    std::string_view type;
    uint64_t bytes = 0;
    std::string ids;  // How many, in decimal.
  };

  // By the name up to the next colon after the prefix. Names without one count under the prefix.
  std::map<std::string, Usage> prefixes;
  std::vector<Key> largest;  // Up to kListed, the largest first.
  bool is_complete = true;   // False if it stopped at kMaxKeys.
};

// Measures the Roaring keys and then the strings whose names start with `prefix`.
Result<BitmapSurvey> survey_bitmaps(const ServerOptions& server, const std::string& prefix,
                                    const std::function<bool()>& wanted);

}  // namespace roarkv::client
