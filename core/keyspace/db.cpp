// Db's work on single keys. db_walks.cpp has its work on whole tables.
#include "core/keyspace/db.h"

#include <algorithm>

#include "core/keyspace/snapshot_walk.h"
#include "core/table/table.h"
#include "core/types/stream.h"

namespace roarkv {
namespace {

constexpr int64_t kMostUnreported = 16 << 10;  // In bytes.

// Freeing a sealed day means reading it, which only the sweeper tries. If the day is on disk, it
// is loaded for a later try. False if the table has not changed.
bool trim_without_waiting(tables::Table& table, tables::Horizon horizon, bool is_sweep, Time now) {
  constexpr uint32_t kLoadedAtOnce = 4 << 20;
  try {
    const SealedReads reads(SealedReads::Wait::kForNothing);
    if (is_sweep || table.sealed_bytes() == 0) return table.trim(horizon), true;
  } catch (SealedFault& fault) {
    if (fault.damage.empty()) load_later(std::move(fault), kLoadedAtOnce, [] {});
  }
  if (table.next_move() >= now) return false;
  table.move_horizon(horizon);
  return true;
}

}  // namespace

int Db::database_count() const { return keyspace_.database_count(); }

const AccessMeter& Db::access_meter() const { return keyspace_.access_meter_; }

int64_t Db::memory_usage() const {
  return keyspace_.bytes_.load(std::memory_order_relaxed) + unreported_bytes_;
}

void Db::report_bytes() {
  keyspace_.bytes_ += std::exchange(unreported_bytes_, 0);
  if (unreported_growth_ == 0) return;
  keyspace_.sealable_growth_ += std::exchange(unreported_growth_, 0);
  keyspace_.on_sealable_growth();
}

// A small value counts whole, since it may just have become sealable.
void Db::note_growth(const Place& place, size_t bytes_before) {
  if (!place.entry->is_sealable()) return;
  const size_t bytes = place.entry->memory_usage();
  if (bytes <= bytes_before) return;
  place.table->unsealed |= uint64_t{1} << place.hash % 64;
  unreported_growth_ +=
      static_cast<int64_t>(bytes_before < 2 * kSmallestSealed ? bytes : bytes - bytes_before);
  if (unreported_growth_ > kMostUnreported) report_bytes();
}

void Db::account(Table& table, int64_t entry_bytes, int64_t table_bytes) {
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
  Entry* const likely = std::exchange(likely_entry_, nullptr);
  const bool is_likely = likely != nullptr && known && same_bytes(likely->key(), key);
  return {&database, &table, hash, is_likely ? likely : table.entries.find(key, hash)};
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
  if (place.entry->type() == Type::kStream) return forget_messages(place, most_members);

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
  const bool has_trimmed = trim_without_waiting(table, horizon, is_sweep, now());
  finish_change(place, bytes_before);
  if (!has_trimmed) return 0;
  const std::string options[] = {"EVENTS", tables::format_day(horizon.events), "DETAIL",
                                 tables::format_day(std::min(horizon.details, tables::kLastDay))};
  observer_.on_change(
      {Change::Kind::kTrimmed, index_, place.entry->key(), "rt.trim", Type::kTable, options});
  return table.has_more_to_free() ? most_members : 0;
}

bool Db::hides_expired() const { return keyspace_.hides_expired_ && !writing_; }

// A stream's producers count on a shortest memory, not on an exact one. So only the sweeper makes
// it forget, and logs nothing: each node does so by its own clock.
size_t Db::forget_messages(Place& place, size_t most) {
  if (most == SIZE_MAX) return 0;
  prepare_change(place);
  const size_t bytes_before = place.entry->memory_usage();
  const size_t forgotten = place.entry->as<Stream>().forget_messages(now(), most);
  finish_change(place, bytes_before);
  return forgotten;
}

// Only reads come here, so a value without its expired members can be a copy.
void Db::hide_expired(Place& place) {
  const Entry& entry = *place.entry;
  // A table's readers leave out its old days themselves, and a stream has nothing to hide.
  if ((entry.type() == Type::kHash ? entry.next_expiry() : entry.deadline()) >= now()) return;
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
  const bool expands = place.entry->is_short() && is_bitmap(type);
  if (expands) link(place, place.entry->expanded());
  prepare_change(place);
  // A second edit of one entry starts from an account that is up to date.
  const size_t bytes = place.entry->memory_usage();
  for (Edit& earlier : edits_) {
    if (earlier.place.entry != place.entry) continue;
    account(*place.table, bytes - earlier.bytes_before);
    earlier.bytes_before = bytes;
  }
  edits_.emplace_back(place, index_, bytes, event).was_short = expands;
  SealedReads::set_changing(true);
  return place.entry;
}

Entry* Db::create(Place place, Entry::Ptr entry, std::string_view event) {
  link(place, std::move(entry));
  edits_.push_back({place, index_, place.entry->memory_usage(), event, true});
  return place.entry;
}

Result<OpenString> Db::open_string(Place place, std::string_view key, size_t min_size,
                                   std::string_view event, size_t to_be_written) {
  Entry* entry = place.entry;
  if (entry != nullptr && entry->type() != Type::kString) return kWrongType;
  if (entry != nullptr && !entry->is_short() && !entry->string().is_flat()) [[unlikely]]
    entry->as<LargeString>().fetch_bytes(
        min_size - std::clamp<size_t>(to_be_written, min_size != 0, min_size), min_size);
  const bool grows = entry == nullptr || entry->string().size() < min_size;
  if (entry == nullptr || (grows && entry->is_short())) {
    std::string padded(entry != nullptr ? entry->short_bytes() : std::string_view());
    padded.resize(std::min(min_size, Entry::kMaxShortString + 1));
    finish_edits();
    const bool existed = entry != nullptr;
    entry = create(place, Entry::make(key, padded, existed ? entry->deadline() : kNever), event);
    edits_.back().created = !existed;
  } else {
    entry = TRY(open(place, Type::kString, event));
  }
  entry->edited_ = true;
  if (entry->is_short()) return OpenString({entry->payload(), entry->payload_size_}, grows);
  if (grows) entry->as<LargeString>().grow(min_size, to_be_written);
  return OpenString(entry->as<LargeString>(), grows);
}

Result<bool> Db::assign_bit(std::string_view key, uint64_t offset, bool value,
                            std::string_view event) {
  finish_edits();
  Place place = locate(key);
  const Entry* found = place.entry;
  // A short string that need not grow keeps its size, so there is nothing to account for.
  if (found != nullptr && found->type() == Type::kString && found->is_short() &&
      offset / 8 < found->payload_size_) {
    prepare_change(place);
    place.entry->edited_ = true;
    const bool old = set_bit({place.entry->payload(), place.entry->payload_size_}, offset, value);
    if (old != value) report(Change::Kind::kValue, *place.entry, event);
    return old;
  }
  const bool was_sealable = found != nullptr && found->is_sealable();
  const OpenString string = TRY(open_string(place, key, offset / 8 + 1, event, 0));
  const bool old = string.set_bit(offset, value);
  if (!was_sealable) note_growth(edits_.back().place, 0);
  if (old == value && !string.grew) unchanged();
  return old;
}

Result<bool> Db::assign_id(std::string_view key, Type type, uint64_t id, bool member,
                           std::string_view event) {
  finish_edits();
  Place place = locate(key);
  const Entry* old = place.entry;
  if (old != nullptr && old->type() != type) return kWrongType;
  if (old == nullptr || old->is_short()) {
    const ShortBitmap ids = old != nullptr ? old->short_bitmap() : ShortBitmap("");
    if (ids.contains(id) == member) return member;
    ShortBitmap::Room room;
    if (const std::optional<std::string_view> bytes = ids.with_flipped(id, room)) {
      store_short(place, key, type, *bytes, old != nullptr ? old->deadline() : kNever);
      if (old == nullptr) report(Change::Kind::kCreated, *place.entry, "new");
      report(Change::Kind::kValue, *place.entry, event);
      return !member;
    }
  }
  Bitmap& bitmap = TRY(open(place, type, event))->bitmap();
  bitmap.fetch_chunk_of(id);
  const bool changed = member ? bitmap.add(id) : bitmap.remove(id);
  if (!changed) unchanged();
  return changed != member;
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
    } else if (last && is_bitmap(entry.type()) && (edit->created || edit->was_short)) {
      if (Entry::Ptr shorter =
              Entry::try_make_short(entry.key(), entry.type(), entry.bitmap(), entry.deadline()))
        link(edit->place, std::move(shorter));
    }
  }
  edits_.clear();
  SealedReads::set_changing(false);
  index_ = selected;
}

