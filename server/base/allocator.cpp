#include "server/base/allocator.h"

#include <malloc.h>

#include <cstdio>
#include <cstdlib>

// These are null unless the program is linked with jemalloc.
extern "C" {
[[gnu::weak]] int mallctl(const char* name, void* old, size_t* old_size, void* value, size_t size);
[[gnu::weak]] void malloc_stats_print(void (*write)(void*, const char*), void* to,
                                      const char* options);
}

namespace roarkv::allocator {
namespace {

bool is_jemalloc() { return mallctl != nullptr; }

// jemalloc's statistics are as of the last such call.
void refresh_statistics() {
  uint64_t epoch = 1;
  mallctl("epoch", nullptr, nullptr, &epoch, sizeof epoch);
}

int64_t statistic(const char* name) {
  size_t value = 0;
  size_t size = sizeof value;
  mallctl(name, &value, &size, nullptr, 0);
  return static_cast<int64_t>(value);
}

}  // namespace

std::string_view name() { return is_jemalloc() ? "jemalloc" : "libc"; }

Use use() {
  if (!is_jemalloc()) return {};  // The C library would walk its whole heap to find out.
  refresh_statistics();
  return {statistic("stats.allocated"), statistic("stats.active"), statistic("stats.resident")};
}

std::string report() {
  std::string text;
  if (is_jemalloc()) {
    malloc_stats_print([](void* to, const char* more) { *static_cast<std::string*>(to) += more; },
                       &text, nullptr);
    return text;
  }
  char* bytes = nullptr;
  size_t size = 0;
  if (FILE* stream = open_memstream(&bytes, &size)) {
    malloc_info(0, stream);
    std::fclose(stream);
    text.assign(bytes, size);
    std::free(bytes);
  }
  return text;
}

void purge() {
  constexpr const char* kPurgeAllArenas = "arena.4096.purge";
  is_jemalloc() ? mallctl(kPurgeAllArenas, nullptr, nullptr, nullptr, 0) : malloc_trim(0);
}

}  // namespace roarkv::allocator
