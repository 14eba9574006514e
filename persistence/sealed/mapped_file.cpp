#include "persistence/sealed/mapped_file.h"

#include <algorithm>

#include "core/base/hash.h"
#include "core/base/messages.h"

namespace roarkv::sealed {
namespace {

constexpr int64_t kSecond = 1'000'000'000;
constexpr int64_t kLookLasts = kSecond;
constexpr int64_t kCheckLasts = 3600 * kSecond;

// One system call finds which blocks of a stretch are in memory.
constexpr size_t kBlocksInStretch = 16;

constexpr auto kRelaxed = std::memory_order_relaxed;

size_t first_block(Extent extent) { return extent.offset / kBlockSize; }
size_t last_block(Extent extent) { return (extent.offset + extent.size - 1) / kBlockSize; }

}  // namespace

MappedFile::MappedFile(Home& home, uint64_t number, Kind kind)
    : SealedFile(number), home_(home), name_(name_of(number)), identity_{number, kind} {}

std::unique_ptr<MappedFile> MappedFile::make(Home& home, uint64_t number, Kind kind) {
  std::unique_ptr<MappedFile> file(new MappedFile(home, number, kind));
  return file->take_slot() ? std::move(file) : nullptr;
}

MappedFile::~MappedFile() {
  if (start_ != nullptr) stop_watching_for_holes(slot());
  leave_slot();
}

Status MappedFile::open(const Identity& identity) {
  identity_ = identity;
  checked_ = std::make_unique<Moment[]>(identity.blocks());
  looked_ = std::make_unique<Moment[]>(identity.blocks() / kBlocksInStretch + 1);
  if (const Status mapped = map(identity); !mapped.ok()) {
    failure_ = fmt::format("{} {}", name_, mapped.message());
    note_unsound();
    return Error{failure_};
  }
  return {};
}

Status MappedFile::map(const Identity& identity) {
  const std::optional<uint64_t> revision = home_.folder.revision(name_);
  if (!revision) return Error{"is missing"};
  revision_ = *revision;
  Result<std::unique_ptr<Contents>> contents = home_.folder.read(name_);
  if (!contents.ok()) return fail("is unreadable ({})", contents.status().message());
  contents_ = std::move(*contents);
  const std::string_view bytes = contents_->bytes();
  if (bytes.size() != identity.file_size())
    return fail("has {} bytes instead of {}", bytes.size(), identity.file_size());
  start_ = bytes.data();
  watch_for_holes(slot(), bytes, *this);
  const size_t trailer = identity.size / kBlockSize * kBlockSize;
  contents_->read_ahead(trailer, bytes.size() - trailer);
  const std::string_view listed = bytes.substr(identity.size, identity.blocks() * sizeof(uint64_t));
  if (checksum(listed) != identity.checksum)
    return Error{"has damaged checksums, or is another file"};
  checksums_.resize(identity.blocks());
  std::memcpy(checksums_.data(), listed.data(), listed.size());
  return {};
}

const char* MappedFile::read(Extent extent, bool may_wait) {
  const int64_t began = SealedReads::began();
  if (compared_.load(std::memory_order_acquire) < began) [[unlikely]]
    look_for_changes();
  for (size_t block = first_block(extent); block <= last_block(extent); ++block) {
    if (is_trusted(block, began)) [[likely]]
      continue;
    const Verdict verdict = judge(block, began, may_wait);
    if (verdict == Verdict::kOnDisk) return nullptr;
    if (verdict == Verdict::kDamaged) throw SealedFault{damage_at(block), {SealedBytes(extent)}};
  }
  return start_ + extent.offset;
}

inline bool MappedFile::is_trusted(size_t block, int64_t began) const {
  return looked_[block / kBlocksInStretch].load(kRelaxed) >
             std::max<int64_t>(began - kLookLasts, 0) &&
         checked_[block].load(kRelaxed) > std::max(began - kCheckLasts, changed_.load(kRelaxed));
}

std::string MappedFile::damage_at(size_t block) const {
  return !failure_.empty() ? failure_
                           : fmt::format("{} is damaged at offset {}", name_, block * kBlockSize);
}

std::string MappedFile::damage_in(Extent extent) const {
  for (size_t block = first_block(extent); block <= last_block(extent); ++block) {
    if (!failure_.empty() || checked_[block] < 0) return damage_at(block);
  }
  return {};
}

// A file that has only been removed can still be read through its mapping.
void MappedFile::look_for_changes() {
  const int64_t now = SealedReads::now();
  const std::shared_lock open(home_.closing);
  const auto on_disk = [this] { return home_.folder.revision(name_).value_or(0); };
  if (!home_.is_closed && failure_.empty() && on_disk() != revision_ && !is_removed_) {
    // A second thread that noted the same change would blame reads that came after it.
    const std::lock_guard turn(noting_change_);
    if (const uint64_t revision = on_disk(); revision != revision_) {
      if (!is_unsound_) message::warn("{} has been changed or removed", name_);
      note_unsound();
      misled_until_ = std::max(misled_until_.load(), compared_.load());
      distrust();
      revision_ = revision;
    }
  }
  compared_ = now;
}

MappedFile::Verdict MappedFile::judge(size_t block, int64_t began, bool may_wait) {
  if (!failure_.empty() || -checked_[block] > changed_) return Verdict::kDamaged;
  note_absent_blocks(block / kBlocksInStretch, began);
  if (is_trusted(block, began)) return Verdict::kSound;
  if ((contents_->find_resident(block * kBlockSize, 1, kBlockSize) & 1) == 0) {
    if (!may_wait) return Verdict::kOnDisk;
    ReadAhead::before_wait();
  }
  if (may_wait) read_block(block, began);
  return check(block);
}

// What comes from the disk again must be checked again.
void MappedFile::note_absent_blocks(size_t stretch, int64_t began) {
  if (looked_[stretch] > std::max<int64_t>(began - kLookLasts, 0)) return;
  const int64_t now = SealedReads::now();
  const size_t first = stretch * kBlocksInStretch;
  const size_t count = std::min(kBlocksInStretch, identity_.blocks() - first);
  const uint64_t resident = contents_->find_resident(first * kBlockSize, count, kBlockSize);
  for (size_t at = 0; at < count; ++at) {
    if ((resident >> at & 1) == 0 && checked_[first + at] > 0) checked_[first + at] = 0;
  }
  looked_[stretch] = now;
}

// A reader that is going through the file in order is left to the system's own read-ahead, which is
// nearly twice as quick. For any other, that would read many times what is needed.
void MappedFile::read_block(size_t block, int64_t began) {
  constexpr size_t kShortestRun = 3;
  constexpr size_t kStretchesAhead = 4;
  const auto is_new = [began](const Moment& checked) { return checked >= began; };
  if (block < kShortestRun ||
      !std::all_of(&checked_[block - kShortestRun], &checked_[block], is_new))
    return contents_->read_ahead(block * kBlockSize, kBlockSize);
  const size_t end = std::min(block + kStretchesAhead * kBlocksInStretch, identity_.blocks());
  for (size_t ahead = block; ahead < end; ahead += kBlocksInStretch)
    note_absent_blocks(ahead / kBlocksInStretch, began);
}

MappedFile::Verdict MappedFile::check(size_t block) {
  const int64_t now = SealedReads::now();
  if (checked_[block] > 0) checked_[block] = 0;
  const size_t offset = block * kBlockSize;
  const std::string_view bytes(start_ + offset,
                               std::min<size_t>(kBlockSize, identity_.size - offset));
  const bool is_sound = checksum(bytes, block) == checksums_[block];
  checked_[block] = is_sound ? now : -SealedReads::now();
  if (is_sound) return Verdict::kSound;
  is_unsound_ = true;
  ++home_.damage_found;
  return Verdict::kDamaged;
}

void MappedFile::start_reading(uint32_t offset, uint32_t size) {
  if (!failure_.empty()) return;
  const int64_t now = SealedReads::now();
  const size_t first = first_block({offset, size});
  const size_t end = std::min(last_block({offset, size}) + 1, identity_.blocks());
  for (size_t block = first; block < end; ++block)
    note_absent_blocks(block / kBlocksInStretch, now);
  contents_->read_ahead(first * kBlockSize, (end - first) * kBlockSize);
}

void MappedFile::verify() {
  const SealedReads reads(SealedReads::Wait::kForDisk);
  look_for_changes();
  for (size_t block = 0; block < identity_.blocks(); ++block)
    judge(block, SealedReads::began(), true);
}

void MappedFile::note_unsound() {
  if (!is_unsound_.exchange(true)) ++home_.damage_found;
}

Status MappedFile::confirm_own_reads_since(int64_t time) {
  if (compared_ < time) return {};
  look_for_changes();
  return misled_until_ < time ? Status()
                              : fail("{} changed or failed while it was being read", name_);
}

// A hole in a block that is being checked makes that check fail. A short command may still be
// reading the block on the strength of an earlier check.
void MappedFile::on_hole(size_t offset) {
  const size_t block = offset / kBlockSize;
  if (block >= identity_.blocks()) return;
  if (checked_[block] > 0) {
    misled_until_ = SealedReads::now();
    distrust();
  }
  SealedReads::note_hole(slot());
}

}  // namespace roarkv::sealed
