#include "server/clients/pubsub.h"

#include "core/base/text.h"

namespace roarkv {
namespace {

Buffer encode_push(std::initializer_list<std::string_view> parts) {
  Buffer bytes;
  Reply reply(bytes, Protocol::kResp3);
  reply.push(parts.size());
  for (const std::string_view part : parts) reply.bulk(part);
  return bytes;
}

// The letter of notify-keyspace-events that selects a change.
char letter_of(const Change& change) {
  using enum Change::Kind;
  if (change.kind == kCreated) return 'n';
  if (change.kind == kMissed) return 'm';
  if (change.kind == kKey || change.event == "del") return 'g';
  if (change.kind == kExpired) return 'x';
  if (change.kind == kEvicted) return 'e';
  constexpr std::string_view kByType = "$lszhtdddd";  // Our own types count as a module's.
  return kByType[static_cast<size_t>(change.type)];
}

}  // namespace

size_t PubSub::send(ChannelKind kind, std::string_view word, std::string_view channel,
                    std::string_view message) {
  size_t receivers = 0;
  Buffer push;
  subscribers(kind).for_each(0, channel, [&](Mailbox& mailbox) {
    if (receivers++ == 0) push = encode_push({word, channel, message});
    mailbox.push(push.view());
  });
  return receivers;
}

size_t PubSub::publish(std::string_view channel, std::string_view message) {
  size_t receivers = send(ChannelKind::kChannel, "message", channel, message);
  if (!subscribers(ChannelKind::kPattern).may_match(channel)) return receivers;
  subscribers(ChannelKind::kPattern)
      .for_each_matching(
          [&](std::string_view pattern) { return glob_matches(pattern, channel); },
          [&](std::string_view pattern, Mailbox& mailbox) {
            mailbox.push(encode_push({"pmessage", pattern, channel, message}).view());
            ++receivers;
          });
  return receivers;
}

size_t PubSub::publish_to_shard(std::string_view channel, std::string_view message) {
  return send(ChannelKind::kShard, "smessage", channel, message);
}

void PubSub::notify(const Change& change, std::string_view wanted) {
  if (subscribers(ChannelKind::kChannel).empty() && subscribers(ChannelKind::kPattern).empty())
    return;
  const auto wants = [wanted](char letter) {
    return wanted.find(letter) != std::string_view::npos;
  };
  const char letter = letter_of(change);
  const bool part_of_all = letter != 'n' && letter != 'm';
  if (change.event.empty() || !(wants(letter) || (part_of_all && wants('A')))) return;
  if (wants('K'))
    publish(fmt::format("__keyspace@{}__:{}", change.database, change.key), change.event);
  if (wants('E'))
    publish(fmt::format("__keyevent@{}__:{}", change.database, change.event), change.key);
}

}  // namespace roarkv
