#pragma once

#include <array>
#include <memory>
#include <mutex>
#include <string>
#include <unordered_map>
#include <vector>

#include "server/base/registry.h"
#include "server/clients/mailbox.h"

namespace roarkv {

class Clients;
class PubSub;

// How one client wants to hear of changes to the keys that it caches. It is changed only
// with the gate closed.
struct Tracker {
  uint64_t client_id = 0;
  std::shared_ptr<Mailbox> mailbox;
  uint64_t redirect = 0;  // The id of the client to tell instead.
  bool broadcast = false;
  bool opt_in = false;
  bool opt_out = false;
  bool no_loop = false;
};

// Who may have cached which key, in any database. Thread-safe. A key is remembered and invalidated
// under its shard's lock, and invalidating one that nobody caches seldom takes any other.
class Tracking {
 public:
  Tracking(const Clients& clients, PubSub& pubsub) : clients_(clients), pubsub_(pubsub) {}

  bool idle() const { return trackers_.empty(); }
  size_t client_count() const { return trackers_.size(); }
  size_t key_count() const { return key_count_; }
  size_t item_count() const { return item_count_; }  // Pairs of a key and a reader.
  size_t prefix_count() const { return by_prefix_.names(0).size(); }

  // Each lasts as long as its ticket.
  [[nodiscard]] Ticket add(std::shared_ptr<Tracker> tracker) {
    return trackers_.add(0, {}, std::move(tracker));
  }
  [[nodiscard]] Ticket add_prefix(std::string_view prefix, std::shared_ptr<Tracker> tracker) {
    return by_prefix_.add(0, prefix, std::move(tracker));
  }

  // Past `most_keys`, unless that is 0, some other key is invalidated to make room.
  void remember(std::string_view key, const std::shared_ptr<Tracker>& tracker, size_t most_keys);

  void invalidate(std::string_view key, uint64_t writer_id);
  void invalidate_all();

 private:
  using Readers = std::vector<std::weak_ptr<Tracker>>;

  struct alignas(64) Stripe {
    std::mutex mutex;
    std::unordered_map<std::string, Readers> readers;
  };

  Stripe& stripe_of(std::string_view key);
  void tell(const Readers& readers, std::string_view key, uint64_t writer_id);
  void tell(const Tracker& tracker, std::optional<std::string_view> key, uint64_t writer_id);

  const Clients& clients_;
  PubSub& pubsub_;
  Registry<Tracker> trackers_{1};
  Registry<Tracker> by_prefix_{[](std::string_view prefix) { return prefix; }};
  std::array<Stripe, 64> stripes_;
  NameFilter remembered_;  // The keys in the stripes.
  std::atomic<size_t> key_count_ = 0;
  std::atomic<size_t> item_count_ = 0;
};

}  // namespace roarkv
