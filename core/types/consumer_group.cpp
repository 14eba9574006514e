#include "core/types/consumer_group.h"

namespace roarkv {
namespace {

auto* find_in(auto& map, std::string_view name) {
  const auto at = map.find(name);
  return at == map.end() ? nullptr : &at->second;
}

}  // namespace

template <typename T>
void ConsumerGroup::insert(StreamIndex<T>& index, const T& item) {
  account_ -= index.memory_usage();
  index.insert(item);
  account_ += index.memory_usage();
}

template <typename T>
void ConsumerGroup::erase(StreamIndex<T>& index, StreamId id) {
  account_ -= index.memory_usage();
  index.erase(index.find(id));
  account_ += index.memory_usage();
}

const Consumer* ConsumerGroup::find_consumer(std::string_view name) const {
  return find_in(consumers_, name);
}

Consumer* ConsumerGroup::find_consumer(std::string_view name) { return find_in(consumers_, name); }

Consumer& ConsumerGroup::add_consumer(std::string_view name) {
  const auto [at, added] = consumers_.try_emplace(std::string(name));
  CHECK(added);
  account_ += named_node_size<Consumers>(name);
  at->second.name_ = at->first;
  return at->second;
}

void ConsumerGroup::remove_consumer(Consumer& consumer) {
  for (const StreamId id : consumer.pending_) {
    dequeue(*find_pending(id));
    erase(pending_, id);
  }
  account_ -= named_node_size<Consumers>(consumer.name()) + consumer.pending_.memory_usage();
  consumers_.erase(consumers_.find(consumer.name()));
}

const PendingEntry* ConsumerGroup::find_pending(StreamId id) const {
  const auto at = pending_.find(id);
  return at == pending_.end() ? nullptr : &*at;
}

void ConsumerGroup::set_pending(const PendingEntry& entry) {
  Consumer* old_owner = nullptr;
  if (const auto at = pending_.find(entry.id); at == pending_.end()) {
    insert(pending_, entry);
  } else {
    dequeue(*at);
    old_owner = std::exchange(pending_.edit(at), entry).owner;
  }
  enqueue(entry);
  if (old_owner == entry.owner) return;
  if (old_owner != nullptr) erase(old_owner->pending_, entry.id);
  if (entry.owner != nullptr) insert(entry.owner->pending_, entry.id);
}

bool ConsumerGroup::acknowledge(StreamId id) {
  const PendingEntry* entry = find_pending(id);
  if (entry == nullptr) return false;
  dequeue(*entry);
  if (entry->owner != nullptr) erase(entry->owner->pending_, id);
  erase(pending_, id);
  return true;
}

void ConsumerGroup::release(StreamId id, uint64_t deliveries) {
  set_pending({id, nullptr, ++last_turn_, deliveries});
}

void ConsumerGroup::for_each_released(Visitor visit) const {
  for (const auto& [time, id] : queue_) {
    if (time >= 0 || !visit(*find_pending(id))) return;
  }
}

void ConsumerGroup::for_each_longest_idle(Visitor visit) {
  if (!std::exchange(queues_all_, true)) {
    for (const PendingEntry& entry : pending_) {
      if (!entry.is_released()) enqueue(entry);
    }
  }
  for (const auto& [time, id] : queue_) {
    if (!visit(*find_pending(id))) return;
  }
}

void ConsumerGroup::enqueue(const PendingEntry& entry) {
  if (!queues_all_ && !entry.is_released()) return;
  queue_.emplace_hint(queue_.end(), entry.delivered_at, entry.id);
  account_ += kMapNodeSize<Queue>;
  released_count_ += entry.is_released();
}

void ConsumerGroup::dequeue(const PendingEntry& entry) {
  if (!queues_all_ && !entry.is_released()) return;
  queue_.erase({entry.delivered_at, entry.id});
  account_ -= kMapNodeSize<Queue>;
  released_count_ -= entry.is_released();
}

size_t ConsumerGroup::memory_usage() const {
  size_t bytes = pending_.memory_usage() + queue_.size() * kMapNodeSize<Queue>;
  for (const auto& [name, consumer] : consumers_) {
    bytes += named_node_size<Consumers>(name) + consumer.pending_.memory_usage();
  }
  return bytes;
}

void ConsumerGroup::check() const {
  pending_.check();
  size_t owned = 0;
  for (const auto& [name, consumer] : consumers_) {
    consumer.pending_.check();
    CHECK(consumer.name().data() == name.data());
    for (const StreamId id : consumer.pending_) {
      const PendingEntry* entry = find_pending(id);
      CHECK(entry != nullptr && entry->owner == &consumer);
    }
    owned += consumer.pending_.size();
  }
  CHECK(owned + released_count_ == pending_.size());
  CHECK(queue_.size() == (queues_all_ ? pending_.size() : released_count_));
  for (const auto& [time, id] : queue_) {
    const PendingEntry* entry = find_pending(id);
    CHECK(entry != nullptr && entry->delivered_at == time && entry->is_released() == (time < 0));
  }
}

ConsumerGroups::ConsumerGroups(const ConsumerGroups& other) {
  for (const auto& [name, original] : other) {
    ConsumerGroup& group = *add(name);
    group.last_delivered = original.last_delivered;
    group.entries_read = original.entries_read;
    group.last_turn_ = original.last_turn_;
    for (const auto& [consumer_name, consumer] : original.consumers()) {
      Consumer& copy = group.add_consumer(consumer_name);
      copy.seen_at = consumer.seen_at;
      copy.active_at = consumer.active_at;
    }
    for (PendingEntry entry : original.pending()) {
      if (!entry.is_released()) entry.owner = group.find_consumer(entry.owner->name());
      group.set_pending(entry);
    }
  }
}

ConsumerGroup* ConsumerGroups::find(std::string_view name) { return find_in(groups_, name); }

ConsumerGroup* ConsumerGroups::add(std::string_view name) {
  const auto [at, added] = groups_.try_emplace(std::string(name), bytes_);
  if (!added) return nullptr;
  bytes_ += named_node_size<Map>(name);
  return &at->second;
}

bool ConsumerGroups::remove(std::string_view name) {
  const auto at = groups_.find(name);
  if (at == groups_.end()) return false;
  bytes_ -= named_node_size<Map>(name) + at->second.memory_usage();
  groups_.erase(at);
  return true;
}

StreamId ConsumerGroups::delivered_to_all() const {
  StreamId lowest = StreamId::max();
  for (const auto& [name, group] : groups_) lowest = std::min(lowest, group.last_delivered);
  return lowest;
}

bool ConsumerGroups::is_pending(StreamId id) const {
  return std::ranges::any_of(
      groups_, [id](const auto& named) { return named.second.find_pending(id) != nullptr; });
}

bool ConsumerGroups::acknowledge_everywhere(StreamId id) {
  bool was_pending = false;
  for (auto& [name, group] : groups_) was_pending |= group.acknowledge(id);
  return was_pending;
}

void ConsumerGroups::check() const {
  size_t bytes = 0;
  for (const auto& [name, group] : groups_) {
    group.check();
    bytes += named_node_size<Map>(name) + group.memory_usage();
  }
  CHECK(bytes == bytes_);
}

}  // namespace roarkv
