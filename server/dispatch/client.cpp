#include "server/dispatch/client.h"

#include <algorithm>

namespace roarkv {

Client::~Client() {
  mailbox->on_mail(nullptr);
  if (suspension != nullptr) suspension->abandon();
}

void Client::open_mail() {
  const Mailbox::Mail mail = mailbox->collect();
  closing |= mail.hang_up;
  output.append(mail.pushes.view());
  if (!mail.answer) return;
  if (mail.answer->wrote)
    write_replies.emplace_back(output.size(), output.size() + mail.answer->reply.size());
  output.append(mail.answer->reply.view());
  log_offset = std::max(log_offset, mail.answer->log_offset);
  suspension.reset();
  timeout = 0;
  waits.clear();
}

void Client::time_out() {
  suspension->finish([](Reply& reply) { return reply.null_array(); });
}

void Client::unwatch() {
  watches.clear();
  watch_broken.reset();
}

void Client::disown_writes(std::string_view reason) {
  const std::string message = fmt::format("The outcome of this write is unknown: {}", reason);
  const Buffer replies = std::exchange(output, {});
  Reply reply(output, protocol);
  size_t copied = 0;
  for (const auto& [begin, end] : write_replies) {
    reply.raw(replies.view().substr(copied, begin - copied));
    reply.error("MISCONF", message);
    copied = end;
  }
  reply.raw(replies.view().substr(copied));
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
