#include "server/replication/feed.h"

#include <algorithm>
#include <mutex>

#include "core/base/bytes.h"
#include "server/access/digest.h"

namespace roarkv {

std::string new_history_id() { return random_hex(40); }

Feed::Feed() : id_(new_history_id()) {}

void Feed::restart_at(Position position) {
  const std::lock_guard lock(lock_);
  drop_if([](const Replica&) { return true; });
  blocks_.clear();
  end_ = start_ = position.offset;
  id_ = std::move(position.id);
  previous_ = {};
  active_ = true;
  ++era_;
}

// The replicas learn the new name by connecting again.
void Feed::continue_as(std::string id) {
  const std::lock_guard lock(lock_);
  drop_if([](const Replica&) { return true; });
  previous_ = {std::exchange(id_, std::move(id)), end_};
  ++era_;
}

void Feed::set_limits(Limits limits) {
  const std::lock_guard lock(lock_);
  limits_ = limits;
  trim();
}

void Feed::append(std::string_view head, std::string_view tail) {
  char size[kMaxVarintSize];
  const std::string_view prefix(size, store_varint(size, head.size() + tail.size()));
  const std::lock_guard lock(lock_);
  const size_t blocks_before = blocks_.size();
  for (const std::string_view part : {prefix, head, tail}) put(part);
  end_.store(offset() + prefix.size() + head.size() + tail.size(), std::memory_order_relaxed);
  if (blocks_.size() != blocks_before) trim();
  if (!std::exchange(awaited_, false)) return;
  for (const auto& replica : replicas_) replica->mailbox->nudge();
}

void Feed::put(std::string_view bytes) {
  while (!bytes.empty()) {
    if (blocks_.empty() || blocks_.back().size() == kBlockSize)
      blocks_.emplace_back().reserve(kBlockSize);
    const std::string_view fitting = bytes.substr(0, kBlockSize - blocks_.back().size());
    blocks_.back() += fitting;
    bytes.remove_prefix(fitting.size());
  }
}

void Feed::trim() {
  drop_if([&](const Replica& replica) {
    const bool behind =
        limits_.lag != 0 && end_ - replica.sent > std::max(limits_.lag, limits_.backlog);
    if (behind) replica.mailbox->overflow();
    return behind;
  });
  uint64_t needed = end_ - std::min(end_ - start_, limits_.backlog);
  for (const auto& replica : replicas_) needed = std::min(needed, replica->sent);
  for (; start_ + kBlockSize <= needed; start_ += kBlockSize) blocks_.pop_front();
}

void Feed::drop_if(FunctionRef<bool(const Replica&)> condition) {
  std::erase_if(replicas_, [&](const auto& replica) {
    if (!condition(*replica)) return false;
    replica->mailbox->hang_up();
    online_count_ -= std::exchange(replica->online, false);
    return true;
  });
}

Position Feed::position() const {
  const std::lock_guard lock(lock_);
  return {id_, end_};
}

Feed::Report Feed::report() const {
  const std::lock_guard lock(lock_);
  Report report{{id_, end_}, previous_, start_};
  for (const auto& replica : replicas_) report.replicas.push_back(*replica);
  return report;
}

bool Feed::resume(const std::shared_ptr<Replica>& replica, const Position& position, Time now) {
  const std::lock_guard lock(lock_);
  const bool shared_past =
      position.id == id_ || (position.id == previous_.id && position.offset <= previous_.offset);
  if (!active() || position.id.empty() || !shared_past || position.offset < start_ ||
      position.offset > end_)
    return false;
  replica->held = replica->sent = position.offset;
  replica->heard = now;
  replica->online = true;
  ++online_count_;
  replicas_.push_back(replica);
  return true;
}

void Feed::reserve(const std::shared_ptr<Replica>& replica) {
  const std::lock_guard lock(lock_);
  replica->sent = end_;
  replicas_.push_back(replica);
}

void Feed::skip_to(Replica& replica, uint64_t offset) {
  const std::lock_guard lock(lock_);
  replica.sent = offset;
}

void Feed::remove(const Replica& replica) {
  const std::lock_guard lock(lock_);
  drop_if([&](const Replica& other) { return &other == &replica; });
  trim();
}

bool Feed::send(Replica& replica, Buffer& output, size_t bytes, Time now) {
  constexpr Time kHeartbeat = 500;
  const std::lock_guard lock(lock_);
  if (std::ranges::count(replicas_, &replica, &std::shared_ptr<Replica>::get) == 0) return false;
  if (replica.sent == end_ && now - replica.spoken >= kHeartbeat) output.append(std::string(1, 0));
  while (replica.sent < end_ && output.size() < bytes) {
    const uint64_t at = replica.sent - start_;
    const std::string_view piece =
        std::string_view(blocks_[at / kBlockSize]).substr(at % kBlockSize);
    output.append(piece);
    replica.sent += piece.size();
  }
  if (!output.empty()) replica.spoken = now;
  awaited_ |= replica.sent == end_;
  return replica.sent < end_;
}

void Feed::acknowledge(Replica& replica, uint64_t held, uint64_t synced, Time now) {
  const std::lock_guard lock(lock_);
  if (std::ranges::count(replicas_, &replica, &std::shared_ptr<Replica>::get) == 0) return;
  replica.held = std::min(held, replica.sent);
  replica.synced = std::min(synced, replica.sent);
  replica.heard = now;
  online_count_ += !std::exchange(replica.online, true);
}

void Feed::keep_alive(Time now, Time timeout) {
  const std::lock_guard lock(lock_);
  drop_if([&](const Replica& replica) { return replica.online && now - replica.heard > timeout; });
  for (const auto& replica : replicas_) replica->mailbox->nudge();
}

uint64_t Feed::lag_of(const Replica& replica) const {
  const std::lock_guard lock(lock_);
  return end_ - std::min<uint64_t>(replica.sent, end_);
}

size_t Feed::count_heard_since(Time moment) const {
  const std::lock_guard lock(lock_);
  return std::ranges::count_if(
      replicas_, [&](const auto& replica) { return replica->online && replica->heard >= moment; });
}

size_t Feed::count_at(uint64_t Replica::* progress, uint64_t offset) const {
  const std::lock_guard lock(lock_);
  return std::ranges::count_if(replicas_, [&](const auto& replica) {
    return replica->online && (*replica).*progress >= offset;
  });
}

}  // namespace roarkv
