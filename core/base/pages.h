#pragma once

#include <cstddef>

namespace roarkv {

// For a block that is about to be freed: gives its whole pages back to the system now, where the
// allocator would keep them for a while. Their contents are lost.
void release_pages(void* block, size_t size);

}  // namespace roarkv
