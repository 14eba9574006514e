#include "server/stats/stats.h"

#include <algorithm>
#include <memory>

namespace roarkv {

int64_t CommandStats::calls() const {
  int64_t sum = 0;
  for (const Counter& count : histogram) sum += count.get();
  return sum;
}

uint64_t CommandStats::percentile(double percent) const {
  const double wanted = std::max(1.0, static_cast<double>(calls()) * percent / 100);
  size_t bucket = 0;
  for (int64_t seen = histogram[0].get();
       static_cast<double>(seen) < wanted && bucket + 1 < kBuckets;)
    seen += histogram[++bucket].get();
  return end_of(bucket);
}

ThreadStats::~ThreadStats() {
  for (const auto& stats : by_command_) delete stats.load();
}

ThreadStats& Stats::add_thread() {
  const std::lock_guard lock(mutex_);
  return threads_.emplace_back();
}

int64_t Stats::total(Counter ThreadStats::* counter) const {
  const std::lock_guard lock(mutex_);
  int64_t sum = 0;
  for (const ThreadStats& thread : threads_) sum += (thread.*counter).get();
  return sum;
}

void Stats::for_each_command(
    const CommandTable& table,
    FunctionRef<void(const KnownCommand&, const CommandStats&)> visit) const {
  const std::lock_guard lock(mutex_);
  for (const KnownCommand& command : table.all()) {
    std::unique_ptr<CommandStats> sum;
    for (const ThreadStats& thread : threads_) {
      const CommandStats* part = thread.by_command_[command.id];
      if (part == nullptr) continue;
      if (sum == nullptr) sum = std::make_unique<CommandStats>();
      for (const auto counter :
           {&CommandStats::duration, &CommandStats::rejected, &CommandStats::failed})
        ((*sum).*counter).add((part->*counter).get());
      for (size_t bucket = 0; bucket < CommandStats::kBuckets; ++bucket)
        sum->histogram[bucket].add(part->histogram[bucket].get());
    }
    if (sum != nullptr && sum->calls() + sum->rejected.get() != 0) visit(command, *sum);
  }
}

void Stats::count_error(std::string_view code) {
  // The number of error codes is capped, since scripts can invent any.
  constexpr size_t kMostCodes = 128;
  const bool plain = !code.empty() && code.size() <= 32 &&
                     std::ranges::all_of(code, [](char c) { return c >= 'A' && c <= 'Z'; });
  const std::lock_guard lock(mutex_);
  const bool listed = plain && (errors_.size() < kMostCodes || errors_.contains(std::string(code)));
  ++errors_[std::string(listed ? code : "ERR")];
}

std::map<std::string, int64_t> Stats::errors() const {
  const std::lock_guard lock(mutex_);
  return errors_;
}

void Stats::sample(Time now) {
  const std::array totals{total(&ThreadStats::commands), total(&ThreadStats::bytes_in),
                          total(&ThreadStats::bytes_out)};
  const std::lock_guard lock(mutex_);
  const auto rate = [&](size_t i) {
    return 1000 * static_cast<double>(std::max<int64_t>(totals[i] - sampled_[i], 0)) /
           static_cast<double>(std::max<Time>(now - sampled_at_, 1));
  };
  rates_ = {rate(0), rate(1), rate(2)};
  sampled_ = totals;
  sampled_at_ = now;
}

Stats::Rates Stats::rates() const {
  const std::lock_guard lock(mutex_);
  return rates_;
}

int64_t Stats::note_memory(int64_t bytes) {
  const std::lock_guard lock(mutex_);
  return peak_memory_ = std::max(peak_memory_, bytes);
}

void Stats::reset() {
  const std::lock_guard lock(mutex_);
  errors_.clear();
  peak_memory_ = 0;
  for (ThreadStats& thread : threads_) {
    for (Counter* counter : {&thread.hits,
                             &thread.misses,
                             &thread.commands,
                             &thread.expired_keys,
                             &thread.expired_members,
                             &thread.evicted_keys,
                             &thread.evicted_clients,
                             &thread.bytes_in,
                             &thread.bytes_out,
                             &thread.reads,
                             &thread.writes,
                             &thread.evicted_scripts,
                             &thread.expiry_nanoseconds,
                             &thread.unfinished_expiry_steps,
                             &thread.accepted_connections,
                             &thread.rejected_connections,
                             &thread.input_limit_disconnections,
                             &thread.output_limit_disconnections,
                             &thread.full_syncs,
                             &thread.partial_syncs,
                             &thread.refused_partial_syncs,
                             &thread.long_commands,
                             &thread.disk_waits,
                             &thread.long_command_restarts}) {
      counter->set(0);
    }
    for (CommandStats* stats : thread.by_command_) {
      if (stats == nullptr) continue;
      for (Counter* counter : {&stats->duration, &stats->rejected, &stats->failed}) counter->set(0);
      for (Counter& count : stats->histogram) count.set(0);
    }
  }
}

}  // namespace roarkv
