#pragma once

#include <string_view>

namespace roarkv {

// The Redis release whose commands these are. Clients choose features by it, and some refuse to
// connect to anything older.
constexpr std::string_view kRedisVersion = "8.8.0";
constexpr int kRedisVersionNumber = 0x080800;

// The release of redis-roaring whose commands are built in.
constexpr int kRoaringModuleVersion = 10703;

std::string_view version();

}  // namespace roarkv
