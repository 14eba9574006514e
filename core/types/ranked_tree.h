#pragma once

#include <algorithm>
#include <cstddef>
#include <cstring>
#include <span>
#include <utility>

#include "core/base/check.h"
#include "core/base/memory.h"
#include "core/types/index_range.h"

namespace roarkv {

// A sequence of small, trivially copyable items with insertion, removal and search in O(log n): a
// B+tree whose links count what lies below them. A node is an array in the smallest allocation that
// fits, so a half-full one wastes nothing.
//
// The owner knows the order, and passes it as `before`, a predicate that is true of the items up to
// some place. It may have methods that speed a search up:
//   bool surely(item), bool maybe(item)   bounds on before(item) that read only the item itself;
//   void prefetch_for(item)               starts loading whatever else before(item) will read.
template <typename Item>
class RankedTree {
 public:
  RankedTree() = default;
  RankedTree(const RankedTree&) = delete;
  ~RankedTree() { destroy(root_, height_); }

  size_t size() const { return root_.count; }
  size_t memory_usage() const { return bytes_; }

  // The rank of the first item that is not `before`.
  size_t partition_point(const auto& before) const {
    size_t rank = 0;
    const Link* link = &root_;
    for (int height = height_; height > 0; --height) {
      const std::span<Link> links = slots_of<Link>(*link);
      link = &links[choose_link(links, before)];
      for (const Link* skipped = links.data(); skipped != link; ++skipped) rank += skipped->count;
    }
    return rank + count_before(slots_of<Item>(*link), before);
  }

  void for_each(IndexRange ranks, bool reverse, const auto& visit) const {
    walk(root_, height_, ranks, reverse, visit);
  }

  // Puts the item after all that are `before`.
  void insert(const auto& before, Item item) {
    if (root_.slots == kMaxSlots) {
      const Link old = std::exchange(root_, {root_.first, nullptr, root_.count, 0});
      insert_slot(root_, 0, old);
      ++height_;
    }
    const bool is_first = size() == 0 || !before(root_.first);
    bool is_last_link = true;
    Link* link = &root_;
    for (int height = height_;; --height) {
      ++link->count;
      if (is_first) link->first = item;
      if (height == 0) return insert_slot(*link, count_before(slots_of<Item>(*link), before), item);
      size_t at = choose_link(slots_of<Link>(*link), before);
      is_last_link &= at + 1 == link->slots;
      if (Link& child = slots_of<Link>(*link)[at]; child.slots == kMaxSlots) {
        const Link upper = height == 1 ? split<Item>(child, is_last_link, before)
                                       : split<Link>(child, is_last_link, before);
        insert_slot(*link, at + 1, upper);
        before(upper.first) ? void(++at) : void(is_last_link = false);
      }
      link = &slots_of<Link>(*link)[at];
    }
  }

  // Removes the last item that is `before`. There must be one.
  void erase_last(const auto& before) {
    erase([&](std::span<Link> links) { return choose_link(links, before); },
          [&](std::span<Item> items) { return count_before(items, before) - 1; });
  }

  void erase_at(size_t rank) {
    const auto choose_by_rank = [&](std::span<Link> links) {
      size_t at = 0;
      for (; rank >= links[at].count; ++at) rank -= links[at].count;
      return at;
    };
    erase(choose_by_rank, [&](std::span<Item>) { return rank; });
  }

  // Starts loading the leaf that has the last item that is surely before.
  void prefetch_leaf(const auto& before) const {
    const Link* link = &root_;
    for (int height = height_; height > 0; --height) {
      const std::span<Link> links = slots_of<Link>(*link);
      link = &links[count_sure(links.subspan(1), before)];
    }
    constexpr size_t kCacheLine = 64;
    for (size_t at = 0; at < link->slots * sizeof(Item); at += kCacheLine)
      prefetch(static_cast<const char*>(link->node) + at);
  }

  void check_invariants() const { CHECK((size() == 0 ? 0 : check(root_, height_)) == bytes_); }

 private:
  static constexpr size_t kMaxSlots = 63;

