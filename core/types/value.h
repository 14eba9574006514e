#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <string_view>

namespace roarkv {

// Milliseconds since the Unix epoch.
using Time = int64_t;
constexpr Time kNever = std::numeric_limits<Time>::max();

// These numbers never go to disk.
enum class Type : uint8_t {
  kString,
  kList,
  kSet,
  kSortedSet,
  kHash,
  kStream,
  kRoaring,
  kRoaring64,
  kIntegerIndex,
  kTable,
};

constexpr bool is_bitmap(Type type) { return type == Type::kRoaring || type == Type::kRoaring64; }

// As TYPE answers.
constexpr std::string_view type_name(Type type) {
  constexpr std::string_view kNames[] = {"string",      "list",         "set",     "zset",
                                         "hash",        "stream",       "roaring", "roaring64",
                                         "roaring-int", "roaring-table"};
  return kNames[static_cast<size_t>(type)];
}

// What a key can hold. The object sits in the key's own allocation and is moved when that is, so
// it should be small, and nothing may point back at it. Its const methods change nothing.
//
// A type may also declare:
//   static constexpr bool kSharesOnClone = true;   clone() is cheap, and the clone may be read and
//                                                  destroyed on another thread with no lock.
//   Frozen freeze() const;                         if clone() is not cheap: a view of an unpacked
//                                                  value as it is now, for a snapshot to read once.
//   static constexpr bool kStaysWhenEmpty = true;  otherwise an emptied value is deleted.
//   Time next_expiry() const;                      if members can expire: the earliest deadline, or
//   vector<string> expire(Time now, size_t most);  kNever; removes and names some before `now`.
//                                                  Tables and streams have only the first.
template <typename T>
concept Value = std::default_initializable<T> && std::movable<T> && sizeof(T) <= 128 &&
                alignof(T) <= 8 && requires(const T& value) {
                  { T::kType } -> std::convertible_to<Type>;
                  { value.clone() } -> std::same_as<T>;
                  { value.empty() } -> std::same_as<bool>;
                  { value.encoding() } -> std::same_as<std::string_view>;  // For OBJECT ENCODING.
                  { value.memory_usage() } -> std::same_as<size_t>;        // Heap bytes, in O(1).
                };

}  // namespace roarkv
