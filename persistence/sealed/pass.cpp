#include "persistence/sealed/pass.h"

#include "core/table/table.h"

namespace roarkv::sealed {

Pass::Pass(Store& store, Keyspace& keyspace, Purpose purpose)
    : store_(store),
      purpose_(purpose),
      walk_(keyspace),
      bitmaps_(store, Kind::kBitmaps),
      events_(store, Kind::kEvents) {}

std::shared_ptr<const Entry> Pass::add(int database, Entry::Ptr clone) {
  constexpr size_t kMostUnfinished = kMostBytes / 4 * 3;
  const bool is_table = clone->type() == Type::kTable;
  writer_ = is_table ? &events_ : &bitmaps_;
  const size_t unfinished = writer_->unfinished_bytes();
  const SealedReads reads(SealedReads::Wait::kForDisk);
  std::shared_ptr<const Entry> after = clone->sealed(*this);
  if (writer_->unfinished_bytes() != unfinished || !writer_->ok() ||
      (is_table && clone->as<tables::Table>().has_dropped_values()))
    pending_.push_back({database, std::move(clone), after});
  if (!writer_->ok() || writer_->unfinished_bytes() >= kMostUnfinished) std::ignore = finish();
  return status_.ok() ? after : nullptr;
}

Status Pass::finish() {
  if (status_.ok()) status_ = bitmaps_.finish();
  if (status_.ok()) status_ = events_.finish();
  if (status_.ok()) status_ = SealedFile::confirm_reads_since(began_);
  for (Pending& value : std::exchange(pending_, {})) {
    status_.ok() ? walk_.take_sealed(value.database, *value.before, *value.after)
                 : walk_.note_unsealed(value.database, *value.before);
    value = {};
  }
  return status_.copy();
}

std::optional<Extent> Pass::seal(std::string_view bytes) {
  const std::optional<Extent> extent = writer_->append(bytes);
  if (extent) note_use(*extent);
  return extent;
}

std::optional<Extent> Pass::move(Extent extent) {
  if (purpose_ != Purpose::kSnapshot) return std::nullopt;
  const MappedFile& file = Store::file_of(extent);
  if (!last_doom_ || last_doom_->first != file.number())
    last_doom_.emplace(file.number(), store_.is_doomed(file));
  try {
    if (last_doom_->second) return seal({extent.read(), extent.size});
  } catch (const SealedFault& /*damage*/) {  // NOLINT(bugprone-empty-catch): it stays where it is.
  }
  note_use(extent);
  return std::nullopt;
}

void Pass::note_use(Extent extent) {
  if (std::exchange(last_used_slot_, extent.slot) != extent.slot)
    files_.try_emplace(extent.file().number(), Store::hold(Store::file_of(extent)));
}

}  // namespace roarkv::sealed
