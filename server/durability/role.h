#pragma once

#include <atomic>
#include <cstdint>

namespace roarkv {

// What the node may do with its data at the moment. Any thread may read this.
struct Role {
  std::atomic<bool> is_loading = true;   // Also once a script has been abandoned halfway.
  std::atomic<bool> is_replica = false;  // Changes only with the gate closed.
  std::atomic<bool> is_linked = false;   // To its primary.

  // A replica has heard of all that its primary did until this time, and so that primary can no
  // longer put off any earlier deadline.
  std::atomic<int64_t> settled_until = 0;
};

}  // namespace roarkv
