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

// A member of a large set. Its rough score settles most comparisons without a look at the box.
struct [[gnu::packed]] Ranked {
  std::string_view member() const { return box->record().key; }
  double score() const { return score_of(box->record()); }
  bool operator==(const Ranked& other) const { return box == other.box; }

  const RecordBox* box;
  float rough;
};

// True of the members before this one, and of itself if `inclusive`.
struct Precedes {
  bool operator()(std::string_view other, double its_score) const {
    return its_score != score ? its_score < score : other.compare(member) < int{inclusive};
  }
  bool operator()(const Ranked& other) const {
    return other.rough != rough ? other.rough < rough : (*this)(other.member(), other.score());
  }
  bool surely(const Ranked& other) const { return other.rough < rough; }
  bool maybe(const Ranked& other) const { return other.rough <= rough; }
  void prefetch_for(const Ranked& other) const {
    if (other.rough == rough) prefetch(other.box);
  }

  std::string_view member;
  double score;
  float rough = 0;  // Only for a large set.
  bool inclusive = false;
};

// A caller's predicate, which may look at any member.
struct Satisfies {
  bool operator()(const Ranked& item) const { return predicate(item.member(), item.score()); }
  void prefetch_for(const Ranked& item) const { prefetch(item.box); }

  FunctionRef<bool(std::string_view, double)> predicate;
};

}  // namespace

struct SortedSet::Large {
  // A higher score never has a lower rough one. Measuring from a score of the set's own keeps apart
  // those that are large but close together, as times are.
  float roughen(double score) const { return static_cast<float>(score - origin); }
  void set_origin(double median) { origin = std::isfinite(median) ? median : 0; }

  Precedes before(std::string_view member, double score) const {
    return {member, score, roughen(score)};
  }
  Precedes through(std::string_view member, double score) const {
    return {member, score, roughen(score), true};
  }

  const RecordBox* store(std::string_view member, double score) {
    const std::string_view bytes(reinterpret_cast<const char*>(&score), sizeof score);
    return members.put(member, bytes, BlockTable::Boxing::kAlways).box;
  }
  void append(const RecordBox* box, double score) {
    order.insert([](const Ranked&) { return true; }, {box, roughen(score)});
  }
  bool unlink(std::string_view member) {
    const std::optional<Record> record = members.records().find(member);
    if (record) order.erase_last(through(member, score_of(*record)));
    return record.has_value();
  }

  static std::unique_ptr<Large> copy_of(const SortedSet& set) {
    auto large = std::make_unique<Large>();
    if (const size_t middle = set.size() / 2; !set.empty()) {
      set.for_each({middle, middle + 1}, false,
                   [&](std::string_view, double score) { large->set_origin(score); });
    }
    set.for_each([&](std::string_view member, double score) {
      large->append(large->store(member, score), score);
    });
    return large;
  }

  RecordTable members;
  RankedTree<Ranked> order;
  double origin = 0;  // Fixed while `order` has any member.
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
  if (is_packed()) return partition_point(Precedes{member, score});
  return large_->order.partition_point(large_->before(member, score));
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
                                  [&](const Ranked& item) { visit(item.member(), item.score()); });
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
    large_->order.prefetch_leaf(large_->before(member, new_score));
  for (const auto& [member, new_score] : members) {
    if (const std::optional<double> old = score(member))
      large_->order.prefetch_leaf(large_->before(member, *old));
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
  const Precedes place = large_->before(member, score);
  large_->order.insert(place, {large_->store(member, score), place.rough});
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
  unordered_.emplace_back(score, set_.large_->store(member, score));
  return set_.large_->members.records().size() == unordered_.size();
}

SortedSet SortedSet::Builder::finish() && {
  std::ranges::sort(unordered_, [](const auto& a, const auto& b) {
    return a.first != b.first ? a.first < b.first : a.second->record().key < b.second->record().key;
  });
  if (!unordered_.empty()) set_.large_->set_origin(unordered_[unordered_.size() / 2].first);
  for (const auto& [score, box] : unordered_) set_.large_->append(box, score);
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
    large_->order.for_each({0, size()}, false, [&](const Ranked& item) {
      CHECK(item.rough == large_->roughen(item.score()));
    });
    CHECK(packed_.empty() && large_->members.records().size() == size());
  }
  size_t seen = 0;
  for_each([&](std::string_view member, double its_score) {
    CHECK(score(member) == its_score && rank(member, its_score) == seen++);
  });
}

}  // namespace roarkv
