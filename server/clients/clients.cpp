#include "server/clients/clients.h"

#include <algorithm>

#include <fmt/core.h>

namespace roarkv {

std::string Profile::host() const {
  const std::string text = address.substr(0, address.rfind(':'));
  return text.starts_with('[') ? text.substr(1, text.size() - 2) : text;
}

std::string Profile::line(Time now) const {
  return fmt::format(
      "id={} addr={} laddr={} fd={} name={} age={} idle={} flags={} db={} sub={} psub={} ssub={} "
      "multi={} watch={} "
      "qbuf={} qbuf-free=0 argv-mem=0 multi-mem={} obl=0 oll={:d} omem={} tot-mem={} events={} "
      "cmd={} user={} redir={} resp={} lib-name={} lib-ver={}",
      id, address, local_address, descriptor, name, (now - created) / 1000,
      (now - last_active) / 1000, flags.empty() ? "N" : flags, database, subscriptions[0],
      subscriptions[1], subscriptions[2], queued_commands, watches, input_bytes, queued_bytes,
      output_bytes != 0, output_bytes, memory_usage(), output_bytes != 0 ? "rw" : "r", last_command,
      user, redirect, protocol, library_name, library_version);
}

void Clients::add(SharedProfile& profile, std::shared_ptr<Mailbox> mailbox) {
  const std::lock_guard lock(mutex_);
  profile.id = ++last_id_;
  clients_[profile.id] = {&profile, std::move(mailbox)};
}

void Clients::remove(uint64_t id) {
  const std::lock_guard lock(mutex_);
  clients_.erase(id);
}

std::vector<Clients::Listing> Clients::list() const {
  const std::lock_guard lock(mutex_);
  std::vector<Listing> listings;
  for (const auto& [id, client] : clients_) {
    const auto& [profile, mailbox] = client;
    if (mailbox->hung_up()) continue;
    const size_t unopened = mailbox->push_bytes();
    const std::lock_guard profile_lock(profile->lock);
    listings.push_back({*profile, mailbox});
    listings.back().profile.output_bytes += static_cast<int64_t>(unopened);
  }
  return listings;
}

std::shared_ptr<Mailbox> Clients::find(uint64_t id) const {
  const std::lock_guard lock(mutex_);
  const auto found = clients_.find(id);
  return found == clients_.end() ? nullptr : found->second.second;
}

void Clients::wake_all() const {
  const std::lock_guard lock(mutex_);
  for (const auto& [id, client] : clients_) client.second->wake();
}

size_t Clients::evict_to(int64_t bytes) const {
  std::vector<Listing> listings = list();
  std::erase_if(listings, [](const Listing& client) {
    return client.profile.is('e') || client.profile.is('S');
  });
  std::ranges::sort(listings, {},
                    [](const Listing& client) { return client.profile.memory_usage(); });
  size_t evicted = 0;
  for (const auto& [profile, mailbox] : listings) {
    bytes -= profile.memory_usage();
    if (bytes >= 0) continue;
    mailbox->hang_up();
    ++evicted;
  }
  return evicted;
}

}  // namespace roarkv
