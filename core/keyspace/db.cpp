// The gateway's work on single keys. db_walks.cpp has its work on whole tables.
#include "core/keyspace/db.h"

#include <algorithm>

#include "core/keyspace/snapshot_walk.h"

namespace roarkv {
namespace {

// A value this large takes longer to free than to hand to another thread.
constexpr size_t kFreeInBackground = 64 << 10;

void note_expiry(Table& table, const Entry& entry) {
  if (!entry.marked()) return;
  const Time due = entry.next_expiry();
  table.earliest = std::min(table.earliest, due);
  table.earliest_in_sweep = std::min(table.earliest_in_sweep, due);
}

}  // namespace

Db::Db(Keyspace& keyspace, Locks& locks, const Clock& clock, Observer& observer,
       LookupCounts& lookups)
    : keyspace_(keyspace), locks_(locks), clock_(clock), observer_(observer), lookups_(lookups) {}

int Db::database_count() const { return keyspace_.database_count(); }

const AccessMeter& Db::access_meter() const { return keyspace_.access_meter_; }

int64_t Db::memory_usage() const {
  return keyspace_.bytes_.load(std::memory_order_relaxed) + unreported_bytes_;
}

void Db::report_bytes() { keyspace_.bytes_ += std::exchange(unreported_bytes_, 0); }

void Db::account(Table& table, int64_t entry_bytes, int64_t table_bytes) {
  constexpr int64_t kMostUnreported = 16 << 10;
  table.entry_bytes += entry_bytes;
  unreported_bytes_ += entry_bytes + table_bytes;
  if (std::abs(unreported_bytes_) > kMostUnreported) report_bytes();
}

Db::Place Db::locate(std::string_view key) {
  const bool known =
      key.data() == hashed_key_.data() && key.size() == hashed_key_.size() && !key.empty();
  const uint64_t hash = known ? hash_ : keyspace_.hash(key);
  CHECK(locks_.covers(shard_of(hash)));
  Database& database = keyspace_.database(index_);
  Table& table = database.tables[shard_of(hash)];
  Place place{&database, &table, hash, table.entries.find(key, hash)};
  if (place.entry != nullptr && place.entry->marked() && expiring_) expire(place);
  if (place.entry != nullptr && touching_) {
    place.entry->set_access(keyspace_.access_meter_.touched(place.entry->access(), random_));
  }
  return place;
}

void Db::expire(Place& place) {
  Entry& entry = *place.entry;
  if (keyspace_.hides_expired_) return hide_expired(place);
  if (entry.deadline() < now()) {
    report(Change::Kind::kExpired, entry, "expired");
    return unlink(place);
  }
  if (!entry.has_member_deadlines_ || entry.next_expiry() >= now()) return;
  prepare_change(place);
  const size_t bytes_before = entry.memory_usage();
  const std::vector<std::string> members = entry.expire_members(now());
  finish_change(place, bytes_before);
  observer_.on_change(
      {Change::Kind::kMembersExpired, index_, entry.key(), "hexpired", entry.type(), members});
  if (!entry.is_spent()) return;
  report(Change::Kind::kExpired, entry, "del");
  unlink(place);
}

// Only reads come here, so a value without its expired members can be a copy.
void Db::hide_expired(Place& place) {
  const Entry& entry = *place.entry;
  if (entry.next_expiry() >= now()) return;
  place.entry = nullptr;
  if (entry.deadline() < now()) return;
  Entry& copy = *stand_ins_.emplace_back(entry.clone(entry.key(), entry.deadline()));
  copy.expire_members(now());
  if (!copy.is_spent()) place.entry = &copy;
}

const Entry* Db::find(std::string_view key) {
  const Entry* entry = locate(key).entry;
  if (counting_) {
    (entry != nullptr ? lookups_.hits : lookups_.misses).add();
    if (entry == nullptr) observer_.on_change({Change::Kind::kMissed, index_, key, "keymiss"});
  }
  return entry;
}

Result<Entry*> Db::open(const Place& place, Type type, std::string_view event) {
  if (place.entry == nullptr) return nullptr;
  if (place.entry->type() != type) return kWrongType;
  prepare_change(place);
  // A second edit of one entry starts from a settled account.
  const size_t bytes = place.entry->memory_usage();
  for (Edit& earlier : edits_) {
    if (earlier.place.entry != place.entry) continue;
    account(*place.table, bytes - earlier.bytes_before);
    earlier.bytes_before = bytes;
  }
  edits_.push_back({place, index_, bytes, event});
  return place.entry;
}

Entry* Db::create(Place place, Entry::Ptr entry, std::string_view event) {
  link(place, std::move(entry));
  edits_.push_back({place, index_, place.entry->memory_usage(), event, true});
  return place.entry;
}

Result<Db::OpenString> Db::edit_string(std::string_view key, size_t min_size,
                                       std::string_view event) {
  Place place = locate(key);
  Entry* entry = place.entry;
  if (entry != nullptr && entry->type() != Type::kString) return kWrongType;
  const bool grows = entry == nullptr || entry->string().size() < min_size;
  if (entry == nullptr || (grows && entry->is_short_string())) {
    std::string padded(entry != nullptr ? entry->string() : std::string_view());
    padded.resize(std::min(min_size, Entry::kMaxShortString + 1));
    settle();
    const bool existed = entry != nullptr;
    entry = create(place, Entry::make(key, padded, existed ? entry->deadline() : kNever), event);
    edits_.back().created = !existed;
  } else {
    TRY(open(place, Type::kString, event));
  }
  entry->edited_ = true;
  return OpenString{
      entry->is_short_string() ? entry->short_string() : entry->as<LargeString>().edit(min_size),
      grows};
}

void Db::announce(std::string_view event) {
  const Place place = edits_.back().place;
  CHECK(open(place, place.entry->type(), event).ok());
}

void Db::settle_edits(bool succeeded) {
  const int selected = index_;
  for (auto edit = edits_.begin(); edit != edits_.end(); ++edit) {
    index_ = edit->index;
    Entry& entry = *edit->place.entry;
    const auto same_entry = [&](const Edit& other) { return other.place.entry == &entry; };
    const bool last = std::none_of(edit + 1, edits_.end(), same_entry);
    const bool spent = entry.is_spent();
    // A collection that was made and left empty, or made by a failed command, never existed.
    const bool stillborn = edit->created && (spent || !succeeded);
    if (last) finish_change(edit->place, edit->bytes_before);
    if (edit->created && !stillborn) report(Change::Kind::kCreated, entry, "new");
    if (succeeded && edit->changed && !stillborn) report(Change::Kind::kValue, entry, edit->event);
    if (last && (spent || stillborn)) {
      if (!stillborn) report(Change::Kind::kKey, entry, "del");
      unlink(edit->place);
    }
  }
  edits_.clear();
  index_ = selected;
}

void Db::store_string(std::string_view key, std::string_view value, std::string_view event,
                      Time deadline) {
  settle();
  Place place = locate(key);
  Entry* old = place.entry;
  if (deadline == kKeepDeadline) deadline = old != nullptr ? old->deadline() : kNever;
  if (old != nullptr && old->is_short_string() && old->payload_size_ == value.size() &&
      old->has_deadline_ == (deadline != kNever)) {
    prepare_change(place);
    std::copy(value.begin(), value.end(), old->payload());
    old->edited_ = false;
    if (old->has_deadline_) old->overwrite_deadline(deadline);
    note_expiry(*place.table, *old);
  } else {
    link(place, Entry::make(key, value, deadline));
    if (old == nullptr) report(Change::Kind::kCreated, *place.entry, "new");
  }
  report(Change::Kind::kValue, *place.entry, event);
}

void Db::put(Entry::Ptr entry, std::string_view event, Change::Kind kind) {
  if (entry->is_spent()) return void(erase(entry->key()));
  settle();
  Place place = locate(entry->key());
  if (place.entry == nullptr) report(Change::Kind::kCreated, *entry, "new");
  link(place, std::move(entry));
  report(kind, *place.entry, event);
}

bool Db::erase(std::string_view key, std::string_view event) {
  settle();
  Place place = locate(key);
  if (place.entry == nullptr) return false;
  report(Change::Kind::kKey, *place.entry, event);
  unlink(place);
  return true;
}

bool Db::may_remove() const { return !keyspace_.hides_expired_; }

void Db::evict(std::string_view key) {
  Place place = locate(key);
  report(Change::Kind::kEvicted, *place.entry, "evicted");
  unlink(place);
}

void Db::set_deadline(std::string_view key, Time deadline, std::string_view event) {
  settle();
  Place place = locate(key);
  if (place.entry->has_deadline_ && deadline != kNever) {
    prepare_change(place);
    place.entry->overwrite_deadline(deadline);
    note_expiry(*place.table, *place.entry);
  } else {
    link(place, take_value(place, key, deadline));
  }
  report(Change::Kind::kKey, *place.entry, event);
}

Entry::Ptr Db::take(std::string_view key, std::string_view new_name, std::string_view event) {
  settle();
  Place place = locate(key);
  report(Change::Kind::kKey, *place.entry, event);
  Entry::Ptr taken = take_value(place, new_name, place.entry->deadline());
  unlink(place);
  return taken;
}

// Leaves a husk in the table, for link() or unlink() to remove.
Entry::Ptr Db::take_value(const Place& place, std::string_view key, Time deadline) {
  prepare_change(place);
  const size_t bytes_before = place.entry->memory_usage();
  Entry::Ptr taken = place.entry->take(key, deadline);
  account(*place.table, place.entry->memory_usage() - bytes_before);
  return taken;
}

void Db::link(Place& place, Entry::Ptr entry) {
  Table& table = *place.table;
  entry->epoch_ = place.database->epoch;
  if (entry->access() == 0) {
    entry->set_access(place.entry != nullptr ? place.entry->access() : access_meter().fresh());
  }
  const size_t table_before = table.entries.memory_usage();
  table.with_deadline += entry->has_deadline_;
  note_expiry(table, *entry);
  if (Entry* old = std::exchange(place.entry, entry.get())) {
    retire(place, table.entries.replace(old, std::move(entry), place.hash));
  } else {
    table.entries.insert(std::move(entry), place.hash);
  }
  account(table, place.entry->memory_usage(), table.entries.memory_usage() - table_before);
}

void Db::prepare_change(const Place& place) {
  if (place.entry->epoch_ == place.database->epoch) [[likely]]
    return;
  place.entry->epoch_ = place.database->epoch;
  keyspace_.snapshot_->copy(place.database->index_at_cut, *place.entry);
}

void Db::finish_change(const Place& place, size_t bytes_before) {
  Entry& entry = *place.entry;
  if (entry.is_short_string()) return;
  account(*place.table, entry.memory_usage() - bytes_before);
  const bool was_marked = entry.marked();
  entry.note_member_deadlines();
  if (entry.marked() != was_marked) place.table->entries.remark(&entry, place.hash);
  note_expiry(*place.table, entry);
}

void Db::unlink(Place& place) {
  Table& table = *place.table;
  const size_t table_before = table.entries.memory_usage();
  retire(place, table.entries.extract(std::exchange(place.entry, nullptr), place.hash));
  account(table, 0, table.entries.memory_usage() - table_before);
}

void Db::retire(const Place& place, Entry::Ptr entry) {
  const size_t bytes = entry->memory_usage();
  account(*place.table, -bytes);
  place.table->with_deadline -= entry->has_deadline_;
  if (entry->epoch_ != place.database->epoch) {
    keyspace_.snapshot_->adopt(place.database->index_at_cut, std::move(entry));
  } else if (bytes >= kFreeInBackground && entry->type() != Type::kString) {
    keyspace_.discard(std::move(entry));
  }
}

void Db::report(Change::Kind kind, const Entry& entry, std::string_view event) {
  observer_.on_change({kind, index_, entry.key(), event, entry.type()});
}

}  // namespace roarkv
