#include "core/types/sorted_set.h"

#include <cmath>

#include "core/types/ranked_tree.h"

namespace roarkv {
namespace {

// An integral score is packed as an integer. Any other, and -0, is packed as a marker byte, so that
// it cannot be read as an integer, and the double's bytes without the low ones that are zero.
class PackedScore {
 public:
  explicit PackedScore(double score) : score_(score) {}

  Packed::Item item() {
    if (std::abs(score_) < 0x1p62 && std::trunc(score_) == score_ && !is_negative_zero(score_))
      return static_cast<int64_t>(score_);
    store(bytes_ + 1, score_);
    const size_t zeros = std::countr_zero(std::bit_cast<uint64_t>(score_)) / 8;
    bytes_[zeros] = 'd';
    return std::string_view(bytes_ + zeros, sizeof bytes_ - zeros);
  }

  static double read(const Packed::Iterator& at) {
    if (const std::optional<int64_t> whole = at.integer()) return static_cast<double>(*whole);
    const std::string_view high_bytes = (*at).substr(1);
    char bytes[sizeof(double)] = {};
    high_bytes.copy(std::end(bytes) - high_bytes.size(), high_bytes.size());
    return load<double>(bytes);
  }

 private:
  double score_;
  char bytes_[1 + sizeof(double)];
};

double score_of(const Record* record) { return load<double>(record->value().data()); }

auto precedes(std::string_view member, double score) {
  return [=](std::string_view other, double its_score) {
    return its_score != score ? its_score < score : other < member;
  };
}

}  // namespace

struct SortedSet::Large {
  size_t partition_point(const auto& before) const {
    return order.partition_point(
        [&](const Record* record) { return before(record->key(), score_of(record)); });
  }
  const Record* store(std::string_view member, double score) {
    return members.put(member, {reinterpret_cast<const char*>(&score), sizeof score}).record;
  }
  void append(std::string_view member, double score) {
    order.insert(order.size(), store(member, score));
  }
  bool unlink(std::string_view member) {
    const Record* record = members.records().find(member);
    if (record != nullptr) order.erase(partition_point(precedes(member, score_of(record))));
    return record != nullptr;
  }

