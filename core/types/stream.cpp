#include "core/types/stream.h"

#include "core/types/consumer_group.h"
#include "core/types/idempotency_window.h"

namespace roarkv {

static_assert(Value<Stream>);

struct Stream::Extras {
  Extras() = default;
  explicit Extras(const ConsumerGroups& original) : groups(original) {}

  ConsumerGroups groups;
  std::unique_ptr<IdempotencyWindow> window;
};

Stream::Stream() = default;
Stream::Stream(Stream&& other) noexcept { *this = std::move(other); }
Stream::~Stream() = default;

Stream& Stream::operator=(Stream&& other) noexcept {
  blocks_ = std::move(other.blocks_);
  size_ = std::exchange(other.size_, 0);
  block_bytes_ = std::exchange(other.block_bytes_, 0);
  history_ = std::exchange(other.history_, {});
  extras_ = std::move(other.extras_);
  return *this;
}

Stream Stream::clone() const {
  Stream copy;
  for (const StreamBlock& block : blocks_) copy.add_block(block.clone());
  copy.size_ = size_;
  copy.history_ = history_;
  if (extras_ != nullptr) copy.extras_ = std::make_unique<Extras>(extras_->groups);
  if (window() != nullptr) copy.set_window(std::make_unique<IdempotencyWindow>(*window()));
  return copy;
}

size_t Stream::memory_usage() const {
  size_t bytes = blocks_.memory_usage() + block_bytes_;
  if (extras_ != nullptr) bytes += allocation_size(sizeof(Extras)) + groups().memory_usage();
  if (window() != nullptr)
    bytes += allocation_size(sizeof(IdempotencyWindow)) + window()->memory_usage();
  return bytes;
}

Stream::Extras& Stream::extras() {
  if (extras_ == nullptr) extras_ = std::make_unique<Extras>();
  return *extras_;
}

void Stream::set_history(const History& history) {
  CHECK(history.last_id >= newest_id());
  history_ = history;
}

std::optional<StreamEntry> Stream::find(StreamId id) const {
  std::optional<StreamEntry> found;
  for_each(id, id, [&](const StreamEntry& entry) {
    found = entry;
    return false;
  });
  return found;
}

void Stream::for_each(StreamId first, StreamId last, Visitor visit) const {
  for (auto block = blocks_.lower_bound(first); block != blocks_.end(); ++block) {
    for (StreamBlock::Cursor cursor(*block); cursor.advance();) {
      const StreamEntry& entry = cursor.entry();
      if (entry.id() > last || (entry.id() >= first && !visit(entry))) return;
    }
  }
}

void Stream::for_each_reversed(StreamId first, StreamId last, Visitor visit) const {
  auto block = blocks_.lower_bound(last);
  if (block != blocks_.end()) ++block;
  // Blocks can only be decoded forwards, which spares every entry a trailing length.
  std::vector<StreamEntry> entries;
  while (block != blocks_.begin() && (--block)->last_id() >= first) {
    entries.reserve(block->size());
    for (StreamBlock::Cursor cursor(*block); cursor.advance() && cursor.entry().id() <= last;) {
      if (cursor.entry().id() >= first) entries.push_back(cursor.entry());
    }
    for (; !entries.empty(); entries.pop_back()) {
      if (!visit(entries.back())) return;
    }
  }
}

void Stream::append(StreamId id, StreamFields fields, const PackingLimits& limits) {
  CHECK(id > history_.last_id);
  bool appended = false;
  if (!empty()) {
    StreamBlock& block = blocks_.back();
    block_bytes_ -= block.memory_usage();
    appended = block.append(id, fields, limits);
    block_bytes_ += block.memory_usage();
  }
  if (!appended) add_block(StreamBlock(id, fields));
  ++size_;
  ++history_.entries_added;
  history_.last_id = id;
}

void Stream::add_block(StreamBlock block) {
  block_bytes_ += block.memory_usage();
  blocks_.insert(std::move(block));
}

bool Stream::erase(StreamId id) {
  const auto block = blocks_.lower_bound(id);
  if (block == blocks_.end()) return false;
  size_t position = 0;
  StreamBlock::Cursor cursor(*block);
  while (cursor.advance() && cursor.entry().id() < id) ++position;
  if (cursor.entry().id() != id) return false;
  erase_in_block(block, position, 1);
  history_.max_deleted_id = std::max(history_.max_deleted_id, id);
  return true;
}

size_t Stream::trim(const Trim& rule) {
  if (rule.references != References::kKeep) return trim_with_references(rule);
  size_t removed = 0;
  while (!empty()) {
    const size_t held = blocks_.front().size();
    const size_t excess = size_ - std::min(size_, rule.max_length);
    const size_t count =
        std::min(held, std::max(excess, blocks_.front().count_before(rule.min_id)));
    if (count == 0 || (rule.approximate && (count < held || removed + count > rule.max_removed)))
      break;
    erase_in_block(blocks_.begin(), 0, count);
    removed += count;
  }
  return removed;
}

// Entries that are still referenced may stay, so this can leave gaps.
size_t Stream::trim_with_references(const Trim& rule) {
  const bool respects = rule.references == References::kRespect;
  const StreamId last = respects ? groups().delivered_to_all() : StreamId::max();
  const size_t size_before = size_;
  std::vector<size_t> doomed;  // Positions in one block.
  for (std::optional<StreamId> from = StreamId::min(); from;) {
    const auto block = blocks_.lower_bound(*from);
    if (block == blocks_.end() || size_before - size_ + block->size() > rule.max_removed) break;
    from = block->last_id().next();
    doomed.clear();
    size_t position = 0;
    for (StreamBlock::Cursor cursor(*block); cursor.advance(); ++position) {
      const StreamId id = cursor.entry().id();
      if (id > last || (size_ - doomed.size() <= rule.max_length && id >= rule.min_id)) {
        from.reset();
        break;
      }
      if (!respects) delete_references(id);
      if (!groups().is_pending(id)) doomed.push_back(position);
    }
    while (!doomed.empty()) {
      size_t run = 1;
      while (run < doomed.size() && doomed[doomed.size() - run - 1] == doomed.back() - run) ++run;
      erase_in_block(block, doomed.back() + 1 - run, run);
      doomed.resize(doomed.size() - run);
    }
  }
  return size_before - size_;
}

void Stream::erase_in_block(BlockIterator at, size_t first, size_t count) {
  size_ -= count;
  block_bytes_ -= at->memory_usage();
  if (count == at->size()) return blocks_.erase(at);
  blocks_.edit(at).erase(first, count);
  block_bytes_ += at->memory_usage();
}

const ConsumerGroups& Stream::groups() const {
  static const ConsumerGroups kNone;
  return extras_ == nullptr ? kNone : extras_->groups;
}

const ConsumerGroup* Stream::find_group(std::string_view name) const {
  return extras_ == nullptr ? nullptr : extras_->groups.find(name);
}

ConsumerGroup* Stream::find_group(std::string_view name) {
  return extras_ == nullptr ? nullptr : extras_->groups.find(name);
}

ConsumerGroup* Stream::add_group(std::string_view name) { return extras().groups.add(name); }

bool Stream::remove_group(std::string_view name) {
  if (extras_ == nullptr || !extras_->groups.remove(name)) return false;
  if (groups().size() == 0 && window() == nullptr) extras_.reset();
  return true;
}

bool Stream::is_referenced(StreamId id) const {
  return id > groups().delivered_to_all() || groups().is_pending(id);
}

bool Stream::delete_references(StreamId id) {
  return extras_ != nullptr && extras_->groups.acknowledge_everywhere(id);
}

bool Stream::has_deletions_from(StreamId id) const {
  return !empty() && history_.max_deleted_id != StreamId() && history_.max_deleted_id >= id;
}

std::optional<uint64_t> Stream::count_added_up_to(StreamId id) const {
  const auto& [last_id, max_deleted_id, added] = history_;
  if (added == 0 || (empty() && id <= last_id)) return added;
  if (id != StreamId() && id < max_deleted_id) return std::nullopt;
  if (id == last_id) return added;
  // For an id inside the stream, the count is unknown without walking the entries.
  const StreamId oldest = oldest_id();
  if (id > oldest || has_deletions_from(oldest)) return std::nullopt;
  return added - size_ + (id == oldest);
}

std::optional<uint64_t> Stream::lag(const ConsumerGroup& group) const {
  if (empty()) return 0;
  if (group.last_delivered < oldest_id() && !has_deletions_from(oldest_id())) return size_;
  const std::optional<uint64_t> read =
      group.entries_read && !has_deletions_from(group.last_delivered)
          ? group.entries_read
          : count_added_up_to(group.last_delivered);
  if (!read) return std::nullopt;
  return history_.entries_added - std::min(*read, history_.entries_added);
}

void Stream::advance(ConsumerGroup& group, StreamId id) const {
  const bool skipped_nothing =
      group.last_delivered >= oldest_id() && !has_deletions_from(group.last_delivered);
  group.entries_read =
      group.entries_read && skipped_nothing ? *group.entries_read + 1 : count_added_up_to(id);
  group.last_delivered = id;
}

const IdempotencyWindow* Stream::window() const {
  return extras_ != nullptr ? extras_->window.get() : nullptr;
}

IdempotencyWindow* Stream::window() { return extras_ != nullptr ? extras_->window.get() : nullptr; }

void Stream::set_window(std::unique_ptr<IdempotencyWindow> window) {
  extras().window = std::move(window);
}

Time Stream::next_expiry() const { return window() != nullptr ? window()->next_expiry() : kNever; }

size_t Stream::forget_messages(Time now, size_t most) {
  size_t forgotten = 0;
  for (; forgotten < most && next_expiry() < now; ++forgotten) window()->forget_next();
  return forgotten;
}

void Stream::check() const {
  blocks_.check();
  size_t size = 0;
  size_t bytes = 0;
  StreamId newest;
  for (const StreamBlock& block : blocks_) {
    block.check();
    CHECK(std::exchange(newest, block.last_id()) < block.first_id());
    CHECK(&*blocks_.lower_bound(block.first_id()) == &block);
    size += block.size();
    bytes += block.memory_usage();
  }
  CHECK(size == size_ && bytes == block_bytes_ && newest <= history_.last_id);
  groups().check();
  if (window() != nullptr) window()->check();
}

}  // namespace roarkv
