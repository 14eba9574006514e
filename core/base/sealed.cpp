#include "core/base/sealed.h"

#include <algorithm>
#include <chrono>
#include <mutex>

namespace roarkv {
namespace {

// Guards the taking and leaving of slots, and the next. No event loop takes it.
std::mutex slots_mutex;
size_t slots_ever_taken = 0;

// Neighbours are read as one.
void start_reading(Extents extents) {
  constexpr uint32_t kLongestGap = 32 << 10;
  std::ranges::sort(extents);
  for (auto next = extents.begin(); next != extents.end();) {
    const Extent first = *next;
    uint32_t end = first.offset;
    for (; next != extents.end() && next->slot == first.slot && next->offset <= end + kLongestGap;
         ++next)
      end = std::max(end, next->offset + next->size);
    first.file().start_reading(first.offset, end - first.offset);
  }
}

}  // namespace

bool SealedFile::take_slot() {
  const std::lock_guard lock(slots_mutex);
  auto* free = std::ranges::find(slots_, nullptr, [](const auto& slot) { return slot.load(); });
  if (free == std::end(slots_)) return false;
  slot_ = free - slots_;
  slots_ever_taken = std::max<size_t>(slots_ever_taken, slot_ + 1);
  *free = this;
  return true;
}

void SealedFile::leave_slot() {
  const std::lock_guard lock(slots_mutex);
  if (slots_[slot_] == this) slots_[slot_] = nullptr;
}

Status SealedFile::confirm_reads_since(int64_t time) {
  const std::lock_guard lock(slots_mutex);
  for (SealedFile* file : std::span(slots_, slots_ever_taken)) {
    if (file != nullptr) TRY(file->confirm_own_reads_since(time));
  }
  return {};
}

int64_t SealedReads::now() {
  return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();
}

int64_t SealedReads::began() { return terms_.began != 0 ? terms_.began : terms_.began = now(); }

const char* Extent::read() const {
  SealedReads::Terms& terms = SealedReads::terms_;
  if (terms.files_read == 0) terms.holes_before = SealedReads::holes_;
  terms.files_read |= SealedReads::bit_of(slot);
  try {
    const bool may_wait = terms.wait == SealedReads::Wait::kForDisk || terms.is_changing;
    if (const char* bytes = file().read(*this, may_wait)) return bytes;
  } catch (SealedFault& fault) {
    fault.is_mid_change = terms.is_changing;
    throw;
  }
  throw SealedFault{.extents = {SealedBytes(*this)}};
}

void fetch(std::span<const Extent> extents) {
  const bool may_wait = SealedReads::terms_.wait == SealedReads::Wait::kForDisk;
  SealedFault fault;
  for (const Extent extent : extents) {
    if (extent.file().read(extent, may_wait) == nullptr) fault.extents.emplace_back(extent);
  }
  if (!fault.extents.empty()) throw std::move(fault);
}

void load_all(std::span<const SealedBytes> extents) {
  const SealedReads reads(SealedReads::Wait::kForDisk);
  Extents wanted;
  for (const SealedBytes& bytes : extents) wanted.push_back(*bytes);
  start_reading(wanted);
  for (const Extent extent : wanted) {
    try {
      extent.read();
    } catch (const SealedFault& /*damage*/) {  // NOLINT(bugprone-empty-catch)
    }
  }
}

void load_later(SealedFault fault, uint32_t margin, std::function<void()> done) {
  const Extent first = *fault.extents.front();
  first.file().run_later([=, extents = std::move(fault.extents), done = std::move(done)] {
    if (extents.size() == 1) first.file().start_reading(first.offset / margin * margin, margin);
    load_all(extents);
    done();
  });
}

void ReadAhead::before_wait() {
  if (innermost_ != nullptr) start_reading(innermost_->list_needs_());
}

Status read_sealed(FunctionRef<Status()> work) {
  const SealedReads reads(SealedReads::Wait::kForDisk);
  const int64_t began = SealedReads::began();
  try {
    TRY(work());
  } catch (const SealedFault& fault) {
    return Error{fault.damage};
  }
  return SealedFile::confirm_reads_since(began);
}

void append_extent(std::string& out, Extent extent) {
  append_varint(out, extent.file().number());
  append_varint(out, extent.offset);
}

}  // namespace roarkv
