#include "core/table/sweep.h"

#include <algorithm>
#include <functional>
#include <iterator>
#include <optional>
#include <vector>

#include "core/roaring/chunk_read_ahead.h"
#include "core/table/match.h"

namespace roarkv::tables {
namespace {

// Collects rows of one chunk, in any order.
class RowCollector {
 public:
  RowCollector() { std::ranges::fill(room_->words, 0); }

  void add(uint32_t row) { room_->words[row / 64] |= uint64_t{1} << row % 64; }
  Part finish() const {
    return {ChunkView::of_words(room_->words, kernels::count_bits(room_->words, kChunkBytes)),
            room_};
  }

 private:
  std::shared_ptr<Scratch> room_ = std::make_shared<Scratch>();
};

int64_t clamp_to_64_bits(Wide number) {
  return static_cast<int64_t>(std::clamp<Wide>(number, INT64_MIN, INT64_MAX));
}

}  // namespace

Status Budget::check() const {
  if (charged_ > memory_) {
    return fail_as("OOM",
                   "the query would need more than work-memory allows, which is {} MB: ask for "
                   "fewer groups, days or rows, or raise it",
                   memory_ >> 20);
  }
  return cancellation_ != nullptr ? cancellation_->check() : Status();
}

bool ChunkReader::seek(Filter filter, uint64_t key, uint64_t end) {
  key_ = evaluator_.next(filter, key);
  if (key_ >= end || budget_.is_spent()) return false;
  rows_ = evaluate(filter);
  has_all_rows_ = rows_.cardinality() == Part(plan_.table().rows().find(key_)).cardinality();
  return true;
}

const Part* ChunkReader::rows_to_scan() {
  return has_all_rows_ ? nullptr : &(rows_ = as_bitset(std::move(rows_)));
}

Part ChunkReader::among_rows(const Part& part) {
  if (has_all_rows_ || part.empty()) return part;
  rows_ = as_bitset_if_long(std::move(rows_));
  return combine(Op::kAnd, part, rows_);
}

const Bitmap& ChunkReader::superset(size_t term) {
  const Term& wanted = plan_.terms()[term];
  if (wanted.rows != nullptr) return *wanted.rows;
  if (wanted.field != nullptr) return wanted.field->rows();
  const bool needs_event = wanted.kind != Term::Kind::kTotal && wanted.events.history != nullptr;
  return needs_event ? wanted.events.history->ever() : plan_.table().rows();
}

Part ChunkReader::compute(size_t term, uint64_t key) {
  const Term& wanted = plan_.terms()[term];
  switch (wanted.kind) {
    case Term::Kind::kRows:
      return Part(wanted.rows->find(key));
    case Term::Kind::kField:
      if (wanted.low > INT64_MAX || wanted.high < INT64_MIN) return {};
      return ids_between(wanted.field->values(), key, clamp_to_64_bits(wanted.low),
                         clamp_to_64_bits(wanted.high));
    case Term::Kind::kDid:
      return find_did(wanted.events, wanted.days);
    case Term::Kind::kFirst: {
      const Part did = find_did(wanted.events, wanted.days);
      if (did.empty()) return {};
      return combine(Op::kAndNot, did, find_did_before(wanted.events, wanted.days.first));
    }
    default:
      return find_totals(wanted);
  }
}

Part ChunkReader::find_did(const EventChoice& events, Days days) {
  if (budget_.is_spent()) return {};
  if (events.condition) {
    std::optional<RowCollector> found;
    scan(events, days, nullptr, [&](const EventPack&, const auto& chosen, const uint16_t* rows) {
      if (!found) found.emplace();
      for_each_bit(chosen, [&](size_t at) { found->add(rows[at]); });
    });
    return found ? found->finish() : Part();
  }
  Fold found(Op::kOr);
  plan_.for_each_history(events, [&](const EventHistory& history) {
    if (history.is_all_within(days)) return found.add(Part(history.ever().find(key_)));
    history.days().for_each(days.first, days.last, [&](int64_t, const DayEvents& day) {
      found.add(Part(day.rows.find(key_)));
    });
  });
  return found.finish();
}

Part ChunkReader::find_did_before(const EventChoice& events, Day day) {
  Fold found(Op::kOr);
  found.add(find_did(events, {kFirstDay, day - 1}));
  plan_.for_each_history(
      events, [&](const EventHistory& history) { found.add(Part(history.dropped().find(key_))); });
  return found.finish();
}

Part ChunkReader::find_totals(const Term& term) {
  if (totals_ == nullptr) totals_ = std::make_unique_for_overwrite<Wide[]>(kChunkIds);
  Wide* const totals = totals_.get();
  const Part active = find_did({term.events.history}, term.days);
  if (budget_.is_spent()) return {};
  active.for_each([&](uint32_t row) { totals[row] = 0; });
  scan(term.events, term.days, nullptr,
       [&](const EventPack& pack, const EventPack::Mask& chosen, const uint16_t* rows) {
         if (term.property == nullptr)
           return for_each_bit(chosen, [&](size_t at) { ++totals[rows[at]]; });
         for_each_value(pack, chosen, term.property->id(),
                        [&](size_t at, int64_t value) { totals[rows[at]] += value; });
       });
  const bool idle_rows_pass = term.in_range(0);
  RowCollector others;
  active.for_each([&](uint32_t row) {
    if (term.in_range(totals[row]) != idle_rows_pass) others.add(row);
  });
  if (!idle_rows_pass) return others.finish();
  return combine(Op::kAndNot, Part(plan_.table().rows().find(key_)), others.finish());
}

void ChunkReader::scan(const EventChoice& events, Days days, const Part* among, VisitPack visit,
                       bool needs_rows) {
  const auto scan_pack = [&](const EventPack& pack) {
    uint16_t rows[EventPack::kMaxEvents];
    if (needs_rows || among != nullptr) pack.read_rows(rows);
    EventPack::Mask chosen = pack.all();
    for (size_t start = 0; among != nullptr && start < pack.size(); start += EventPack::kBlock) {
      uint64_t bits = 0;
      for (size_t at = std::min(start + EventPack::kBlock, pack.size()); at-- > start;)
        bits = bits << 1 | (among->words()[rows[at] / 64] >> rows[at] % 64 & 1);
      chosen[start / EventPack::kBlock] = bits;
    }
    apply_condition(plan_, events, pack, chosen);
    if (chosen != EventPack::Mask()) visit(pack, chosen, rows);
  };
  // Each pack is read only once the next one is on its way from memory.
  const EventPack* waiting = nullptr;
  plan_.any_history(events, [&](const EventHistory& history) {
    return history.days().any_of(days.first, days.last, [&](int64_t, const DayEvents& day) {
      const ChunkEvents* chunk = day.details.find(key_);
      if (chunk == nullptr) return false;
      for (const EventPack& pack : chunk->packs()) {
        pack.prefetch_records();
        if (const EventPack* ready = std::exchange(waiting, &pack)) scan_pack(*ready);
      }
      return budget_.is_spent();
    });
  });
  if (waiting != nullptr) scan_pack(*waiting);
}

size_t count_threads(const Plan& plan, const Budget& budget) {
  if (budget.helpers() == nullptr) return 1;
  return std::max<size_t>(std::min(budget.helpers()->size(), plan.table().rows().chunk_count()), 1);
}

Status sweep(const Plan& plan, Budget& budget, Filter filter,
             FunctionRef<void(ChunkReader&)> visit) {
  // Threads take stretches of chunks in turn, since the oldest rows are often the busiest.
  constexpr size_t kStretchesPerThread = 64;
  const Bitmap& rows = plan.table().rows();
  const size_t threads = count_threads(plan, budget);
  std::vector<uint64_t> bounds = {0};
  if (threads > 1) {
    const size_t stride = rows.chunk_count() / (threads * kStretchesPerThread) + 1;
    for (size_t index = 0; const Chunk& chunk : rows) {
      if (++index % stride == 0) bounds.push_back(chunk.key() + 1);
    }
  }
  bounds.push_back(Evaluator::kEnd);
  std::atomic<size_t> taken = 0;
  const auto list_extents = [&](uint64_t key, Extents& extents) { plan.add_extents(key, extents); };
  const auto work = [&](size_t thread) {
    ChunkReader reader(plan, budget, thread);
    ChunkReadAhead read_ahead(reader.evaluator(), filter, reader.key(), list_extents);
    for (size_t stretch = taken++; stretch + 1 < bounds.size(); stretch = taken++) {
      for (uint64_t key = bounds[stretch];
           key < bounds[stretch + 1] && reader.seek(filter, key, bounds[stretch + 1]);
           key = reader.key() + 1) {
        if (!reader.rows().empty()) visit(reader);
      }
    }
  };
  threads == 1 ? work(0) : budget.helpers()->for_each(threads, work);
  return budget.check();
}

Result<std::vector<uint64_t>> sweep_counts(
    const Plan& plan, Budget& budget, Filter filter, size_t size,
    FunctionRef<void(ChunkReader&, std::span<uint64_t>)> visit) {
  std::vector<std::vector<uint64_t>> counts(count_threads(plan, budget));
  if (!budget.charge(counts.size() * size * sizeof(uint64_t))) return budget.check();
  for (std::vector<uint64_t>& own : counts) own.resize(size);
  TRY(sweep(plan, budget, filter,
            [&](ChunkReader& chunk) { visit(chunk, counts[chunk.thread()]); }));
  for (const std::vector<uint64_t>& other : std::span(counts).subspan(1))
    std::ranges::transform(counts.front(), other, counts.front().begin(), std::plus());
  return std::move(counts.front());
}

Result<Bitmap> find_rows(const Plan& plan, Budget& budget, Filter filter) {
  std::vector<std::vector<Chunk>> found(count_threads(plan, budget));
  TRY(sweep(plan, budget, filter, [&](ChunkReader& chunk) {
    const Part& rows = chunk.rows();
    found[chunk.thread()].push_back(rows.origin != nullptr ? *rows.origin
                                                           : Chunk(chunk.key(), rows));
  }));
  std::vector<Chunk>& chunks = found.front();
  for (std::vector<Chunk>& other : std::span(found).subspan(1))
    std::ranges::move(other, std::back_inserter(chunks));
  std::ranges::sort(chunks, {}, &Chunk::key);
  Bitmap::Builder rows;
  for (const Chunk& chunk : chunks) rows.append(chunk);
  return rows.finish();
}

}  // namespace roarkv::tables
