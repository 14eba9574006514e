#include "core/keyspace/db_driver.h"

#include "core/keyspace/locks.h"

namespace roarkv {

void DbDriver::prefetch(std::span<const uint64_t> hashes) {
  constexpr size_t kAtOnce = 32;
  for (size_t next = 0; next < hashes.size();) {
    uint64_t held[kAtOnce];
    size_t count = 0;
    for (; next < hashes.size() && count < kAtOnce; ++next) {
      if (locks_->try_add(shard_of(hashes[next]))) held[count++] = hashes[next];
    }
    prefetch_held({held, count});
    locks_->release_shards();
  }
}

// Each pass starts one load for every key, and so gives those of the pass before time to arrive.
void DbDriver::prefetch_held(std::span<const uint64_t> hashes) {
  using Probe = Table::Entries::Probe;
  const Database* database = keyspace_.find_database(index_);
  prefetched_count_ = 0;
  if (database == nullptr) return;
  Probe room[kMostPrefetched];
  const std::span probes(room, hashes.size());
  for (size_t at = 0; at < hashes.size(); ++at)
    probes[at] = Probe(database->tables[shard_of(hashes[at])].entries, hashes[at]);

  Probe* chained[kMostPrefetched];
  size_t count = 0;
  for (Probe& probe : probes) {
    if (probe.step()) chained[count++] = &probe;
  }
  for (Probe* probe : std::span(chained, count)) probe->step();

  const Entry* objects[kMostPrefetched];
  count = 0;
  for (const Probe& probe : probes) {
    prefetched_[prefetched_count_++] = probe.node();
    if (probe.node() == nullptr || probe.node()->is_short()) continue;
    objects[count++] = probe.node();
    probe.node()->prefetch_value();
  }
  for (const Entry* entry : std::span(objects, count)) entry->prefetch_contents();
}

DbDriver::Obstacle DbDriver::prepare(std::string_view key, bool writes, int64_t most_orphan_bytes) {
  constexpr size_t kMembersAtOnce = 1000;
  constexpr size_t kQuicklyCloned = 256 << 10;
  if (!keyspace_.shards_[shard_of(keyspace_.hash(key))].may_have_obstacle()) return {};
  Place place = look_up(key);
  std::shared_ptr<PinSet> pins = find_pins(place, place.entry);
  if (place.entry == nullptr) return {};
  const auto has_members_due = [&] {
    return place.entry != nullptr && place.entry->has_member_deadlines_ && expiring_ &&
           !keyspace_.hides_expired_ && place.entry->type() != Type::kTable &&
           place.entry->next_expiry() < now();
  };
  const bool expires = has_members_due();
  if (pins != nullptr && (writes || expires)) {
    const size_t copied = place.entry->bytes_to_unshare();
    if (pins->is_reserved() || copied > kQuicklyCloned ||
        keyspace_.orphan_bytes() + static_cast<int64_t>(copied) > most_orphan_bytes)
      return {.pins = std::move(pins)};
  }
  if (expires) expire(place, kMembersAtOnce);
  return {.is_expiring = expires && has_members_due()};
}

Pin DbDriver::pin(std::string_view key, bool reserves) {
  const Place place = locate(key);
  if (place.entry == nullptr) return {};
  std::shared_ptr<PinSet> pins = find_pins(place, place.entry);
  if (pins == nullptr || !pins->add(reserves)) {
    pins = std::make_shared<PinSet>(keyspace_, *place.entry, reserves);
    if (!stand_ins_.empty() && stand_ins_.back().get() == place.entry) {
      pins->adopt(std::move(stand_ins_.back()), place.entry->memory_usage());
    } else {
      shard_at(place).pins.push_back(pins);
    }
  }
  return {std::move(pins), reserves, keyspace_.databases_[index_].owner};
}

void DbDriver::reserve(int index, size_t keys) {
  for (size_t shard = 0; keys >= kShards && shard < kShards; ++shard) {
    const auto lock = locks_->borrow(shard);
    Table& table = keyspace_.database(index).tables[shard];
    const size_t before = table.entries.memory_usage();
    table.entries.reserve(keys / kShards);
    account(table, 0, table.entries.memory_usage() - before);
  }
}

void DbDriver::adopt(Keyspace& other) {
  unreported_growth_ += other.sealable_growth();
  for (int index = 0; index < database_count(); ++index) {
    flush(index);
    if (other.find_database(index) == nullptr) continue;
    keyspace_.bytes_ += other.database(index).memory_usage();
    for (Shard& shard : keyspace_.shards_) {
      shard.has_had_many_member_deadlines |=
          other.shards_[&shard - keyspace_.shards_.data()].has_had_many_member_deadlines;
    }
    keyspace_.exchange_database(index, other.exchange_database(index, nullptr));
    observer_.on_replace(index);
  }
}

}  // namespace roarkv
