#include "server/durability/in_sync_replicas.h"

#include <algorithm>

#include "core/base/messages.h"
#include "core/base/text.h"
#include "core/keyspace/observer.h"
#include "persistence/whole_file.h"
#include "server/config/config.h"
#include "server/durability/feed.h"
#include "server/durability/state_files.h"

namespace roarkv {
namespace {

using namespace std::chrono_literals;

// How long etcd or the Sentinels get to approve going on without a replica.
constexpr Time kLongestApproval = 8000;

std::set<std::string> missing_from(const InSyncSet& after, const InSyncSet& before) {
  std::set<std::string> missing;
  std::ranges::set_difference(before.replicas, after.replicas,
                              std::inserter(missing, missing.end()));
  return missing;
}

}  // namespace

InSyncReplicas::InSyncReplicas(Feed& feed, Folder& folder, const Config& config, const Clock& clock,
                               Callbacks callbacks)
    : feed_(feed),
      folder_(folder),
      config_(config),
      clock_(clock),
      callbacks_(std::move(callbacks)) {}

// A primary that Sentinel was watching may have been replaced while it was down.
Status InSyncReplicas::start() {
  saved_ = TRY(read_whole_file(folder_, kSentinelFile)).value_or("");
  const std::lock_guard lock(mutex_);
  if (std::optional<SentinelState> state = parse_sentinel_state(saved_); state && leading_) {
    const size_t copies = state->replicas.size();
    rule_ = InSyncRule({std::move(state->replicas), copies});
    sentinels_ = {std::move(state->memory), clock_.now()};
    feed_.activate();
    update_acknowledgeable();
  }
  thread_.start([this] { return step(); });
  return {};
}

void InSyncReplicas::lead(InSyncSet recorded) {
  const std::lock_guard lock(mutex_);
  leading_ = true;
  if (!recorded.replicas.empty()) feed_.activate();
  rule_ = InSyncRule(std::move(recorded));
  update_acknowledgeable();
  thread_.wake();
}

void InSyncReplicas::step_down() {
  {
    const std::lock_guard lock(mutex_);
    if (!std::exchange(leading_, false)) return;
    ++demotions_;
    before_demotion_ = acknowledgeable_;
    rule_ = InSyncRule();
    sentinels_ = {};
    ready_.reset();
    refusal_ = Refusal::kNone;
    update_acknowledgeable();
  }
  thread_.wake();
}

void InSyncReplicas::apply_settings() {
  const std::shared_ptr<const Settings> settings = config_.get();
  const std::lock_guard lock(mutex_);
  policy_ = {settings->sync_replicas, settings->sync_replicas_timeout};
  if (policy_.copies) sentinels_ = {};
  review(clock_.now());
}

InSyncReplicas::Ticket InSyncReplicas::ticket(uint64_t demotions) const {
  const std::lock_guard lock(mutex_);
  return {
      demotions, static_cast<InSyncRule::Offset>(feed_.offset()),
      clock_.now() + policy_.timeout + (policy_.copies.value_or(0) == 0 ? kLongestApproval : 0)};
}

Result<bool> InSyncReplicas::may_acknowledge(const Ticket& ticket, Time now) const {
  const std::lock_guard lock(mutex_);
  if (demotions_ == ticket.demotions + 1 && ticket.offset <= before_demotion_) return true;
  return judge(ticket, acknowledgeable_, now);
}

Result<bool> InSyncReplicas::is_replicated(const Ticket& ticket, Time now) const {
  const std::lock_guard lock(mutex_);
  return judge(ticket, rule_.replicated(), now);
}

Result<bool> InSyncReplicas::judge(const Ticket& ticket, InSyncRule::Offset safe, Time now) const {
  const bool still_leads = leading_ && demotions_ == ticket.demotions;
  if (still_leads && ticket.offset <= safe) return true;
  if (!still_leads || refusal_ == Refusal::kReplaced)
    return Error{"this node is no longer the primary", "NOREPLICAS"};
  if (now >= ticket.deadline) return Error{"too few replicas confirmed it in time", "NOREPLICAS"};
  return false;
}

Status InSyncReplicas::admit_write() const {
  const Refusal refusal = refusal_.load(std::memory_order_relaxed);
  if (refusal == Refusal::kNone) [[likely]]
    return {};
  return Error{refusal == Refusal::kReplaced
                   ? "Sentinel has chosen another primary."
                   : "A replica is gone, and Sentinel has not confirmed that this is the primary.",
               "NOREPLICAS"};
}

void InSyncReplicas::on_ack(const std::string& replica, uint64_t held) {
  std::unique_lock lock(mutex_);
  if (!leading_) return;
  const InSyncRule::Offset before = acknowledgeable_;
  rule_.on_ack(replica, static_cast<InSyncRule::Offset>(held));
  update_acknowledgeable();
  const bool has_advanced = acknowledgeable_ > before;
  // A replica that has caught up joins the set at once. Any other waits for the periodic review.
  if (!reviewing_ || (held == feed_.offset() && !rule_.recorded().replicas.contains(replica)))
    thread_.wake();
  lock.unlock();
  if (has_advanced) callbacks_.on_progress();
}

void InSyncReplicas::on_shutdown_of(const std::string& replica) {
  const std::lock_guard lock(mutex_);
  if (rule_.recorded().replicas.contains(replica)) shut_down_.insert(replica);
}

void InSyncReplicas::on_hello(std::string_view hello) {
  const std::lock_guard lock(mutex_);
  if (!leading_ || policy_.copies || callbacks_.on_proposal) return;
  sentinels_.on_hello(hello, static_cast<InSyncRule::Offset>(feed_.offset()), clock_.now());
  thread_.wake();
}

void InSyncReplicas::forget_sentinels() {
  const std::lock_guard lock(mutex_);
  sentinels_ = {};
  review(clock_.now());
}

void InSyncReplicas::set_members(std::set<std::string> members) {
  const std::lock_guard lock(mutex_);
  members_ = std::move(members);
}

std::optional<InSyncSet> InSyncReplicas::submit() {
  const std::lock_guard lock(mutex_);
  return rule_.submit();
}

void InSyncReplicas::on_recorded(InSyncSet set) {
  {
    const std::lock_guard lock(mutex_);
    rule_.on_recorded(std::move(set));
    ready_.reset();
    review(clock_.now());
  }
  callbacks_.on_progress();
}

Background::Rest InSyncReplicas::step() {
  std::unique_lock lock(mutex_);
  const InSyncRule::Offset before = acknowledgeable_;
  review(clock_.now());
  const bool has_advanced = acknowledgeable_ > before;
  const bool has_work = reviewing_ = leading_ && (feed_.active() || sentinels_.is_watched());
  const std::string state =
      sentinels_.is_watched() ? to_text({sentinels_.memory(), rule_.recorded().replicas}) : "";
  lock.unlock();

  if (has_advanced) callbacks_.on_progress();
  const bool is_saved = state == saved_ || save(state);
  return has_work || !is_saved ? 20ms : Background::kUntilWoken;
}

bool InSyncReplicas::save(const std::string& state) {
  Status saved;
  if (!state.empty()) {
    saved = write_whole_file(folder_, kSentinelFile, state);
  } else if (folder_.revision(kSentinelFile)) {
    saved = folder_.remove(kSentinelFile);
  }
  if (!std::exchange(is_save_failing_, !saved.ok()) && !saved.ok())
    message::warn("{}", saved.message());
  if (saved.ok()) saved_ = state;
  return saved.ok();
}

void InSyncReplicas::review(Time now) {
  if (!leading_) return update_acknowledgeable();
  // Replies are held back until the mutex is released, so no write after `feed.end` can be
  // acknowledged without the replicas that are proposed here.
  const Feed::Report feed = feed_.report();
  std::set<std::string> online;
  for (const Replica& replica : feed.replicas) {
    if (replica.online) online.insert(replica.name);
  }
  const auto is_member = [&](const std::string& replica) {
    if (callbacks_.on_proposal) return members_.contains(replica);
    return online.contains(replica) || (sentinels_.is_watched() && !shut_down_.contains(replica));
  };
  rule_.review({now, static_cast<InSyncRule::Offset>(feed.end.offset), online, is_member}, policy_);

  if (!callbacks_.on_proposal) {
    record_alone(now);
  } else if (const InSyncSet* proposal = rule_.ready_proposal(); proposal == nullptr) {
    ready_.reset();
  } else if (ready_ != *proposal) {
    ready_ = *proposal;
    callbacks_.on_proposal();
  }
  feed_.mark_in_sync(rule_.recorded().replicas);
  update_acknowledgeable();
}

// Records the proposed set outside a cluster, where there is no etcd.
void InSyncReplicas::record_alone(Time now) {
  const InSyncSet* proposal = rule_.ready_proposal();
  const InSyncSet& recorded = rule_.recorded();
  std::set<std::string> lost;
  if (proposal != nullptr && sentinels_.is_watched()) lost = missing_from(*proposal, recorded);
  std::erase_if(lost, [&](const std::string& replica) { return shut_down_.contains(replica); });
  if (!std::ranges::includes(lost_, lost)) sentinels_.doubt_again();
  if (std::exchange(lost_, lost).empty()) lost_since_ = now;

  sentinels_.review(recorded.replicas.empty() ? std::nullopt : std::optional(rule_.replicated()),
                    !lost.empty(), now);
  const bool approved = lost.empty() || sentinels_.is_confirmed();
  refusal_ = sentinels_.is_replaced()                            ? Refusal::kReplaced
             : !approved && now - lost_since_ > kLongestApproval ? Refusal::kStuck
                                                                 : Refusal::kNone;
  if (proposal == nullptr || !approved) return;
  for (const std::string& replica : missing_from(*proposal, recorded)) {
    message::warn("Going on without the replica {}", quote(replica));
    shut_down_.erase(replica);
  }
  rule_.on_recorded(*proposal);
}

void InSyncReplicas::update_acknowledgeable() {
  acknowledgeable_ = leading_ ? rule_.acknowledgeable(policy_) : InSyncRule::kNothing;
}

}  // namespace roarkv