void Db::store_string(std::string_view key, std::string_view value, std::string_view event,
                      Time deadline) {
  finish_edits();
  Place place = locate(key);
  const bool existed = place.entry != nullptr;
  if (deadline == kKeepDeadline) deadline = existed ? place.entry->deadline() : kNever;
  value.size() <= Entry::kMaxShortString ? store_short(place, key, Type::kString, value, deadline)
                                         : link(place, Entry::make(key, value, deadline));
  if (!existed) report(Change::Kind::kCreated, *place.entry, "new");
  report(Change::Kind::kValue, *place.entry, event);
}

// In place if the entry has the same fields, and room.
void Db::store_short(Place& place, std::string_view key, Type type, std::string_view bytes,
                     Time deadline) {
  const Entry* old = place.entry;
  if (old == nullptr || !old->is_short() || old->type() != type ||
      old->has_deadline_ != (deadline != kNever) || !old->fits_short(bytes.size())) {
    return link(place, Entry::make_short(key, type, bytes, deadline));
  }
  prepare_change(place);
  Entry& entry = *place.entry;
  entry.overwrite_short(bytes);
  if (!entry.has_deadline_) return;
  entry.overwrite_deadline(deadline);
  note_expiry(place, entry);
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
  Entry* const old = std::exchange(place.entry, entry.get());
  if (!entry->is_short()) note_growth(place, cloning_ ? old->memory_usage() : 0);
  if (old != nullptr) {
    retire(place, table.entries.replace(old, std::move(entry), place.hash));
  } else {
    table.entries.insert(std::move(entry), place.hash);
    locks_->tally().add(place.database->key_count, 1);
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
  if (entry.is_short()) return;
  const size_t bytes = entry.memory_usage();
  if (bytes > bytes_before) note_growth(place, bytes_before);
  account(*place.table, bytes - bytes_before);
  const bool was_marked = entry.marked();
  entry.note_member_deadlines();
  if (entry.marked() != was_marked) place.table->entries.remark(&entry, place.hash);
  note_expiry(place, entry);
}

void Db::unlink(Place& place) {
  Table& table = *place.table;
  const size_t table_before = table.entries.memory_usage();
  retire(place, table.entries.extract(std::exchange(place.entry, nullptr), place.hash));
  locks_->tally().add(place.database->key_count, -1);
  account(table, 0, table.entries.memory_usage() - table_before);
}

void Db::retire(const Place& place, Entry::Ptr entry) {
  prefetched_count_ = 0;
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
  } else if (!entry->is_short()) {
    keyspace_.discard(std::move(entry), bytes);
  }
}

void Db::report(Change::Kind kind, const Entry& entry, std::string_view event) {
  observer_.on_change({kind, index_, entry.key(), event, entry.type()});
}

}  // namespace roarkv
