#include "persistence/sealed/store.h"

#include <algorithm>
#include <set>

namespace roarkv::sealed {

void Store::close() {
  loaders_.reset();
  const std::lock_guard lock(home_.closing);
  home_.is_closed = true;
}

Result<Store::Record*> Store::add_record(uint64_t number, Kind kind) {
  if (records_.contains(number)) return fail("{} is listed twice", name_of(number));
  std::unique_ptr<MappedFile> file = MappedFile::make(home_, number, kind);
  if (file == nullptr) return fail("a server has at most {} sealed files", SealedFile::kMostFiles);
  last_number_ = std::max(last_number_, number);
  return &(records_[number] = {std::move(file)});
}

Result<MappedFile*> Store::open(const Identity& identity) {
  std::unique_lock lock(mutex_);
  MappedFile& file = *TRY(add_record(identity.number, identity.kind))->file;
  in_snapshots_.push_back(hold(file));
  lock.unlock();
  std::ignore = finish(file, identity);
  return &file;
}

Status Store::remove_strays() {
  for (const std::string& name : TRY(folder().list())) {
    const std::optional<uint64_t> number = number_of(name);
    std::unique_lock lock(mutex_);
    if (!number || records_.contains(*number)) continue;
    last_number_ = std::max(last_number_, *number);
    lock.unlock();
    std::ignore = folder().remove(name);  // remove_unused() may have just done so.
  }
  return {};
}

// The number is above that of any stray file, which a failed start must leave as it is.
Result<Store::Hold> Store::add(Kind kind) {
  uint64_t highest = 0;
  for (const std::string& name : TRY(folder().list()))
    highest = std::max(highest, number_of(name).value_or(0));
  const std::lock_guard lock(mutex_);
  return hold(*TRY(add_record(std::max(highest, last_number_) + 1, kind))->file);
}

Status Store::finish(MappedFile& file, const Identity& identity) {
  Status opened = file.open(identity);
  const std::lock_guard lock(mutex_);
  records_.at(file.number()).is_whole = true;
  return opened;
}

// What is copied gets new checksums, so it must first pass its old ones.
void Store::doom(MappedFile& file) {
  file.distrust();
  const std::lock_guard lock(mutex_);
  records_.at(file.number()).is_doomed = true;
}

bool Store::is_doomed(const MappedFile& file) const {
  const std::lock_guard lock(mutex_);
  return records_.at(file.number()).is_doomed;
}

// A doomed file may hold erased rows, so it does not wait for a long query that still reads it.
void Store::note_snapshot(std::vector<Hold> files, bool replaces_others) {
  std::vector<std::string> unneeded;
  std::unique_lock lock(mutex_);
  if (replaces_others) in_snapshots_.clear();
  std::ranges::move(files, std::back_inserter(in_snapshots_));
  std::set<uint64_t> needed;
  for (const Hold& held : in_snapshots_) needed.insert(held->file().number());
  for (auto& [number, record] : records_) {
    if (!replaces_others || !record.is_doomed) continue;
    record.is_emptied = true;
    if (needed.contains(number) || std::exchange(record.is_removed, true)) continue;
    record.file->expect_removal();
    unneeded.push_back(record.file->name());
  }
  lock.unlock();
  for (const std::string& name : unneeded) std::ignore = folder().remove(name);
  remove_unused();
  if (!unneeded.empty()) std::ignore = folder().sync();
}

// What cannot be removed now is a stray at the next start.
void Store::remove_unused() {
  std::vector<Record> unused;
  std::unique_lock lock(mutex_);
  for (auto record = records_.begin(); record != records_.end();) {
    if (record->second.file->bytes_in_use() != 0) {
      ++record;
    } else {
      unused.push_back(std::move(records_.extract(record++).mapped()));
    }
  }
  lock.unlock();
  for (const Record& record : unused) {
    record.file->expect_removal();
    if (!record.is_removed) std::ignore = folder().remove(record.file->name());
  }
}

std::vector<Store::Hold> Store::files() const {
  std::vector<Hold> whole;
  const std::lock_guard lock(mutex_);
  for (const auto& [number, record] : records_) {
    if (record.is_whole && !record.is_removed) whole.push_back(hold(*record.file));
  }
  return whole;
}

Store::Report Store::report() const {
  Report report;
  const std::lock_guard lock(mutex_);
  for (const auto& [number, record] : records_) {
    if (!record.is_whole || record.is_removed) continue;
    const Identity& identity = record.file->identity();
    const int64_t used = std::min<int64_t>(record.file->bytes_in_use(), identity.extent_bytes);
    ++report.files;
    report.unsound_files += record.file->is_unsound();
    report.file_bytes += static_cast<int64_t>(identity.file_size());
    report.used_bytes += used;
    if (record.is_emptied) continue;
    report.reclaimable_bytes += identity.extent_bytes - used;
    report.files_to_rescue += record.file->is_unsound();
  }
  return report;
}

void Store::look_for_changes() const {
  for (const Hold& held : files()) file_of(*held).look_for_changes();
}

bool Store::needs_snapshot() const {
  constexpr int kManyFiles = 256;
  const Report all = report();
  if (all.reclaimable_bytes > std::max<int64_t>(all.used_bytes, kMostBytes) ||
      all.files_to_rescue != 0)
    return true;
  const std::lock_guard lock(mutex_);
  const auto is_small = [&](const auto& each) {
    const Record& record = each.second;
    return record.is_whole && !record.is_emptied && record.file->identity().size < all.small_size();
  };
  return std::ranges::count_if(records_, is_small) > kManyFiles;
}

}  // namespace roarkv::sealed
