#include "server/clients/blocked_clients.h"

#include "core/base/check.h"
#include "server/clients/client.h"

namespace roarkv {

void BlockedClients::add(Client& client, int database, Wait wait) {
  client.timeout = wait.timeout;
  client.suspension->needs_live_client = true;
  client.waits.push_back(clients_.add(0, IntegerText(client.profile.id), client.suspension));
  for (auto& [key, words, alarm] : wait.retries) {
    const KnownCommand* command = commands_.find(words.front());
    CHECK(command != nullptr && command->takes(words.size()));
    const auto waiter = std::make_shared<Waiter>(Waiter{
        client.suspension, {*command, std::move(words)}, wait.type, wait.even_if_gone, database});
    const Argv argv = waiter->retry.argv();
    size_t keys = 0;
    command->keys.for_each(argv, [&](size_t position) {
      if (++keys > 1) waiter->destination = argv[position];
    });
    client.waits.push_back(by_key_.add(database, key, waiter));
    if (wait.even_if_gone) client.waits.push_back(for_removal_.add(database, key, waiter));
    if (waiter->destination) client.waits.push_back(movers_.add(0, key, waiter));
    set_alarm({database, std::move(key)}, alarm);
  }
}

void BlockedClients::set_alarm(Key key, Time time) {
  if (time == kNever) return;
  const std::lock_guard lock(alarms_mutex_);
  Time& earliest = alarms_.try_emplace(std::move(key), time).first->second;
  earliest = std::min(earliest, time);
}

std::vector<BlockedClients::Key> BlockedClients::take_due_alarms(Time now) {
  std::vector<Key> due;
  const std::lock_guard lock(alarms_mutex_);
  std::erase_if(alarms_, [&](const auto& alarm) {
    const auto& [key, time] = alarm;
    if (time <= now) due.push_back(key);
    return time <= now || by_key_.count(key.first, key.second) == 0;
  });
  return due;
}

void BlockedClients::add_writer(Client& client, int database, std::string_view key) {
  client.waits.push_back(writers_.add(database, key, client.suspension));
}

bool BlockedClients::has_writer(int database, std::string_view key) const {
  bool found = false;
  if (!writers_.empty())
    writers_.for_each(database, key, [&](const Suspension& wait) { found |= !wait.ended(); });
  return found;
}

void BlockedClients::release_all() {
  clients_.for_each_matching([](std::string_view) { return true; },
                             [](std::string_view, Suspension& suspension) {
                               suspension.finish([](Reply&) { return kRoleChanged; });
                             });
}

std::shared_ptr<Suspension> BlockedClients::find(uint64_t client_id) const {
  uint64_t cursor = 0;
  return clients_.next(0, IntegerText(client_id), cursor);
}

}  // namespace roarkv