  // To a leaf, whose slots are items, or a branch, whose slots are links. Only the root is empty.
  struct Link {
    Item first;
    void* node;
    size_t count : 56;  // Of the items below.
   size_t slots : 8;
  };

  template <typename Slot>
  static std::span<Slot> slots_of(const Link& link) {
    return {static_cast<Slot*>(link.node), static_cast<size_t>(link.slots)};
  }

  static Item first_of(const Item& item) { return item; }
  static Item first_of(const Link& link) { return link.first; }
  static size_t count_of(std::span<Item> items) { return items.size(); }
  static size_t count_of(std::span<Link> links) {
    size_t count = 0;
    for (const Link& link : links) count += link.count;
    return count;
  }

  // --- Searching a node. A binary search would wait for six cache misses in a row. These have two
  // rounds, and in each the items that they may compare are loaded together.

  static size_t count_before(const auto& slots, const auto& before) {
    size_t count = 0;
    if constexpr (requires(Item item) { before.surely(item); }) {
      count = count_sure(slots, before);
      if (count == slots.size() || !before.maybe(first_of(slots[count]))) return count;
    }
    size_t end = slots.size();
    for (const size_t stride : {8, 1}) {
      if constexpr (requires(Item item) { before.prefetch_for(item); }) {
        for (size_t at = count + stride - 1; at < end; at += stride)
          before.prefetch_for(first_of(slots[at]));
      }
      while (count + stride <= end && before(first_of(slots[count + stride - 1]))) count += stride;
      end = std::min(end, count + stride - 1);
    }
    return count;
  }

  // It has no branch that depends on the items.
  static size_t count_sure(const auto& slots, const auto& before) {
    if (slots.empty()) return 0;
    const size_t last = slots.size() - 1;
    size_t count = 0;
    for (const size_t stride : {8, 1}) {
      size_t steps = 0;
#pragma GCC unroll 7
      for (size_t step = 1; step < 8; ++step)
        steps += before.surely(first_of(slots[std::min(count + step * stride - 1, last)]));
      count += steps * stride;
    }
    return std::min(count, slots.size());
  }

  // The link that leads to the last item that is `before`, or else the first.
  static size_t choose_link(std::span<Link> links, const auto& before) {
    return count_before(links.subspan(1), before);
  }

  // --- Changing a node. These leave its link's `first` and `count` to the caller.

  // Keeps as many slots as fit.
  template <typename Slot>
  std::span<Slot> resize(Link& link, size_t slots) {
    const size_t old_bytes = allocation_size(link.slots * sizeof(Slot));
    const size_t new_bytes = allocation_size(slots * sizeof(Slot));
    if (new_bytes != old_bytes) {
      void* moved = slots != 0 ? allocate(new_bytes) : nullptr;
      if (slots != 0 && link.slots != 0)
        std::memcpy(moved, link.node, std::min<size_t>(slots, link.slots) * sizeof(Slot));
      std::free(std::exchange(link.node, moved));
      bytes_ += new_bytes - old_bytes;
    }
    link.slots = slots;
    return slots_of<Slot>(link);
  }

  template <typename Slot>
  void insert_slot(Link& link, size_t at, Slot slot) {
    const std::span<Slot> slots = resize<Slot>(link, link.slots + 1);
    std::copy_backward(slots.begin() + at, slots.end() - 1, slots.end());
    slots[at] = slot;
  }

  template <typename Slot>
  void erase_slot(Link& link, size_t at) {
    const std::span<Slot> slots = slots_of<Slot>(link);
    std::copy(slots.begin() + at + 1, slots.end(), slots.begin() + at);
    resize<Slot>(link, slots.size() - 1);
  }

  // Moves the slots from `at` on to the end of another node, and their count with them.
  template <typename Slot>
  void give(Link& from, size_t at, Link& to) {
    const std::span<Slot> given = slots_of<Slot>(from).subspan(at);
    std::ranges::copy_backward(given, resize<Slot>(to, to.slots + given.size()).end());
    const size_t count = count_of(given);
    to.count += count;
    from.count -= count;
    resize<Slot>(from, at);
  }

