#pragma once

#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "core/base/function_ref.h"
#include "core/base/random.h"
#include "core/base/result.h"
#include "core/keyspace/access_meter.h"
#include "core/keyspace/entry.h"
#include "core/keyspace/observer.h"
#include "core/keyspace/open_string.h"
#include "core/keyspace/pin.h"
#include "core/keyspace/slot.h"

namespace roarkv {

class Keyspace;
class Locks;
struct Database;
struct Shard;
struct Table;

constexpr Error kWrongType{"Operation against a key holding the wrong kind of value", "WRONGTYPE"};

// The only way for a command to read or change the keyspace. Every change passes here, so this is
// where expiry, pins, the running snapshot, memory accounting and the observer are served. One
// thread uses it, and runs it through a DbDriver.
//
// The caller holds the shard of each key that it names. An `event` is Redis's name for the change
// in keyspace notifications; it and the key must stay valid until the command ends. Pointers and
// views stay valid until then too, or until their key is stored, erased, renamed or given a
// deadline.
class Db {
 public:
  struct Totals {
    size_t keys = 0;
    size_t with_deadline = 0;
    size_t entry_bytes = 0;
    size_t table_bytes = 0;
  };

  Db(const Db&) = delete;
  virtual ~Db() { report_bytes(); }

  int index() const { return index_; }
  int database_count() const;
  void select(int index) { index_ = index; }

  // Time stands still during a command, a transaction or a script.
  Time now() { return now_ != kThawed ? now_ : now_ = clock_.now(); }

  // Whether a new deadline would remove its key or member at once. Never while replaying.
  bool has_passed(Time deadline) { return expiring_ && deadline <= now(); }

  // A log holds its own deletes, so nothing may expire while it is replayed.
  bool is_replaying() const { return !expiring_; }

  // --- Reading. A missing key gives null, and one of another type gives kWrongType.

  virtual const Entry* find(std::string_view key);

  Result<const Entry*> find(std::string_view key, Type type) {
    const Entry* entry = find(key);
    if (entry != nullptr && entry->type() != type) return kWrongType;
    return entry;
  }

  template <Value T>
  Result<const T*> find(std::string_view key) {
    static_assert(!is_bitmap(T::kType), "a short bitmap has no object: use BitmapRef");
    const Entry* entry = TRY(find(key, T::kType));
    return entry == nullptr ? nullptr : &entry->as<T>();
  }

  Result<std::optional<StringRef>> find_string(std::string_view key) {
    const Entry* entry = TRY(find(key, Type::kString));
    if (entry == nullptr) return std::nullopt;
    return entry->string();
  }

  // --- Changing in place. An edit counts as a change unless unchanged() follows or the command
  // fails, and a collection that ends up empty is deleted.

  template <Value T>
  Result<T*> edit(std::string_view key, std::string_view event) {
    Entry* entry = TRY(open(locate(key), T::kType, event));
    return entry == nullptr ? nullptr : &entry->as<T>();
  }

  // Never null.
  template <Value T>
  Result<T*> edit_or_create(std::string_view key, std::string_view event) {
    const Place place = locate(key);
    Entry* entry = TRY(open(place, T::kType, event));
    return &(entry != nullptr ? entry : create(place, Entry::make(key, T()), event))
                ->template as<T>();
  }

  // The string is created or padded with zeros to `min_size`. See LargeString::grow(). If it is
  // sealed, this does fetch() for those last bytes, and at least for one.
  Result<OpenString> edit_string(std::string_view key, size_t min_size, std::string_view event,
                                 size_t to_be_written = 0) {
    return open_string(locate(key), key, min_size, event, to_be_written);
  }

  // Sets or clears one bit of such a string, and returns what it was.
  Result<bool> assign_bit(std::string_view key, uint64_t offset, bool value,
                          std::string_view event);

  // Adds or removes one id of a bitmap, and returns whether it was a member. Unlike edit(), this
  // does not make an object of a short bitmap.
  Result<bool> assign_id(std::string_view key, Type type, uint64_t id, bool member,
                         std::string_view event);

  // The latest edit turned out to change nothing.
  void unchanged() { edits_.back().changed = false; }

  // One more event for the latest edit, reported after its own.
  void announce(std::string_view event);

  // --- Changing a key as a whole. Each of these first finishes any edits.

  // Replaces whatever the key holds. An empty collection deletes it instead.
  template <Value T>
  void store(std::string_view key, T value, std::string_view event, Time deadline = kNever) {
    put(Entry::make(key, std::move(value), deadline), event, Change::Kind::kValue);
  }
  static constexpr Time kKeepDeadline = -1;
  virtual void store_string(std::string_view key, std::string_view value, std::string_view event,
                            Time deadline = kNever);
  void put(Entry::Ptr entry, std::string_view event) {
    put(std::move(entry), event, Change::Kind::kKey);
  }

  virtual bool erase(std::string_view key);

  // The key must exist. kNever removes the deadline.
  virtual void set_deadline(std::string_view key, Time deadline, std::string_view event);

