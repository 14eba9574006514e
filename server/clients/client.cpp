#include "server/clients/client.h"

#include <algorithm>

#include "server/access/users.h"
#include "server/clients/tracking.h"
#include "server/query/long_command.h"

namespace roarkv {

bool Caching::wants_keys() const { return !tracker->broadcast && tracker->opt_in == exception; }

Client::Client() = default;

Client::~Client() {
  mailbox->on_mail(nullptr);
  leave();
}

void Client::join(Clients& clients, const Users& users, Time now) {
  reset(users);
  profile.created = now;
  publish(now);
  joined_ = &clients;
  clients.add(profile, mailbox);
}

void Client::leave() {
  peer.reset();
  offload.reset();
  reply_reservation.reset();
  if (joined_ != nullptr) std::exchange(joined_, nullptr)->remove(profile.id);
  if (suspension != nullptr) suspension->abandon();
  unsubscribe_all();
  monitoring.reset();
  caching.reset();
}

void Client::act_for(const Client& caller) {
  principal = &caller;
  database = caller.database;
  protocol = Protocol::kResp2;
}

void Client::act_for_nobody() {
  constexpr size_t kLargestKept = 64 << 10;
  principal = nullptr;
  if (output.capacity() > kLargestKept) output = {};
}

void Client::reset(const Users& users) {
  multi.reset();
  unwatch();
  unsubscribe_all();
  monitoring.reset();
  caching.reset();
  if (!is_replica()) peer.reset();
  collect_mail();
  set_protocol(Protocol::kResp2);
  set_label(&Profile::name, "");
  database = 0;
  silenced_replies = 0;
  no_touch = no_evict = asking = reads_replica = expects_debugger = false;
  user = users.find("default");
  authenticated = user->enabled && !user->needs_password;
}

bool Client::refresh_user(const Users& users) {
  if (user->current.load(std::memory_order_relaxed)) return true;
  std::shared_ptr<const Account> latest = users.find(user->name);
  if (latest == nullptr) return !(closing = true);
  user = std::move(latest);
  for (const auto& channels : subscriptions) {
    const bool patterns = &channels == &subscriptions[static_cast<size_t>(ChannelKind::kPattern)];
    for (const auto& [channel, ticket] : channels)
      closing |= !user->allows_channel(channel, patterns);
  }
  return true;
}

void Client::end_request(size_t position) {
  const std::string_view last = last_command != nullptr ? last_command->name : "";
  if (caching != nullptr && !multi && last != "client|caching") caching->exception = false;
  if (!multi && last != "asking") asking = false;
  if (silenced_replies == 0) return;
  --silenced_replies;
  // The confirmations of SUBSCRIBE and its kin are pushes, which cannot be turned off.
  const std::string_view reply = output.view().substr(position);
  if (last.ends_with("subscribe") && (reply.starts_with('>') || reply.starts_with('*'))) return;
  answer_silenced_ = suspension != nullptr;
  output.truncate(position);
  if (!write_replies.empty() && write_replies.back().first == position) write_replies.pop_back();
}

void Client::publish(Time now, size_t input_bytes) {
  const std::lock_guard lock(profile.lock);
  profile.flags.clear();
  for (const auto& [applies, flag] : {std::pair(monitoring.has_value(), 'O'),
                                      {is_replica(), 'S'},
                                      {subscribed, 'P'},
                                      {multi.has_value(), 'x'},
                                      {suspension != nullptr, 'b'},
                                      {caching != nullptr, 't'},
                                      {no_evict || carries_data(), 'e'},
                                      {no_touch, 'T'},
                                      {reads_replica, 'r'}}) {
    if (applies) profile.flags += flag;
  }
  if (profile.user != user->name) profile.user = user->name;
  if (last_command != nullptr) profile.last_command = last_command->name;
  profile.last_active = now;
  profile.database = database;
  profile.protocol = static_cast<int>(protocol);
  for (size_t kind = 0; kind < subscriptions.size(); ++kind)
    profile.subscriptions[kind] = subscriptions[kind].size();
  profile.watches = watches.size();
  profile.queued_commands = multi ? std::ssize(multi->commands) : -1;
  profile.queued_bytes = multi ? static_cast<int64_t>(multi->bytes) : 0;
  profile.redirect = redirect();
  profile.input_bytes = static_cast<int64_t>(input_bytes);
  profile.output_bytes = static_cast<int64_t>(output.size());
}

void Client::set_label(std::string Profile::* label, std::string_view text) {
  const std::lock_guard lock(profile.lock);
  profile.*label = text;
}

int64_t Client::redirect() const {
  return caching != nullptr ? static_cast<int64_t>(caching->tracker->redirect) : -1;
}

void Client::open_mail() {
  Mailbox::Mail mail = mailbox->collect();
  closing |= mail.hang_up;
  if (peer != nullptr && peer->is_downloading(*this)) return;
  output.append(mail.pushes.view());
  if (!mail.answer) return;
  if (std::exchange(answer_silenced_, false)) mail.answer = Mailbox::Answer{};
  if (mail.answer->wrote)
    write_replies.emplace_back(output.size(), output.size() + mail.answer->reply.size());
  output.append(mail.answer->reply.view());
  log_offset = std::max(log_offset, mail.answer->log_offset);
  timeout_retries_ = false;
  suspension.reset();
  timeout = 0;
  waits.clear();
}

void Client::retry_after(Time milliseconds) {
  suspend();
  timeout = milliseconds;
  timeout_retries_ = true;
}

void Client::time_out() {
  suspension->finish(
      [&](Reply& reply) { return timeout_retries_ ? Reply::Done() : reply.null_array(); });
}

void Client::unwatch() {
  watches.clear();
  watch_broken.reset();
}

void Client::fail_write_replies(std::string_view code, std::string_view reason) {
  const std::string message = fmt::format("The outcome of this write is unknown: {}", reason);
  const Buffer replies = std::exchange(output, {});
  Reply reply(output, protocol);
  size_t copied = 0;
  for (const auto& [begin, end] : write_replies) {
    reply.raw(replies.view().substr(copied, begin - copied));
    reply.error(code, message);
    copied = end;
  }
  reply.raw(replies.view().substr(copied));
  write_replies.clear();
}

size_t Client::subscription_count() const {
  size_t count = 0;
  for (const auto& channels : subscriptions) count += channels.size();
  return count;
}

void Client::unsubscribe_all() {
  for (auto& channels : subscriptions) channels.clear();
  subscribed = false;
}

void Client::set_protocol(Protocol version) {
  protocol = version;
  mailbox->set_protocol(version);
}

}  // namespace roarkv
