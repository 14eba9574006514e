#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "core/keyspace/observer.h"
#include "server/base/registry.h"
#include "server/clients/client.h"

namespace roarkv {

// Who subscribes to what. Any thread may publish.
class PubSub {
 public:
  Registry<Mailbox>& subscribers(ChannelKind kind) {
    return subscribers_[static_cast<size_t>(kind)];
  }

  // Each returns how many subscriptions got the message.
  size_t publish(std::string_view channel, std::string_view message);
  size_t publish_to_shard(std::string_view channel, std::string_view message);

  // Publishes a keyspace notification, if `wanted` (notify-keyspace-events) asks for it.
  void notify(const Change& change, std::string_view wanted);

 private:
  size_t send(ChannelKind kind, std::string_view word, std::string_view channel,
              std::string_view message);

  static std::string_view before_wildcards(std::string_view pattern) {
    return pattern.substr(0, pattern.find_first_of("*?[\\"));
  }

  std::array<Registry<Mailbox>, 3> subscribers_{
      Registry<Mailbox>(), Registry<Mailbox>(before_wildcards), Registry<Mailbox>()};
};

}  // namespace roarkv
