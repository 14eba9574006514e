#include "core/table/row_times.h"

#include <bit>

namespace roarkv::tables {
namespace {

constexpr int64_t chunk_key(uint32_t row) { return row >> 18; }
constexpr int64_t page_key(uint32_t row) { return row / 64; }
constexpr uint64_t bit_of(uint32_t row) { return uint64_t{1} << row % 64; }

}  // namespace

size_t RowTimes::Page::place_of(uint32_t row) const {
  return present == UINT64_MAX ? row % 64 : std::popcount(present & (bit_of(row) - 1));
}

const RowTimes::Page* RowTimes::find_page(uint32_t row) const {
  const SharedMap<Page>* pages = chunks_.find(chunk_key(row));
  const Page* page = pages != nullptr ? pages->find(page_key(row)) : nullptr;
  return page != nullptr && page->has(row) ? page : nullptr;
}

std::optional<Time> RowTimes::find(uint32_t row) const {
  const Page* page = find_page(row);
  return page != nullptr ? std::optional(page->times[page->place_of(row)]) : std::nullopt;
}

void RowTimes::prefetch_for(uint32_t row) const {
  const Page* page = find_page(row);
  if (page == nullptr) return;
  prefetch(page->times.begin());  // Beside it is the count of owners.
  prefetch(&page->times[page->place_of(row)]);
}

void RowTimes::for_each(FunctionRef<void(uint32_t, Time)> visit) const {
  chunks_.for_each([&](int64_t /*key*/, const SharedMap<Page>& pages) {
    pages.for_each([&](int64_t key, const Page& page) {
      const Time* time = page.times.begin();
      for (uint64_t left = page.present; left != 0; left &= left - 1)
        visit(key * 64 + std::countr_zero(left), *time++);
    });
  });
}

bool RowTimes::advance(uint32_t row, Time time) {
  const auto advance_in = [&](Page& page) {
    const size_t place = page.place_of(row);
    if (!page.has(row)) {
      page.times.insert(place, time);
      page.present |= bit_of(row);
      ++size_;
    }
    if (page.times[place] > time) return false;
    page.times.edit()[place] = time;
    return true;
  };
  return chunks_.edit(chunk_key(row), [&](SharedMap<Page>& pages) {
    return pages.edit(page_key(row), advance_in);
  });
}

void RowTimes::erase(uint32_t row) {
  if (find_page(row) == nullptr) return;
  --size_;
  chunks_.shrink(chunk_key(row), [row](SharedMap<Page>& pages) {
    pages.shrink(page_key(row), [row](Page& page) {
      page.times.erase(page.place_of(row));
      page.present &= ~bit_of(row);
    });
  });
}

}  // namespace roarkv::tables
