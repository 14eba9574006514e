#include "persistence/sealed/load_sealer.h"

#include "core/table/event_history.h"

namespace roarkv::sealed {

void LoadSealer::seal_if_due(Entry::Ptr& entry) {
  if (entry->type() == Type::kTable || !entry->is_sealable() || entry->sealed_bytes() != 0 ||
      !is_due(entry->memory_usage()))
    return;
  const std::lock_guard lock(mutex_);
  choose_writer(Kind::kBitmaps);
  entry = entry->sealed(*this);
}

void LoadSealer::seal_if_due(tables::DayEvents& day) {
  if (!is_due(day.memory_usage())) return;
  const std::lock_guard lock(mutex_);
  choose_writer(Kind::kEvents);
  day = day.sealed(*this, [](tables::ColumnId) { return false; }, false);
}

Status LoadSealer::finish() {
  const std::lock_guard lock(mutex_);
  for (auto& [kind, writer] : writers_) TRY(writer.finish());
  return {};
}

}  // namespace roarkv::sealed
