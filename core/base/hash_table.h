#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string_view>
#include <utility>

#include "core/base/bytes.h"
#include "core/base/check.h"
#include "core/base/hash.h"
#include "core/base/memory.h"
#include "core/base/pages.h"
#include "core/base/random.h"

namespace roarkv {

// The table behind the keyspace. It owns nodes that carry their own key, as
// `std::string_view key() const`; `hash` is hash_bytes(key), but for bits 40 to 55, which are the
// caller's.
//
// A bucket is one cache line of nine tagged slots, and chains another when full. Resizing moves a
// few buckets with each insertion or removal, so no call stalls. Not thread-safe.
//
// A node with `bool marked() const` can be found by scan_marked without loading the other nodes.
template <typename Node, typename Deleter = Free>
class HashTable {
  struct Bucket;

 public:
  using Owned = std::unique_ptr<Node, Deleter>;

  HashTable() = default;
  HashTable(HashTable&& other) noexcept { swap(other); }
  HashTable& operator=(HashTable&& other) noexcept {
    swap(other);
    return *this;
  }
  ~HashTable() {
    for (size_t unit = 0; unit < units(); ++unit) {
      for_each_head(unit, [&](Bucket& head) {
        drain(head, [](const Bucket& bucket, unsigned index) { Deleter()(bucket.node(index)); });
      });
    }
  }

  size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }

  // Bytes of buckets, without the nodes. O(1).
  size_t memory_usage() const {
    return (size_t{current_.size} + next_.size + chained_) * sizeof(Bucket);
  }

  Node* find(std::string_view key) const { return find(key, hash_bytes(key)); }
  Node* find(std::string_view key, uint64_t hash) const {
    const Slot slot =
        locate(hash, [key](const Node* node) { return same_bytes(node->key(), key); });
    return slot.bucket == nullptr ? nullptr : slot.node();
  }

  // The key must be absent.
  Node* insert(Owned node, uint64_t hash) {
    if (current_.size == 0) reserve(1);
    if (!resizing() && size_ >= current_.size * kMaxLoad) begin_resize(current_.size * size_t{2});
    migrate(kUnitsPerChange);
    ++size_;
    place(listed_primary(hash), link_to(node.get()), tag_of(hash));
    return node.release();
  }

  // Puts `node` in the place of `old`, which has the same key.
  Owned replace(Node* old, Owned node, uint64_t hash) {
    const Slot slot = slot_of(old, hash);
    slot.set(node.release());
    return Owned(old);
  }

  // To be called when node->marked() has changed.
  void remark(Node* node, uint64_t hash) { slot_of(node, hash).set(node); }

  Owned extract(Node* node, uint64_t hash) {
    vacate(listed_primary(hash), slot_of(node, hash));
    if (--size_ == 0) {
      *this = HashTable();
    } else {
      if (!resizing() && size_ < current_.size) begin_resize(buckets_for(2 * size_));
      migrate(kUnitsPerChange);
    }
    return Owned(node);
  }

  // Moves a resize on without waiting for changes. False if none is under way.
  bool continue_resize() {
    if (!resizing()) return false;
    migrate(1);
    return true;
  }

  // Sizes an empty table for `count` nodes.
  void reserve(size_t count) {
    if (!empty()) return;
    current_ = Array(buckets_for(count));
    std::fill_n(current_.buckets.get(), current_.size, Bucket{});
  }

  // Visitors take a Node&, and must not insert or remove.
  template <typename Visit>
  void for_each(const Visit& visit) const {
    for (size_t unit = 0; unit < units(); ++unit) visit_unit<false>(unit, visit);
  }

  // Visits a few nodes and returns the next cursor. A scan from 0 back to 0 meets every node that
  // was there throughout, however the table changed between calls; after a shrink, some twice.
  template <typename Visit>
  uint64_t scan(uint64_t cursor, const Visit& visit) const {
    if (empty()) return 0;
    visit_unit<false>(cursor & (units() - 1), visit);
    return advance(cursor);
  }

