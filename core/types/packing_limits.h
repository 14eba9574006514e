#pragma once

#include <cstdint>

namespace roarkv {

// How large a collection may grow before it leaves its packed encoding. Each field is the Redis
// setting of the same name, with its default.
struct PackingLimits {
  int64_t hash_max_listpack_entries = 512;
  int64_t hash_max_listpack_value = 64;
  int64_t list_max_listpack_size = -2;  // Elements per block; -1 to -5 mean 4 KB to 64 KB.
  int64_t set_max_intset_entries = 512;
  int64_t set_max_listpack_entries = 128;
  int64_t set_max_listpack_value = 64;
  int64_t zset_max_listpack_entries = 128;
  int64_t zset_max_listpack_value = 64;
  int64_t stream_node_max_bytes = 4096;   // 0 for no limit.
  int64_t stream_node_max_entries = 100;  // 0 for no limit.
  int64_t stream_idmp_duration = 100;     // The limits of a new IdempotencyWindow.
  int64_t stream_idmp_maxsize = 100;
  int64_t hll_sparse_max_bytes = 3000;
};

}  // namespace roarkv
