#include "server/network/socket_reader.h"

#include <netinet/tcp.h>
#include <sys/socket.h>

#include "core/base/bytes.h"

namespace roarkv {
namespace {

using boost::asio::detail::reactor;

// Names the member in which a socket keeps its place in the reactor.
struct SocketInternals : Socket {
  using Socket::impl_;
};

}  // namespace

SocketReader::SocketReader(Transport& transport)
    : transport_(transport),
      reactor_(boost::asio::use_service<reactor>(transport.socket().get_executor().context())) {
  const int on = 1;
  tells_bytes_left_ = !transport.tls() && setsockopt(transport.socket().native_handle(),
                                                     IPPROTO_TCP, TCP_INQ, &on, sizeof on) == 0;
}

// TCP_INQ counts the end of the stream as a byte that is left.
Transfer SocketReader::read(std::span<char> room) {
  if (!tells_bytes_left_) return transport_.read(room);
  iovec bytes{room.data(), room.size()};
  alignas(cmsghdr) char control[CMSG_SPACE(sizeof(int))];
  msghdr message{
      .msg_iov = &bytes, .msg_iovlen = 1, .msg_control = control, .msg_controllen = sizeof control};
  const ssize_t count = recvmsg(transport_.socket().native_handle(), &message, 0);
  if (count < 0 && errno == EAGAIN) return left_ = Left::kNothing, Transfer{Transfer::kNeedsInput};
  if (count <= 0) return {count == 0 ? Transfer::kEnded : Transfer::kFailed};
  const cmsghdr* hint = CMSG_FIRSTHDR(&message);
  const bool is_emptied = hint != nullptr && load<int>(CMSG_DATA(hint)) == 0;
  left_ = is_emptied ? Left::kPerhapsReset : Left::kUnknown;
  return {Transfer::kDone, static_cast<size_t>(count)};
}

void SocketReader::start(Operation* wait) {
  auto& socket = (transport_.socket().*&SocketInternals::impl_).get_implementation();
  reactor_.start_op(reactor::read_op, socket.socket_, socket.reactor_data_, wait,
                    /*is_continuation=*/false, /*allow_speculative=*/true);
}

}  // namespace roarkv
