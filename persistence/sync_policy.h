#pragma once

#include <cstdint>

namespace roarkv {

// When the log is forced to disk: Redis's appendfsync.
enum class SyncPolicy : uint8_t { kAlways, kEverySecond, kNo };

}  // namespace roarkv
