#pragma once

#include <atomic>
#include <functional>
#include <mutex>
#include <optional>

#include "protocol/buffer.h"
#include "protocol/reply.h"

namespace roarkv {

// How other threads reach a client, which only its own thread may touch. Thread-safe.
class Mailbox {
 public:
  // The reply that a suspended client was waiting for.
  struct Answer {
    Buffer reply;
    uint64_t log_offset = 0;  // Must be committed before the reply is sent.
    bool wrote = false;
  };

  struct Mail {
    Buffer pushes;
    std::optional<Answer> answer;
    bool hang_up = false;
  };

  // A subscriber that falls this far behind is disconnected.
  static constexpr size_t kMaxPushBytes = 32 << 20;

  // `wake` is called, on the sender's thread, when mail arrives in an empty box.
  void on_mail(std::function<void()> wake);
  void set_protocol(Protocol protocol);

  // `message` is a RESP3 push of bulk strings; a RESP2 client gets it as an array.
  void push(std::string_view message);
  void answer(Answer answer);
  void hang_up();

  bool has_mail() const { return has_mail_.load(std::memory_order_acquire); }
  bool hung_up();
  Mail collect();

 private:
  void announce();

  std::mutex mutex_;  // Guards all that follows.
  std::atomic<bool> has_mail_ = false;
  Protocol protocol_ = Protocol::kResp2;
  Mail mail_;
  std::function<void()> wake_;
};

}  // namespace roarkv
