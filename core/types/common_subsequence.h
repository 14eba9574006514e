#pragma once

#include <cstddef>
#include <string_view>
#include <vector>

namespace roarkv {

// Bytes that two strings have in common, and where they start in each.
struct CommonRun {
  size_t in_first;
  size_t in_second;
  size_t size;
};

// A longest common subsequence as maximal runs, the last run first. Of several equally long, it
// is the one that Redis picks. Takes first.size() * ceil(second.size() / 64) steps, and at most
// two words of memory for each.
std::vector<CommonRun> longest_common_subsequence(std::string_view first, std::string_view second);

}  // namespace roarkv
