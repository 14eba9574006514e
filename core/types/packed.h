#pragma once

#include <cstdint>
#include <initializer_list>
#include <memory>
#include <optional>
#include <string_view>

#include "core/base/bytes.h"
#include "core/base/memory.h"

namespace roarkv {

// A sequence of byte strings in one allocation, or in none when it is empty: the small encoding of
// every collection, and the block of a list. Canonical integers are stored in binary.
//
// Each element has a one-byte tag, which tells its kind and size, and a payload. The payloads are
// separated by links, and a link is the XOR of the tags on either side of it, so one byte per
// element is enough to walk in both directions:
//
//   header | a | payload A | a^b | payload B | b
//
// The allocation's spare bytes lie at the end that is being worked on: after the last link, or
// before the first. So a run of changes at either end seldom moves the other elements.
//
// Stepping is O(1). A change is O(bytes), invalidates every iterator and view, and must not be
// given a view of the same sequence. Not thread-safe.
class Packed {
  // The tags. Between kEnd and kLong, a tag is the width of a little-endian integer.
  static constexpr uint8_t kEnd = 0;
  static constexpr uint8_t kLong = 9;     // A varint length, the bytes, and the varint reversed.
  static constexpr uint8_t kTiny = 10;    // Plus an integer, which needs no payload.
  static constexpr uint8_t kShort = 128;  // Plus the length of a string.

 public:
  // Owners stop adding once bytes() would pass this; a lone element may be up to twice as long.
  static constexpr size_t kMaxBytes = size_t{1} << 30;

  // An element to store or look for. It views its text. Item(7) and Item("7") are the same.
  class Item {
   public:
    Item(std::string_view text);
    Item(int64_t integer);

    // A string in two pieces. It must not spell an integer.
    Item(char lead, std::string_view rest)
        : text_(rest), tag_(tag_of_string(1 + rest.size())), has_lead_(true), lead_(lead) {}

    // What it adds to bytes().
    size_t bytes() const { return 1 + payload_size(); }

   private:
    friend class Packed;

    static uint8_t tag_of_string(size_t size) {
      return size < 256 - kShort ? kShort + size : kLong;
    }
    size_t string_size() const { return has_lead_ + text_.size(); }
    bool is_string(const char* bytes) const;  // Reads string_size() of them.
    size_t payload_size() const;
    char* write_payload(char* to) const;

    std::string_view text_;
    int64_t integer_ = 0;
    uint8_t tag_;
    bool has_lead_ = false;
    char lead_ = 0;
  };

  class Iterator {
   public:
    Iterator() = default;

    // An integer is spelled out inside the iterator, so the view lasts only until that moves.
    std::string_view operator*() const {
      return tag_ >= kShort ? std::string_view(link_ + 1, tag_ - kShort) : spell();
    }
    // The element's value, if it is a canonical integer.
    std::optional<int64_t> integer() const;
    bool equals(const Item& item) const;

    Iterator& operator++() {
      // As a branch, this keeps the arithmetic out of the chain of loads from link to link.
      if (tag_ >= kShort) [[likely]] {
        link_ += 1 + tag_ - kShort;
      } else {
        link_ += 1 + (tag_ != kLong ? fixed_payload_size(tag_) : long_payload_after(link_));
      }
      tag_ ^= load<uint8_t>(link_);
      return *this;
    }
    Iterator& operator--() {
      tag_ ^= load<uint8_t>(link_);
      link_ -= 1 + (tag_ != kLong ? fixed_payload_size(tag_) : long_payload_before(link_));
      return *this;
    }
    // Backwards if negative. O(steps).
    Iterator next(ptrdiff_t steps = 1) const {
      Iterator moved(link_, tag_);
      for (; steps > 0; --steps) ++moved;
      for (; steps < 0; ++steps) --moved;
      return moved;
    }
    Iterator previous() const { return next(-1); }

    bool operator==(const Iterator& other) const { return link_ == other.link_; }

   private:
    friend class Packed;

    Iterator(const char* link, uint8_t tag) : link_(link), tag_(tag) {}
    std::string_view spell() const;

    const char* link_ = nullptr;  // The one before the element.
    uint8_t tag_ = kEnd;
    mutable char digits_[20];
  };

  using Items = std::initializer_list<Item>;

  Packed clone() const;

  bool empty() const { return header_ == nullptr; }
  size_t size() const { return empty() ? 0 : header_->count; }
  size_t bytes() const { return empty() ? 0 : header_->bytes; }  // With the header.
  size_t memory_usage() const { return allocation_size(bytes()); }

  Iterator begin() const { return empty() ? Iterator() : Iterator(links(), *links()); }
  Iterator end() const { return empty() ? Iterator() : Iterator(links() + body_size() - 1, kEnd); }

  // Walks from the nearer end. `index` may be size().
  Iterator at(size_t index) const;

  // The first match among elements 0, stride, 2 * stride..., or end(). `stride` must divide size().
  Iterator find(const Item& item, size_t stride = 1) const { return find(begin(), item, stride); }
  Iterator find(const Iterator& first, const Item& item, size_t stride) const;  // From `first` on.

  // Puts `items` in the place of `count` elements. This and the changes below it return the
  // position at which they happened.
  Iterator splice(const Iterator& first, size_t count, Items items);

  Iterator insert(const Iterator& before, Items items) { return splice(before, 0, items); }
  Iterator insert(const Iterator& before, const Item& item) { return splice(before, 0, {item}); }
  Iterator replace(const Iterator& old, const Item& item) { return splice(old, 1, {item}); }
  Iterator erase(const Iterator& first, size_t count = 1) { return splice(first, count, {}); }
  Iterator push_back(const Item& item) { return insert(end(), item); }
  Iterator push_front(const Item& item) { return insert(begin(), item); }

  // Removes the elements from `index` on, and returns them.
  Packed split(size_t index);

  // Appends the elements of another sequence.
  void join(const Packed& other);

  void check_invariants() const;

 private:
  struct Header {
    uint32_t bytes;
    uint32_t count : 31;
    uint32_t spare_in_front : 1;
  };

  static size_t fixed_payload_size(uint8_t tag) {
    return tag >= kShort ? tag - kShort : tag < kLong ? tag : 0;
  }
  static size_t long_payload_after(const char* link);
  static size_t long_payload_before(const char* link);

  char* links() const {
    return reinterpret_cast<char*>(header_.get() + 1) +
           (header_->spare_in_front ? memory_usage() - bytes() : 0);
  }
  size_t body_size() const { return empty() ? 0 : bytes() - sizeof(Header); }  // From links() on.

  // Keeps the body's first `head` and last `tail` bytes, and returns the `middle` ones that the
  // caller must write between them.
  char* reshape(size_t head, size_t middle, size_t tail, size_t count);

  std::unique_ptr<Header, Free> header_;
};

}  // namespace roarkv
