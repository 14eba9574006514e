#pragma once

#include <charconv>
#include <cstdint>
#include <string>
#include <string_view>
#include <variant>

#include "protocol/buffer.h"

namespace roarkv {

enum class Protocol : uint8_t { kResp2 = 2, kResp3 = 3 };

// The shortest text that reads back as `value`, laid out as Redis does it.
std::string format_double(double value);

// Writes replies straight into a buffer, in the shape that the protocol version calls for.
// The elements of an aggregate follow its header.
class Reply {
 public:
  // Converts to a successful Status, so that a handler can end with `return reply.ok();`.
  using Done = std::monostate;

  static constexpr size_t kMaxSize = size_t{512} << 20;  // Commands refuse to build more.

  Reply(Buffer& out, Protocol protocol) : out_(out), protocol_(protocol) {}

  bool resp3() const { return protocol_ == Protocol::kResp3; }
  Protocol protocol() const { return protocol_; }
  void switch_to(Protocol protocol) { protocol_ = protocol; }

  Done ok() { return raw("+OK\r\n"); }
  Done status(std::string_view text);  // Line breaks become spaces, here and in errors.
  Done error(std::string_view code, std::string_view message);
  Done integer(int64_t value) { return header(':', value); }
  Done boolean(bool value) { return resp3() ? raw(value ? "#t\r\n" : "#f\r\n") : integer(value); }
  Done real(double value);
  Done real_text(std::string_view digits);  // A double that is already formatted.
  Done big_number(std::string_view digits);
  Done verbatim(std::string_view text, std::string_view format = "txt");  // For people to read.
  Done null() { return raw(resp3() ? "_\r\n" : "$-1\r\n"); }
  Done null_array() { return raw(resp3() ? "_\r\n" : "*-1\r\n"); }

  Done bulk(std::string_view bytes) {
    return bulk(bytes.size(), [bytes](char* to) { bytes.copy(to, bytes.size()); });
  }
  // `fill` writes exactly `size` bytes to the pointer that it is given.
  Done bulk(size_t size, const auto& fill) {
    char* to = put_header(out_.prepare(kMaxHeader + size + 2), '$', size);
    fill(to);
    out_.commit(put_line_end(to + size));
    return {};
  }
  // Takes a pointer or an optional.
  Done bulk_or_null(const auto& bytes) { return bytes ? bulk(*bytes) : null(); }
  Done bulks(const auto& strings) {
    array(std::size(strings));
    for (const auto& string : strings) bulk(string);
    return {};
  }

  Done array(size_t count) { return header('*', count); }
  Done set(size_t count) { return header(resp3() ? '~' : '*', count); }
  Done map(size_t pairs) { return resp3() ? header('%', pairs) : array(2 * pairs); }
  Done push(size_t count) { return header(resp3() ? '>' : '*', count); }

  // A key of a map, whose value follows: `reply.field("id").integer(id)`.
  Reply& field(std::string_view name) {
    bulk(name);
    return *this;
  }

  // For an aggregate whose length is known only afterwards: note position(), write the elements,
  // then put the header in front of them, as in `reply.insert(at, &Reply::array, count)`.
  size_t position() const { return out_.size(); }
  Done insert(size_t position, Done (Reply::*aggregate)(size_t), size_t count);
  void reserve(size_t bytes) { out_.prepare(bytes); }
  void rewind(size_t position) { out_.truncate(position); }

  // Bytes that are RESP already.
  Done raw(std::string_view bytes) {
    out_.append(bytes);
    return {};
  }

  // The same for a buffer that is no longer needed. A large one is not copied if it can be helped.
  Done take(Buffer& bytes) {
    constexpr size_t kLarge = 64 << 10;
    out_.empty() && bytes.size() >= kLarge ? out_.swap(bytes) : out_.append(bytes.view());
    return {};
  }

 private:
  static constexpr size_t kMaxHeader = 24;

  static char* put_line_end(char* to) {
    to[0] = '\r';
    to[1] = '\n';
    return to + 2;
  }
  static char* put_header(char* to, char kind, int64_t number) {
    *to++ = kind;
    if (static_cast<uint64_t>(number) > 9)
      return put_line_end(std::to_chars(to, to + 20, number).ptr);
    *to++ = static_cast<char>('0' + number);
    return put_line_end(to);
  }
  Done header(char kind, int64_t number) {
    out_.commit(put_header(out_.prepare(kMaxHeader), kind, number));
    return {};
  }
  Done line(std::string_view text);

  Buffer& out_;
  Protocol protocol_;
};

}  // namespace roarkv
