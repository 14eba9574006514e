#pragma once

#include <cstdint>

#include "core/base/shared_vector.h"

namespace roarkv {

// Keeps a count of bytes right while one of the parts that it covers is changed.
template <typename Part>
class ScopedAccount {
 public:
  ScopedAccount(size_t& total, const Part& part) : total_(total), part_(part) { total_ -= bytes(); }
  ScopedAccount(const ScopedAccount&) = delete;
  ~ScopedAccount() { total_ += bytes(); }

 private:
  size_t bytes() const {
    if constexpr (requires { part_.memory_usage(); }) return part_.memory_usage();
    return 0;
  }

  size_t& total_;
  const Part& part_;
};

// An ordered map with integer keys, which is copied in O(1). The first change after a copy copies
// one page of 64 keys and the list of pages. A lookup is O(1) if the keys have no gaps.
template <typename T>
class SharedMap {
 public:
  struct Item {
    int64_t key = 0;
    T value = T();
  };

  SharedMap() = default;
  SharedMap(const SharedMap&) = default;
  SharedMap(SharedMap&& other) noexcept
      : pages_(std::move(other.pages_)), bytes_(std::exchange(other.bytes_, 0)) {}
  SharedMap& operator=(SharedMap other) noexcept {
    std::swap(pages_, other.pages_);
    std::swap(bytes_, other.bytes_);
    return *this;
  }
  ~SharedMap() = default;

  bool empty() const { return pages_.empty(); }
  size_t memory_usage() const { return bytes_ + pages_.memory_usage(); }  // With the values'.

  // Whether it is a copy of the other, and neither has been edited since.
  bool is_same_as(const SharedMap& other) const { return pages_.begin() == other.pages_.begin(); }

  // This goes through the pages.
  size_t count() const {
    size_t keys = 0;
    for (const Page& page : pages_) keys += page.items.size();
    return keys;
  }

  // The map must not be empty.
  const Item& front() const { return pages_[0].items[0]; }
  const Item& back() const { return pages_.end()[-1].items.end()[-1]; }

  const T* find(int64_t key) const {
    const size_t page = lower_bound(pages_, key >> kPageBits);
    if (page == pages_.size()) return nullptr;
    const SharedVector<Item>& items = pages_[page].items;
    const size_t index = lower_bound(items, key);
    return index < items.size() && items[index].key == key ? &items[index].value : nullptr;
  }

  // Starts loading where a key is if the keys count up from 0 with no gaps.
  void prefetch_key(uint64_t key) const {
    if (key >> kPageBits >= pages_.size()) return;
    const SharedVector<Item>& items = pages_[key >> kPageBits].items;
    prefetch(items.begin());
    prefetch(items.begin() + std::min<size_t>(key % (1 << kPageBits), items.size() - 1));
  }

  // Whether `test(key, value)` holds for any key from `first` to `last`, which are tried in order.
  bool any_of(int64_t first, int64_t last, const auto& test) const {
    for (size_t page = lower_bound(pages_, first >> kPageBits); page < pages_.size(); ++page) {
      const SharedVector<Item>& items = pages_[page].items;
      for (size_t index = lower_bound(items, first); index < items.size(); ++index) {
        if (items[index].key > last) return false;
        if (test(items[index].key, items[index].value)) return true;
      }
    }
    return false;
  }
  void for_each(int64_t first, int64_t last, const auto& visit) const {
    any_of(first, last, [&](int64_t key, const T& value) { return visit(key, value), false; });
  }
  void for_each(const auto& visit) const {
    for (const Page& page : pages_) {
      for (const Item& item : page.items) visit(item.key, item.value);
    }
  }

  // Returns `change(value)`. A missing key is first given a default value.
  decltype(auto) edit(int64_t key, const auto& change) {
    const size_t page = lower_bound(pages_, key >> kPageBits);
    if (page == pages_.size() || pages_[page].key != key >> kPageBits)
      pages_.insert(page, {key >> kPageBits, {}});
    SharedVector<Item>& items = pages_.edit()[page].items;
    const size_t index = lower_bound(items, key);
    if (index == items.size() || items[index].key != key) {
      const ScopedAccount account(bytes_, items);
      items.insert(index, {key});
    }
    T& value = items.edit()[index].value;
    const ScopedAccount account(bytes_, value);
    return change(value);
  }

  // The key must be there.
  void erase(int64_t key) {
    edit(key, [](T& value) { value = T(); });
    const size_t page = lower_bound(pages_, key >> kPageBits);
    SharedVector<Item>& items = pages_.edit()[page].items;
    {
      const ScopedAccount account(bytes_, items);
      items.erase(lower_bound(items, key));
    }
    if (items.empty()) pages_.erase(page);
  }

  // Changes a value, and erases its key if that leaves the value empty.
  void shrink(int64_t key, const auto& change) {
    if (edit(key, [&](T& value) { return change(value), value.empty(); })) erase(key);
  }

 private:
  static constexpr int kPageBits = 6;

  struct Page {
    int64_t key = 0;  // What its items' keys have in common.
    SharedVector<Item> items;
  };

  // Keys are distinct, so a key is no further along than its distance from the first.
  template <typename Keyed>
  static size_t lower_bound(const SharedVector<Keyed>& list, int64_t key) {
    if (list.empty() || key <= list[0].key) return 0;
    const size_t furthest = std::min<uint64_t>(key - list[0].key, list.size() - 1);
    if (list[furthest].key <= key) return furthest + (list[furthest].key < key);
    return std::ranges::lower_bound(list.begin(), list.begin() + furthest, key, {}, &Keyed::key) -
           list.begin();
  }

  SharedVector<Page> pages_;
  size_t bytes_ = 0;  // Of the pages and their values.
};

}  // namespace roarkv