  RecordTable members;
  RankedTree<const Record*> order;
};

SortedSet::SortedSet() = default;
SortedSet::SortedSet(SortedSet&&) noexcept = default;
SortedSet& SortedSet::operator=(SortedSet&&) noexcept = default;
SortedSet::~SortedSet() = default;

SortedSet SortedSet::clone() const {
  SortedSet copy;
  copy.packed_ = packed_.clone();
  if (is_packed()) return copy;
  copy.large_ = std::make_unique<Large>();
  for_each([&](std::string_view member, double score) { copy.large_->append(member, score); });
  return copy;
}

size_t SortedSet::size() const { return is_packed() ? packed_.size() / 2 : large_->order.size(); }

size_t SortedSet::memory_usage() const {
  return is_packed()
             ? packed_.memory_usage()
             : large_->members.memory_usage() + sizeof large_->order + large_->order.memory_usage();
}

std::optional<double> SortedSet::score(std::string_view member) const {
  if (is_packed()) {
    const Packed::Iterator at = packed_.find(member, 2);
    return at != packed_.end() ? std::optional(PackedScore::read(at.next())) : std::nullopt;
  }
  const Record* record = large_->members.records().find(member);
  return record != nullptr ? std::optional(score_of(record)) : std::nullopt;
}

size_t SortedSet::rank(std::string_view member, double score) const {
  return partition_point(precedes(member, score));
}

size_t SortedSet::partition_point(FunctionRef<bool(std::string_view, double)> before) const {
  if (!is_packed()) return large_->partition_point(before);
  size_t rank = 0;
  for (Packed::Iterator at = packed_.begin();
       at != packed_.end() && before(*at, PackedScore::read(at.next())); at = at.next(2))
    ++rank;
  return rank;
}

void SortedSet::for_each(IndexRange ranks, bool reverse, Visitor visit) const {
  if (!is_packed())
    return large_->order.for_each(
        ranks, reverse, [&](const Record* record) { visit(record->key(), score_of(record)); });
  Packed::Iterator at = packed_.at(2 * (reverse ? ranks.end : ranks.begin));
  for (size_t left = ranks.size(); left > 0; --left) {
    if (reverse) at = at.next(-2);
    visit(*at, PackedScore::read(at.next()));
    if (!reverse) at = at.next(2);
  }
}

uint64_t SortedSet::scan(uint64_t cursor, size_t count, Visitor visit) const {
  if (!is_packed())
    return large_->members.scan(
        cursor, count, [&](const Record& record) { visit(record.key(), score_of(&record)); });
  for_each(visit);
  return 0;
}

void SortedSet::pick(Random& random, Visitor visit) const {
  const size_t rank = random.below(size());
  for_each({rank, rank + 1}, false, visit);
}

bool SortedSet::put(std::string_view member, double score, const PackingLimits& limits) {
  if (is_packed()) {
    const bool existed = erase(member);
    const bool fits = std::cmp_less(size(), limits.zset_max_listpack_entries) &&
                      std::cmp_less_equal(member.size(), limits.zset_max_listpack_value);
    if (existed || (fits && packed_.bytes() + member.size() < Packed::kMaxBytes)) {
      packed_.insert(packed_.at(2 * rank(member, score)), {member, PackedScore(score).item()});
      return !existed;
    }
    unpack();
  }
  const bool existed = large_->unlink(member);
  large_->order.insert(large_->partition_point(precedes(member, score)),
                       large_->store(member, score));
  return !existed;
}

bool SortedSet::erase(std::string_view member) {
  if (!is_packed()) return large_->unlink(member) && large_->members.erase(member);
  const Packed::Iterator at = packed_.find(member, 2);
  if (at == packed_.end()) return false;
  packed_.erase(at, 2);
  return true;
}

void SortedSet::erase(IndexRange ranks) {
  if (ranks.empty()) return;
  if (is_packed()) return void(packed_.erase(packed_.at(2 * ranks.begin), 2 * ranks.size()));
  large_->order.for_each(ranks, false,
                         [&](const Record* record) { large_->members.erase(record->key()); });
  for (size_t rank = ranks.end; rank > ranks.begin; --rank) large_->order.erase(rank - 1);
}

SortedSet::Frozen SortedSet::freeze() const { return {large_->members.freeze()}; }

void SortedSet::Frozen::for_each(Visitor visit) const {
  members.for_each([&](std::string_view member, std::string_view score) {
    visit(member, load<double>(score.data()));
  });
}

std::optional<double> SortedSet::Frozen::score(std::string_view member) const {
  const std::optional<std::string> bytes = members.find(member);
  return bytes ? std::optional(load<double>(bytes->data())) : std::nullopt;
}

bool SortedSet::Builder::add(std::string_view member, double score) {
  unordered_.emplace_back(score, set_.large_->store(member, score));
  return set_.large_->members.records().size() == unordered_.size();
}

SortedSet SortedSet::Builder::finish() && {
  std::ranges::sort(unordered_, [](const auto& a, const auto& b) {
    return a.first != b.first ? a.first < b.first : a.second->key() < b.second->key();
  });
  RankedTree<const Record*>& order = set_.large_->order;
  for (const auto& [score, record] : unordered_) order.insert(order.size(), record);
  return std::move(set_);
}

void SortedSet::unpack() {
  auto large = std::make_unique<Large>();
  for_each([&](std::string_view member, double score) { large->append(member, score); });
  large_ = std::move(large);
  packed_ = {};
}

void SortedSet::check_invariants() const {
  packed_.check_invariants();
  if (!is_packed()) {
    large_->members.check_invariants();
    large_->order.check_invariants();
    CHECK(packed_.empty() && large_->members.records().size() == size());
  }
  size_t seen = 0;
  for_each([&](std::string_view member, double its_score) {
    CHECK(score(member) == its_score && rank(member, its_score) == seen++);
  });
}

}  // namespace roarkv
