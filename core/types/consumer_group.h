#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>

#include "core/base/function_ref.h"
#include "core/types/stream_index.h"
#include "core/types/value.h"

namespace roarkv {

// A reader within a group. It keeps its address for as long as it exists.
class Consumer {
 public:
  static constexpr Time kNeverActive = -1;

  std::string_view name() const { return name_; }
  const StreamIndex<StreamId>& pending() const { return pending_; }

  Time seen_at = 0;               // When it last asked for entries.
  Time active_at = kNeverActive;  // When it last read or claimed an entry.

 private:
  friend class ConsumerGroup;

  std::string_view name_;
  StreamIndex<StreamId> pending_;
};

// An entry that was delivered and is not yet acknowledged. The stream may have lost it since.
struct PendingEntry {
  static constexpr uint64_t kMostDeliveries = INT64_MAX;

  StreamId id;
  Consumer* owner;  // Null if XNACK has released it.

  // For a released entry a negative number, which gives its turn among those and means 0 otherwise.
  Time delivered_at;
  uint64_t deliveries;

  bool is_released() const { return owner == nullptr; }
  std::string_view owner_name() const { return is_released() ? "" : owner->name(); }
  Time delivery_time() const { return std::max<Time>(delivered_at, 0); }
  Time idle(Time now) const { return std::max<Time>(now - delivery_time(), 0); }
  uint64_t one_more_delivery() const { return deliveries + (deliveries < kMostDeliveries); }
};

inline StreamId id_of(const PendingEntry& entry) { return entry.id; }

// Consumers that share a stream's entries, and the entries that each has yet to acknowledge. Unless
// noted, an operation takes O(log n).
class ConsumerGroup {
 public:
  using Consumers = std::map<std::string, Consumer, std::less<>>;

  // The group counts what it allocates in `account`, which must outlive it.
  explicit ConsumerGroup(size_t& account) : account_(account) {}
  ConsumerGroup(const ConsumerGroup&) = delete;

  const Consumers& consumers() const { return consumers_; }
  const Consumer* find_consumer(std::string_view name) const;
  Consumer* find_consumer(std::string_view name);
  Consumer& add_consumer(std::string_view name);  // The name must be new.
  void remove_consumer(Consumer& consumer);       // With its pending entries, each in O(log n).

  const StreamIndex<PendingEntry>& pending() const { return pending_; }
  const PendingEntry* find_pending(StreamId id) const;
  void set_pending(const PendingEntry& entry);  // Adds it, or replaces the one with its id.
  bool acknowledge(StreamId id);

  // Makes an entry pending with no owner, and the last in turn of those that have none.
  void release(StreamId id, uint64_t deliveries);
  size_t released_count() const { return released_count_; }

  // Each visitor returns whether to go on, and must not change the group.
  using Visitor = FunctionRef<bool(const PendingEntry&)>;
  void for_each_released(Visitor visit) const;  // In turn.

  // The released entries in turn, and then the others by time of delivery and by id. The first call
  // takes O(n log n) to make an index, which is kept up from then on.
  void for_each_longest_idle(Visitor visit);

  StreamId last_delivered;
  std::optional<uint64_t> entries_read;  // Of all that were ever added, up to `last_delivered`.

 private:
  friend class ConsumerGroups;

  using Queue = std::set<std::pair<Time, StreamId>>;

  template <typename T>
  void insert(StreamIndex<T>& index, const T& item);
  template <typename T>
  void erase(StreamIndex<T>& index, StreamId id);

  void enqueue(const PendingEntry& entry);
  void dequeue(const PendingEntry& entry);

  size_t memory_usage() const;  // O(consumers).
  void check() const;

  size_t& account_;
  Consumers consumers_;
  StreamIndex<PendingEntry> pending_;
  Queue queue_;  // The released entries by `delivered_at`, and with `queues_all_` the others too.
  bool queues_all_ = false;
  size_t released_count_ = 0;
  Time last_turn_ = INT64_MIN;
};

// The groups of one stream, in the order of their names.
class ConsumerGroups {
 public:
  using Map = std::map<std::string, ConsumerGroup, std::less<>>;

  ConsumerGroups() = default;
  ConsumerGroups(const ConsumerGroups& other);

  size_t size() const { return groups_.size(); }
  Map::const_iterator begin() const { return groups_.begin(); }
  Map::const_iterator end() const { return groups_.end(); }
  size_t memory_usage() const { return bytes_; }

  ConsumerGroup* find(std::string_view name);
  ConsumerGroup* add(std::string_view name);  // Null if the name is taken.
  bool remove(std::string_view name);

  // Each of these takes O(log n) for each group.
  StreamId delivered_to_all() const;         // No entry above this has gone to every group.
  bool is_pending(StreamId id) const;        // In any group.
  bool acknowledge_everywhere(StreamId id);  // False if it was pending in none.

  void check() const;  // Aborts if an invariant is broken. O(n log n).

 private:
  Map groups_;
  size_t bytes_ = 0;
};

}  // namespace roarkv
