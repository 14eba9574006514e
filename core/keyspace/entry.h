#pragma once

#include <memory>
#include <new>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/base/bytes.h"
#include "core/base/memory.h"
#include "core/roaring/large_string.h"
#include "core/roaring/short_bitmap.h"
#include "core/types/value.h"

namespace roarkv {

// A key, its value and its deadline in one allocation:
//
//   header (6 bytes) | payload | key size (4, if long) | key | deadline (8, if any)
//
// The payload is the bytes of a short value, which is a string or a ShortBitmap, or else two bytes
// of padding and a Value object.
class Entry {
 public:
  struct Deleter {
    void operator()(Entry* entry) const;
  };
  using Ptr = std::unique_ptr<Entry, Deleter>;

  static constexpr size_t kMaxShortString = 255;

  static Ptr make(std::string_view key, std::string_view string, Time deadline = kNever);

  template <Value T>
  static Ptr make(std::string_view key, T value, Time deadline = kNever) {
    if constexpr (is_bitmap(T::kType)) {
      if (Ptr entry = try_make_short(key, T::kType, value, deadline)) return entry;
    }
    return make_object(key, std::move(value), deadline);
  }

  // The same value under another key or deadline. Taking it leaves this entry fit only to destroy.
  Ptr clone(std::string_view key, Time deadline) const;
  Ptr take(std::string_view key, Time deadline);

  std::string_view key() const {
    const char* start = payload() + payload_size_;
    if (key_size_ != kLongKey) [[likely]]
      return {start, key_size_};
    return {start + sizeof(uint32_t), load<uint32_t>(start)};
  }

  Type type() const { return static_cast<Type>(type_); }
  bool is_short() const { return !is_object_; }

  // The type must match, and only string() serves both short values and objects.
  StringRef string() const { return is_object_ ? as<LargeString>().view() : short_bytes(); }
  ShortBitmap short_bitmap() const { return ShortBitmap(short_bytes()); }
  const Bitmap& bitmap() const;  // Of either width.
  Bitmap& bitmap() { return const_cast<Bitmap&>(std::as_const(*this).bitmap()); }
  template <Value T>
  const T& as() const {
    return *std::launder(reinterpret_cast<const T*>(payload() + kPadding));
  }
  template <Value T>
  T& as() {
    return *std::launder(reinterpret_cast<T*>(payload() + kPadding));
  }

  // A copy of a short bitmap's entry that holds an object.
  Ptr expanded() const;

  Time deadline() const { return has_deadline_ ? load<Time>(key().end()) : kNever; }

  // Whether the key or any member has a deadline, and the earliest of them.
  bool marked() const { return has_deadline_ || has_member_deadlines_; }
  Time next_expiry() const;

  // An AccessMeter's stamp, or 0 until the entry is in the keyspace.
  uint32_t access() const { return access_high_ << 16 | access_low_; }
  void set_access(uint32_t stamp) {
    if (stamp == access()) return;  // Threads that read one key can then share its cache line.
    access_high_ = stamp >> 16;
    access_low_ = stamp;
  }

  std::string_view encoding() const;
  size_t memory_usage() const;  // With the value. O(1).

  // As in the concept Sealable. sealed() keeps the key and deadline.
  bool is_sealable() const { return is_object_ && holds_sealable_object(); }
  size_t sealed_bytes() const;
  Ptr sealed(Sealer& sealer) const;
  uint64_t take_sealed(const Entry& before, const Entry& after, uint64_t step);

  // About how much is copied to clone the value and make one small change to the clone.
  size_t bytes_to_unshare() const;

  // Every Value starts with the pointer that is followed first, which may be tagged or null.
  void prefetch_value() const {
    prefetch(load<const void*>(payload() + kPadding));
    prefetch(payload() + payload_size_ + key_size_);
  }
  void prefetch_contents() const;  // What that leads to, once it has arrived.

 private:
  friend class Db;
  friend class DbDriver;
  friend class SnapshotWalk;

  static constexpr size_t kPadding = 2;
  static constexpr uint8_t kLongKey = 255;

  static Ptr allocate_entry(std::string_view key, size_t payload_size, Time deadline);
  static Ptr make_short(std::string_view key, Type type, std::string_view bytes, Time deadline);
  static Ptr try_make_short(std::string_view key, Type type, const Bitmap& bitmap, Time deadline);

  template <Value T>
  static Ptr make_object(std::string_view key, T value, Time deadline) {
    Ptr entry = allocate_entry(key, kPadding + sizeof(T), deadline);
    entry->type_ = static_cast<uint8_t>(T::kType);
    entry->is_object_ = true;
    new (entry->payload() + kPadding) T(std::move(value));
    entry->note_member_deadlines();
    return entry;
  }

  const char* payload() const { return reinterpret_cast<const char*>(this + 1); }
  char* payload() { return reinterpret_cast<char*>(this + 1); }
  std::string_view short_bytes() const { return {payload(), payload_size_}; }
  void overwrite_deadline(Time deadline) { store(payload() + (key().end() - payload()), deadline); }

  size_t own_size() const {
    return key().end() - reinterpret_cast<const char*>(this) + (has_deadline_ ? sizeof(Time) : 0);
  }

  // Whether a short value of that size would take the same allocation, and a way to put it there.
  bool fits_short(size_t size) const {
    return size == payload_size_ ||
           allocation_size(own_size() - payload_size_ + size) == allocation_size(own_size());
  }
  void overwrite_short(std::string_view bytes);  // They must not lie in this entry.

  bool is_empty_collection() const;  // An emptied collection, which must not stay in the keyspace.
  bool holds_sealable_object() const;
  void note_member_deadlines();
  std::vector<std::string> expire_members(Time now, size_t most);

  uint8_t type_ : 4 = 0;
  bool is_object_ : 1 = false;
  bool has_deadline_ : 1 = false;
  bool has_member_deadlines_ : 1 = false;
  bool edited_ : 1 = false;  // A string that was changed in place, which Redis reports as "raw".
  uint8_t key_size_ = 0;
  uint8_t payload_size_ = 0;

  // These change even while the entry is pinned, so they share no byte with the fields above.
  bool epoch_ : 1 = false;  // Differs from its database's while a snapshot has yet to save this.
  uint8_t access_high_ : 7 = 0;
  uint16_t access_low_ = 0;
};

static_assert(sizeof(Entry) == 6);

}  // namespace roarkv
