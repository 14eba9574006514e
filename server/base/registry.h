#pragma once

#include <atomic>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "core/base/function_ref.h"
#include "server/base/name_filter.h"

namespace roarkv {

// Maps names to the items that are interested in them: the watchers and waiters of keys, the
// subscribers of channels. Thread-safe. A lookup costs one atomic load when it is empty, and
// seldom takes a lock for a name that is not there. It finds every item whose add() happened before
// it, as a shard's lock ensures for a key. Visitors run under a lock, and must not call the
// registry.
class RegistryBase {
 public:
  // Keeps one item registered. Once it is destroyed, no visitor can see that item.
  class Ticket {
   public:
    Ticket(Ticket&& other) noexcept;
    ~Ticket();

   private:
    friend class RegistryBase;
    Ticket(RegistryBase& registry, int database, std::string_view name, uint64_t number)
        : registry_(&registry), database_(database), name_(name), number_(number) {}

    RegistryBase* registry_;
    int database_;
    std::string name_;
    uint64_t number_;
  };

  explicit RegistryBase(size_t stripes = 64);

  // For names that are patterns, which are tried together and so share one stripe. `stem` gives the
  // start of a pattern, with which all that it matches starts too.
  using Stem = std::string_view (*)(std::string_view pattern);
  explicit RegistryBase(Stem stem);
  ~RegistryBase();

  size_t size() const { return size_.load(std::memory_order_relaxed); }
  bool empty() const { return size() == 0; }
  size_t count(int database, std::string_view name) const;
  std::vector<std::string> names(int database) const;

  // These take no lock, and are false only if there is no such name, or no such pattern.
  bool may_have(std::string_view name) const {
    return !empty() && filter_.may_have(filtered_part(name));
  }
  bool may_match(std::string_view text) const;

 protected:
  // Return false to stop.
  using Visitor =
      FunctionRef<bool(std::string_view name, uint64_t number, const std::shared_ptr<void>& item)>;

  Ticket add(int database, std::string_view name, std::shared_ptr<void> item);
  void visit(int database, std::string_view name, uint64_t after, Visitor visitor) const;
  void visit_matching(FunctionRef<bool(std::string_view name)> matches, Visitor visitor) const;

 private:
  struct Stripe;
  Stripe& stripe_of(std::string_view name) const;

  std::string_view filtered_part(std::string_view name) const {
    constexpr size_t kLongestStem = 63;
    return stem_ != nullptr ? stem_(name).substr(0, kLongestStem) : name;
  }

  std::vector<std::unique_ptr<Stripe>> stripes_;
  Stem stem_ = nullptr;
  std::atomic<size_t> size_ = 0;
  std::atomic<uint64_t> stem_sizes_ = 0;  // A bit for each size that a stem has ever had.
  NameFilter filter_;
};

using Ticket = RegistryBase::Ticket;

// The items under a name keep their order of arrival.
template <typename Item>
class Registry : public RegistryBase {
 public:
  using RegistryBase::RegistryBase;

  [[nodiscard]] Ticket add(int database, std::string_view name, std::shared_ptr<Item> item) {
    return RegistryBase::add(database, name, std::move(item));
  }

  void for_each(int database, std::string_view name, FunctionRef<void(Item&)> visitor) const {
    visit(database, name, 0, [&](std::string_view, uint64_t, const std::shared_ptr<void>& item) {
      visitor(*static_cast<Item*>(item.get()));
      return true;
    });
  }

  void for_each_matching(FunctionRef<bool(std::string_view name)> matches,
                         FunctionRef<void(std::string_view name, Item&)> visitor) const {
    visit_matching(matches,
                   [&](std::string_view name, uint64_t, const std::shared_ptr<void>& item) {
                     visitor(name, *static_cast<Item*>(item.get()));
                     return true;
                   });
  }

  // Steps through a name's items with no lock held between them. `cursor` starts at 0.
  std::shared_ptr<Item> next(int database, std::string_view name, uint64_t& cursor) const {
    std::shared_ptr<Item> found;
    visit(database, name, cursor,
          [&](std::string_view, uint64_t number, const std::shared_ptr<void>& item) {
            cursor = number;
            found = std::static_pointer_cast<Item>(item);
            return false;
          });
    return found;
  }
};

}  // namespace roarkv
