#include "persistence/sealed/holes.h"

#include <sys/mman.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <mutex>

#include "core/base/sealed.h"

namespace roarkv::sealed {
namespace {

// The size is set last and cleared first.
struct Watched {
  std::atomic<const char*> start;
  std::atomic<size_t> size;
  std::atomic<HoleListener*> listener;
};

Watched watched[SealedFile::kMostFiles];
struct sigaction previous_action;
size_t page_size;

void on_bus_error(int /*signal*/, siginfo_t* info, void* /*context*/) {
  char* const address = static_cast<char*>(info->si_addr);
  for (const Watched& mapping : watched) {
    const size_t size = mapping.size;
    const size_t offset =
        reinterpret_cast<uintptr_t>(address) - reinterpret_cast<uintptr_t>(mapping.start.load());
    if (offset >= size) continue;
    mapping.listener.load()->on_hole(offset);
    if (mmap(address - offset % page_size, page_size, PROT_READ,
             MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) != MAP_FAILED)
      return;
  }
  // The read is now repeated, and fails as it would have without this handler.
  sigaction(SIGBUS, &previous_action, nullptr);
}

}  // namespace

void watch_for_holes(uint16_t slot, std::string_view mapping, HoleListener& listener) {
  static std::once_flag is_installed;
  std::call_once(is_installed, [] {
    page_size = sysconf(_SC_PAGESIZE);
    struct sigaction action = {};
    action.sa_sigaction = on_bus_error;
    action.sa_flags = SA_SIGINFO;
    sigaction(SIGBUS, &action, &previous_action);
  });
  watched[slot].listener = &listener;
  watched[slot].start = mapping.data();
  watched[slot].size = mapping.size();
}

void stop_watching_for_holes(uint16_t slot) { watched[slot].size = 0; }

}  // namespace roarkv::sealed
