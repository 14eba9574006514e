#include "server/clients/tracking.h"

#include "core/base/hash.h"
#include "server/clients/clients.h"
#include "server/clients/pubsub.h"

namespace roarkv {

Tracking::Stripe& Tracking::stripe_of(std::string_view key) {
  return stripes_[hash_bytes(key) % stripes_.size()];
}

void Tracking::remember(std::string_view key, const std::shared_ptr<Tracker>& tracker,
                        size_t most_keys) {
  Stripe& stripe = stripe_of(key);
  const std::lock_guard lock(stripe.mutex);
  const auto [place, added] = stripe.readers.try_emplace(std::string(key));
  const size_t dropped = std::erase_if(place->second, [&](const auto& reader) {
    return reader.expired() || reader.lock() == tracker;
  });
  place->second.push_back(tracker);
  if (dropped != 1) item_count_ += 1 - dropped;
  if (added) remembered_.add(key);
  key_count_ += added;
  if (most_keys == 0 || key_count_ <= most_keys) return;
  const auto other =
      std::next(place) != stripe.readers.end() ? std::next(place) : stripe.readers.begin();
  tell(other->second, other->first, 0);
  item_count_ -= other->second.size();
  remembered_.remove(other->first);
  stripe.readers.erase(other);
  --key_count_;
}

void Tracking::invalidate(std::string_view key, uint64_t writer_id) {
  if (by_prefix_.may_match(key)) {
    by_prefix_.for_each_matching(
        [key](std::string_view prefix) { return key.starts_with(prefix); },
        [&](std::string_view, Tracker& tracker) { tell(tracker, key, writer_id); });
  }
  if (!remembered_.may_have(key)) return;
  Stripe& stripe = stripe_of(key);
  const std::lock_guard lock(stripe.mutex);
  if (const auto known = stripe.readers.extract(std::string(key))) {
    remembered_.remove(key);
    --key_count_;
    item_count_ -= known.mapped().size();
    tell(known.mapped(), key, writer_id);
  }
}

void Tracking::invalidate_all() {
  trackers_.for_each(0, {}, [this](Tracker& tracker) { tell(tracker, std::nullopt, 0); });
  for (Stripe& stripe : stripes_) {
    const std::lock_guard lock(stripe.mutex);
    for (const auto& [key, readers] : stripe.readers) {
      remembered_.remove(key);
      item_count_ -= readers.size();
    }
    key_count_ -= std::exchange(stripe.readers, {}).size();
  }
}

void Tracking::tell(const Readers& readers, std::string_view key, uint64_t writer_id) {
  for (const auto& reader : readers) {
    if (const std::shared_ptr<Tracker> tracker = reader.lock()) tell(*tracker, key, writer_id);
  }
}

// With no key, tells the client to invalidate its whole cache.
void Tracking::tell(const Tracker& tracker, std::optional<std::string_view> key,
                    uint64_t writer_id) {
  constexpr std::string_view kChannel = "__redis__:invalidate";
  if (tracker.no_loop && tracker.client_id == writer_id) return;
  const std::shared_ptr<Mailbox> redirected =
      tracker.redirect != 0 ? clients_.find(tracker.redirect) : nullptr;
  Mailbox& mailbox = redirected != nullptr ? *redirected : *tracker.mailbox;
  Buffer bytes;
  Reply reply(bytes, mailbox.protocol());
  const auto write_keys = [&] { key ? reply.bulks(std::array{*key}) : reply.null(); };
  if (reply.resp3()) {
    reply.push(2);
    if (tracker.redirect != 0 && redirected == nullptr) {
      reply.field("tracking-redir-broken").integer(static_cast<int64_t>(tracker.redirect));
    } else {
      reply.bulk("invalidate");
      write_keys();
    }
  } else if (redirected != nullptr) {
    // In RESP2 only a subscriber can tell a push from a reply.
    pubsub_.subscribers(ChannelKind::kChannel).for_each(0, kChannel, [&](Mailbox& subscriber) {
      if (&subscriber != &mailbox) return;
      reply.push(3);
      reply.field("message").bulk(kChannel);
      write_keys();
    });
  }
  if (!bytes.empty()) mailbox.push(bytes.view());
}

}  // namespace roarkv
