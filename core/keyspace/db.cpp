// Db's work on single keys. db_walks.cpp has its work on whole tables.
#include "core/keyspace/db.h"

#include <algorithm>

#include "core/keyspace/snapshot_walk.h"
#include "core/table/table.h"

namespace roarkv {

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

Db::Place Db::look_up(std::string_view key) {
  const bool known =
      key.data() == hashed_key_.data() && key.size() == hashed_key_.size() && !key.empty();
  const uint64_t hash = known ? hash_ : keyspace_.hash(key);
  CHECK(locks_ != nullptr && locks_->covers(shard_of(hash)));
  Database& database = keyspace_.database(index_);
  Table& table = database.tables[shard_of(hash)];
  return {&database, &table, hash, table.entries.find(key, hash)};
}

Db::Place Db::locate(std::string_view key) {
  Place place = look_up(key);
  if (place.entry != nullptr && place.entry->marked() && expiring_) expire(place, SIZE_MAX);
  if (place.entry != nullptr && touching_) {
    place.entry->set_access(keyspace_.access_meter_.touched(place.entry->access(), random_));
  }
  return place;
}

size_t Db::expire(Place& place, size_t most_members) {
  if (hides_expired()) return hide_expired(place), 0;
  if (place.entry->deadline() < now()) {
    report(Change::Kind::kExpired, *place.entry, "expired");
    return unlink(place), 0;
  }
  if (!place.entry->has_member_deadlines_ || place.entry->next_expiry() >= now()) return 0;
  if (place.entry->type() == Type::kTable) return trim_table(place, most_members);

  prepare_change(place);
  Entry& entry = *place.entry;
  const size_t bytes_before = entry.memory_usage();
  const std::vector<std::string> members = entry.expire_members(now(), most_members);
  finish_change(place, bytes_before);
  observer_.on_change(
      {Change::Kind::kMembersExpired, index_, entry.key(), "hexpired", entry.type(), members});
  if (entry.is_empty_collection()) {
    report(Change::Kind::kExpired, entry, "del");
    unlink(place);
  }
  return members.size();
}

// Any use of a table moves its horizon when that is due. Freeing the days behind the horizon takes
// many steps, which are left to the sweeper.
size_t Db::trim_table(Place& place, size_t most_members) {
  const bool is_sweep = most_members != SIZE_MAX;
  if (!is_sweep && place.entry->as<tables::Table>().next_move() >= now()) return 0;
  // A command that has reserved the table would have to start again.
  if (const auto pins = find_pins(place, place.entry); pins != nullptr && pins->is_reserved())
    return note_expiry(place, *place.entry), 0;
  prepare_change(place);
  const size_t bytes_before = place.entry->memory_usage();
  auto& table = place.entry->as<tables::Table>();
  const tables::Horizon horizon = table.horizon_on(table.zone().day_of(now()));
  table.trim(horizon);
  finish_change(place, bytes_before);
  const std::string options[] = {"EVENTS", tables::format_day(horizon.events), "DETAIL",
                                 tables::format_day(std::min(horizon.details, tables::kLastDay))};
  observer_.on_change(
      {Change::Kind::kTrimmed, index_, place.entry->key(), "rt.trim", Type::kTable, options});
  return table.has_more_to_free() ? most_members : 0;
}

bool Db::hides_expired() const { return keyspace_.hides_expired_ && !writing_; }

// Only reads come here, so a value without its expired members can be a copy.
void Db::hide_expired(Place& place) {
  const Entry& entry = *place.entry;
  // A table's readers leave out its old days themselves.
  if ((entry.type() == Type::kTable ? entry.deadline() : entry.next_expiry()) >= now()) return;
  place.entry = nullptr;
  if (entry.deadline() < now()) return;
  Entry& copy = *stand_ins_.emplace_back(entry.clone(entry.key(), entry.deadline()));
  copy.expire_members(now(), SIZE_MAX);
  if (!copy.is_empty_collection()) place.entry = &copy;
}

const Entry* Db::find(std::string_view key) {
  const Entry* entry = locate(key).entry;
  if (counting_) {
    (entry != nullptr ? lookups_.hits : lookups_.misses).add();
    if (entry == nullptr) observer_.on_change({Change::Kind::kMissed, index_, key, "keymiss"});
  }
  return entry;
}

Result<Entry*> Db::open(Place place, Type type, std::string_view event) {
  if (place.entry == nullptr) return nullptr;
  if (place.entry->type() != type) return kWrongType;
  prepare_change(place);
  // A second edit of one entry starts from an account that is up to date.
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
    finish_edits();
    const bool existed = entry != nullptr;
    entry = create(place, Entry::make(key, padded, existed ? entry->deadline() : kNever), event);
    edits_.back().created = !existed;
  } else {
    entry = TRY(open(place, Type::kString, event));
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

void Db::report_edits(bool succeeded) {
  const int selected = index_;
  for (auto edit = edits_.begin(); edit != edits_.end(); ++edit) {
    index_ = edit->index;
    Entry& entry = *edit->place.entry;
    const auto same_entry = [&](const Edit& other) { return other.place.entry == &entry; };
    const bool last = std::none_of(edit + 1, edits_.end(), same_entry);
    const bool spent = entry.is_empty_collection();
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
  finish_edits();
  Place place = locate(key);
  Entry* old = place.entry;
  if (deadline == kKeepDeadline) deadline = old != nullptr ? old->deadline() : kNever;
  if (old != nullptr && old->is_short_string() && old->payload_size_ == value.size() &&
      old->has_deadline_ == (deadline != kNever)) {
    prepare_change(place);
    old = place.entry;
    std::copy(value.begin(), value.end(), old->payload());
    old->edited_ = false;
    if (old->has_deadline_) old->overwrite_deadline(deadline);
    note_expiry(place, *old);
  } else {
    link(place, Entry::make(key, value, deadline));
    if (old == nullptr) report(Change::Kind::kCreated, *place.entry, "new");
  }
  report(Change::Kind::kValue, *place.entry, event);
}

void Db::put(Entry::Ptr entry, std::string_view event, Change::Kind kind) {
  if (entry->is_empty_collection()) return void(erase(entry->key()));
  finish_edits();
  Place place = locate(entry->key());
  if (place.entry == nullptr) report(Change::Kind::kCreated, *entry, "new");
  link(place, std::move(entry));
  report(kind, *place.entry, event);
}

bool Db::erase(std::string_view key) {
  finish_edits();
  Place place = locate(key);
  if (place.entry == nullptr) return false;
  report(Change::Kind::kKey, *place.entry, "del");
  unlink(place);
  return true;
}

void Db::set_deadline(std::string_view key, Time deadline, std::string_view event) {
  finish_edits();
  Place place = locate(key);
  if (place.entry->has_deadline_ && deadline != kNever) {
    prepare_change(place);
    place.entry->overwrite_deadline(deadline);
    note_expiry(place, *place.entry);
  } else {
    link(place, take_value(place, key, deadline));
  }
  report(Change::Kind::kKey, *place.entry, event);
}

Entry::Ptr Db::take(std::string_view key, std::string_view new_name, std::string_view event) {
  finish_edits();
  Place place = locate(key);
  report(Change::Kind::kKey, *place.entry, event);
  Entry::Ptr taken = take_value(place, new_name, place.entry->deadline());
  unlink(place);
  return taken;
}

// Leaves a moved-from entry in the table, for link() or unlink() to remove.
Entry::Ptr Db::take_value(Place& place, std::string_view key, Time deadline) {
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
  note_expiry(place, *entry);
  if (Entry* old = std::exchange(place.entry, entry.get())) {
    retire(place, table.entries.replace(old, std::move(entry), place.hash));
  } else {
    table.entries.insert(std::move(entry), place.hash);
  }
  account(table, place.entry->memory_usage(), table.entries.memory_usage() - table_before);
}

Shard& Db::shard_at(const Place& place) { return keyspace_.shards_[shard_of(place.hash)]; }

// Null if the entry has no pin.
std::shared_ptr<PinSet> Db::find_pins(const Place& place, const Entry* entry) {
  std::vector<std::shared_ptr<PinSet>>& pins = shard_at(place).pins;
  std::erase_if(pins, [](const auto& set) { return set->is_over(); });
  const auto found = std::ranges::find(pins, entry, &PinSet::entry);
  return found != pins.end() ? *found : nullptr;
}

void Db::note_expiry(const Place& place, const Entry& entry) {
  constexpr size_t kLargeValue = 256 << 10;
  if (!entry.marked()) return;
  const Time due = entry.next_expiry();
  place.table->earliest = std::min(place.table->earliest, due);
  place.table->earliest_in_sweep = std::min(place.table->earliest_in_sweep, due);
  if (entry.has_member_deadlines_ && entry.type() != Type::kTable &&
      entry.memory_usage() >= kLargeValue)
    shard_at(place).has_had_many_member_deadlines = true;
}

// A pinned entry must not change, so a clone takes its place.
void Db::prepare_change(Place& place) {
  if (!shard_at(place).pins.empty() && find_pins(place, place.entry) != nullptr) [[unlikely]] {
    cloning_ = true;
    link(place, place.entry->clone(place.entry->key(), place.entry->deadline()));
    cloning_ = false;
  }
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
  note_expiry(place, entry);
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
  const bool is_unsaved = entry->epoch_ != place.database->epoch;
  const std::shared_ptr<PinSet> pins =
      shard_at(place).pins.empty() ? nullptr : find_pins(place, entry.get());
  if (pins != nullptr && pins->add(false)) [[unlikely]] {
    replaced_.push_back({pins, false, nullptr});
    std::erase(shard_at(place).pins, pins);
    if (is_unsaved) keyspace_.snapshot_->copy(place.database->index_at_cut, *entry);
    const size_t own_bytes = cloning_ ? entry->bytes_to_unshare() : bytes;
    pins->adopt(std::move(entry), own_bytes);
  } else if (is_unsaved) {
    keyspace_.snapshot_->adopt(place.database->index_at_cut, std::move(entry));
  } else if (!entry->is_short_string()) {
    keyspace_.discard(std::move(entry), bytes);
  }
}

void Db::report(Change::Kind kind, const Entry& entry, std::string_view event) {
  observer_.on_change({kind, index_, entry.key(), event, entry.type()});
}

}  // namespace roarkv
