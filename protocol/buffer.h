#pragma once

#include <cstddef>
#include <string_view>
#include <utility>

namespace roarkv {

// A queue of bytes that is written in place at the back and consumed from the front.
class Buffer {
 public:
  Buffer() = default;
  Buffer(Buffer&& other) noexcept { swap(other); }
  Buffer& operator=(Buffer&& other) noexcept {
    swap(other);
    return *this;
  }
  ~Buffer();

  std::string_view view() const { return {begin_, size()}; }
  size_t size() const { return end_ - begin_; }
  bool empty() const { return begin_ == end_; }
  size_t capacity() const { return limit_ - memory_; }

  // Room for at least `bytes` more. What was written there counts once its end is committed.
  char* prepare(size_t bytes) {
    if (bytes > static_cast<size_t>(limit_ - end_)) [[unlikely]]
      make_room(bytes);
    return end_;
  }
  void commit(char* end) { end_ = end; }

  void append(std::string_view bytes) {
    char* to = prepare(bytes.size());
    commit(to + bytes.copy(to, bytes.size()));
  }

  void truncate(size_t size) { end_ = begin_ + size; }
  void consume(size_t bytes) {
    begin_ += bytes;
    if (empty()) begin_ = end_ = memory_;
  }
  void clear() { consume(size()); }

  void swap(Buffer& other) noexcept {
    std::swap(memory_, other.memory_);
    std::swap(begin_, other.begin_);
    std::swap(end_, other.end_);
    std::swap(limit_, other.limit_);
  }

 private:
  void make_room(size_t bytes);

  char* memory_ = nullptr;
  char* begin_ = nullptr;
  char* end_ = nullptr;
  char* limit_ = nullptr;
};

}  // namespace roarkv
