#pragma once

#include <cstdint>
#include <string>
#include <string_view>

// The process's allocator: jemalloc in roarkv-server, and perhaps the C library's in a program that
// embeds the server.
namespace roarkv::allocator {

struct Use {
  int64_t allocated = 0;  // What the program has asked for.
  int64_t active = 0;     // The pages that hold any of that.
  int64_t resident = 0;   // Also free pages that have not gone back to the system.
};

std::string_view name();
Use use();
std::string report();  // In the allocator's own words.
void purge();          // Gives free pages back to the system.

}  // namespace roarkv::allocator
