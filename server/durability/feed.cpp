#include "server/durability/feed.h"

#include <algorithm>
#include <mutex>

#include "core/base/bytes.h"
#include "persistence/folder.h"
#include "server/base/digest.h"

namespace roarkv {
namespace {

std::string heartbeat(const Replica& replica, uint64_t log_offset, bool in_sync) {
  std::string bytes(1, '\0');
  if (!replica.reads_marks) return bytes;
  append_varint(bytes, log_offset);
  return bytes + static_cast<char>(in_sync);
}

}  // namespace

std::string new_history_id() { return random_hex(40); }

Feed::Feed() : id_(new_history_id()) {}

void Feed::restart_at(Position position) {
  const std::lock_guard lock(lock_);
  drop_if([](const Replica&) { return true; });
  frames_.restart_at(position.offset);
  spilled_ = position.offset;
  id_ = std::move(position.id);
  previous_ = {};
  active_ = true;
  ++era_;
}

// Disconnects the replicas, which learn the new replication id when they reconnect.
void Feed::continue_as(std::string id) {
  const std::lock_guard lock(lock_);
  drop_if([](const Replica&) { return true; });
  if (active()) previous_ = {id_, offset()};
  id_ = std::move(id);
}

void Feed::set_limits(Limits limits) {
  const std::lock_guard lock(lock_);
  limits_ = limits;
  trim();
}

void Feed::Appender::append(std::string_view head, std::string_view tail) {
  char varint[kMaxVarintSize];
  const size_t size = head.size() + tail.size();
  const std::string_view prefix(varint, store_varint(varint, size));
  const uint64_t end = frames_.append({prefix, head, tail});
  const bool is_trim_due = end % kBlockSize < prefix.size() + size;
  const bool is_awaited = feed_.awaited_ && feed_.awaited_.exchange(false);
  if (!is_trim_due && !is_awaited) return;

  const std::lock_guard lock(feed_.lock_);
  if (is_trim_due) feed_.trim();
  if (!is_awaited) return;
  for (const auto& replica : feed_.replicas_) replica->mailbox->wake();
}

bool Feed::knows(const Replica& replica) const {
  return std::ranges::count(replicas_, &replica, &std::shared_ptr<Replica>::get) != 0;
}

bool Feed::is_too_far_behind(const Replica& replica) const {
  if (limits_.lag == 0) return false;
  const uint64_t limit = std::max(limits_.lag, limits_.backlog);
  const uint64_t on_disk = spilled_ - std::min(spilled_, replica.sent);
  return offset() - replica.sent > limit + std::min(on_disk, replica.allowance.value_or(0));
}

void Feed::trim() {
  drop_if([&](const Replica& replica) {
    const bool behind = is_too_far_behind(replica);
    if (behind) replica.mailbox->overflow();
    return behind;
  });
  const uint64_t end = offset();
  uint64_t needed = end - std::min(end, limits_.backlog);
  for (const auto& replica : replicas_) needed = std::min(needed, replica->sent);
  frames_.drop_before(needed);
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
  return {id_, offset()};
}

Feed::Report Feed::report() const {
  const std::lock_guard lock(lock_);
  Report report{{id_, offset()}, previous_, frames_.start()};
  for (const auto& replica : replicas_) report.replicas.push_back(*replica);
  return report;
}

bool Feed::resume(const std::shared_ptr<Replica>& replica, const Position& position, Time now) {
  const std::lock_guard lock(lock_);
  const bool shared_past =
      position.id == id_ || (position.id == previous_.id && position.offset <= previous_.offset);
  if (!active() || position.id.empty() || !shared_past || position.offset < frames_.start() ||
      position.offset > offset())
    return false;
  replica->held = replica->sent = position.offset;
  replica->heard = now;
  replica->online = true;
  ++online_count_;
  replicas_.push_back(replica);
  return true;
}

void Feed::reserve(const std::shared_ptr<Replica>& replica, uint64_t allowance) {
  const std::lock_guard lock(lock_);
  replica->allowance = allowance;
  replica->sent = offset();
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

bool Feed::send(Replica& replica, Buffer& output, size_t bytes, Time now,
                std::optional<uint64_t> log_offset) {
  constexpr Time kHeartbeat = 500;
  // A frame that takes long to copy is left for a later turn.
  constexpr AppendQueue::Patience kUsualCopy(50);
  awaited_ = true;
  const uint64_t end = offset();
  const uint64_t filled = frames_.await_filled(end, kUsualCopy);

  std::unique_lock lock(lock_);
  if (!knows(replica)) return false;
  // The bytes are copied without the lock, since a block may have to be read from disk.
  std::vector<AppendQueue::Piece> pieces;
  for (size_t size = output.size(); replica.sent < filled && size < bytes;) {
    const size_t count = pieces.emplace_back(frames_.read(replica.sent, filled)).bytes.size();
    replica.sent += count;
    size += count;
  }
  const bool has_all = replica.sent == end;
  if (has_all && replica.online) replica.allowance.reset();

  const bool in_sync = replica.in_sync || !log_offset;
  const bool has_news = replica.reads_marks && (!pieces.empty() || in_sync != replica.told_in_sync);
  const bool beats = has_all && (has_news || now - replica.spoken >= kHeartbeat);
  if (beats) replica.told_in_sync = in_sync;
  if (beats || !pieces.empty()) replica.spoken = now;
  lock.unlock();

  for (const AppendQueue::Piece& piece : pieces) output.append(piece.bytes);
  if (beats) output.append(heartbeat(replica, log_offset.value_or(0), in_sync));
  return !has_all;
}

bool Feed::acknowledge(Replica& replica, uint64_t held, uint64_t synced, Time now) {
  const std::lock_guard lock(lock_);
  if (!knows(replica) || held > replica.sent) return false;
  replica.held = held;
  replica.synced = std::min(synced, held);
  replica.heard = now;
  online_count_ += !std::exchange(replica.online, true);
  return true;
}

void Feed::mark_in_sync(const std::set<std::string>& names) {
  const std::lock_guard lock(lock_);
  for (const auto& replica : replicas_) {
    const bool in_sync = replica->online && names.contains(replica->name);
    if (std::exchange(replica->in_sync, in_sync) != in_sync) replica->mailbox->wake();
  }
}

bool Feed::any_copying() const {
  const std::lock_guard lock(lock_);
  return std::ranges::any_of(replicas_,
                             [](const auto& replica) { return replica->allowance.has_value(); });
}

Feed::Stretch Feed::stretch_to_spill() const {
  constexpr uint64_t kLongest = 16 << 20;
  const std::lock_guard lock(lock_);
  uint64_t needed = offset();
  for (const auto& replica : replicas_) {
    if (replica->allowance) needed = std::min(needed, replica->sent);
  }
  const uint64_t wanted = limits_.lag == 0 ? kLongest : std::min(limits_.lag / 4, kLongest);
  const size_t count = std::max<size_t>(wanted / kBlockSize, 1);
  const uint64_t from = std::max(needed, spilled_);
  Stretch stretch{era_, from - (from - frames_.start()) % kBlockSize};
  const uint64_t end = stretch.offset + count * kBlockSize;
  if (end > frames_.filled()) return {};
  for (uint64_t at = stretch.offset; at < end; at += kBlockSize)
    stretch.blocks.push_back(frames_.read(at, end).owner);
  return stretch;
}

void Feed::replace(const Stretch& stretch, const std::shared_ptr<const Contents>& file) {
  const std::lock_guard lock(lock_);
  if (stretch.era != era_) return;
  spilled_ = stretch.offset + file->bytes().size();
  for (uint64_t at = std::max(stretch.offset, frames_.start()); at < spilled_; at += kBlockSize)
    frames_.replace(at, Block(file, &file->bytes()[at - stretch.offset]));
}

void Feed::keep_alive(Time now, Time timeout) {
  const std::lock_guard lock(lock_);
  drop_if([&](const Replica& replica) { return replica.online && now - replica.heard > timeout; });
  for (const auto& replica : replicas_) replica->mailbox->wake();
}

uint64_t Feed::lag_of(const Replica& replica) const {
  const std::lock_guard lock(lock_);
  const uint64_t end = offset();
  return replica.allowance ? 0 : end - std::min(replica.sent, end);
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
