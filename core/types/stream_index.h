#pragma once

#include <algorithm>
#include <iterator>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "core/base/check.h"
#include "core/base/memory.h"
#include "core/types/stream_id.h"

namespace roarkv {

inline StreamId id_of(StreamId id) { return id; }

// What std::map allocates for one element.
template <typename Map>
constexpr size_t kMapNodeSize =
    allocation_size(4 * sizeof(void*) + sizeof(typename Map::value_type));

// The same if its key is this string.
template <typename Map>
size_t named_node_size(std::string_view name) {
  const bool is_inline = name.size() <= std::string().capacity();
  return kMapNodeSize<Map> + (is_inline ? 0 : allocation_size(name.size() + 1));
}

// Items in the order of their distinct id_of(item): a tree of short sorted arrays, so that an item
// costs little more than its own size. Lookups and changes take O(log n), and a change invalidates
// iterators. An item's id may fall in place, and the last one's rise, if the order is kept.
template <typename T>
class StreamIndex {
  // No leaf is empty. Its key is an upper bound of its ids, and the last key is StreamId::max().
  using Leaf = std::vector<T>;
  using Leaves = std::map<StreamId, Leaf>;

 public:
  class Iterator {
   public:
    const T& operator*() const { return leaf_->second[position_]; }
    const T* operator->() const { return &**this; }
    bool operator==(const Iterator&) const = default;

    Iterator& operator++() { return *this = Iterator(leaf_, position_ + 1).normalized(); }
    Iterator& operator--() {
      if (position_ == 0) position_ = (--leaf_)->second.size();
      --position_;
      return *this;
    }

   private:
    friend class StreamIndex;

    Iterator(typename Leaves::const_iterator leaf, size_t position)
        : leaf_(leaf), position_(position) {}
    Iterator normalized() const {
      return position_ < leaf_->second.size() ? *this : Iterator(std::next(leaf_), 0);
    }

    typename Leaves::const_iterator leaf_;
    size_t position_;
  };

  StreamIndex() = default;
  StreamIndex(StreamIndex&& other) noexcept { *this = std::move(other); }
  StreamIndex& operator=(StreamIndex&& other) noexcept {
    leaves_ = std::exchange(other.leaves_, {});
    size_ = std::exchange(other.size_, 0);
    bytes_ = std::exchange(other.bytes_, 0);
    return *this;
  }

  size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }
  size_t leaf_count() const { return leaves_.size(); }
  size_t memory_usage() const { return bytes_; }  // Without what the items point to.

  Iterator begin() const { return {leaves_.begin(), 0}; }
  Iterator end() const { return {leaves_.end(), 0}; }
  const T& front() const { return *begin(); }
  const T& back() const { return leaves_.rbegin()->second.back(); }
  T& back() { return leaves_.rbegin()->second.back(); }
  T& edit(Iterator at) { return const_cast<T&>(*at); }

  // The first item whose id is at least `id`.
  Iterator lower_bound(StreamId id) const {
    const auto leaf = leaves_.lower_bound(id);
    return leaf == leaves_.end() ? end() : Iterator(leaf, rank(leaf->second, id)).normalized();
  }

  Iterator find(StreamId id) const {
    const Iterator at = lower_bound(id);
    return at != end() && id_of(*at) == id ? at : end();
  }

  // The item's id must be new.
  void insert(T item) {
    const StreamId id = id_of(item);
    if (empty()) add_leaf(StreamId::max(), {});
    auto leaf = leaves_.lower_bound(id);
    if (leaf->second.size() == kLeafSize) {
      // Most items arrive in order, so an append splits such that the earlier leaves stay full.
      const bool appending = leaf->first == StreamId::max() && id > id_of(back());
      split(leaf->second, appending ? kLeafSize : kLeafSize / 2);
      leaf = leaves_.lower_bound(id);
    }
    Leaf& items = leaf->second;
    bytes_ -= bytes_of(items);
    items.insert(items.begin() + rank(items, id), std::move(item));
    bytes_ += bytes_of(items);
    ++size_;
  }

  void erase(Iterator at) {
    // Erasing an empty range is the standard way to make a map's iterator mutable.
    const auto leaf = leaves_.erase(at.leaf_, at.leaf_);
    Leaf& items = leaf->second;
    bytes_ -= bytes_of(items);
    items.erase(items.begin() + at.position_);
    --size_;
    if (items.empty()) return remove_leaf(leaf);
    if (items.size() * 4 <= items.capacity()) items.shrink_to_fit();
    bytes_ += bytes_of(items);
  }

  // Aborts if an invariant is broken. O(n).
  void check() const {
    size_t size = 0;
    size_t bytes = 0;
    std::optional<StreamId> floor;
    for (const auto& [bound, items] : leaves_) {
      CHECK(!items.empty() && items.size() <= kLeafSize);
      for (const T& item : items) CHECK(std::exchange(floor, id_of(item)) < id_of(item));
      CHECK(std::exchange(floor, bound) <= bound);
      size += items.size();
      bytes += bytes_of(items);
    }
    CHECK(size == size_ && bytes == bytes_ && (empty() || floor == StreamId::max()));
  }

 private:
  static constexpr size_t kLeafSize = 64;

  static size_t bytes_of(const Leaf& items) {
    return kMapNodeSize<Leaves> + allocation_size(items.capacity() * sizeof(T));
  }

  static size_t rank(const Leaf& items, StreamId id) {
    const auto is_before = [id](const T& item) { return id_of(item) < id; };
    return std::partition_point(items.begin(), items.end(), is_before) - items.begin();
  }

  void add_leaf(StreamId bound, Leaf items) {
    bytes_ += bytes_of(items);
    leaves_.emplace(bound, std::move(items));
  }

  // Moves the first `count` items to a new leaf.
  void split(Leaf& items, size_t count) {
    Leaf lower(std::make_move_iterator(items.begin()),
               std::make_move_iterator(items.begin() + count));
    items.erase(items.begin(), items.begin() + count);
    const StreamId bound = id_of(lower.back());
    add_leaf(bound, std::move(lower));
  }

  void remove_leaf(typename Leaves::iterator leaf) {
    if (leaves_.erase(leaf) != leaves_.end() || leaves_.empty()) return;
    auto last = leaves_.extract(std::prev(leaves_.end()));
    last.key() = StreamId::max();
    leaves_.insert(std::move(last));
  }

  Leaves leaves_;
  size_t size_ = 0;
  size_t bytes_ = 0;
};

}  // namespace roarkv
