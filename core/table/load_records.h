#pragma once

#include <cstdint>
#include <string_view>

#include "core/base/function_ref.h"
#include "core/base/shared_map.h"
#include "core/table/dictionary.h"

namespace roarkv::tables {

// How many lines a table has taken of each named load. Beyond kMaxLoadRecords names, it forgets the
// one that began first.
class LoadRecords {
 public:
  bool empty() const { return order_.empty(); }
  size_t size() const { return names_.size(); }
  size_t memory_usage() const {
    return names_.memory_usage() + lines_.memory_usage() + order_.memory_usage();
  }

  uint64_t lines_of(std::string_view name) const;  // 0 for an unknown name.
  void for_each(FunctionRef<void(std::string_view name, uint64_t lines)> visit) const;  // By age.

  void note(std::string_view name, uint64_t lines);

 private:
  Dictionary names_;
  SharedMap<uint64_t> lines_;  // By the name's code.
  SharedMap<Dictionary::Code> order_;
};

}  // namespace roarkv::tables
