#include "server/base/registry.h"

#include <bit>
#include <map>
#include <mutex>
#include <utility>

#include "core/base/hash.h"

namespace roarkv {

struct alignas(64) RegistryBase::Stripe {
  using Name = std::pair<int, std::string>;
  using NameView = std::pair<int, std::string_view>;
  struct Before {
    using is_transparent = void;
    bool operator()(const NameView& a, const NameView& b) const { return a < b; }
  };

  std::mutex mutex;
  std::map<Name, std::map<uint64_t, std::shared_ptr<void>>, Before> items;
  uint64_t last_number = 0;
};

RegistryBase::Ticket::Ticket(Ticket&& other) noexcept
    : registry_(std::exchange(other.registry_, nullptr)),
      database_(other.database_),
      name_(std::move(other.name_)),
      number_(other.number_) {}

RegistryBase::Ticket::~Ticket() {
  if (registry_ == nullptr) return;
  Stripe& stripe = registry_->stripe_of(name_);
  const std::lock_guard lock(stripe.mutex);
  const auto found = stripe.items.find(Stripe::NameView(database_, name_));
  found->second.erase(number_);
  if (found->second.empty()) stripe.items.erase(found);
  registry_->filter_.remove(registry_->filtered_part(name_));
  --registry_->size_;
}

RegistryBase::RegistryBase(size_t stripes) : stripes_(stripes) {
  for (auto& stripe : stripes_) stripe = std::make_unique<Stripe>();
}

RegistryBase::RegistryBase(Stem stem) : RegistryBase(1) { stem_ = stem; }

RegistryBase::~RegistryBase() = default;

RegistryBase::Stripe& RegistryBase::stripe_of(std::string_view name) const {
  return *stripes_[hash_bytes(name) % stripes_.size()];
}

Ticket RegistryBase::add(int database, std::string_view name, std::shared_ptr<void> item) {
  Stripe& stripe = stripe_of(name);
  const std::lock_guard lock(stripe.mutex);
  stripe.items[Stripe::Name(database, name)].emplace(++stripe.last_number, std::move(item));
  filter_.add(filtered_part(name));
  if (stem_ != nullptr) stem_sizes_ |= uint64_t{1} << filtered_part(name).size();
  ++size_;
  return {*this, database, name, stripe.last_number};
}

bool RegistryBase::may_match(std::string_view text) const {
  if (empty()) return false;
  for (uint64_t sizes = stem_sizes_; sizes != 0; sizes &= sizes - 1) {
    if (filter_.may_have(text.substr(0, std::countr_zero(sizes)))) return true;
  }
  return false;
}

size_t RegistryBase::count(int database, std::string_view name) const {
  if (!may_have(name)) return 0;
  Stripe& stripe = stripe_of(name);
  const std::lock_guard lock(stripe.mutex);
  const auto found = stripe.items.find(Stripe::NameView(database, name));
  return found == stripe.items.end() ? 0 : found->second.size();
}

std::vector<std::string> RegistryBase::names(int database) const {
  std::vector<std::string> names;
  if (empty()) return names;
  for (const auto& stripe : stripes_) {
    const std::lock_guard lock(stripe->mutex);
    for (const auto& [name, items] : stripe->items) {
      if (name.first == database) names.push_back(name.second);
    }
  }
  return names;
}

void RegistryBase::visit(int database, std::string_view name, uint64_t after,
                         Visitor visitor) const {
  if (!may_have(name)) return;
  Stripe& stripe = stripe_of(name);
  const std::lock_guard lock(stripe.mutex);
  const auto found = stripe.items.find(Stripe::NameView(database, name));
  if (found == stripe.items.end()) return;
  for (auto item = found->second.upper_bound(after); item != found->second.end(); ++item) {
    if (!visitor(name, item->first, item->second)) return;
  }
}

void RegistryBase::visit_matching(FunctionRef<bool(std::string_view)> matches,
                                  Visitor visitor) const {
  if (empty()) return;
  for (const auto& stripe : stripes_) {
    const std::lock_guard lock(stripe->mutex);
    for (const auto& [name, items] : stripe->items) {
      if (!matches(name.second)) continue;
      for (const auto& [number, item] : items) {
        if (!visitor(name.second, number, item)) return;
      }
    }
  }
}

}  // namespace roarkv
