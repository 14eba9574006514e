#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/base/result.h"

struct XXH3_state_s;

namespace roarkv::client {

constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";

// A stream of bytes, seen through a window that grows only as far as its reader needs.
class Input {
 public:
  // Gives a file's text as UTF-8, decompressed, and without a byte-order mark. "-" is the standard
  // input. With no `encoding`, the file is in UTF-8 or has UTF-16's mark.
  static Result<std::unique_ptr<Input>> open(const std::string& path, const std::string& encoding);

  Input() = default;
  Input(const Input&) = delete;
  virtual ~Input();

  // The view lasts until the window is extended.
  std::string_view window() const { return {bytes_.data() + begin_, end_ - begin_}; }
  void consume(size_t count) { begin_ += count; }

  // Returns false at the end of the stream. Fails if the window has grown too long for one line.
  Result<bool> extend();

  // Extends the window to at least that size, if the stream has so much.
  Result<std::string_view> peek(size_t size);

  // Of all that has been consumed, before it was decoded: a file is the same in any --encoding.
  virtual std::string digest();

  bool is_utf16() const { return is_utf16_; }

  // How much of the file has been read, from 0 to 1. Negative if its size is unknown.
  virtual double share_read() const = 0;

 private:
  // Returns how many bytes it has written, which is 0 only at the end.
  virtual Result<size_t> produce(std::span<char> room) = 0;

  void drop_consumed();

  std::vector<char> bytes_;
  size_t begin_ = 0;
  size_t end_ = 0;
  bool has_ended_ = false;
  bool is_utf16_ = false;
  XXH3_state_s* hash_ = nullptr;  // Only for the stream of the decompressed file.
};

std::string digest_of(std::string_view bytes);

}  // namespace roarkv::client
