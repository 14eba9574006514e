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

double score_of(const Record& record) { return load<double>(record.value.data()); }

// A member of a large set. The score is here as well, so most comparisons leave the box alone.
struct Ranked {
  std::string_view member() const { return box->record().key; }
  bool operator==(const Ranked&) const = default;

  double score;
  const RecordBox* box;
};

// True of the members before this one, and of itself if `inclusive`.
struct Precedes {
  bool operator()(std::string_view other, double its_score) const {
    return its_score != score ? its_score < score : other.compare(member) < int{inclusive};
  }
  bool operator()(const Ranked& other) const {
    return other.score != score ? other.score < score : (*this)(other.member(), score);
  }
  bool surely(const Ranked& other) const { return other.score < score; }
  bool maybe(const Ranked& other) const { return other.score <= score; }
  void prefetch_for(const Ranked& other) const {
    if (other.score == score) prefetch(other.box);
  }

  std::string_view member;
  double score;
  bool inclusive = false;
};

// A caller's predicate, which may look at any member.
struct Satisfies {
  bool operator()(const Ranked& item) const { return predicate(item.member(), item.score); }
  void prefetch_for(const Ranked& item) const { prefetch(item.box); }

  FunctionRef<bool(std::string_view, double)> predicate;
};

}  // namespace

struct SortedSet::Large {
  Ranked store(std::string_view member, double score) {
    const std::string_view bytes(reinterpret_cast<const char*>(&score), sizeof score);
    return {score, members.put(member, bytes, BlockTable::Boxing::kAlways).box};
  }
  void append(Ranked item) {
    order.insert([](const Ranked&) { return true; }, item);
  }
  bool unlink(std::string_view member) {
    const std::optional<Record> record = members.records().find(member);
    if (record) order.erase_last(Precedes{member, score_of(*record), true});
    return record.has_value();
  }

  static std::unique_ptr<Large> copy_of(const SortedSet& set) {
    auto large = std::make_unique<Large>();
    set.for_each(
        [&](std::string_view member, double score) { large->append(large->store(member, score)); });
    return large;
  }

  RecordTable members;
  RankedTree<Ranked> order;
};

SortedSet::SortedSet() = default;
SortedSet::SortedSet(SortedSet&&) noexcept = default;
SortedSet& SortedSet::operator=(SortedSet&&) noexcept = default;
SortedSet::~SortedSet() = default;

SortedSet SortedSet::clone() const {
  SortedSet copy;
  copy.packed_ = packed_.clone();
  if (!is_packed()) copy.large_ = Large::copy_of(*this);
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
  const std::optional<Record> record = large_->members.records().find(member);
  return record ? std::optional(score_of(*record)) : std::nullopt;
}

size_t SortedSet::rank(std::string_view member, double score) const {
  const Precedes before{member, score};
  return is_packed() ? partition_point(before) : large_->order.partition_point(before);
}

size_t SortedSet::partition_point(FunctionRef<bool(std::string_view, double)> before) const {
  if (!is_packed()) return large_->order.partition_point(Satisfies{before});
  size_t rank = 0;
  for (Packed::Iterator at = packed_.begin();
       at != packed_.end() && before(*at, PackedScore::read(at.next())); at = at.next(2))
    ++rank;
  return rank;
}

void SortedSet::for_each(IndexRange ranks, bool reverse, Visitor visit) const {
  if (!is_packed())
    return large_->order.for_each(ranks, reverse,
                                  [&](const Ranked& item) { visit(item.member(), item.score); });
  Packed::Iterator at = packed_.at(2 * (reverse ? ranks.end : ranks.begin));
  for (size_t left = ranks.size(); left > 0; --left) {
    if (reverse) at = at.next(-2);
    visit(*at, PackedScore::read(at.next()));
    if (!reverse) at = at.next(2);
  }
}

uint64_t SortedSet::scan(uint64_t cursor, size_t count, Visitor visit) const {
  if (!is_packed())
    return large_->members.records().scan(
        cursor, count, [&](const Record& record) { visit(record.key, score_of(record)); });
  for_each(visit);
  return 0;
}

void SortedSet::pick(Random& random, Visitor visit) const {
  const size_t rank = random.below(size());
  for_each({rank, rank + 1}, false, visit);
}

void SortedSet::prefetch_members(std::span<const std::string_view> members) const {
  if (!is_packed()) large_->members.records().prefetch_for(members);
}

void SortedSet::prefetch_puts(std::span<const Scored> members) const {
  if (is_packed()) return;
  members = members.first(std::min(members.size(), kPrefetchedMembers));
  std::string_view names[kPrefetchedMembers];
  std::ranges::transform(members, names, &Scored::first);
  prefetch_members({names, members.size()});
  for (const auto& [member, new_score] : members)
    large_->order.prefetch_leaf(Precedes{member, new_score});
  for (const auto& [member, new_score] : members) {
    if (const std::optional<double> old = score(member))
      large_->order.prefetch_leaf(Precedes{member, *old});
  }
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
  large_->order.insert(Precedes{member, score}, large_->store(member, score));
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
                         [&](const Ranked& item) { large_->members.erase(item.member()); });
  for (size_t rank = ranks.end; rank > ranks.begin; --rank) large_->order.erase_at(rank - 1);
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
  unordered_.emplace_back(score, set_.large_->store(member, score).box);
  return set_.large_->members.records().size() == unordered_.size();
}

SortedSet SortedSet::Builder::finish() && {
  std::ranges::sort(unordered_, [](const auto& a, const auto& b) {
    return a.first != b.first ? a.first < b.first : a.second->record().key < b.second->record().key;
  });
  for (const auto& [score, box] : unordered_) set_.large_->append({score, box});
  return std::move(set_);
}

void SortedSet::unpack() {
  large_ = Large::copy_of(*this);
  packed_ = {};
}

void SortedSet::check_invariants() const {
  packed_.check_invariants();
  if (!is_packed()) {
    large_->members.records().check_invariants();
    large_->order.check_invariants();
    CHECK(packed_.empty() && large_->members.records().size() == size());
  }
  size_t seen = 0;
  for_each([&](std::string_view member, double its_score) {
    CHECK(score(member) == its_score && rank(member, its_score) == seen++);
  });
}

}  // namespace roarkv
