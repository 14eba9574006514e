#include "server/base/machine.h"

#include <sched.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <vector>

namespace roarkv {
namespace {

namespace fs = std::filesystem;

// The folders whose limits bind this process: its own group's, and those above. Each line of the
// list is `id:controllers:path`, where version 2 names no controllers.
std::vector<fs::path> control_groups(const fs::path& root) {
  std::vector<fs::path> folders;
  std::ifstream list(root / "proc/self/cgroup");
  for (std::string id, controllers, path;
       getline(list, id, ':') && getline(list, controllers, ':') && getline(list, path);) {
    folders.push_back(root / "sys/fs/cgroup" / controllers);
    for (const fs::path& name : fs::path(path).relative_path())
      folders.push_back(folders.back() / name);
  }
  return folders;
}

}  // namespace

int64_t usable_cores(const fs::path& root) {
  cpu_set_t allowed;
  int64_t cores = sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : 1;
  for (const fs::path& group : control_groups(root)) {
    int64_t quota = 0;
    int64_t period = 0;
    std::ifstream(group / "cpu.cfs_quota_us") >> quota;
    std::ifstream(group / "cpu.cfs_period_us") >> period;
    std::ifstream(group / "cpu.max") >> quota >> period;
    if (quota > 0 && period > 0) cores = std::min(cores, (quota + period - 1) / period);
  }
  return cores;
}

int64_t usable_memory(const fs::path& root) {
  rlimit address_space = {};
  getrlimit(RLIMIT_AS, &address_space);
  uint64_t bytes =
      std::min<uint64_t>(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE), address_space.rlim_cur);
  for (const fs::path& group : control_groups(root)) {
    for (const char* file : {"memory.max", "memory.limit_in_bytes"}) {
      if (uint64_t limit = 0; std::ifstream(group / file) >> limit) bytes = std::min(bytes, limit);
    }
  }
  return static_cast<int64_t>(bytes);
}

fs::path scratch_folder() {
  const char* chosen = std::getenv("TMPDIR");
  return chosen != nullptr && *chosen != '\0' ? chosen : "/var/tmp";
}

}  // namespace roarkv
