#include "core/types/common_subsequence.h"

#include <array>
#include <cstdint>

namespace roarkv {
namespace {

// The textbook table, whose cell (i, j) is the answer's length for the first i bytes of one string
// and the first j of the other. Along a row it rises by 0 or 1, so a cell is kept as one bit, and
// an addition carries a whole word of them to the next row.
class LengthTable {
 public:
  LengthTable(std::string_view first, std::string_view second)
      : width_((second.size() + 63) / 64), level_((first.size() + 1) * width_, ~uint64_t{0}) {
    std::array<std::vector<uint64_t>, 256> places;  // Where each byte of `first` is in `second`.
    for (const uint8_t byte : first) places[byte].resize(width_);
    for (size_t j = 0; j < second.size(); ++j) {
      auto& bits = places[static_cast<uint8_t>(second[j])];
      if (!bits.empty()) bits[j / 64] |= uint64_t{1} << j % 64;
    }
    for (size_t i = 0; i < first.size(); ++i) {
      const auto& matches = places[static_cast<uint8_t>(first[i])];
      __uint128_t sum = 0;
      for (size_t word = 0; word < width_; ++word) {
        const uint64_t above = level_[i * width_ + word];
        sum = (sum >> 64) + above + (above & matches[word]);
        level_[(i + 1) * width_ + word] = static_cast<uint64_t>(sum) | (above & ~matches[word]);
      }
    }
  }

  // Whether cell (i, j) equals cell (i, j - 1).
  bool is_level(size_t i, size_t j) const {
    return (level_[i * width_ + (j - 1) / 64] >> (j - 1) % 64 & 1) != 0;
  }

 private:
  size_t width_;
  std::vector<uint64_t> level_;
};

}  // namespace

std::vector<CommonRun> longest_common_subsequence(std::string_view first, std::string_view second) {
  const LengthTable table(first, second);
  std::vector<CommonRun> runs;
  for (size_t i = first.size(), j = second.size(); i > 0 && j > 0;) {
    size_t size = 0;
    for (; i > 0 && j > 0 && first[i - 1] == second[j - 1]; --i, --j) ++size;
    if (size > 0) {
      runs.push_back({i, j, size});
    } else if (table.is_level(i, j)) {
      --j;
    } else {
      --i;
    }
  }
  return runs;
}

}  // namespace roarkv
