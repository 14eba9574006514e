#include "server/stats/hot_keys.h"

#include <sys/resource.h>

#include <algorithm>

#include "server/stats/stats.h"

namespace roarkv {
namespace {

using Sums = std::unordered_map<std::string, int64_t>;

void merge(const HeavyHitters& hitters, Sums& sums) {
  hitters.for_each([&](std::string_view key, int64_t sum) { sums[std::string(key)] += sum; });
}

HotKeys::Ranking rank(const Sums& sums, size_t count) {
  HotKeys::Ranking ranking(std::min(count, sums.size()));
  std::partial_sort_copy(
      sums.begin(), sums.end(), ranking.begin(), ranking.end(),
      [](const auto& left, const auto& right) { return left.second > right.second; });
  return ranking;
}

int64_t to_milliseconds(timeval time) { return time.tv_sec * 1000 + time.tv_usec / 1000; }

}  // namespace

void HotKeyTally::add(const Command& command, Argv argv, HotKeyCost cost) {
  int64_t keys = 0;
  std::string_view any_key;  // In a cluster they are all in one slot.
  command.keys.for_each(argv, [&](size_t position) { ++keys, any_key = argv[position]; });
  if (keys == 0) return;
  const std::lock_guard lock(mutex_);
  if (is_stopped_) return;
  totals_.all += cost;
  if (!plan_.slots.empty() && !std::ranges::binary_search(plan_.slots, slot_of(any_key))) return;
  totals_.selected += cost;
  if (!random_.one_in(plan_.sample_ratio)) return;
  totals_.sampled += cost;
  command.keys.for_each(argv, [&](size_t position) {
    if (plan_.by_time) by_time_.add(argv[position], cost.nanoseconds / keys);
    if (plan_.by_bytes) by_bytes_.add(argv[position], cost.bytes / keys);
  });
}

Status HotKeys::start(HotKeyPlan plan, Time now) {
  const std::lock_guard lock(mutex_);
  if (has_active_session()) return Error{"hotkey tracking session already in progress"};
  session_ = Session{std::move(plan), usage(now)};
  ++version_;
  return {};
}

bool HotKeys::stop(Time now) {
  const std::lock_guard lock(mutex_);
  if (!has_active_session()) return false;
  end_session(now);
  return true;
}

void HotKeys::stop_if_due(Time now) {
  const std::lock_guard lock(mutex_);
  if (has_active_session() && now >= session_->plan.deadline) end_session(now);
}

void HotKeys::end_session(Time now) {
  session_->end = usage(now);
  for (const auto& tally : session_->tallies) {
    const std::lock_guard lock(tally->mutex_);
    tally->is_stopped_ = true;
  }
  ++version_;
}

Status HotKeys::reset() {
  const std::lock_guard lock(mutex_);
  if (has_active_session())
    return Error{"hotkey tracking session in progress, stop tracking first"};
  session_.reset();
  return {};
}

bool HotKeys::is_active() const {
  const std::lock_guard lock(mutex_);
  return has_active_session();
}

std::optional<HotKeys::Report> HotKeys::report(Time now) const {
  const std::lock_guard lock(mutex_);
  if (!session_) return std::nullopt;
  Report report{session_->plan, has_active_session(), session_->start,
                session_->end.value_or(usage(now))};
  Sums times;
  Sums bytes;
  for (const auto& tally : session_->tallies) {
    const std::lock_guard tally_lock(tally->mutex_);
    for (const auto total : {&HotKeyTotals::all, &HotKeyTotals::selected, &HotKeyTotals::sampled})
      report.totals.*total += tally->totals_.*total;
    merge(tally->by_time_, times);
    merge(tally->by_bytes_, bytes);
  }
  report.by_time = rank(times, report.plan.count);
  report.by_bytes = rank(bytes, report.plan.count);
  return report;
}

std::shared_ptr<HotKeyTally> HotKeys::join() {
  const std::lock_guard lock(mutex_);
  if (!has_active_session()) return nullptr;
  return session_->tallies.emplace_back(std::make_shared<HotKeyTally>(session_->plan));
}

HotKeys::Usage HotKeys::usage(Time now) const {
  rusage used = {};
  getrusage(RUSAGE_SELF, &used);
  return {now, to_milliseconds(used.ru_utime), to_milliseconds(used.ru_stime),
          stats_.total(&ThreadStats::bytes_in) + stats_.total(&ThreadStats::bytes_out)};
}

}  // namespace roarkv
