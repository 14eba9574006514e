// The tasks that load a data folder.
#include <filesystem>

#include "core/base/counted.h"
#include "core/base/text.h"
#include "persistence/data_files.h"
#include "persistence/repair.h"
#include "server/execution/executor.h"
#include "tools/admin/inspection.h"
#include "tools/admin/tasks.h"

namespace roarkv::admin {

Status check(const std::string& path) {
  const std::unique_ptr<Folder> folder = TRY(open_folder(path));
  Inspection inspection(*folder);
  TRY(inspection.load());
  TRY(inspection.verify_sealed_files());
  fmt::print("The folder is sound, and holds {}.\n", counted(inspection.key_count(), "key"));
  return {};
}

Status repair(const std::string& path) {
  const std::unique_ptr<Folder> folder = TRY(open_folder(path));
  if (TRY(salvage_sealed_data(*folder))) return {};
  Inspection inspection(*folder);
  const Status loaded = inspection.load_own_data();
  if (loaded.ok()) {
    fmt::print("There is nothing to repair.\n");
    return {};
  }
  return cut_damaged_log(*folder, loaded, inspection.node().progress.damage);
}

Status cut_damaged_log(Folder& folder, const Status& failure,
                       const std::optional<LogDamage>& damage) {
  if (!damage)
    return fail("{}. A snapshot cannot be repaired: restore a backup", failure.message());
  TRY(forget_provenance(folder));
  const Loss loss = TRY(cut_log(folder, *damage));
  fmt::print("Cut the log where {}.\nLost: {} bytes, with {}, such as:\n", failure.message(),
             loss.bytes, counted(loss.commands, "readable command"));
  for (const std::string& command : loss.first_commands) fmt::print("  {}\n", command);
  for (const std::string& copy : loss.copies) fmt::print("Kept a copy: {}\n", copy);
  return {};
}

Result<uint64_t> save_copy(Folder& source, Folder& target) {
  Inspection inspection(source);
  TRY(inspection.load());
  Node& node = inspection.node();
  if (!TRY(holds_data(source)) && node.imported_files.empty())
    return Error{"it holds no snapshot, log or file of Redis's"};
  TRY(inspection.save_whole(target, 0));
  return inspection.key_count();
}

Status export_rdb(const std::string& path, const std::string& file,
                  const rdb::ExportOptions& options) {
  const std::unique_ptr<Folder> folder = TRY(open_folder(path));
  const std::filesystem::path target = std::filesystem::absolute(file);
  const std::unique_ptr<Folder> destination =
      TRY(open_folder(target.parent_path(), Sharing::kShared));
  rdb::FileWriter out(*destination, target.filename(), options);
  Inspection inspection(*folder);
  TRY(inspection.load_own_data());
  for (const std::string& source : inspection.node().libraries.sources()) out.add_library(source);

  TRY(inspection.verify_sealed_files());
  const uint64_t total = inspection.key_count();
  uint64_t keys = 0;
  Status status;
  Executor executor(inspection.node().services);
  const std::lock_guard inside_gate(executor.locks());
  Db& db = executor.db();
  for (int database = 0; database < db.database_count(); ++database) {
    db.select(database);
    db.scan(0, SIZE_MAX, [&](const Entry& entry) {
      if (status.ok()) status = read_sealed([&] { return out.add(database, entry); });
      show_progress("Exporting", ++keys, total);
    });
  }
  TRY(std::move(status));
  TRY(out.finish());
  fmt::print("Wrote {} to {}, and skipped {} and {}.\n",
             counted(keys - out.skipped_indexes() - out.skipped_tables(), "key"), quote(file),
             counted(out.skipped_indexes(), "integer index", "es"),
             counted(out.skipped_tables(), "table"));
  return {};
}

}  // namespace roarkv::admin
