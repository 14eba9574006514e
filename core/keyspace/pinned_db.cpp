#include "core/keyspace/pinned_db.h"

namespace roarkv {

PinnedDb::PinnedDb(DbDriver& source)
    : Db(source.keyspace_, nullptr, source.clock_, source.observer_, source.lookups_) {
  index_ = source.index();
  now_ = source.now();
  expiring_ = source.expiring_;
}

void PinnedDb::add(DbDriver& source, std::string_view key, bool reserves) {
  if (by_name_.contains(key)) return;
  Key& added = keys_.emplace_back(Key{std::string(key), source.pin(key, reserves), keys_.size()});
  by_name_[added.name] = &added;
}

void PinnedDb::release_pins() {
  for (Key& key : keys_) const Pin released = std::move(key.pin);
}

const Entry* PinnedDb::find(std::string_view key) {
  const auto found = by_name_.find(key);
  CHECK(found != by_name_.end());
  found->second->was_read = true;
  return found->second->pin.get();
}

bool PinnedDb::erase(std::string_view key) {
  changes_.push_back({std::string(key)});
  return by_name_.at(key)->pin.get() != nullptr;
}

const Entry* PinnedDb::find_with_changes(std::string_view key) {
  const Entry* latest = find(key);
  for (const PendingChange& change : changes_) {
    if (change.name() == key) latest = change.entry.get();
  }
  return latest;
}

void PinnedDb::store_string(std::string_view key, std::string_view value, std::string_view event,
                            Time deadline) {
  if (deadline == kKeepDeadline) {
    const Entry* old = find_with_changes(key);
    deadline = old != nullptr ? old->deadline() : kNever;
  }
  put(Entry::make(key, value, deadline), event, Change::Kind::kValue);
}

void PinnedDb::set_deadline(std::string_view key, Time deadline, std::string_view event) {
  put(find_with_changes(key)->clone(key, deadline), event, Change::Kind::kKey);
}

void PinnedDb::put(Entry::Ptr entry, std::string_view event, Change::Kind kind) {
  changes_.push_back({{}, std::move(entry), event, kind});
}

void PinnedDb::drop_changes_if(FunctionRef<bool(const Key& key, bool erases)> condition) {
  std::erase_if(changes_, [&](const PendingChange& change) {
    return condition(*by_name_.at(change.name()), change.entry == nullptr);
  });
}

void PinnedDb::commit_to(DbDriver& target) {
  for (auto& [key, entry, event, kind] : changes_)
    entry != nullptr ? target.put(std::move(entry), event, kind) : void(target.erase(key));
}

}  // namespace roarkv
