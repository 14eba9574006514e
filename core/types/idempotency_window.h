#pragma once

#include <list>
#include <map>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <string_view>

#include "core/types/packing_limits.h"
#include "core/types/stream_id.h"
#include "core/types/value.h"

namespace roarkv {

// The recent messages of a stream's producers, by the names that these gave them, so that a message
// which is sent again is not appended twice. Unless noted, an operation takes O(log n).
class IdempotencyWindow {
 public:
  struct Limits {
    static constexpr int64_t kMostSeconds = 86'400;
    static constexpr int64_t kMostMessages = 10'000;

    static Limits of(const PackingLimits& settings) {
      return {settings.stream_idmp_duration, settings.stream_idmp_maxsize};
    }
    bool operator==(const Limits&) const = default;

    int64_t seconds;   // Counted from the time in a message's stream id.
    int64_t messages;  // Of each producer.
  };

  struct Producer {
    using Messages = std::map<std::string, StreamId, std::less<>>;

    Messages messages;
    std::list<Messages::const_iterator> oldest_first;  // Never empty.
  };
  using Producers = std::map<std::string, Producer, std::less<>>;

  // The name that IDMPAUTO gives to these fields and values, whatever the order of the pairs. It is
  // Redis's, so a message is still known after a move from or to Redis.
  static std::string name_of(std::span<const std::string_view> fields);

  explicit IdempotencyWindow(Limits limits) : limits_(limits) {}
  IdempotencyWindow(const IdempotencyWindow& other);  // O(n log n).

  Limits limits() const { return limits_; }
  void reset(Limits limits);  // Forgets every message, and keeps the counters. O(n).

  const Producers& producers() const { return producers_; }
  size_t size() const { return size_; }
  size_t memory_usage() const { return bytes_; }

  std::optional<StreamId> find(std::string_view producer, std::string_view message) const;

  // Makes this the producer's newest message, and forgets its oldest if it then has too many. A
  // message that is known already takes O(limits().messages).
  void remember(std::string_view producer, std::string_view message, StreamId id);

  Time next_expiry() const;  // kNever if it is empty.
  void forget_next();        // The message that expires first.

  void check() const;  // Aborts if an invariant is broken. O(n log n).

  uint64_t added = 0;
  uint64_t duplicates = 0;

 private:
  // The id of each producer's oldest message, with the producer's name.
  using Oldest = std::set<std::pair<StreamId, std::string_view>>;

  static Oldest::value_type oldest_of(const Producers::value_type& producer);
  static size_t bytes_of_producer(std::string_view name);
  static size_t bytes_of_message(std::string_view name);
  void forget(Producer& producer, Producer::Messages::const_iterator message);

  Limits limits_;
  Producers producers_;
  Oldest oldest_;
  size_t size_ = 0;
  size_t bytes_ = 0;
};

}  // namespace roarkv
