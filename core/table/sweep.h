#pragma once

#include <atomic>
#include <cstdint>
#include <memory>

#include "core/base/cancellation.h"
#include "core/base/worker_pool.h"
#include "core/roaring/evaluator.h"
#include "core/table/plan.h"

// A question goes through a table one chunk of rows at a time. Each thread gathers a partial result
// of its own, and those are merged at the end.
namespace roarkv::tables {

// What a question may use. Thread-safe.
class Budget {
 public:
  Budget() = default;
  Budget(WorkerPool* helpers, const Cancellation* cancellation, uint64_t memory)
      : helpers_(helpers), cancellation_(cancellation), memory_(memory) {}

  // Either may be null.
  WorkerPool* helpers() const { return helpers_; }
  const Cancellation* cancellation() const { return cancellation_; }

  // Counts memory that is about to be taken. Returns false if that is too much.
  bool charge(uint64_t bytes) { return (charged_ += bytes) <= memory_; }

  void exhaust() { charged_ = memory_ + 1; }

  // Once this holds, the work stops wherever it is, and check() fails.
  bool is_spent() const {
    return charged_.load(std::memory_order_relaxed) > memory_ ||
           (cancellation_ != nullptr && cancellation_->is_due());
  }
  Status check() const;

 private:
  WorkerPool* helpers_ = nullptr;
  const Cancellation* cancellation_ = nullptr;
  uint64_t memory_ = INT64_MAX;
  std::atomic<uint64_t> charged_ = 0;
};

// Reads a plan's sets in one chunk of rows at a time, for one thread.
class ChunkReader final : private TermSource {
 public:
  ChunkReader(const Plan& plan, Budget& budget, size_t thread = 0)
      : plan_(plan), budget_(budget), thread_(thread), evaluator_(plan.expression(), *this) {}

  // Goes to the first chunk from that key on in which the filter may have rows, if it is before
  // `end`.
  bool seek(Filter filter, uint64_t key, uint64_t end = Evaluator::kEnd);

  size_t thread() const { return thread_; }
  const Evaluator& evaluator() const { return evaluator_; }
  const uint64_t& key() const { return key_; }  // It moves with each seek().
  const Part& rows() const { return rows_; }    // Those that pass the filter.

  Part evaluate(Filter filter) { return evaluator_.evaluate(filter, key_); }

  // Those of rows() that had such an event on one of the days, or on any day before one.
  Part did(const EventChoice& events, Days days) { return among_rows(find_did(events, days)); }
  Part did_before(const EventChoice& events, Day day) {
    return among_rows(find_did_before(events, day));
  }

  // Visits packs, with a bit for each chosen event and with the row of each. Unless `among` is
  // null, it is a bitset of the only rows whose events count. Without `needs_rows`, the rows may be
  // left unread.
  using VisitPack =
      FunctionRef<void(const EventPack&, const EventPack::Mask&, const uint16_t* rows)>;
  void scan(const EventChoice& events, Days days, const Part* among, VisitPack visit,
            bool needs_rows = true);

  // rows() as a bitset for scan(), or null if those are all of the chunk's.
  const Part* rows_to_scan();

 private:
  const Bitmap& superset(size_t term) override;
  Part compute(size_t term, uint64_t key) override;

  Part among_rows(const Part& part);
  Part find_did(const EventChoice& events, Days days);
  Part find_did_before(const EventChoice& events, Day day);
  Part find_totals(const Term& term);

  const Plan& plan_;
  Budget& budget_;
  size_t thread_;
  Evaluator evaluator_;
  uint64_t key_ = 0;
  Part rows_;
  bool has_all_rows_ = false;
  std::unique_ptr<Wide[]> totals_;  // For each row of a chunk.
};

// How many threads sweep() uses at most.
size_t count_threads(const Plan& plan, const Budget& budget);

// Visits each chunk in which some row passes the filter.
Status sweep(const Plan& plan, Budget& budget, Filter filter,
             FunctionRef<void(ChunkReader&)> visit);

// The same for a result that is `size` counts, to which each visit adds.
Result<std::vector<uint64_t>> sweep_counts(
    const Plan& plan, Budget& budget, Filter filter, size_t size,
    FunctionRef<void(ChunkReader&, std::span<uint64_t> counts)> visit);

Result<Bitmap> find_rows(const Plan& plan, Budget& budget, Filter filter);

}  // namespace roarkv::tables