  template <typename Visit>
  uint64_t scan_marked(uint64_t cursor, const Visit& visit) const {
    if (empty()) return 0;
    visit_unit<true>(cursor & (units() - 1), visit);
    return advance(cursor);
  }

  // Every node is equally likely. The table must not be empty.
  Node& pick(Random& random) const {
    // Draws a position that any chain could have, until one is occupied.
    for (;;) {
      const size_t index = random.below(std::max(current_.size, next_.size));
      const Array& array = array_of(index);
      if (index >= array.size) continue;
      Bucket* bucket = &array.buckets[index];
      size_t position = random.below(longest_chain_ * size_t{kSlots});
      for (; bucket != nullptr && position >= kSlots; position -= kSlots) bucket = bucket->next();
      if (bucket != nullptr && position < bucket->count) return *bucket->node(position);
    }
  }

  // Brings a key's node into the cache, in steps that wait for nothing if there is time between
  // them. The table must not change meanwhile.
  class Probe {
   public:
    Probe() = default;

    // Starts loading the bucket.
    Probe(const HashTable& table, uint64_t hash)
        : bucket_(table.empty() ? nullptr : &table.listed_primary(hash)), tag_(tag_of(hash)) {
      if (bucket_ != nullptr) prefetch(bucket_);
    }

    // Starts loading the node, or the next bucket. False if no more steps are needed.
    bool step() {
      if (bucket_ == nullptr) return false;
      unsigned matches = bucket_->match(tag_);
      if (matches == 0) {
        bucket_ = bucket_->next();
        return bucket_ != nullptr && (prefetch(bucket_), true);
      }
      for (; matches != 0; matches &= matches - 1) {
        node_ = bucket_->node(std::countr_zero(matches));
        prefetch(node_);
        prefetch(reinterpret_cast<void*>(reinterpret_cast<uintptr_t>(node_) + kUsualNodeSize - 1));
      }
      return false;
    }

    Node* node() const { return node_; }  // Probably the key's, or null.

   private:
    static constexpr uintptr_t kUsualNodeSize = 48;

    const Bucket* bucket_ = nullptr;
    Node* node_ = nullptr;
    uint8_t tag_ = 0;
  };

  void check_invariants() const {
    size_t count = 0;
    for_each([&](Node& node) {
      CHECK(find(node.key()) == &node);
      ++count;
    });
    CHECK(count == size_);
  }

 private:
  static constexpr unsigned kSlots = 9;
  static constexpr size_t kMaxLoad = 9;  // Nodes per bucket, on average.

  // Both arrays take memory during a resize, so it should end soon.
  static constexpr size_t kUnitsPerChange = 4;

  // Slots fill from the front, and every bucket of a chain but the last is full. A link is a node's
  // address with its mark in the lowest bit. It takes six bytes, since Linux gives a process no
  // higher addresses unless it asks for them.
  struct alignas(64) Bucket {
    static constexpr size_t kLinkSize = 6;

    uint8_t tags[kSlots];  // Eight bits of each node's hash, or 0 for no node.
    uint8_t count : 7;
    bool is_chained : 1;  // The last slot links to the next bucket.
    char links[kSlots * kLinkSize];

    // Reads the eight bytes that end with the link.
    uintptr_t link(size_t index) const {
      const size_t end = offsetof(Bucket, links) + (index + 1) * kLinkSize;
      return load<uint64_t>(reinterpret_cast<const char*>(this) + end - 8) >> 16;
    }
    void set_link(size_t index, uintptr_t link) {
      CHECK(link >> 8 * kLinkSize == 0);
      std::memcpy(links + index * kLinkSize, &link, kLinkSize);
    }

    Node* node(size_t index) const { return reinterpret_cast<Node*>(link(index) & ~uintptr_t{1}); }
    bool is_marked(size_t index) const { return (link(index) & 1) != 0; }
    Bucket* next() const {
      return is_chained ? reinterpret_cast<Bucket*>(link(kSlots - 1)) : nullptr;
    }

