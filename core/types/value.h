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
concept Value = std::default_initializable<T> && std::movable<T> && sizeof(T) <= 160 &&
                alignof(T) <= 8 && requires(const T& value) {
                  { T::kType } -> std::convertible_to<Type>;
                  { value.clone() } -> std::same_as<T>;
                  { value.empty() } -> std::same_as<bool>;
                  { value.encoding() } -> std::same_as<std::string_view>;  // For OBJECT ENCODING.
                  { value.memory_usage() } -> std::same_as<size_t>;        // Heap bytes, in O(1).
                };

class Sealer;

// A smaller value stays in memory, since what refers to its parts would take much of its size.
constexpr size_t kSmallestSealed = 1 << 10;

// A value whose parts can lie in sealed files. It is sealed in two stages, so that no lock is held
// while the files are written:
//
//   1. `after = before.sealed(sealer)` makes a copy of a clone, with its parts in their new places.
//   2. Once those are on disk, the live value takes each part that has not changed meanwhile.
//      take_sealed() does one short step of that, from step 0 on, and returns the next, or 0.
template <typename T>
concept Sealable = requires(T& value, Sealer& sealer, uint64_t step) {
  { value.is_sealable() } -> std::same_as<bool>;  // Always, once any part is sealed.
  { value.sealed_bytes() } -> std::same_as<size_t>;
  T{value.sealed(sealer)};
  { value.take_sealed(value, value, step) } -> std::same_as<uint64_t>;
};

}  // namespace roarkv
