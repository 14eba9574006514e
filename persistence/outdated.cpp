#include "persistence/outdated.h"

#include <algorithm>

#include "core/base/messages.h"
#include "persistence/log_format.h"
#include "persistence/sealed/format.h"
#include "persistence/snapshot_format.h"

namespace roarkv {
namespace {

constexpr const char* kMark = "outdated.roarkv";

Result<bool> is_marked(Folder& folder) {
  return std::ranges::binary_search(TRY(folder.list()), kMark);
}

}  // namespace

Status mark_outdated_files(Folder& folder) {
  const auto is_segment = [](const std::string& name) { return segment_offset(name).has_value(); };
  if (std::ranges::none_of(TRY(folder.list()), is_segment)) return {};
  TRY(folder.create(kMark));
  return folder.sync();
}

void unmark_outdated_files(Folder& folder) {
  if (folder.remove(kMark).ok()) std::ignore = folder.sync();
}

Status retire_outdated_files(Folder& folder) {
  if (!TRY(is_marked(folder))) return mark_outdated_files(folder);
  for (const std::string& name : TRY(folder.list())) {
    if (segment_offset(name) || snapshot_offset(name) || sealed::number_of(name))
      TRY(folder.rename(name, name + ".outdated"));
  }
  message::warn("The data has changed since the log was last on, so its files are set aside");
  TRY(folder.sync());
  unmark_outdated_files(folder);
  return {};
}

Status revive_outdated_files(Folder& folder) {
  if (!TRY(is_marked(folder))) return {};
  message::warn("The data files lack the changes that were made while persistence was off");
  unmark_outdated_files(folder);
  return {};
}

}  // namespace roarkv
