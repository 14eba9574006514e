#include "core/base/pages.h"

#include <sys/mman.h>
#include <unistd.h>

#include <memory>

namespace roarkv {

void release_pages(void* block, size_t size) {
  const auto page = static_cast<size_t>(sysconf(_SC_PAGESIZE));
  if (std::align(page, page, block, size) != nullptr)
    madvise(block, size / page * page, MADV_DONTNEED);
}

}  // namespace roarkv