    // A bit for each slot whose tag is `tag`.
    unsigned match(uint8_t tag) const {
      constexpr uint64_t kLow = 0x7f7f7f7f7f7f7f7f;
      constexpr uint64_t kGathersTopBits = 0x0002040810204081;
      const uint64_t difference = load<uint64_t>(tags) ^ (tag * uint64_t{0x0101010101010101});
      const uint64_t top_bits = ~(((difference & kLow) + kLow) | difference | kLow);
      return (top_bits * kGathersTopBits) >> 56 | unsigned{tags[8] == tag} << 8;
    }

    void push(uintptr_t link, uint8_t tag) {
      set_link(count, link);
      tags[count++] = tag;
    }
    void move_last_to(Bucket& other) {
      other.push(link(count - 1), tags[count - 1]);
      tags[--count] = 0;
    }
  };
  static_assert(sizeof(Bucket) == 64);

  struct Slot {
    Bucket* bucket = nullptr;
    unsigned index = 0;

    Node* node() const { return bucket->node(index); }
    void set(const Node* node) const { bucket->set_link(index, link_to(node)); }
  };

  struct Array {
    Array() = default;
    // Uninitialised. A large array that is not aligned to a page would touch one page more.
    explicit Array(size_t count)
        : buckets(static_cast<Bucket*>(std::aligned_alloc(
              std::min<size_t>(count, 64) * sizeof(Bucket), count * sizeof(Bucket)))),
          size(count) {
      CHECK(buckets != nullptr && "out of memory");
    }

    std::unique_ptr<Bucket[], Free> buckets;
    size_t size = 0;
  };

  static uintptr_t link_to(const Node* node) {
    const auto address = reinterpret_cast<uintptr_t>(node);
    if constexpr (requires { node->marked(); }) return address | uintptr_t{node->marked()};
    return address;
  }
  static uint8_t tag_of(uint64_t hash) { return std::max<uint8_t>(hash >> 56, 1); }
  static size_t buckets_for(size_t count) {
    return std::bit_ceil((count + kMaxLoad - 1) / kMaxLoad);
  }

  // A resize moves one unit at a time: the nodes that share a bucket of the smaller array. Units
  // move whole and in order, so a lookup checks only one array, and each bucket of `next_` is
  // cleared only when it comes into use.
  bool resizing() const { return next_.size != 0; }
  size_t units() const { return resizing() ? std::min(current_.size, next_.size) : current_.size; }
  const Array& array_of(uint64_t hash) const {
    return resizing() && (hash & (units() - 1)) < moved_units_ ? next_ : current_;
  }
  Bucket& listed_primary(uint64_t hash) const {
    const Array& array = array_of(hash);
    return array.buckets[hash & (array.size - 1)];
  }

  template <typename Visit>
  void for_each_head(size_t unit, const Visit& visit) const {
    const Array& array = array_of(unit);
    for (size_t i = unit; i < array.size; i += units()) visit(array.buckets[i]);
  }

  template <bool kMarkedOnly, typename Visit>
  void visit_unit(size_t unit, const Visit& visit) const {
    for_each_head(unit, [&](const Bucket& head) {
      for (const Bucket* bucket = &head; bucket != nullptr; bucket = bucket->next()) {
        const auto for_each_node = [&](const auto& use) {
          for (unsigned index = 0; index < bucket->count; ++index) {
            if (!kMarkedOnly || bucket->is_marked(index)) use(*bucket->node(index));
          }
        };
        for_each_node([](const Node& node) { prefetch(&node); });
        for_each_node(visit);
      }
    });
  }

  // Counts with the bits reversed, which orders buckets the same way at every table size.
  uint64_t advance(uint64_t cursor) const {
    const uint64_t carry = std::bit_floor(~cursor & (units() - 1));
    return carry == 0 ? 0 : (cursor & (carry - 1)) | carry;
  }

