#include "persistence/append_queue.h"

#include <algorithm>
#include <mutex>

namespace roarkv {

AppendQueue::Appender::Appender(AppendQueue& queue) : queue_(queue) {
  const std::lock_guard lock(queue_.lock_);
  queue_.appenders_.push_back(this);
}

AppendQueue::Appender::~Appender() {
  const std::lock_guard lock(queue_.lock_);
  std::erase(queue_.appenders_, this);
}

void AppendQueue::Appender::put(std::string_view bytes) {
  while (!bytes.empty()) {
    if (next_ >= block_end_) queue_.find_block(*this);
    const size_t room = block_end_ - next_;
    const size_t count = bytes.copy(block_ + kBlockSize - room, room);
    bytes.remove_prefix(count);
    next_ += count;
  }
}

void AppendQueue::find_block(Appender& appender) {
  const std::lock_guard lock(lock_);
  const size_t index = (appender.next_ - start_) / kBlockSize;
  if (index >= blocks_.size()) blocks_.resize(index + 1);
  Block& block = blocks_[index];
  if (block == nullptr) block = std::make_unique_for_overwrite<char[]>(kBlockSize);
  appender.block_ = const_cast<char*>(block.get());  // Only filled blocks are ever replaced.
  appender.block_end_ = start_ + (index + 1) * kBlockSize;
}

void AppendQueue::restart_at(uint64_t offset) {
  const std::lock_guard lock(lock_);
  blocks_.clear();
  end_ = start_ = offset;
  for (Appender* appender : appenders_) appender->next_ = appender->block_end_ = 0;
}

uint64_t AppendQueue::start() const {
  const std::lock_guard lock(lock_);
  return start_;
}

uint64_t AppendQueue::filled() const {
  const std::lock_guard lock(lock_);
  uint64_t filled = end();
  for (const Appender* appender : appenders_)
    filled = std::min(filled, appender->busy_from_.load(std::memory_order_acquire));
  return filled;
}

// Busy appenders cannot keep this waiting: each holds filled() below `offset` for two reservations
// at most.
uint64_t AppendQueue::await_filled(uint64_t offset, Patience patience) const {
  using std::chrono::steady_clock;
  uint64_t reached = filled();
  if (reached >= offset) return offset;
  const auto began = steady_clock::now();
  const auto waited = [&] { return duration_cast<Patience>(steady_clock::now() - began); };
  for (Backoff backoff; reached < offset && waited() < patience; reached = filled())
    backoff.pause();
  return std::min(reached, offset);
}

AppendQueue::Piece AppendQueue::read(uint64_t from, uint64_t to) const {
  const std::lock_guard lock(lock_);
  const Block& block = blocks_[(from - start_) / kBlockSize];
  const std::string_view bytes(block.get(), kBlockSize);
  return {block, bytes.substr((from - start_) % kBlockSize, to - from)};
}

void AppendQueue::replace(uint64_t offset, Block block) {
  const std::lock_guard lock(lock_);
  blocks_[(offset - start_) / kBlockSize].swap(block);
}

void AppendQueue::drop_before(uint64_t offset) {
  if (start() + kBlockSize > offset) return;
  offset = std::min(offset, filled());
  std::vector<Block> dropped;  // To be freed once the lock is released.
  const std::lock_guard lock(lock_);
  for (; start_ + kBlockSize <= offset; start_ += kBlockSize) {
    dropped.push_back(std::move(blocks_.front()));
    blocks_.pop_front();
  }
}

}  // namespace roarkv
