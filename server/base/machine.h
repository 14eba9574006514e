#pragma once

#include <cstdint>
#include <filesystem>

// What this process may use of its machine. A container's limits count, which Linux keeps in
// control groups. `root` is where to find /proc and /sys.
namespace roarkv {

int64_t usable_cores(const std::filesystem::path& root = "/");
int64_t usable_memory(const std::filesystem::path& root = "/");  // In bytes.

// For large temporary files: $TMPDIR, or else /var/tmp, because /tmp is often kept in memory.
std::filesystem::path scratch_folder();

}  // namespace roarkv