  template <typename Accept>
  Slot locate(uint64_t hash, const Accept& accept) const {
    if (empty()) return {};
    for (Bucket* bucket = &listed_primary(hash); bucket != nullptr; bucket = bucket->next()) {
      for (unsigned matches = bucket->match(tag_of(hash)); matches != 0; matches &= matches - 1) {
        const Slot slot{bucket, static_cast<unsigned>(std::countr_zero(matches))};
        if (accept(slot.node())) return slot;
      }
    }
    return {};
  }

  Slot slot_of(const Node* node, uint64_t hash) const {
    const Slot slot = locate(hash, [node](const Node* other) { return other == node; });
    CHECK(slot.bucket != nullptr);
    return slot;
  }

  void place(Bucket& head, uintptr_t link, uint8_t tag) {
    Bucket* last = &head;
    uint32_t length = 1;
    for (; last->is_chained; ++length) last = last->next();
    if (last->count == kSlots) {
      auto* added = new Bucket{};
      last->move_last_to(*added);
      last->set_link(kSlots - 1, reinterpret_cast<uintptr_t>(added));
      last->is_chained = true;
      last = added;
      ++chained_;
      longest_chain_ = std::max(longest_chain_, length + 1);
    }
    last->push(link, tag);
  }

  // Fills the hole with the chain's last node, and frees a bucket that is no longer needed.
  void vacate(Bucket& head, Slot hole) {
    Bucket* before = nullptr;
    Bucket* last = &head;
    while (last->is_chained) before = std::exchange(last, last->next());
    const unsigned moved = --last->count;
    hole.bucket->set_link(hole.index, last->link(moved));
    hole.bucket->tags[hole.index] = last->tags[moved];
    last->tags[moved] = 0;
    if (before != nullptr && last->count == 1) {
      before->is_chained = false;
      last->move_last_to(*before);
      delete last;
      --chained_;
    }
  }

  // Hands over every slot of a chain, and frees the buckets after its head.
  template <typename Take>
  void drain(Bucket& head, const Take& take) {
    for (Bucket* bucket = &head; bucket != nullptr;) {
      for (unsigned index = 0; index < bucket->count; ++index) take(*bucket, index);
      const Bucket* drained = std::exchange(bucket, bucket->next());
      if (drained == &head) continue;
      delete drained;
      --chained_;
    }
  }

  void begin_resize(size_t buckets) {
    next_ = Array(buckets);
    moved_units_ = 0;
  }

  void migrate(size_t most_units) {
    if (!resizing()) return;
    const size_t end = std::min(moved_units_ + most_units, units());
    // The nodes have to be hashed again, and this loads them all at once.
    for (size_t unit = moved_units_; unit < end; ++unit) visit_unit<false>(unit, [](Node&) {});
    for (; moved_units_ < end; ++moved_units_) {
      for (size_t i = moved_units_; i < next_.size; i += units()) next_.buckets[i] = Bucket{};
      for_each_head(moved_units_, [&](Bucket& head) {
        drain(head, [&](const Bucket& bucket, unsigned index) {
          const uint64_t hash = hash_bytes(bucket.node(index)->key());
          place(next_.buckets[hash & (next_.size - 1)], bucket.link(index), tag_of(hash));
        });
      });
    }
    if (end < units()) return;
    // The keyspace's tables all outgrow an array at about the same time, so none would reuse it.
    release_pages(current_.buckets.get(), current_.size * sizeof(Bucket));
    current_ = std::exchange(next_, Array());
  }

  void swap(HashTable& other) noexcept {
    std::swap(current_, other.current_);
    std::swap(next_, other.next_);
    std::swap(size_, other.size_);
    std::swap(moved_units_, other.moved_units_);
    std::swap(chained_, other.chained_);
    std::swap(longest_chain_, other.longest_chain_);
  }

  Array current_;
  Array next_;  // Empty unless resizing.
  size_t size_ = 0;
  uint32_t moved_units_ = 0;
  uint32_t chained_ = 0;        // Buckets outside the arrays.
  uint32_t longest_chain_ = 1;  // An upper bound, in buckets.
};

}  // namespace roarkv
