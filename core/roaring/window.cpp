#include "core/roaring/window.h"

namespace roarkv {

void Window::visit(uint64_t key, ChunkView members, FunctionRef<void(uint64_t)> visit_id) {
  const uint32_t size = members.cardinality();
  if (passes_over(size)) return;
  const uint16_t* lows = members.list().data();
  std::unique_ptr<uint16_t[]> decoded;
  if (members.form != Form::kArray) {
    decoded = std::make_unique_for_overwrite<uint16_t[]>(size + kernels::kSlack);
    members.to_values(decoded.get());
    lows = decoded.get();
  }
  visit(size, [&](size_t at) { visit_id(id_of(key, lows[at])); });
}

void Window::visit(const Bitmap& bitmap, FunctionRef<void(uint64_t)> visit_id) {
  if (passes_over(bitmap.cardinality())) return;
  auto [chunk, below] = bitmap.select(descending ? bitmap.cardinality() - 1 - skip : skip);
  skip = descending ? chunk->cardinality() - 1 - below : below;
  while (!full()) {
    visit(chunk->key(), chunk->view(), visit_id);
    if (descending ? chunk == bitmap.begin() : ++chunk == bitmap.end()) break;
    if (descending) --chunk;
  }
}

}  // namespace roarkv