  // Removes a key, which must exist, and returns its value and deadline under a new name for put().
  Entry::Ptr take(std::string_view key, std::string_view new_name, std::string_view event);

  // --- Whole databases, with the gate closed.

  void flush(int index);
  void swap(int first, int second);

  // --- Walks, by a thread that holds no shard or has closed the gate.

  // Visits about `count` live entries. Cursors work as HashTable's do.
  uint64_t scan(uint64_t cursor, size_t count, FunctionRef<void(const Entry&)> visit);
  size_t key_count();  // In constant time. Unlike totals(), it never sees half of a transaction.
  std::optional<std::string> pick(Random& random);  // A live key, unless there is none.
  Totals totals(int index);
  Time typical_time_to_live(int index);  // The mean of a sample of the keys that have a deadline.

  // Visits a slot's keys among about `count` entries of its held shard, expired or not.
  uint64_t scan_slot(Slot slot, uint64_t cursor, size_t count,
                     FunctionRef<void(const Entry&)> visit);

  const AccessMeter& access_meter() const;

  // The memory of all databases. It may lack a few KB of each other thread's latest changes.
  int64_t memory_usage() const;

 protected:
  // With no locks, only the virtual functions may be used, and a subclass must replace them.
  Db(Keyspace& keyspace, Locks* locks, const Clock& clock, Observer& observer,
     LookupCounts& lookups)
      : keyspace_(keyspace), locks_(locks), clock_(clock), observer_(observer), lookups_(lookups) {}

  virtual void put(Entry::Ptr entry, std::string_view event, Change::Kind kind);

 private:
  friend class DbDriver;
  friend class Evictor;
  friend class PinnedDb;
  friend class SealingWalk;
  friend class Sweeper;

  static constexpr Time kThawed = -1;

  // Where a key belongs, and its entry if it has one.
  struct Place {
    Database* database;
    Table* table;
    uint64_t hash;
    Entry* entry;
  };

  struct Edit {
    Place place;
    int index;
    size_t bytes_before;
    std::string_view event;
    bool created = false;
    bool changed = true;
    bool was_short = false;
  };

  Place look_up(std::string_view key);
  Place locate(std::string_view key);                // Also applies expiry, and counts as a use.
  size_t expire(Place& place, size_t most_members);  // Returns how many members it removed.
  size_t trim_table(Place& place, size_t most_members);
  bool hides_expired() const;
  size_t forget_messages(Place& place, size_t most);
  void hide_expired(Place& place);
  Result<Entry*> open(Place place, Type type, std::string_view event);
  Result<OpenString> open_string(Place place, std::string_view key, size_t min_size,
                                 std::string_view event, size_t to_be_written);
  void store_short(Place& place, std::string_view key, Type type, std::string_view bytes,
                   Time deadline);
  Entry* create(Place place, Entry::Ptr entry, std::string_view event);

  // Reports the edits so far, or drops them if the command failed.
  void finish_edits(bool succeeded = true) {
    if (!edits_.empty()) report_edits(succeeded);
  }
  void report_edits(bool succeeded);

  // The only ways that an entry enters, changes within or leaves a table.
  void link(Place& place, Entry::Ptr entry);
  void prepare_change(Place& place);
  void finish_change(const Place& place, size_t bytes_before);
  void unlink(Place& place);

  Shard& shard_at(const Place& place);
  std::shared_ptr<PinSet> find_pins(const Place& place, const Entry* entry);
  void note_expiry(const Place& place, const Entry& entry);
  void account(Table& table, int64_t entry_bytes, int64_t table_bytes = 0);
  void note_growth(const Place& place, size_t bytes_before);
  void report_bytes();
  Entry::Ptr take_value(Place& place, std::string_view key, Time deadline);
  void retire(const Place& place, Entry::Ptr entry);
  void report(Change::Kind kind, const Entry& entry, std::string_view event);

  // Visits a few random entries of a held shard in each database, having selected that.
  void sample(size_t shard, bool only_with_deadline, FunctionRef<void(const Entry&)> visit);

  Keyspace& keyspace_;
  Locks* const locks_;
  const Clock& clock_;
  Observer& observer_;
  LookupCounts& lookups_;

  int index_ = 0;
  Time now_ = kThawed;
  bool expiring_ = true;
  bool writing_ = false;
  bool counting_ = false;
  bool touching_ = false;
  bool cloning_ = false;  // The entry that is being retired shares what it can with its successor.
  int64_t unreported_bytes_ = 0;
  int64_t unreported_growth_ = 0;
  Random random_ = Random::from_entropy();
  std::string_view hashed_key_;
  uint64_t hash_ = 0;
  Entry* likely_entry_ = nullptr;  // For the next lookup of that key.
  size_t prefetched_count_ = 0;    // Of the entries that are known not to have left their tables.
  std::vector<Edit> edits_;

  // These keep what the running command may still point to, although it is in no table.
  std::vector<Entry::Ptr> stand_ins_;
  std::vector<Pin> replaced_;
};

}  // namespace roarkv
