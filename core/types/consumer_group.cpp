#include "core/types/consumer_group.h"

namespace roarkv {
namespace {

template <typename Map>
size_t node_size(std::string_view name) {
  const bool is_inline = name.size() <= std::string().capacity();
  return kMapNodeSize<Map> + (is_inline ? 0 : allocation_size(name.size() + 1));
}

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
  account_ += node_size<Consumers>(name);
  at->second.name_ = at->first;
  return at->second;
}

void ConsumerGroup::remove_consumer(Consumer& consumer) {
  for (const StreamId id : consumer.pending_) erase(pending_, id);
  account_ -= node_size<Consumers>(consumer.name()) + consumer.pending_.memory_usage();
  consumers_.erase(consumers_.find(consumer.name()));
}

const PendingEntry* ConsumerGroup::find_pending(StreamId id) const {
  const auto at = pending_.find(id);
  return at == pending_.end() ? nullptr : &*at;
}

void ConsumerGroup::set_pending(const PendingEntry& entry) {
  if (const auto at = pending_.find(entry.id); at == pending_.end()) {
    insert(pending_, entry);
  } else {
    Consumer* old_owner = std::exchange(pending_.edit(at), entry).owner;
    if (old_owner == entry.owner) return;
    erase(old_owner->pending_, entry.id);
  }
  insert(entry.owner->pending_, entry.id);
}

bool ConsumerGroup::acknowledge(StreamId id) {
  const PendingEntry* entry = find_pending(id);
  if (entry == nullptr) return false;
  erase(entry->owner->pending_, id);
  erase(pending_, id);
  return true;
}

size_t ConsumerGroup::memory_usage() const {
  size_t bytes = pending_.memory_usage();
  for (const auto& [name, consumer] : consumers_) {
    bytes += node_size<Consumers>(name) + consumer.pending_.memory_usage();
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
  CHECK(owned == pending_.size());
}

ConsumerGroups::ConsumerGroups(const ConsumerGroups& other) {
  for (const auto& [name, original] : other) {
    ConsumerGroup& group = *add(name);
    group.last_delivered = original.last_delivered;
    group.entries_read = original.entries_read;
    for (const auto& [consumer_name, consumer] : original.consumers()) {
      Consumer& copy = group.add_consumer(consumer_name);
      copy.seen_at = consumer.seen_at;
      copy.active_at = consumer.active_at;
    }
    for (PendingEntry entry : original.pending()) {
      entry.owner = group.find_consumer(entry.owner->name());
      group.set_pending(entry);
    }
  }
}

ConsumerGroup* ConsumerGroups::find(std::string_view name) { return find_in(groups_, name); }

ConsumerGroup* ConsumerGroups::add(std::string_view name) {
  const auto [at, added] = groups_.try_emplace(std::string(name), bytes_);
  if (!added) return nullptr;
  bytes_ += node_size<Map>(name);
  return &at->second;
}

bool ConsumerGroups::remove(std::string_view name) {
  const auto at = groups_.find(name);
  if (at == groups_.end()) return false;
  bytes_ -= node_size<Map>(name) + at->second.memory_usage();
  groups_.erase(at);
  return true;
}

void ConsumerGroups::check() const {
  size_t bytes = 0;
  for (const auto& [name, group] : groups_) {
    group.check();
    bytes += node_size<Map>(name) + group.memory_usage();
  }
  CHECK(bytes == bytes_);
}

}  // namespace roarkv