  // --- Changing the tree.

  // Returns the upper part. When items are being appended, the lower one stays nearly full.
  template <typename Slot>
  Link split(Link& lower, bool is_last_link, const auto& before) {
    const std::span<Slot> slots = slots_of<Slot>(lower);
    const bool appending = is_last_link && before(first_of(slots.back()));
    const size_t at = appending ? kMaxSlots - 1 : kMaxSlots / 2;
    Link upper{first_of(slots[at]), nullptr, 0, 0};
    give<Slot>(lower, at, upper);
    return upper;
  }

  // Drops an empty node, or joins a small one to its neighbour.
  template <typename Slot>
  void tidy(Link& parent, size_t at) {
    const std::span<Link> links = slots_of<Link>(parent);
    if (links[at].slots != 0) {
      if (links.size() == 1) return;
      at = std::max<size_t>(at, 1);
      if (size_t{links[at - 1].slots} + links[at].slots > kMaxSlots * 3 / 4) return;
      give<Slot>(links[at], 0, links[at - 1]);
    }
    erase_slot<Link>(parent, at);
  }

  // The arguments say which slot of a node leads to the item.
  void erase(const auto& in_branch, const auto& in_leaf) {
    erase_below(root_, height_, in_branch, in_leaf);
    for (; height_ > 0 && root_.slots == 1; --height_) {
      Link top = std::exchange(root_, Link(slots_of<Link>(root_)[0]));
      resize<Link>(top, 0);
    }
  }

  void erase_below(Link& link, int height, const auto& in_branch, const auto& in_leaf) {
    --link.count;
    if (height == 0) {
      erase_slot<Item>(link, in_leaf(slots_of<Item>(link)));
      if (link.slots != 0) link.first = slots_of<Item>(link)[0];
      return;
    }
    const size_t at = in_branch(slots_of<Link>(link));
    erase_below(slots_of<Link>(link)[at], height - 1, in_branch, in_leaf);
    height == 1 ? tidy<Item>(link, at) : tidy<Link>(link, at);
    if (link.slots != 0) link.first = slots_of<Link>(link)[0].first;
  }

  static void walk(const Link& link, int height, IndexRange ranks, bool reverse,
                   const auto& visit) {
    if (height == 0) {
      for (size_t i = 0; i < ranks.size(); ++i)
        visit(slots_of<Item>(link)[reverse ? ranks.end - 1 - i : ranks.begin + i]);
      return;
    }
    const std::span<Link> links = slots_of<Link>(link);
    size_t passed = 0;
    for (size_t i = 0;
         i < links.size() && passed < (reverse ? link.count - ranks.begin : ranks.end); ++i) {
      const Link& child = links[reverse ? links.size() - 1 - i : i];
      const size_t start = reverse ? link.count - passed - child.count : passed;
      const auto within = [&](size_t rank) {
        return std::clamp<size_t>(rank, start, start + child.count) - start;
      };
      if (const IndexRange part{within(ranks.begin), within(ranks.end)}; !part.empty())
        walk(child, height - 1, part, reverse, visit);
      passed += child.count;
    }
  }

  static void destroy(const Link& link, int height) {
    if (height > 0) {
      for (const Link& child : slots_of<Link>(link)) destroy(child, height - 1);
    }
    std::free(link.node);
  }

  // These return the bytes below a link.
  template <typename Slot>
  static size_t check_node(const Link& link) {
    const std::span<Slot> slots = slots_of<Slot>(link);
    CHECK(!slots.empty() && slots.size() <= kMaxSlots);
    CHECK(first_of(slots[0]) == link.first && count_of(slots) == link.count);
    return allocation_size(slots.size_bytes());
  }
  static size_t check(const Link& link, int height) {
    if (height == 0) return check_node<Item>(link);
    size_t bytes = check_node<Link>(link);
    for (const Link& child : slots_of<Link>(link)) bytes += check(child, height - 1);
    return bytes;
  }

  size_t bytes_ = 0;
  int height_ = 0;
  Link root_{};
};

}  // namespace roarkv
