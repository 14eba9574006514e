#pragma once

#include <deque>
#include <string>
#include <unordered_map>

#include "core/keyspace/db_driver.h"

namespace roarkv {

// A few keys as they were at one instant, for a command that runs on another thread with no lock.
// The command may find, store and erase those keys and set their deadlines, and nothing else. Its
// changes are only noted here, until commit_to() makes them.
class PinnedDb final : public Db {
 public:
  struct Key {
    std::string name;
    Pin pin;
    size_t index;  // In keys().
    bool was_read = false;
  };

  // With the time and the selected database of `source`, and no keys yet.
  explicit PinnedDb(DbDriver& source);

  // The key's shard is held.
  void add(DbDriver& source, std::string_view key, bool reserves);

  const std::deque<Key>& keys() const { return keys_; }
  void release_pins();

  const Entry* find(std::string_view key) override;
  bool erase(std::string_view key) override;
  void store_string(std::string_view key, std::string_view value, std::string_view event,
                    Time deadline) override;
  void set_deadline(std::string_view key, Time deadline, std::string_view event) override;

  // Forgets the changes that meet a condition. `erases` is false for one that stores.
  void drop_changes_if(FunctionRef<bool(const Key& key, bool erases)> condition);

  void commit_to(DbDriver& target);

 private:
  struct PendingChange {
    std::string_view name() const {
      return entry != nullptr ? entry->key() : std::string_view(key);
    }

    std::string key;
    Entry::Ptr entry;  // Null to erase the key.
    std::string_view event;
    Change::Kind kind;
  };

  void put(Entry::Ptr entry, std::string_view event, Change::Kind kind) override;
  const Entry* find_with_changes(std::string_view key);

  std::deque<Key> keys_;
  std::unordered_map<std::string_view, Key*> by_name_;
  std::vector<PendingChange> changes_;
};

}  // namespace roarkv
