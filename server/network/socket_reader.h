#pragma once

#include <boost/asio/basic_socket.hpp>  // Before the reactor's header, which does not stand alone.
#include <boost/asio/detail/reactor.hpp>
#include <boost/asio/detail/reactor_op.hpp>

#include "server/peer/transport.h"

namespace roarkv {

// Reads a client's socket and waits for more, with no system call but the read while the client
// sends requests and gets replies.
//
// Asio's epoll reports only what is new, so its async_wait() calls epoll_ctl to learn of what came
// earlier, and its async_read_some() tries a read that fails. Neither is needed once the socket is
// known to have nothing left to report, but Asio has no public way to say so. This class is the
// only one that uses its reactor directly.
class SocketReader {
 public:
  explicit SocketReader(Transport& transport);

  Transfer read(std::span<char> room);

  // To be called after each write that has sent something.
  void note_sent() {
    if (left_ == Left::kPerhapsReset) left_ = Left::kNothing;
  }

  // Calls `handler` with an error code when a read may succeed, or the socket has been closed.
  template <typename Handler>
  void async_wait(Handler handler) {
    if (std::exchange(left_, Left::kUnknown) != Left::kNothing)
      return transport_.socket().async_wait(Socket::wait_read, std::move(handler));
    start(new EventWait<Handler>(std::move(handler)));
  }

 private:
  using Operation = boost::asio::detail::reactor_op;

  // What the socket may still hold, of all that epoll has reported. A read tells whether bytes or
  // the end of the stream are left, but a reset behind the bytes shows only in a write.
  enum class Left : uint8_t { kUnknown, kPerhapsReset, kNothing };

  // Ends at the socket's next event, or at once if one has come since the last such wait ended.
  template <typename Handler>
  class EventWait : public Operation {
   public:
    explicit EventWait(Handler handler)
        : Operation(
              {}, [](Operation*) { return done_and_exhausted; }, finish),
          handler_(std::move(handler)) {}

   private:
    // There is no owner if the event loop is being destroyed.
    static void finish(void* owner, boost::asio::detail::operation* operation,
                       const boost::system::error_code& /*error*/, size_t /*events*/) {
      const std::unique_ptr<EventWait> self(static_cast<EventWait*>(operation));
      if (owner != nullptr) self->handler_(self->ec_);
    }

    Handler handler_;
  };

  void start(Operation* wait);

  Transport& transport_;
  boost::asio::detail::reactor& reactor_;
  bool tells_bytes_left_ = false;  // Each read does, on plain TCP.
  Left left_ = Left::kUnknown;
};

}  // namespace roarkv
