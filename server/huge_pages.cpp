#include "server/huge_pages.h"

#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <sstream>
#include <vector>

#include "core/base/stopwatch.h"

namespace roarkv {
namespace {

using namespace std::chrono_literals;

constexpr uintptr_t kHugePage = 2 << 20;
constexpr int kCollapse = 25;  // MADV_COLLAPSE, which Debian 12's libc does not name.

void collapse_full_pages(uintptr_t begin, uintptr_t end) {
  std::vector<unsigned char> resident(kHugePage / getpagesize());
  for (uintptr_t at = (begin + kHugePage - 1) & -kHugePage; at + kHugePage <= end;
       at += kHugePage) {
    void* page = reinterpret_cast<void*>(at);
    if (mincore(page, kHugePage, resident.data()) == 0 &&
        std::ranges::count(resident, 0) <= std::ssize(resident) / 128)
      madvise(page, kHugePage, kCollapse);
  }
}

}  // namespace

HugePages::HugePages() {
  thread_.start([this] { return step(); });
}

Background::Rest HugePages::step() {
  constexpr long kFewestNewPages = 1024;
  rusage usage = {};
  getrusage(RUSAGE_SELF, &usage);
  if (usage.ru_minflt - faults_at_last_pass_ < kFewestNewPages) return 1s;
  faults_at_last_pass_ = usage.ru_minflt;

  Stopwatch stopwatch;
  std::ifstream maps("/proc/self/maps");
  for (std::string line; std::getline(maps, line);) {
    uintptr_t begin = 0;
    uintptr_t end = 0;
    char dash = 0;
    std::istringstream(line) >> std::hex >> begin >> dash >> end;
    if (line.ends_with(" rw-p 00000000 00:00 0 ")) collapse_full_pages(begin, end);
  }
  // So that it never takes more than a twentieth of a core.
  return std::max<Background::Rest>(1s, stopwatch.restart() / 50'000 * 1ms);
}

}  // namespace roarkv
