#pragma once

#include <string_view>

namespace roarkv {

// The input is a filter. Whatever parses must choose the same rows by chunks as one by one.
void fuzz_filter(std::string_view input);

// The input is a table's stored form. Whatever loads must answer questions, take changes, and load
// again.
void fuzz_table(std::string_view input);

// The input is a list of the parts of a batch. A refused one must change nothing, and one that is
// taken must leave a table that loads again.
void fuzz_batch(std::string_view input);

}  // namespace roarkv
