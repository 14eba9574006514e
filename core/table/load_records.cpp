#include "core/table/load_records.h"

#include "core/table/limits.h"

namespace roarkv::tables {

uint64_t LoadRecords::lines_of(std::string_view name) const {
  const std::optional<Dictionary::Code> code = names_.find(name);
  return code ? *lines_.find(*code) : 0;
}

void LoadRecords::for_each(FunctionRef<void(std::string_view, uint64_t)> visit) const {
  Dictionary::Room room;
  order_.for_each([&](int64_t /*serial*/, Dictionary::Code code) {
    visit(names_.text(code, room), *lines_.find(code));
  });
}

void LoadRecords::note(std::string_view name, uint64_t lines) {
  std::optional<Dictionary::Code> code = names_.find(name);
  if (!code) {
    if (size() == kMaxLoadRecords) {
      names_.erase(order_.front().value);  // The new name takes its code, and its place in lines_.
      order_.erase(order_.front().key);
    }
    code = names_.add(name);
    order_.edit(empty() ? 0 : order_.back().key + 1, [&](Dictionary::Code& last) { last = *code; });
  }
  lines_.edit(*code, [lines](uint64_t& taken) { taken = lines; });
}

}  // namespace roarkv::tables
