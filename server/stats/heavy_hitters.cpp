#include "server/stats/heavy_hitters.h"

#include <algorithm>
#include <vector>

namespace roarkv {

void HeavyHitters::add(std::string_view key, int64_t weight) {
  if (weight <= 0) return;
  key = key.substr(0, kLongestKey);
  auto found = counts_.find(key);
  if (found == counts_.end()) {
    if (counts_.size() == kCapacity) prune();
    found = counts_.emplace(key, Count()).first;
  }
  found->second.sum += weight;
  found->second.credit += weight;
}

// Takes the median credit from every key, which frees at least half of the places.
void HeavyHitters::prune() {
  std::vector<int64_t> credits;
  credits.reserve(counts_.size());
  for (const auto& [key, count] : counts_) credits.push_back(count.credit);
  const auto median = credits.begin() + std::ssize(credits) / 2;
  std::ranges::nth_element(credits, median);
  for (auto& [key, count] : counts_) count.credit -= *median;
  std::erase_if(counts_, [](const auto& entry) { return entry.second.credit <= 0; });
}

void HeavyHitters::for_each(FunctionRef<void(std::string_view, int64_t)> visit) const {
  for (const auto& [key, count] : counts_) visit(key, count.sum);
}

}  // namespace roarkv
