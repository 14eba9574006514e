#pragma once

#include <cmath>
#include <memory>
#include <optional>
#include <vector>

#include "core/base/function_ref.h"
#include "core/base/random.h"
#include "core/types/index_range.h"
#include "core/types/packed.h"
#include "core/types/packing_limits.h"
#include "core/types/record_table.h"
#include "core/types/value.h"

namespace roarkv {

inline bool is_negative_zero(double score) { return score == 0 && std::signbit(score); }

// Members in the order of their scores, and then of their bytes. A small set is one packed
// sequence. In a large one, a member's score takes O(1) and anything by rank O(log n).
class SortedSet {
 public:
  static constexpr Type kType = Type::kSortedSet;

  // The view lasts for the call.
  using Visitor = FunctionRef<void(std::string_view member, double score)>;

  using Scored = std::pair<std::string_view, double>;

  SortedSet();
  SortedSet(SortedSet&&) noexcept;
  SortedSet& operator=(SortedSet&&) noexcept;
  ~SortedSet();

  SortedSet clone() const;
  bool empty() const { return size() == 0; }
  size_t size() const;
  bool is_packed() const { return large_ == nullptr; }
  std::string_view encoding() const { return is_packed() ? "listpack" : "skiplist"; }
  size_t memory_usage() const;

  std::optional<double> score(std::string_view member) const;
  size_t rank(std::string_view member, double score) const;

  // The number of leading members for which `before` is true.
  size_t partition_point(FunctionRef<bool(std::string_view member, double score)> before) const;

  void for_each(IndexRange ranks, bool reverse, Visitor visit) const;
  void for_each(Visitor visit) const { for_each({0, size()}, false, visit); }
  uint64_t scan(uint64_t cursor, size_t count, Visitor visit) const;
  void pick(Random& random, Visitor visit) const;

  // Start loading what finding or putting the first kPrefetchedMembers of these will read.
  void prefetch_members(std::span<const std::string_view> members) const;
  void prefetch_puts(std::span<const Scored> members) const;

  bool put(std::string_view member, double score, const PackingLimits& limits);  // True if new.
  bool erase(std::string_view member);
  void erase(IndexRange ranks);

  struct Frozen {
    size_t size() const { return members.size(); }
    void for_each(Visitor visit) const;  // In no order.
    std::optional<double> score(std::string_view member) const;

    FrozenRecords members;
  };
  Frozen freeze() const;

  // Makes a large set of members that come in any order, faster than put() does.
  class Builder;

  void check_invariants() const;

 private:
  struct Large;

  void unpack();

  Packed packed_;  // Member, score, member, score...
  std::unique_ptr<Large> large_;
};

class SortedSet::Builder {
 public:
  Builder() { set_.unpack(); }

  bool add(std::string_view member, double score);  // False if it is repeated.
  SortedSet finish() &&;

 private:
  SortedSet set_;
  std::vector<std::pair<double, const RecordBox*>> unordered_;
};

}  // namespace roarkv
