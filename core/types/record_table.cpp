#include "core/types/record_table.h"

#include "core/base/hash.h"

namespace roarkv {

struct RecordTable::Freeze {
  bool has_passed(uint64_t hash) const {
    return is_scanned || BlockTable::has_passed(cursor, hash);
  }

  bool has_changed(std::string_view key, uint64_t hash) const {
    return old.find(key, hash) || added.find(key, hash);
  }

  // Appends the next few records that are still as they were, each laid out as a RecordBox.
  void scan_some(std::string& out) {
    constexpr size_t kEnoughBytes = 8 << 10;
    const std::lock_guard lock(mutex);
    const size_t count = 1 + kEnoughBytes * live->size() / (live->memory_usage() + 1);
    cursor = live->scan(cursor, count, [&](const Record& record) {
      if (has_changed(record.key, hash_bytes(record.key))) return;
      append_varint(out, record.key.size());
      append_varint(out, record.value.size());
      out.append(record.key).append(record.value);
    });
    is_scanned = cursor == 0;
  }

  size_t size = 0;

  std::mutex mutex;  // Guards all that follows, and changes to the live table.
  const BlockTable* live = nullptr;
  BlockTable abandoned;  // Takes the records if the table is destroyed.
  uint64_t cursor = 0;
  bool is_scanned = false;  // Once true, changes to the table need no longer be tracked.
  BlockTable old;
  BlockTable added;
};

RecordTable::~RecordTable() {
  if (freeze_ == nullptr) return;
  const std::lock_guard lock(freeze_->mutex);
  if (freeze_->is_scanned) return;
  freeze_->abandoned = std::move(records_);
  freeze_->live = &freeze_->abandoned;
}

FrozenRecords RecordTable::freeze() const {
  freeze_ = std::make_shared<Freeze>();
  freeze_->size = records_.size();
  freeze_->live = &records_;
  return FrozenRecords(freeze_);
}

std::unique_lock<std::mutex> RecordTable::begin_change(std::string_view key, uint64_t hash) {
  if (freeze_ == nullptr) [[likely]]
    return {};
  std::unique_lock lock(freeze_->mutex);
  if (freeze_->is_scanned) {
    lock.unlock();
    freeze_.reset();
    return {};
  }
  if (freeze_->has_passed(hash) || freeze_->has_changed(key, hash)) return lock;
  const std::optional<Record> record = records_.find(key, hash);
  record ? freeze_->old.put(key, record->value, hash) : freeze_->added.put(key, {}, hash);
  return lock;
}

// The table keeps the Freeze until its next change, so the memory is given back here.
FrozenRecords::~FrozenRecords() {
  if (freeze_ == nullptr) return;
  {
    const std::lock_guard lock(freeze_->mutex);
    freeze_->is_scanned = true;
  }
  for (BlockTable* records : {&freeze_->abandoned, &freeze_->old, &freeze_->added}) *records = {};
}

size_t FrozenRecords::size() const { return freeze_->size; }

void FrozenRecords::for_each(Visitor visit) const {
  for (std::string copies; !freeze_->is_scanned; copies.clear()) {
    freeze_->scan_some(copies);
    for (const char* at = copies.data(); at != copies.data() + copies.size();) {
      const Record record = reinterpret_cast<const RecordBox*>(at)->record();
      visit(record.key, record.value);
      at = record.value.end();
    }
  }
  freeze_->old.for_each([&](const Record& record) { visit(record.key, record.value); });
}

std::optional<std::string> FrozenRecords::find(std::string_view key) const {
  const uint64_t hash = hash_bytes(key);
  const std::lock_guard lock(freeze_->mutex);
  const std::optional<Record> record =
      (freeze_->has_changed(key, hash) ? freeze_->old : *freeze_->live).find(key, hash);
  return record ? std::optional(std::string(record->value)) : std::nullopt;
}

RecordTable::RecordTable(const RecordTable& other) {
  other.records_.for_each([&](const Record& record) { put(record.key, record.value); });
}

BlockTable::Stored RecordTable::put(std::string_view key, std::string_view value,
                                    BlockTable::Boxing boxing) {
  const uint64_t hash = hash_bytes(key);
  const std::unique_lock changing = begin_change(key, hash);
  return records_.put(key, value, hash, boxing);
}

bool RecordTable::erase(std::string_view key) {
  const uint64_t hash = hash_bytes(key);
  const std::unique_lock changing = begin_change(key, hash);
  return records_.erase(key, hash);
}

}  // namespace roarkv
